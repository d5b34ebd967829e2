"""The controller with several witnesses, in virtual time."""

import dataclasses

import pytest

from cloudmanager_avail.simulator.faults import FAULTS
from cloudmanager_avail.tests.helpers import CHECK
from cloudmanager_avail.tests.unit.queries import (
    add,
    incident,
    powered_off,
    run_until,
    said,
    standing,
    untouched,
)
from tools.campaign import schedules

FAST = schedules.PROFILES["fast"]
HOLD = {CHECK: {"hold_unheard": True}}
GRACE = {CHECK: {"blind_grace": 180}}


def by(names):
    return {CHECK: {"witnesses": names}}


ALL = by("record, rbd, tcp")


def befall(world, *faults, host="c1"):
    """Return how each of them ends."""
    return [FAULTS[name].begin(world, host) for name in faults]


def last_verdict(world):
    events = world.operator.history("c1")[1]
    return [e.data for e in events if e.kind == "verdict" and e.data][-1]


def saw(world):
    return {w["witness"]: w["saw"] for w in last_verdict(world)["witnesses"]}


def seconds_to_power_off(world):
    began = world.loop.time()
    run_until(world, lambda: powered_off(world))
    return world.power_calls[0][0] - began


def test_rbd_alone_spares_a_live_host_and_recovers_it_once_dead(make_world):
    world = make_world(by("rbd"), HOLD)
    befall(world, "compute_crashes", "agent_crashes")
    world.run(120)
    assert (standing(world), saw(world)) == (
        ("watching", "alive"),
        {"rbd": "running"},
    )
    befall(world, "host_dies")
    world.run(90)
    assert (standing(world), incident(world).reason) == (
        ("recovered", ""),
        "silent",
    )


@pytest.mark.parametrize(
    ("rate", "reason"), [(75, "running"), (76, "below_rate")]
)
def test_rbd_holds_one_dead_vm_of_four_to_the_rate(make_world, rate, reason):
    layer = {CHECK: {"instance_rate": rate}}
    world = make_world(by("rbd"), layer, servers=(4, 1, 0))
    befall(world, "compute_crashes", "vm_crashes")
    world.run(100)
    found = last_verdict(world)
    assert (found["reason"], found["running"], found["expected"]) == (
        reason,
        3,
        4,
    )


def test_a_vm_that_is_silent_for_one_round_is_not_dead(make_world):
    world = make_world(by("rbd"))
    befall(world, "compute_crashes")
    world.run(100)
    for _ in range(5):
        [mend] = befall(world, "vm_crashes")
        world.run(8)
        mend()
        world.run(19)
    assert said(world, "checking it again")
    assert not said(world, "lost (")


def test_a_vm_that_rbd_cannot_ask_about_is_not_dead(make_world):
    world = make_world(by("rbd"), start=False)
    add(world, "local", boots_from_volume=False)
    world.start_controller()
    befall(world, "compute_crashes")
    world.run(100)
    assert standing(world) == ("watching", "alive")


def test_rbd_cannot_condemn_a_host_mostly_of_local_disks(make_world):
    world = make_world(
        by("rbd"), {CHECK: {"instance_rate": 50}}, servers=(1, 1)
    )
    add(world, "local", boots_from_volume=False)
    befall(world, "host_dies")
    world.run(120)
    assert (standing(world), saw(world)) == (
        ("watching", "unknown"),
        {"rbd": "nothing_to_ask"},
    )


@pytest.mark.parametrize("dies", [False, True])
@pytest.mark.parametrize("request_", ["reboots", "stops", "pauses"])
def test_rbd_asks_a_vm_whose_owner_has_a_request_waiting(
    make_world, dies, request_
):
    world = make_world(by("rbd"), servers=(1, 1))
    world.placed["c1"] = [each.id for each in world.cloud.on_host("c1")]
    befall(
        world, "host_dies" if dies else "compute_crashes", f"owner_{request_}"
    )
    assert world.cloud.on_host("c1")[0].task_state
    world.run(120)
    assert standing(world) == (
        ("recovered", "") if dies else ("watching", "alive")
    )


def test_the_only_host_with_vms_needs_no_other_to_be_heard(make_world):
    world = make_world(by("rbd"), servers=(2, 0))
    befall(world, "host_dies")
    world.run(120)
    assert standing(world) == ("recovered", "")


