"""Hosts that are recovered without Nova's word: off, impaired or ordered."""

import pytest

from cloudmanager_avail.errors import Error
from cloudmanager_avail.model.flags import FlagKind
from cloudmanager_avail.simulator.happenings import HAPPENINGS
from cloudmanager_avail.simulator.hardware import DeviceState
from cloudmanager_avail.tests.helpers import CHECK
from cloudmanager_avail.tests.unit.queries import (
    add,
    evacuated,
    incident,
    powered_off,
    run_until,
    said,
    standing,
    untouched,
    where,
)

BOTH = {CHECK: {"witnesses": "record, rbd"}}
RECOVERING = {"host_tasks": {"recover_impaired": True}}


def befall(world, *faults, host="c1"):
    """Return what ends the last of them."""
    return [HAPPENINGS[each].begin(world, host) for each in faults][-1]


def incidents(world):
    return world.operator.incidents(closed_too=True)


def is_up(world, host="c1"):
    return world.cloud.is_up(world.cloud.hosts[host])


@pytest.mark.parametrize("witnesses", ["record", "rbd", "record, rbd, tcp"])
@pytest.mark.parametrize("after", [1, 5, 9])
def test_a_host_that_is_off_does_not_wait_for_nova(
    make_world, witnesses, after
):
    world = make_world({CHECK: {"witnesses": witnesses}})
    world.run(after)
    befall(world, "host_turns_off")
    world.run(24)
    assert evacuated(world)
    world.run(60)
    assert (incident(world).origin, *standing(world)) == (
        "off",
        "recovered",
        "",
    )


@pytest.mark.parametrize(
    "faults",
    [
        ["host_dies"],
        ["host_loses_power"],
        ["device_misreads", "agent_crashes"],
        ["device_misreads", "compute_crashes"],
    ],
)
def test_two_of_the_three_signs_are_not_enough(make_world, faults):
    world = make_world()
    befall(world, *faults)
    world.run(45)
    assert untouched(world)
    assert not incidents(world)


def test_nor_is_a_device_that_was_never_seen_on(make_world):
    world = make_world(start=False)
    world.datacenter.change("c1", device=DeviceState.DEAD)
    world.start_controller()
    world.run(30)
    world.datacenter.change("c1", device=DeviceState.OK)
    befall(world, "host_turns_off")
    world.run(25)
    assert untouched(world)


@pytest.mark.parametrize("phase", [0, 3, 6, 9])
@pytest.mark.parametrize("fate", ["host_turns_off", "host_loses_power"])
def test_hosts_that_fail_together_are_counted_together(
    make_world, phase, fate
):
    world = make_world(start=False)
    world.cloud.hosts["c2"].reported_at -= phase
    world.start_controller()
    world.run(38)
    befall(world, "host_turns_off")
    befall(world, fate, host="c2")
    world.run(200)
    assert untouched(world)
    assert standing(world) == standing(world, "c2") == ("held", "too_many")


def test_one_that_is_switched_on_at_the_last_moment_is_not_cut(make_world):
    world = make_world()
    befall(world, "host_turns_off")
    run_until(world, lambda: said(world, "lost (off)"))
    world.datacenter.switch("c1", True, 10)
    world.run(100)
    assert not powered_off(world)


def test_closing_its_incident_holds_until_nova_agrees(make_world):
    world = make_world()
    world.operator.set_flag(FlagKind.PAUSE, "", True)
    befall(world, "host_turns_off")
    run_until(world, lambda: said(world, "held"))
    world.operator.close(["c1"])
    world.operator.set_flag(FlagKind.PAUSE, "", False)
    world.run(1000)
    assert (len(incidents(world)), untouched(world)) == (1, True)


ILLS = [(BOTH, "storage_cut"), ({}, "disks_fail")]


@pytest.mark.parametrize(("layer", "fault"), ILLS)
def test_an_impaired_host_waits_for_an_operator(make_world, layer, fault):
    world = make_world(layer)
    mend = befall(world, fault)
    world.run(60)
    assert standing(world) == ("held", "impaired")
    world.run(600)
    assert untouched(world)
    mend()
    world.run(100)
    assert standing(world) == ("closed", "returned")
    assert len(incidents(world)) == 1


@pytest.mark.parametrize(("layer", "fault"), ILLS)
@pytest.mark.parametrize("how", ["cloud", "segment", "approval"])
def test_or_is_recovered_after_its_time(make_world, layer, fault, how):
    own = {"segment:a": {"hosts": "c1", "recover_impaired": True}}
    world = make_world(
        layer, {"cloud": RECOVERING, "segment": own}.get(how, {})
    )
    befall(world, fault)
    world.run(130)
    assert untouched(world)
    if how == "approval":
        world.operator.approve(["c1"])
    world.run(150)
    assert standing(world) == ("recovered", "")
    assert powered_off(world) == ["c1"]


def test_a_segment_can_keep_its_hosts_from_that(make_world):
    own = {"segment:a": {"hosts": "c1", "recover_impaired": False}}
    befall(world := make_world(RECOVERING, own), "disks_fail")
    world.run(400)
    assert (standing(world), untouched(world)) == (("held", "impaired"), True)


@pytest.mark.parametrize(
    "faults",
    [
        ["ceph_cut_off"],
        ["all_disks_fail"],
        ["agent_crashes"],
        ["rbd_fails", "storage_cut"],
    ],
)
def test_what_does_not_show_it_alone_to_be_ill_opens_nothing(
    make_world, faults
):
    world = make_world(BOTH, RECOVERING)
    mend = befall(world, *faults)
    world.run(400)
    mend()
    world.run(400)
    assert not incidents(world)


