"""The tracker, the guard and the controller together, in virtual time."""

import pytest

from cloudmanager_avail.model.flags import FlagKind
from cloudmanager_avail.simulator.hardware import StorageState
from cloudmanager_avail.simulator.world import NovaState
from cloudmanager_avail.tests.helpers import CHECK
from cloudmanager_avail.tests.unit.queries import (
    approve_regardless,
    incident,
    powered_off,
    run_until,
    said,
    standing,
    untouched,
)


def test_a_host_that_only_lost_nova_compute_is_spared_until_it_dies(
    make_world,
):
    world = make_world()
    world.datacenter.change("c1", compute=False)
    world.run(600)
    assert standing(world) == ("watching", "alive")
    assert untouched(world)
    assert len(said(world, "alive (running)")) == 1
    world.datacenter.crash("c1")
    world.run(60)
    assert standing(world) == ("recovered", "")


def test_a_dead_host_is_powered_off_forced_down_disabled_and_emptied(
    make_world,
):
    world = make_world()
    world.datacenter.crash("c1")
    world.run(120)
    assert powered_off(world) == ["c1"]
    calls = [call for call, _ in world.cloud.changes]
    assert calls == ["force_down", "disable", *["evacuate"] * 3]
    reason = world.cloud.hosts["c1"].disabled_reason
    assert reason.startswith("cloudmanager-avail: incident 1 of 2")
    assert not world.cloud.servers("c1")


def test_with_the_defaults_power_goes_within_3_s_of_novas_down(
    make_world,
):
    world = make_world()
    world.datacenter.crash("c1")
    cloud = world.cloud
    down_at = cloud.last_report(cloud.hosts["c1"]) + cloud.down_time
    world.run(120)
    assert 0 <= world.power_calls[0][0] - down_at <= 3


def test_with_the_check_disabled_a_down_host_is_recovered(make_world):
    world = make_world({CHECK: {"enabled": False}})
    world.datacenter.change("c1", compute=False)
    world.run(120)
    assert (incident(world).reason, powered_off(world)) == (
        "unchecked",
        ["c1"],
    )


def test_with_the_tracker_disabled_nothing_is_watched(make_world):
    world = make_world({"node_tracker": {"enabled": False}})
    world.datacenter.crash("c1")
    world.run(120)
    assert world.operator.incidents() == []


def test_too_few_vms_running_costs_the_host_its_power(make_world):
    world = make_world()
    crashed = {world.cloud.servers("c1")[0].id: "crashed"}
    world.datacenter.change("c1", compute=False, domains=crashed)
    world.run(120)
    assert (incident(world).reason, powered_off(world)) == (
        "below_rate",
        ["c1"],
    )
    assert standing(world) == ("recovered", "")


def test_a_host_that_returns_closes_its_incident(make_world):
    world = make_world()
    world.datacenter.change("c1", compute=False)
    world.run(90)
    world.datacenter.change("c1", compute=True)
    world.run(10)
    assert standing(world) == ("closed", "returned")


@pytest.mark.parametrize("mutex", [3, 4, 10, 20])
@pytest.mark.parametrize("witnessed", [False, True])
def test_mutex_polls_must_show_it_missing(make_world, mutex, witnessed):
    """They count from a witness's loss of it, or else from Nova's word."""
    layer = {CHECK: {"enabled": witnessed}, "node_tracker": {"mutex": mutex}}
    world = make_world(layer)
    tracker = world.processes[0].controller.observer.tracker
    world.datacenter.crash("c1")
    run_until(world, lambda: "c1" not in tracker.unsuspected)
    missing = tracker.hosts["c1"].since
    world.run(200)
    [down] = said(world, "Nova shows it down")
    assert (missing < down - 10) == witnessed
    due = max(down, missing + 5 * (mutex - 1))
    assert due - 5 * witnessed <= world.power_calls[0][0] <= due + 2


def test_more_lost_than_allowed_are_held_and_said_so_once(make_world):
    world = make_world()
    world.datacenter.crash("c1")
    world.run(8)
    world.datacenter.crash("c2")
    world.run(1000)
    assert standing(world) == standing(world, "c2") == ("held", "too_many")
    assert untouched(world)
    assert len(said(world, "held: 2 hosts lost, max_down_hosts is 1")) == 2


def test_alive_hosts_do_not_count(make_world):
    world = make_world()
    for host in ("c2", "c3"):
        world.datacenter.change(host, compute=False)
    world.datacenter.crash("c1")
    world.run(120)
    assert powered_off(world) == ["c1"]


def test_a_hold_outlasts_its_cause_by_settle_time(make_world):
    world = make_world()
    for host in ("c1", "c2"):
        world.datacenter.crash(host)
    world.run(120)
    world.datacenter.change("c2", running=True)
    world.run(590)
    assert standing(world) == ("held", "settling")
    assert untouched(world)
    world.run(60)
    assert powered_off(world) == ["c1"]


