"""Which servers may move, and which hosts they may reach."""

from collections import Counter
from functools import partial

import pytest

from cloudmanager_avail.decision.eligibility import ALLOW_REBUILD, PRIORITY
from cloudmanager_avail.tests.helpers import CHECK
from cloudmanager_avail.tests.unit.queries import (
    add,
    evacuated,
    moves,
    powered_off,
    said,
    standing,
    where,
)


def sharing(hosts):
    return {"host_tasks": {"shared_disk_hosts": hosts}}


@pytest.mark.parametrize("groups", ["c1, c2", "c1, c2 | c3, c4"])
def test_a_server_reaches_only_hosts_that_share_its_disk(make_world, groups):
    world = make_world(sharing(groups), servers=(0, 5, 0, 0))
    shared = add(world, "shared", boots_from_volume=False)
    volume = add(world, "volume")
    world.datacenter.crash("c1")
    world.run(120)
    assert (where(world, shared)[0], where(world, volume)[0]) == ("c2", "c3")
    assert not world.cloud.guests.erased


def test_full_hosts_of_the_group_cost_no_try(make_world):
    world = make_world(sharing("c[1-5]"), servers=(0,) * 6)
    for host in ("c2", "c3", "c4"):
        world.cloud.hosts[host].capacity = 0
    add(world, "vm", boots_from_volume=False)
    world.datacenter.crash("c1")
    world.run(120)
    move = moves(world)["vm"]
    assert (move.destination, move.tries) == ("c5", 1)


@pytest.mark.parametrize("opted_in", [False, True])
def test_only_an_opted_in_server_leaves_a_full_group(make_world, opted_in):
    world = make_world(sharing("c1, c2"), servers=(0, 0, 0))
    world.cloud.hosts["c2"].capacity = 1
    metadata = {ALLOW_REBUILD: str(opted_in)}
    ids = [
        add(world, name, boots_from_volume=False, metadata=metadata)
        for name in "ab"
    ]
    world.datacenter.crash("c1")
    world.run(300)
    assert [where(world, each)[0] for each in ids] == [
        "c2",
        "c3" if opted_in else "c1",
    ]


def wrongly_listed(make_world, *layers, servers):
    """c2 has disks of its own, and its agent is too old to show that."""
    world = make_world(*layers, servers=servers, start=False)
    world.cloud.hosts["c2"].disks = "its own"
    world.datacenter.machines["c2"].old_agent = True
    world.start_controller()
    world.run(30)
    return world


def test_nova_is_asked_to_check_a_disk_that_all_should_share(make_world):
    world = wrongly_listed(make_world, sharing("*"), servers=(0, 0))
    add(world, "vm", boots_from_volume=False)
    world.datacenter.crash("c1")
    world.run(300)
    assert moves(world)["vm"].outcome == "failed"
    assert not world.cloud.guests.erased


def test_a_disk_that_no_other_host_shares_is_left(make_world):
    world = make_world(sharing("c1"))
    add(world, "vm", boots_from_volume=False)
    world.datacenter.crash("c1")
    world.run(120)
    assert moves(world)["vm"].cause == "local_disk"


def test_a_local_ephemeral_disk_keeps_its_server(make_world):
    world = make_world()
    add(world, "kept", ephemeral=True)
    add(world, "opted", ephemeral=True, metadata={ALLOW_REBUILD: "true"})
    world.datacenter.crash("c1")
    world.run(120)
    found = moves(world)
    assert (found["kept"].cause, found["opted"].outcome) == (
        "local_disk",
        "moved",
    )


@pytest.mark.parametrize(("failures", "host"), [(0, "c2"), (99, "c1")])
def test_a_root_volume_behind_an_image_id_is_like_any_other(
    make_world, failures, host
):
    world = make_world(servers=(0, 0))
    vm = add(world, "vm", boots_from_volume=False, root_volume=True)
    world.cloud.failing[vm] = failures
    world.datacenter.crash("c1")
    world.run(240)
    assert (where(world, vm)[0], moves(world)["vm"].ended) == (host, True)
    assert not said(world, "no other host")