def test_nor_does_the_crash_of_its_only_vm(make_world):
    befall(world := make_world(BOTH, RECOVERING), "vm_crashes", host="c2")
    world.run(400)
    assert not incidents(world)


def test_it_is_not_cut_once_the_storage_fails_for_the_others_too(make_world):
    befall(world := make_world(BOTH, RECOVERING), "storage_cut")
    world.run(80)
    befall(world, "all_disks_fail")
    world.run(400)
    assert untouched(world)


def test_nor_if_a_frozen_vm_could_not_move(make_world):
    world = make_world(BOTH, RECOVERING, start=False)
    add(world, "secure", refusal="vtpm")
    world.start_controller()
    world.run(30)
    befall(world, "storage_cut")
    world.run(400)
    assert (standing(world), untouched(world)) == (
        ("held", "would_strand"),
        True,
    )


def test_nor_by_a_controller_that_has_never_heard_its_vms(make_world):
    befall(world := make_world(BOTH, RECOVERING), "storage_cut")
    world.run(60)
    world.processes[0].kill()
    world.start_controller()
    world.run(400)
    assert (standing(world), untouched(world)) == (("held", "unheard"), True)
    assert len(incidents(world)) == 1


def test_a_closed_incident_stays_closed_while_the_same_fault_lasts(make_world):
    befall(world := make_world(BOTH, RECOVERING), "storage_cut")
    world.run(60)
    world.operator.close(["c1"])
    world.run(400)
    assert (len(incidents(world)), untouched(world)) == (1, True)


def test_a_dead_host_is_recovered_beside_it_and_not_onto_it(make_world):
    world = make_world(BOTH, servers=(1, 1, 1, 2), start=False)
    for host in world.cloud.hosts.values():
        host.disks = "rbd"
    server = add(world, "own-disk", "c2", boots_from_volume=False)
    world.start_controller()
    world.run(30)
    befall(world, "storage_cut")
    world.run(60)
    befall(world, "host_dies", host="c2")
    world.run(150)
    assert standing(world, "c2") == ("recovered", "")
    assert where(world, server)[0] in ("c3", "c4")
    assert len(world.cloud.on_host("c1")) == 1


def test_its_reports_show_that_the_power_off_has_missed_it(make_world):
    world = make_world(BOTH, RECOVERING)
    befall(world, "device_pretends", "storage_cut")
    world.run(600)
    assert standing(world) == ("halted", "wrong_machine")
    assert not evacuated(world)


@pytest.mark.parametrize("fault", [None, "compute_crashes", "libvirt_hangs"])
def test_an_order_recovers_a_host_whatever_its_verdict(make_world, fault):
    world = make_world()
    if fault:
        befall(world, fault, "compute_crashes")
        world.run(100)
    changed = [world.operator.recover(["c1"])[0][1] for _ in range(2)]
    assert changed == [True, False]
    world.run(100)
    assert (incident(world).origin, *standing(world)) == (
        "ordered",
        "recovered",
        "",
    )
    assert not world.operator.recover(["c1"])[0][1]
    assert (powered_off(world), len(incidents(world))) == (["c1"], 1)


def test_a_successor_carries_the_order_out(make_world):
    world = make_world()
    world.operator.recover(["c1"])
    run_until(world, lambda: powered_off(world))
    world.processes[0].kill()
    world.start_controller()
    world.run(150)
    assert standing(world) == ("recovered", "")


def test_a_later_pause_withdraws_it_for_good(make_world):
    world = make_world()
    befall(world, "device_dead")
    world.operator.recover(["c1"])
    world.run(30)
    world.operator.set_flag(FlagKind.PAUSE, "", True)
    world.run(5)
    world.operator.set_flag(FlagKind.PAUSE, "", False)
    world.datacenter.change("c1", device=DeviceState.OK)
    world.run(400)
    assert (standing(world), untouched(world)) == (
        ("closed", "returned"),
        True,
    )


def test_an_approval_does_not_bring_it_back(make_world):
    world = make_world()
    befall(world, "agent_crashes")
    world.run(100)
    befall(world, "compute_crashes")
    world.run(100)
    world.operator.recover(["c1"])
    world.operator.set_flag(FlagKind.PAUSE, "", True)
    world.operator.approve(["c1"])
    assert not incident(world).is_ordered


def test_an_empty_host_is_left_on(make_world):
    world = make_world()
    world.operator.recover(["c4"])
    world.run(60)
    assert said(world, "not powered off: it has no servers")
    assert untouched(world)
    assert standing(world, "c4") == ("closed", "returned")


def test_a_halted_recovery_takes_no_order(make_world):
    world = make_world()
    befall(world, "device_pretends")
    world.operator.recover(["c1"])
    world.run(100)
    assert is_up(world)
    with pytest.raises(Error, match="halted"):
        world.operator.recover(["c1"])


def test_a_halted_host_that_is_up_neither_counts_nor_loses_its_room(
    make_world,
):
    world = make_world(servers=(1, 1))
    befall(world, "device_pretends")
    world.operator.recover(["c1"])
    world.run(100)
    befall(world, "host_dies", host="c2")
    world.run(200)
    assert standing(world) == ("halted", "wrong_machine")
    assert len(world.cloud.on_host("c1")) == 2
