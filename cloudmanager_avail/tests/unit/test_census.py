"""What the census says of a host is what its recovery then does."""

import pytest

from cloudmanager_avail.conf import policy
from cloudmanager_avail.decision.eligibility import PRIORITY
from cloudmanager_avail.errors import NovaError
from cloudmanager_avail.observation.census import Census
from cloudmanager_avail.tests.unit.queries import add, moves


def census_of(world):
    census = Census(world.cloud, policy.read(world.conf))
    for service in world.cloud.services():
        census.take(service)
    return census


def prospect(world, census=None):
    facts = world.cloud.services(), world.operator.flags()
    return (census or census_of(world)).prospects(*facts)["c1"]


def test_those_that_stay_are_those_that_a_recovery_leaves(make_world):
    world = make_world(
        {"host_tasks": {"shared_disk_hosts": ""}}, servers=(0, 0)
    )
    add(world, "local", boots_from_volume=False)
    add(world, "hidden-volume", boots_from_volume=False, root_volume=True)
    add(world, "vtpm", boots_from_volume=True, refusal="vtpm")
    add(world, "never", metadata={PRIORITY: "0"}, vm_state="stopped")
    said = prospect(world)
    assert (said.servers, said.running, said.outlooks) == (4, 3, {"fits": 1})
    world.datacenter.crash("c1")
    world.run(120)
    assert {s.names[0]: s.obstacle.cause for s in said.staying} == {
        name: move.cause
        for name, move in moves(world).items()
        if move.outcome != "moved"
    }
    assert moves(world)["hidden-volume"].outcome == "moved"


@pytest.mark.parametrize(
    ("other", "reserve", "outlooks", "no_destination", "moved"),
    [
        ({}, False, {"fits": 2}, 0, 2),
        ({"capacity": 0}, False, {"no_room": 2}, 0, 0),
        ({"enabled": False}, False, {"no_room": 2}, 2, 0),
        ({"enabled": False}, True, {"reserve": 2}, 0, 2),
    ],
)
def test_the_movable_ones_fare_as_it_says(
    make_world, other, reserve, outlooks, no_destination, moved
):
    layer = {"host_tasks": {"reserve_hosts": "c2" * reserve}}
    world = make_world(layer, servers=(2, 0))
    for name, value in other.items():
        setattr(world.cloud.hosts["c2"], name, value)
    said = prospect(world)
    assert (said.outlooks, said.no_destination) == (outlooks, no_destination)
    world.datacenter.crash("c1")
    world.run(150)
    assert len(world.cloud.servers("c2")) == moved


def fails(*_):
    raise NovaError("it does not answer")


@pytest.mark.parametrize("call", ["supply", "hard_groups"])
def test_without_an_answer_only_the_room_is_unknown(make_world, call):
    world = make_world(servers=(2, 0), start=False)
    world.cloud.hosts["c2"].enabled = False
    setattr(world.cloud, call, fails)
    census = census_of(world)
    said = prospect(world, census)
    assert (said.outlooks, said.no_destination) == ({"unknown": 2}, 2)
    assert "does not answer" in str(census.failure)


def test_a_host_that_is_taken_again_is_counted_once(make_world):
    world = make_world(servers=(2, 0), start=False)
    census = census_of(world)
    add(world, "new")
    census.take(world.cloud.services()[0])
    assert prospect(world, census).outlooks == {"fits": 3}


@pytest.mark.parametrize(
    ("left_out", "counted", "again"),
    [(0, True, []), (1, True, ["c1"]), (0, False, ["c1", "c2", "c3"])],
)
def test_a_host_that_a_page_cuts_short_is_listed_by_itself(
    make_world, left_out, counted, again
):
    world = make_world(servers=(2, 1, 0), start=False)
    cloud = world.cloud
    whole = {host: cloud.servers(host) for host in cloud.hosts}
    asked = set()
    cloud.all_servers = lambda: [*whole["c1"][left_out:], *whole["c2"]]
    counts = {host: len(own) for host, own in whole.items()}
    cloud.server_counts = counts.copy if counted else fails
    cloud.servers = lambda host: asked.add(host) or [*whole[host]]
    census = Census(cloud, policy.read(world.conf))
    assert census.take_all(cloud.services()) == whole
    assert sorted(asked) == again
