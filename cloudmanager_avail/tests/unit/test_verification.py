"""A recovery looks until each server works, or is seen not to."""

import pytest

from cloudmanager_avail.tests.helpers import CHECK
from cloudmanager_avail.tests.unit.queries import (
    add,
    incident,
    moves,
    outages,
    run_until,
    said,
    standing,
)


def verified(world):
    return {name: m.verified for name, m in moves(world).items()}


def lose(make_world, *layers, idle=("idle",)):
    world = make_world(*layers, servers=(0, 1, 1))
    ids = {name: add(world, name) for name in ("idle", "busy")}
    world.cloud.guests.bound_to |= {ids[name]: "c1" for name in idle}
    # So that the rbd witness has heard of them.
    world.run(150)
    world.datacenter.crash("c1")
    return world, ids


@pytest.mark.parametrize("witnesses", ["record", "rbd", "record, rbd, tcp"])
def test_a_guest_that_cannot_write_makes_it_incomplete(make_world, witnesses):
    world, ids = lose(make_world, {CHECK: {"witnesses": witnesses}})
    world.run(200)
    assert standing(world)[0] == "evacuating"
    assert verified(world) == {"idle": "pending", "busy": "yes"}
    world.run(300)
    assert standing(world) == ("incomplete", "servers_down")
    idle = moves(world)["idle"]
    assert (idle.outcome, idle.verified) == ("moved", "no")
    assert (idle.cause, "profile rbd" in incident(world).detail) == (
        "not_writing",
        True,
    )
    rows = outages(world)
    assert {x["server"]: x["ended_by"] for x in rows} == {
        "idle": None,
        "busy": "moved",
    }

    del world.cloud.guests.bound_to[ids["idle"]]
    world.operator.retry(["c1"])
    world.run(60)
    assert standing(world) == ("recovered", "")
    assert moves(world)["idle"].detail.count("[") == 1
    assert len(world.cloud.evacuations) == 2


def test_an_outage_ends_when_the_guest_writes(make_world):
    world, ids = lose(make_world)
    world.run(200)
    assert [x["server"] for x in outages(world, down="now")] == ["idle"]
    del world.cloud.guests.bound_to[ids["idle"]]
    world.run(30)
    history = world.operator.history("c1")
    [*_, last] = (x for x in history[1] if x.kind == "verify")
    assert (last.data["server_id"], last.data["verified"]) == (
        ids["idle"],
        "yes",
    )
    assert outages(world, down="now") == []


def test_a_vm_that_crashes_as_it_starts_does_not_count(make_world):
    world, ids = lose(make_world, idle=())
    for host in ("c2", "c3"):
        world.datacenter.change(host, domains={ids["idle"]: "crashed"})
    world.run(500)
    assert moves(world)["idle"].cause == "not_running"


@pytest.mark.parametrize(
    ("port", "word"), [("p1", "no"), (None, "unknown"), ("", "yes")]
)
def test_its_ports_must_be_bound_there(make_world, port, word):
    world, _ = lose(make_world, idle=())
    world.cloud.unbound_port = lambda _server: port
    world.run(500)
    assert set(verified(world).values()) == {word}


def test_nobody_waits_for_what_an_older_agent_cannot_tell(make_world):
    world, _ = lose(make_world, idle=())
    for host in ("c2", "c3"):
        world.datacenter.change(host, old_agent=True)
    world.run(100)
    assert standing(world) == ("recovered", "")
    assert set(verified(world).values()) == {"unknown"}


def test_a_server_that_its_owner_stops_meanwhile_is_no_failure(make_world):
    world, ids = lose(make_world)
    run_until(world, lambda: said(world, "verified"))
    world.run(30)
    world.cloud.owner.ask(ids["idle"], "stop")
    world.run(400)
    assert verified(world) == {"idle": "unknown", "busy": "yes"}


def test_a_successor_goes_on_looking(make_world):
    world, _ = lose(make_world)
    world.run(150)
    world.processes[0].kill()
    world.start_controller()
    world.run(400)
    assert verified(world) == {"idle": "no", "busy": "yes"}


def test_it_delays_no_evacuation(make_world):
    def times(timeout):
        tasks = {"verify_timeout": timeout, "evacuation_concurrency": 2}
        world = make_world({"host_tasks": tasks}, servers=(12, 1, 1))
        own = world.cloud.on_host("c1")
        world.cloud.guests.bound_to |= {each.id: "c1" for each in own}
        world.datacenter.crash("c1")
        world.run(200)
        return [each.began_at for each in world.cloud.evacuations]

    assert len(unverified := times(0)) == 12
    assert times(300) == pytest.approx(unverified, abs=0.11)