def test_approval_ends_a_hold_for_that_host_alone(make_world):
    world = make_world({CHECK: {"max_down_hosts": 0}})
    for host in ("c1", "c2"):
        world.datacenter.crash(host)
    world.run(120)
    assert standing(world) == ("held", "report_only")
    world.operator.approve(["c1"])
    world.run(30)
    assert powered_off(world) == ["c1"]
    assert incident(world).approved_by == "operator"


def test_an_approval_does_not_outlive_the_loss_it_was_for(make_world):
    world = make_world({CHECK: {"max_down_hosts": 0}})
    world.datacenter.change("c1", compute=False, agent=False)
    world.run(120)
    world.datacenter.start_agent("c1")
    world.operator.approve(["c1"])
    world.run(30)
    world.datacenter.change("c1", agent=False)
    world.run(60)
    assert standing(world) == ("held", "report_only")
    assert untouched(world)


@pytest.mark.parametrize("dead_for", [None, 40, 3000])
def test_a_dead_agent_in_a_bus_outage_is_not_a_dead_host(make_world, dead_for):
    world = make_world(start=False)
    world.datacenter.change("c1", agent=dead_for is not None)
    world.start_controller()
    world.run(50)
    world.datacenter.change("c1", agent=False)
    world.run(dead_for or 0)
    world.datacenter.set_bus(False)
    world.run(300)
    assert standing(world) == ("held", "unheard")
    world.datacenter.set_bus(True)
    world.run(30)
    assert untouched(world)


def test_a_stale_record_of_a_host_that_is_up_causes_nothing(make_world):
    world = make_world()
    world.datacenter.change("c1", agent=False)
    world.run(300)
    assert world.operator.incidents(closed_too=True) == []


def test_a_flapping_bus_causes_no_power_call(make_world):
    world = make_world({CHECK: {"max_down_hosts": 4}})
    for outage in (62, 70, 75, 200):
        world.datacenter.set_bus(False)
        world.run(outage)
        world.datacenter.set_bus(True)
        world.run(7)
    assert said(world, "alive (running)")
    assert untouched(world)


def test_a_controller_that_is_cut_off_from_everything_holds(make_world):
    world = make_world()
    world.datacenter.set_bus(False)
    world.datacenter.set_storage("nfs1", StorageState.HUNG)
    world.run(300)
    assert standing(world) == ("held", "unheard")
    assert untouched(world)


def _disable(world, reason):
    world.cloud.hosts["c1"].enabled = False
    world.cloud.hosts["c1"].disabled_reason = reason


@pytest.mark.parametrize(
    ("cause", "prepare", "counts"),
    [
        (
            "maintenance",
            lambda w: w.operator.set_flag(FlagKind.MAINTENANCE, "C1", True),
            False,
        ),
        ("disabled", lambda w: _disable(w, "new memory"), False),
        ("denied", lambda w: None, True),
    ],
)
def test_a_host_that_operators_set_aside_is_held(
    make_world, cause, prepare, counts
):
    world = make_world(
        {"host_tasks": {"deny_evacuate": "c1"}} if counts else {}
    )
    prepare(world)
    world.datacenter.crash("c1")
    world.run(120)
    assert standing(world) == ("held", cause)
    world.datacenter.crash("c2")
    world.run(120)
    assert powered_off(world) == ([] if counts else ["c2"])


def test_a_host_that_nova_disabled_itself_stays_protected(make_world):
    world = make_world()
    _disable(world, "AUTO: Connection to libvirt lost")
    world.datacenter.crash("c1")
    world.run(120)
    assert standing(world) == ("recovered", "")
    assert world.cloud.hosts["c1"].disabled_reason.startswith("cloudmanager")


def test_a_pause_survives_a_restart(make_world):
    world = make_world({"node_tracker": {"settle_time": 20}})
    world.operator.set_flag(FlagKind.PAUSE, "", True)
    world.processes[0].kill()
    world.start_controller()
    world.datacenter.crash("c1")
    world.run(200)
    assert standing(world) == ("held", "paused")
    world.operator.set_flag(FlagKind.PAUSE, "", False)
    world.run(60)
    assert standing(world) == ("recovered", "")


def test_observe_mode_says_what_it_would_do_and_obeys_no_approval(make_world):
    world = make_world({"host_tasks": {"allow_evacuate_host": False}})
    world.datacenter.crash("c1")
    world.run(120)
    assert (
        "would power it off and evacuate 3 servers" in incident(world).detail
    )
    approve_regardless(world)
    world.run(120)
    assert incident(world).approved_by
    assert untouched(world)


def test_a_host_with_no_servers_is_never_powered_off(make_world):
    world = make_world()
    world.datacenter.crash("c4")
    world.run(200)
    assert standing(world, "c4") == ("watching", "empty")
    assert untouched(world)


