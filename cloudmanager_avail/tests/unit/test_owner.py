"""An owner who acts on a server while its host is recovered."""

import pytest

from cloudmanager_avail.errors import Error
from cloudmanager_avail.tests.unit.queries import (
    add,
    incident,
    moves,
    once,
    standing,
    where,
)

WISHES = [
    ("active", "stop", "stopped"),
    ("active", "pause", "paused"),
    ("stopped", "start", "active"),
    ("paused", "unpause", "active"),
    ("suspended", "resume", "active"),
]


@pytest.mark.parametrize("older_nova", [False, True])
@pytest.mark.parametrize("before", ["force_down", "server", "evacuate"])
@pytest.mark.parametrize(("state", "wish", "wanted"), WISHES[:3])
def test_the_owners_last_wish_wins(
    make_world, state, wish, wanted, before, older_nova
):
    world = make_world(servers=(0, 0))
    world.cloud.older = older_nova
    vm = add(world, "vm", vm_state=state, shut_down=state == "stopped")
    once(world, "before", before, lambda: world.cloud.owner.ask(vm, wish))
    world.datacenter.crash("c1")
    world.run(100)
    assert where(world, vm) == ("c2", wanted)
    assert moves(world)["vm"].queued_request
    assert (standing(world), moves(world)["vm"].tries) == (
        ("recovered", ""),
        1,
    )


@pytest.mark.parametrize(("state", "wish", "wanted"), WISHES[3:])
def test_a_wish_just_before_the_reset_wins(make_world, state, wish, wanted):
    world = make_world(servers=(0, 0))
    vm = add(world, "vm", vm_state=state)
    ask = world.cloud.owner.ask
    once(world, "before", "reset_to_error", lambda: ask(vm, wish))
    world.datacenter.crash("c1")
    world.run(100)
    assert where(world, vm) == ("c2", wanted)


def test_a_server_deleted_just_before_the_call_is_gone_at_once(make_world):
    world = make_world(servers=(0, 0))
    vm = add(world, "vm")
    ask = world.cloud.owner.ask
    once(world, "before", "evacuate", lambda: ask(vm, "delete"))
    world.datacenter.crash("c1")
    world.run(85)
    assert moves(world)["vm"].outcome == "gone"


@pytest.mark.parametrize(
    ("state", "wish"),
    [("stopped", "start"), ("suspended", "resume"), ("active", "shelve")],
)
def test_a_host_stays_off_while_a_request_waits_for_it(
    make_world, state, wish
):
    world = make_world()
    vm = add(world, "vm", vm_state=state)
    world.datacenter.crash("c1")
    world.cloud.owner.ask(vm, wish)
    world.run(120)
    assert "purge_queue compute.c1" in incident(world).detail
    world.operator.close(["c1"])
    with pytest.raises(Error, match=r"vm: .*compute\.c1.*--requests-cleared"):
        world.operator.announce_power("c1", True)
    world.cloud.purge("c1")
    world.operator.clear_requests("c1")
    world.operator.announce_power("c1", True)


def test_our_own_requests_keep_no_host_off(make_world):
    world = make_world()
    add(world, "paused", vm_state="paused")
    world.datacenter.crash("c1")
    world.run(120)
    assert [move.queued_request for move in moves(world).values()] == [
        None
    ] * 4
    world.operator.announce_power("c1", True)
