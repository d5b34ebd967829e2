"""Whether a power device is its host's: by identity, and by what follows."""

import pytest

from cloudmanager_avail.model.flags import FlagKind
from cloudmanager_avail.model.shown import Machines, Shown, identity
from cloudmanager_avail.simulator.hardware import DeviceState
from cloudmanager_avail.tests.helpers import CHECK
from cloudmanager_avail.tests.unit.queries import (
    evacuated,
    incident,
    powered_off,
    run_until,
    said,
    standing,
)

ONE = "00112233-4455-6677-8899-aabbccddeeff"
TWO = "4C4C4544-0042-3510-8054-B4C04F325332"
SAME = "03000200-0400-0500-0006-000700080009"


def owner(told, **own):
    shown = {host: Shown("", identity(words)) for host, words in own.items()}
    return Machines(shown).owner("C1", identity(told))


@pytest.mark.parametrize(
    "told",
    [
        ONE.upper(),
        f"{{{ONE}}}",
        "33221100-5544-7766-8899-aabbccddeeff",
        " ff ee dd cc bb aa 99 88 77 66 55 44 33 22 11 00\n",
        " ff ee dd cc bb aa 99 88 66 77 44 55 00 11 22 33\n",
    ],
)
def test_a_uuid_is_known_in_any_order_of_its_bytes(told):
    assert owner([told], c1=[ONE], c2=[TWO]) == "C1"
    assert owner([told], c1=[TWO], c2=[ONE]) == "c2"


@pytest.mark.parametrize(
    ("told", "c1", "c2", "found"),
    [
        ([SAME], [SAME], [SAME], ""),
        ([SAME], [], [SAME], ""),
        ([SAME, "S/N 2"], [SAME, "S/N 1"], [SAME, "s/n 2"], "c2"),
        ([TWO, "Default string"], [ONE, "Default string"], [TWO], "c2"),
        ([ONE, "Default string"], [ONE], [TWO, "Default string"], "C1"),
        ([TWO, "chassis 7"], [ONE, "chassis 7"], [TWO, "chassis 7"], "c2"),
        (["0" * 32], [ONE], ["00000000-0000-0000-0000-000000000000"], ""),
        ([None, 7], [ONE], [TWO], ""),
        (["unknown to all"], [ONE], [TWO], ""),
    ],
)
def test_only_a_word_of_a_single_host_tells(told, c1, c2, found):
    assert owner(told, c1=c1, c2=c2) == found


def swapped(make_world, identified, *layers, servers=(3, 1, 1, 0)):
    world = make_world(*layers, servers=servers, start=False)
    machines = world.datacenter.machines
    machines["c1"].wired_to, machines["c2"].wired_to = "c2", "c1"
    for each in machines.values():
        each.has_identity = identified
    world.start_controller()
    world.run(30)
    return world


def is_suspected(world):
    return bool(world.operator.flags().outlet(FlagKind.MISWIRED, "c1"))


def test_a_device_with_anothers_identity_gets_no_command(make_world):
    world = swapped(make_world, identified=True)
    world.datacenter.change("c1", running=False)
    world.run(300)
    assert standing(world) == ("waiting", "unconfirmed")
    assert "it shows the identity of c2" in incident(world).detail
    assert (world.power_calls, evacuated(world)) == ([], [])


def test_another_host_that_falls_silent_at_the_cut_is_an_alarm(make_world):
    world = swapped(make_world, identified=False, servers=(1, 1, 0))
    world.datacenter.change("c1", running=False)
    world.run(200)
    assert standing(world) == ("incomplete", "wrong_machine")
    assert "c2 fell silent at that moment" in incident(world).detail
    assert not incident(world).fenced
    assert is_suspected(world)


def test_a_move_that_hangs_on_the_other_host_does_not_delay_it(make_world):
    world = swapped(make_world, identified=False, servers=(3, 0, 5))
    world.datacenter.change("c1", running=False)
    world.run(150)
    assert standing(world) == ("halted", "wrong_machine")


def test_nothing_more_is_sent_on_its_proof_or_through_it(make_world):
    slowly = {"host_tasks": {"evacuation_concurrency": 1}}
    world = swapped(make_world, False, slowly, servers=(30, 1, 1, 0))
    world.datacenter.change("c1", running=False)
    run_until(world, lambda: is_suspected(world))
    sent = len(evacuated(world))
    world.run(30)
    assert standing(world) == ("halted", "wrong_machine")
    world.datacenter.switch("c2", True)
    world.run(200)
    world.operator.retry(["c1"])
    world.run(200)
    assert 0 < sent == len(evacuated(world)) < 30
    assert powered_off(world) == ["c1"]
    assert "seems to have hit another" in incident(world).detail


def test_a_fenced_host_that_is_heard_in_its_old_boot_is_an_alarm(make_world):
    world = make_world()
    world.datacenter.change("c1", running=False, device=DeviceState.PRETENDS)
    run_until(world, lambda: said(world, "recovery ended"))
    world.datacenter.change("c1", running=True, reaches_management=False)
    world.run(60)
    assert said(world, "c1 writes its record, and has not booted since")
    assert standing(world) == ("incomplete", "wrong_machine")
    assert is_suspected(world)


def test_a_fenced_host_that_boots_anew_is_no_alarm(make_world):
    world = make_world()
    world.datacenter.crash("c1")
    run_until(world, lambda: said(world, "recovery ended"))
    world.datacenter.switch("c1", True)
    world.run(300)
    assert (standing(world), is_suspected(world)) == (("recovered", ""), False)


@pytest.mark.parametrize(
    ("identified", "apart", "blamed"),
    [(False, 0, True), (True, 0, False), (False, 40, False)],
)
def test_a_second_death_is_blamed_only_on_a_device_that_nothing_vouches_for(
    make_world, identified, apart, blamed
):
    world = make_world({CHECK: {"max_down_hosts": 2}}, start=False)
    for each in world.datacenter.machines.values():
        each.has_identity = identified
    world.start_controller()
    world.run(30)
    world.datacenter.crash("c1")
    run_until(world, lambda: world.power_calls)
    world.run(apart)
    world.datacenter.crash("c2")
    world.run(200)
    assert is_suspected(world) == blamed