def test_a_fenced_host_counts_for_an_hour_and_a_restart_adds_none(make_world):
    world = make_world()
    world.datacenter.crash("c1")
    world.run(3800)
    assert not incident(world).counted
    world.processes[0].kill()
    world.start_controller()
    world.run(10)
    world.datacenter.crash("c2")
    world.run(120)
    assert powered_off(world) == ["c1", "c2"]


def test_a_second_death_within_the_hour_is_held(make_world):
    world = make_world()
    world.datacenter.crash("c1")
    world.run(300)
    world.datacenter.crash("c2")
    world.run(120)
    assert standing(world, "c2") == ("held", "too_many")


def test_a_host_that_is_down_when_the_controller_starts_is_checked(make_world):
    world = make_world({CHECK: {"max_down_hosts": 2}}, start=False)
    world.run(5)
    world.datacenter.switch("c1", False)
    world.datacenter.change("c2", compute=False)
    world.run(300)
    world.start_controller()
    world.run(60)
    assert powered_off(world) == ["c1"]
    assert standing(world, "c2") == ("watching", "alive")


@pytest.mark.parametrize("state", [NovaState.ERRORS, NovaState.HUNG])
def test_nothing_is_decided_while_nova_fails(make_world, state):
    world = make_world()
    world.datacenter.crash("c1")
    run_until(world, world.operator.incidents)
    world.nova = state
    world.run(300)
    assert untouched(world)
    assert len(said(world, "Polling Nova fails")) == 1
    world.nova = NovaState.OK
    world.run(120)
    assert standing(world) == ("recovered", "")


def test_a_host_that_wakes_just_before_its_power_off_is_left(make_world):
    world = make_world({"fencing": {"kdump_wait": 45}})
    world.datacenter.change(
        "c1", compute=False, agent=False, dumps_since=world.loop.time()
    )
    run_until(world, lambda: said(world, "writes a crash dump"))
    world.run(44.5)
    world.datacenter.start_agent("c1")
    world.run(100)
    assert standing(world) == ("watching", "alive")
    assert untouched(world)


def test_the_power_off_waits_for_a_crash_dump_if_asked(make_world):
    world = make_world({"fencing": {"kdump_wait": 45}})
    world.datacenter.crash("c1")
    world.datacenter.change("c1", dumps_since=world.loop.time())
    world.run(200)
    assert world.power_calls[0][0] - said(world, "lost (stale)")[0] >= 45


def test_our_own_power_operation_explains_one_down_only(make_world):
    world = make_world()
    world.operator.announce_power("c1", False)
    world.datacenter.switch("c1", False)
    world.run(1000)
    assert world.operator.incidents(closed_too=True) == []
    world.operator.announce_power("c1", True)
    world.datacenter.switch("c1", True)
    world.run(200)
    world.datacenter.crash("c1")
    world.run(120)
    assert standing(world) == ("recovered", "")


def test_a_power_operation_that_no_down_follows_is_forgotten(make_world):
    world = make_world()
    world.operator.announce_power("c1", False)
    world.run(700)
    world.datacenter.crash("c1")
    world.run(120)
    assert standing(world) == ("recovered", "")


def test_a_closed_incident_does_not_reopen_for_the_same_down(make_world):
    world = make_world({CHECK: {"max_down_hosts": 0}})
    world.datacenter.crash("c1")
    world.run(120)
    world.operator.close(["c1"])
    world.run(120)
    assert world.operator.incidents() == []
    world.datacenter.change("c1", running=True)
    world.run(30)
    world.datacenter.crash("c1")
    world.run(120)
    assert incident(world).id == 2


EARLY = {
    "node_tracker": {"down_after": 15, "loop_time": 1, "mutex": 2},
    CHECK: {"delay": 1, "patrol_interval": 5},
}


def test_early_detection_acts_before_nova_says_down(make_world):
    world = make_world(EARLY)
    world.datacenter.crash("c1")
    world.run(40)
    assert standing(world) == ("recovered", "")


@pytest.mark.parametrize("fault", ["old_agent", "blind", "below_rate"])
def test_before_nova_agrees_only_a_double_silence_counts(make_world, fault):
    world = make_world(EARLY)
    if fault == "old_agent":
        world.datacenter.change("c1", agent=False)
    elif fault == "blind":
        world.run(60)
        world.datacenter.set_storage("nfs1", StorageState.FULL)
    else:
        crashed = {world.cloud.servers("c1")[0].id: "crashed"}
        world.datacenter.change("c1", domains=crashed)
    world.run(0 if fault == "blind" else 60)
    world.datacenter.change("c1", compute=False)
    world.run(49)
    assert incident(world).verdict == (
        "unknown" if fault == "blind" else "lost"
    )
    assert untouched(world)
