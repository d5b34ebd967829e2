"""Notifications, through a real RabbitMQ that fails."""

from cloudmanager_avail.tests.helpers import CHECK, wait_until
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
    assert [each["event_type"] for each in once] == [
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
    told = {each["server"]["id"]: each["server"] for each in once[3:6]}
    assert told.keys() == {*moved, left}
    for server in rig.admin.servers():
        assert told[server["id"]]["project"] == server["tenant_id"]
        host = server["OS-EXT-SRV-ATTR:host"]
        wanted = None if server["id"] == left else host
        assert told[server["id"]]["destination"] == wanted
