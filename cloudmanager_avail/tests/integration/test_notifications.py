"""Notifications, through a real RabbitMQ that fails."""

import kombu

from cloudmanager_avail.controller import notifications
from cloudmanager_avail.db.database import Database
from cloudmanager_avail.db.outbox import Outbox
from cloudmanager_avail.db.store import JournalStore
from cloudmanager_avail.model.incident import Entry
from cloudmanager_avail.tests.helpers import CHECK, load_config, wait_until
from cloudmanager_avail.tests.integration.bus import Bus


def test_a_dead_bus_and_a_killed_controller_lose_none(rig):
    bus = Bus(rig)
    bus.start()
    heard = bus.listen()
    *moved, left = rig.boot("compute-1", 3)
    opt_out = {"metadata": {"HA_Enabled": "false"}}
    rig.admin.nova("POST", f"/servers/{left}/metadata", opt_out)
    rig.layers.append({CHECK: {"max_down_hosts": 0}})
    controller = rig.start_all()
    rig.kill_host("compute-1")
    wait_until(lambda: len(heard()) >= 2, 120, lambda: controller.log)

    bus.stop()
    rig.cli("incident", "approve", "1")
    controller.wait_for_log("recovery ended: 2 moved", 120)
    controller.wait_for_log("Sending notifications")
    controller.kill()
    assert len(heard()) <= 4

    bus.start()
    rig.start_controller("successor")
    wait_until(lambda: heard()[-1]["event_type"] == "incident.ended", 120)
    # One that is sent twice keeps its id.
    once = list({each["message_id"]: each for each in heard()}.values())
    # Each follows its own move, but may come before the other's.
    checked = [x for x in once if x["event_type"] == "server.checked"]
    assert [each["server"]["verified"] for each in checked] == ["unknown"] * 2
    others = [each for each in once if each not in checked]
    assert [each["event_type"] for each in others] == [
        "incident.opened",
        "incident.held",
        "incident.fenced",
        "server.left",
        "server.moved",
        "server.moved",
        "incident.ended",
    ]
    numbers = [each["sequence"] for each in once]
    assert numbers == sorted(set(numbers))
    told = {each["server"]["id"]: each["server"] for each in others[3:6]}
    assert told.keys() == {*moved, left}
    for server in rig.admin.servers():
        assert told[server["id"]]["project"] == server["tenant_id"]
        host = server["OS-EXT-SRV-ATTR:host"]
        wanted = None if server["id"] == left else host
        assert told[server["id"]]["destination"] == wanted


def test_a_queue_that_was_deleted_is_made_again(rig):
    url = rig.cloud.backend_url("rabbit", "rabbitmq")
    bus = {"transport_url": url, "topics": "deleted"}
    conf = load_config(
        rig.directory, *rig.layers, {"oslo_messaging_notifications": bus}
    )
    (database := Database(conf)).sync()
    store = JournalStore(database, "a", notifying=True)
    epoch = store.take(store.lease(), 15)
    sender = notifications.Sender(
        Outbox(database), notifications.Bus(conf, "test"), lambda: True
    )
    with kombu.Connection(url.replace("rabbit:", "amqp:")) as broker:
        for host in ("c1", "c2"):
            store.append(epoch, {}, [Entry(host, "down", "")])
            sender._send_some()
            assert broker.channel().queue_delete("deleted.info") == 1
