"""Every outage is journalled, and ends when its server runs."""

from datetime import datetime, timedelta

import pytest

from cloudmanager_avail.model.incident import Entry
from cloudmanager_avail.simulator.happenings import HAPPENINGS
from cloudmanager_avail.simulator.hardware import DeviceState
from cloudmanager_avail.simulator.world import NovaState
from cloudmanager_avail.tests.helpers import CHECK
from cloudmanager_avail.tests.unit.queries import add, once, outages, standing

NOON = datetime(2030, 1, 1, 12)
HELD = {"host_tasks": {"deny_evacuate": "c1"}}
NEVER = {"metadata": {"cloudmanager:recovery_priority": "0"}}


def ends(world):
    return {x["server"]: x["ended_by"] for x in outages(world, down="ever")}


def held(make_world, *layers):
    world = make_world(HELD, *layers, servers=(2, 1, 1))
    world.ids = [each.id for each in world.cloud.on_host("c1")]
    add(world, "stopped", vm_state="stopped")
    world.run(150)
    world.datacenter.crash("c1")
    world.run(120)
    assert standing(world) == ("held", "denied")
    return world


@pytest.mark.parametrize("witnesses", ["record", "rbd"])
def test_a_held_hosts_servers_are_down_until_it_returns(make_world, witnesses):
    world = held(make_world, {CHECK: {"witnesses": witnesses}})
    assert ends(world) == {"vm-1": None, "vm-2": None}
    world.datacenter.switch("c1", True)
    world.run(100)
    assert ends(world) == {"vm-1": None, "vm-2": None}
    world.run(100)
    assert standing(world) == ("closed", "returned")
    assert ends(world) == {"vm-1": "returned", "vm-2": "returned"}


def test_an_outage_outlasts_its_incident_and_its_controller(make_world):
    world = held(make_world)
    world.operator.close(["c1"])
    world.processes[0].kill()
    world.start_controller()
    world.run(4000)
    assert ends(world) == {"vm-1": None, "vm-2": None}
    world.datacenter.switch("c1", True)
    world.run(170)
    assert ends(world) == {"vm-1": "returned", "vm-2": "returned"}


def test_a_stop_by_nova_ends_none_and_one_by_the_owner_does(make_world):
    world = held(make_world)
    world.cloud.hosts["c1"].resumes = False
    world.cloud.owner.ask(world.ids[0], "stop")
    world.run(25)
    assert ends(world) == {"vm-1": "stopped", "vm-2": None}
    world.datacenter.switch("c1", True)
    world.run(300)
    assert world.cloud.instances[world.ids[1]].vm_state == "stopped"
    assert ends(world)["vm-2"] is None
    world.cloud.owner.ask(world.ids[1], "start")
    world.run(25)
    assert ends(world)["vm-2"] == "returned"


def test_a_deletion_ends_it_and_a_recovery_adds_no_second(make_world):
    world = held(make_world)
    world.cloud.owner.ask(world.ids[0], "delete")
    world.run(25)
    world.operator.approve(["c1"])
    world.run(100)
    assert [(x["server"], x["ended_by"]) for x in outages(world)] == [
        ("vm-1", "deleted"),
        ("vm-2", "moved"),
        ("stopped", "moved"),
    ]
    assert outages(world)[2]["down_at"] is None


def test_a_failed_move_is_no_outage_once_its_owner_stops_it(make_world):
    world = make_world(servers=(1, 1, 1))
    [server] = world.cloud.on_host("c1")
    for host in ("c2", "c3"):
        world.cloud.hosts[host].capacity = 1
    once(
        world,
        "after",
        "disable",
        lambda: world.cloud.owner.ask(server.id, "stop"),
    )
    world.datacenter.crash("c1")
    world.run(500)
    assert standing(world)[0] == "incomplete"
    assert outages(world, down="now") == []


def test_one_that_is_passed_over_is_down_all_the_same(make_world):
    world = make_world(servers=(1, 1, 1))
    add(world, "never", **NEVER)
    world.datacenter.crash("c1")
    world.run(200)
    assert ends(world) == {"vm-1": "moved", "never": None}


def test_servers_are_down_while_no_proof_can_be_had(make_world):
    world = make_world(servers=(1, 1, 1))
    world.datacenter.change("c1", device=DeviceState.HUNG)
    world.datacenter.crash("c1")
    world.run(90)
    assert ends(world) == {"vm-1": None}


def test_only_the_vm_that_has_crashed_is_down(make_world):
    world = make_world(HELD, servers=(3, 1, 1))
    world.datacenter.change("c1", compute=False)
    world.run(200)
    assert outages(world) == []
    crashed = {world.cloud.on_host("c1")[1].id: "crashed"}
    for domains in (crashed, {}, crashed):
        world.datacenter.change("c1", domains=domains)
        world.run(30)
    assert [(x["server"], x["ended_by"]) for x in outages(world)] == [
        ("vm-2", "returned"),
        ("vm-2", None),
    ]


def test_a_silence_that_is_in_doubt_is_no_outage(make_world):
    world = make_world()
    HAPPENINGS["agent_crashes"].begin(world, "c1")
    world.run(300)
    HAPPENINGS["compute_crashes"].begin(world, "c1")
    world.run(300)
    assert (standing(world), outages(world)) == (("held", "unheard"), [])
    world.datacenter.switch("c1", False)
    world.run(120)
    assert set(ends(world).values()) == {"moved"}


def test_a_record_ends_it_while_nova_is_down(make_world):
    world = held(make_world)
    world.nova = NovaState.ERRORS
    world.datacenter.switch("c1", True)
    world.run(170)
    assert ends(world) == {"vm-1": "returned", "vm-2": "returned"}
    world.nova = NovaState.OK


@pytest.mark.parametrize(
    ("data", "ago"),
    [
        ({}, None),
        ({"last_report": "2030-01-01T11:59:00.000000"}, 60),
        ({"last_report": "2030-01-01T13:00:00"}, 0),
        ({"heard_ago": 15}, 15),
        ({"heard_ago": 2, "running": 1, "expected": 2}, 2),
        # The host was heard, but its VMs did not work.
        ({"heard_ago": 0, "running": 0, "expected": 2}, None),
        ({"heard_ago": 0, "reason": "impaired"}, None),
    ],
)
def test_it_counts_from_the_last_sign_of_life(data, ago):
    found = Entry("c1", "verdict", "", data=data).sign_of_life(NOON)
    assert found == (None if ago is None else NOON - timedelta(seconds=ago))