@pytest.mark.parametrize("restart", [False, True])
def test_an_evacuated_copy_is_not_the_host(make_world, restart):
    """One server waits for a lock, so the off is confirmed again and again."""
    world = make_world(by("rbd"))
    waiting = world.cloud.on_host("c1")[-1].id
    world.cloud.guests.locked_until[waiting] = world.loop.time() + 150
    befall(world, "host_dies")
    run_until(world, lambda: said(world, "evacuated to"))
    if restart:
        befall(world, "controller_crashes")[0]()
    world.run(400)
    assert standing(world) == ("recovered", "")


def test_a_copy_that_nova_has_moved_does_not_keep_a_dead_host_alive(
    make_world,
):
    world = make_world(by("rbd"), {CHECK: {"instance_rate": 1}}, HOLD)
    world.operator.set_flag("pause", "", True)
    befall(world, "host_dies")
    run_until(world, lambda: said(world, "held"))
    world.cloud.evacuate(world.cloud.on_host("c1")[0].id)
    world.run(120)
    assert len(world.cloud.on_host("c1")) == 2
    assert not said(world, "alive")


@pytest.mark.parametrize(
    "fault", ["agent_crashes", "file_hangs", "libvirt_hangs"]
)
def test_rbd_spares_a_host_whose_record_fails(make_world, fault):
    world = make_world(ALL)
    befall(world, "compute_crashes", fault)
    world.run(300)
    assert untouched(world)
    assert (standing(world), saw(world)["rbd"]) == (
        ("watching", "alive"),
        "running",
    )


def test_a_host_that_only_answers_waits_for_an_approval(make_world):
    world = make_world(by("record, tcp"))
    befall(world, "compute_crashes", "agent_crashes")
    world.run(200)
    assert untouched(world)
    assert incident(world).reason == "host_answers"
    assert saw(world) == {"record": "silent", "tcp": "host_answers"}
    world.operator.approve(["c1"])
    world.run(60)
    assert standing(world) == ("recovered", "")


def test_an_approval_of_a_lost_host_ends_when_it_answers(make_world):
    world = make_world(by("record, tcp"), {CHECK: {"max_down_hosts": 0}})
    *_, reconnect = befall(
        world, "compute_crashes", "agent_crashes", "probe_cut"
    )
    world.run(100)
    reconnect()
    world.operator.approve(["c1"])
    world.run(100)
    assert untouched(world)
    assert (standing(world), incident(world).approved_by) == (
        ("watching", "unknown"),
        None,
    )


def test_a_host_that_answers_after_its_power_off_halts_it(make_world):
    world = make_world(by("record, tcp"))
    befall(world, "compute_crashes", "agent_crashes", "device_pretends")
    world.run(100)
    world.operator.approve(["c1"])
    world.run(60)
    assert standing(world) == ("halted", "wrong_machine")
    assert not world.cloud.changes


@pytest.mark.parametrize(
    "fault", ["rbd_fails", "rbd_hangs", "tcp_fails", "tcp_hangs", "file_hangs"]
)
def test_a_witness_that_fails_delays_no_other(make_world, fault):
    world = make_world(ALL, GRACE)
    befall(world, fault, "host_dies")
    assert seconds_to_power_off(world) < 64
    witness = fault.partition("_")[0].replace("file", "record")
    assert saw(world) == {
        "record": "silent",
        "rbd": "silent",
        "tcp": "silent",
    } | {witness: "blind"}


@pytest.mark.parametrize("fault", ["rbd_fails", "rbd_hangs", "ceph_cut_off"])
@pytest.mark.parametrize("names", ["rbd", "record, rbd"])
def test_a_witness_that_fails_is_not_silence(make_world, fault, names):
    world = make_world(by(names), GRACE)
    befall(world, "agent_crashes")
    world.run(60)
    _, mend = befall(world, "compute_crashes", fault)
    world.run(140)
    assert incident(world).reason == "witness_blind"
    # The hosts reconnect one by one.
    mend()
    world.run(200)
    assert untouched(world)
    assert standing(world) == ("watching", "alive")


@pytest.mark.parametrize(("grace", "waits"), [(0, False), (120, True)])
def test_the_grace_counts_from_the_patrols_first_hung_read(
    make_world, grace, waits
):
    world = make_world({CHECK: {"blind_grace": grace, "hold_unheard": False}})
    befall(world, "host_dies", "file_hangs")
    seconds = seconds_to_power_off(world)
    assert 120 < seconds < 150 if waits else seconds < 80