@pytest.mark.parametrize("refusal", ["vtpm", "share", "accelerator", "key"])
def test_no_host_is_cut_for_a_server_that_nova_refuses(make_world, refusal):
    world = make_world(servers=(0, 0))
    add(world, "vm", refusal=refusal)
    world.datacenter.crash("c1")
    world.run(120)
    assert (standing(world), powered_off(world)) == (
        ("watching", "unmovable"),
        [],
    )
    assert said(world, "vm: Nova cannot evacuate it")


@pytest.mark.parametrize("refusal", ["vtpm", "share"])
def test_a_refusal_that_cannot_pass_is_not_retried(make_world, refusal):
    world = make_world()
    add(world, "odd", refusal=refusal)
    world.cloud.inspect = lambda server: server
    calls = Counter()
    world.on_call = lambda cue: calls.update([cue])
    world.datacenter.crash("c1")
    world.run(300)
    assert moves(world)["odd"].cause == "refused"
    assert calls["before", "evacuate"] == 4


@pytest.mark.parametrize("unfit", ["zone", "aggregate", "disk"])
def test_the_reserve_that_can_take_the_server_is_woken(make_world, unfit):
    groups = "c1, c4" if unfit == "disk" else "*"
    tasks = {"reserve_hosts": "c3, c4", "shared_disk_hosts": groups}
    world = make_world({"host_tasks": tasks}, servers=(0,) * 4, start=False)
    hosts, facts = world.cloud.hosts, {"boots_from_volume": False}
    hosts["c2"].capacity = 0
    for name in ("c3", "c4"):
        hosts[name].enabled = False
        world.datacenter.switch(name, False)
    if unfit == "zone":
        hosts["c3"].zone, facts["pinned_zone"] = "other", "nova"
    elif unfit == "aggregate":
        hosts["c1"].aggregates = hosts["c4"].aggregates = {"gpu"}
        facts["aggregate"] = "gpu"
    vm = add(world, "vm", **facts)
    world.start_controller()
    world.run(100)
    world.datacenter.crash("c1")
    world.run(300)
    assert [host for _, host, on in world.power_calls if on] == ["c4"]
    assert where(world, vm) == ("c4", "active")


def test_a_server_alone_in_its_zone_is_left_as_it_is(make_world):
    world = make_world()
    world.cloud.hosts["c1"].zone = "lonely"
    vm = add(world, "pinned", pinned_zone="lonely")
    world.datacenter.crash("c1")
    world.run(120)
    assert "its zone lonely" in moves(world)["pinned"].detail
    assert "pinned" not in evacuated(world)
    assert where(world, vm) == ("c1", "active")


def two_deaths(make_world, wrong):
    """c3 dies when c1's servers are about to move."""
    limit = {CHECK: {"max_down_hosts": 2}}
    make = partial(wrongly_listed, make_world) if wrong else make_world
    world = make(sharing("*"), limit, servers=(0, 0, 0, 1))
    for name, priority in (("low", "1"), ("high", "9"), ("usual", "5")):
        metadata = {PRIORITY: priority}
        add(world, name, boots_from_volume=False, metadata=metadata)
    world.run(30)
    world.datacenter.crash("c1")
    world.run(25)
    world.datacenter.crash("c3")
    world.run(400)
    return world


def test_a_second_death_does_not_cost_novas_check_of_the_disk(make_world):
    world = two_deaths(make_world, wrong=True)
    assert evacuated(world)
    assert not world.cloud.guests.erased


def test_servers_wait_for_a_silent_host_and_keep_their_order(make_world):
    world = two_deaths(make_world, wrong=False)
    assert said(world, "so that Nova can check the disk")
    assert evacuated(world) == ["high", "usual", "low"]
    assert standing(world) == ("recovered", "")


def test_a_host_in_another_zone_does_not_cost_the_check(make_world):
    world = wrongly_listed(make_world, sharing("c1, c2"), servers=(0, 0, 0))
    world.cloud.hosts["c3"].zone = "other"
    add(world, "vm", boots_from_volume=False, pinned_zone="nova")
    world.datacenter.crash("c1")
    world.run(300)
    assert moves(world)["vm"].outcome == "failed"
    assert not world.cloud.guests.erased