def test_a_host_that_fell_silent_long_before_its_last_report_is_held(
    make_world,
):
    world = make_world(HOLD)
    befall(world, "agent_crashes")
    world.run(30)
    befall(world, "compute_crashes")
    world.run(120)
    assert standing(world) == ("held", "unheard")


@pytest.mark.parametrize("heard", [False, True])
@pytest.mark.parametrize("crash_at", [-20, 20, 55])
def test_what_was_heard_survives_the_controller(make_world, heard, crash_at):
    world = make_world(HOLD)
    world.datacenter.change("c1", agent=heard)
    world.run(90)
    first, second = "host_dies", "controller_crashes"
    ends = befall(world, first if crash_at > 0 else second)
    world.run(abs(crash_at))
    ends += befall(world, second if crash_at > 0 else first)
    world.run(10)
    next(filter(None, ends))()
    world.run(270)
    assert standing(world) == (
        ("recovered", "") if heard else ("held", "unheard")
    )


@pytest.mark.parametrize(("attempts", "least"), [(2, 10), (20, 100)])
def test_an_early_check_still_makes_every_attempt(make_world, attempts, least):
    world = make_world({CHECK: {"attempts": attempts}})
    befall(world, "host_dies")
    assert seconds_to_power_off(world) > least
    assert last_verdict(world)["attempts"] >= attempts


@pytest.mark.parametrize("agents", [False, True])
def test_hosts_that_die_together_are_counted_together(make_world, agents):
    """Nova shows c2 down nine seconds after c1."""
    world = make_world()
    world.datacenter.change("c2", agent=agents)
    world.run(60.5)
    befall(world, "compute_crashes")
    world.run(9.6)
    befall(world, "host_dies")
    befall(world, "host_dies", host="c2")
    world.run(200)
    assert untouched(world)
    assert standing(world) == ("held", "too_many")


def test_the_last_host_to_report_after_novas_outage_has_its_polls(make_world):
    world = make_world()
    *_, report = befall(world, "agent_crashes", "compute_crashes")
    [answer] = befall(world, "nova_errors")
    world.run(100)
    answer()
    run_until(world, lambda: said(world, "Nova shows it down"))
    world.run(4)
    report()
    world.run(60)
    assert untouched(world)


def test_a_nova_that_shows_no_reports_blocks_no_recovery(
    make_world, monkeypatch
):
    """As with servicegroup_driver = mc; and c2's agent is dead."""
    world = make_world(start=False)
    services = world.cloud.services
    monkeypatch.setattr(
        world.cloud,
        "services",
        lambda: [dataclasses.replace(s, updated_at=None) for s in services()],
    )
    world.start_controller()
    world.run(30)
    befall(world, "agent_crashes", host="c2")
    world.run(300)
    befall(world, "host_dies")
    assert seconds_to_power_off(world) < 80


def test_a_dead_agent_alone_opens_no_incident_and_ends_no_patience(make_world):
    world = make_world(FAST)
    befall(world, "agent_crashes", "probe_cut")
    world.run(60)
    assert world.operator.incidents(closed_too=True) == []
    assert world.processes[0].controller.observer.suspects == {}


@pytest.mark.parametrize("names", ["record, tcp", "record, rbd", "rbd, tcp"])
def test_two_witnesses_let_the_fast_profile_act_before_nova(make_world, names):
    world = make_world(FAST, by(names))
    befall(world, "host_dies")
    assert seconds_to_power_off(world) < 13


@pytest.mark.parametrize(
    ("names", "fault"),
    [
        ("record, tcp", "probe_network_fails"),
        ("record, tcp", "probe_cut"),
        ("record, rbd", "rbd_fails"),
    ],
)
def test_with_one_witness_the_fast_profile_waits_for_nova(
    make_world, names, fault
):
    world = make_world(FAST, by(names))
    befall(world, fault)
    world.run(20)
    befall(world, "host_dies")
    assert 50 <= seconds_to_power_off(world) < 64


def test_a_quiet_cloud_is_listed_only_at_first(make_world):
    world = make_world(by("rbd"), servers=(3, 2, 1))
    calls = []
    world.on_call = calls.append
    world.run(600)
    assert {name for _, name in calls} == {"services"}
