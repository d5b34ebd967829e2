"""Fencing, evacuation, reserves and takeovers, in virtual time."""

from collections import Counter

import pytest

from cloudmanager_avail.decision.eligibility import ALLOW_REBUILD, PRIORITY
from cloudmanager_avail.errors import Error
from cloudmanager_avail.fencing.permits import Interrupted
from cloudmanager_avail.model.flags import FlagKind
from cloudmanager_avail.model.incident import TRANSITIONS, State
from cloudmanager_avail.recovery.workflow import Workflow
from cloudmanager_avail.simulator.hardware import DeviceState
from cloudmanager_avail.simulator.world import NovaState
from cloudmanager_avail.tests.helpers import CHECK
from cloudmanager_avail.tests.unit.queries import (
    add,
    evacuated,
    incident,
    moves,
    powered_off,
    run_until,
    said,
    standing,
    untouched,
)


def in_flight(world):
    world.cloud.catch_up()
    return [e for e in world.cloud.evacuations if e.migration.in_flight]


def test_no_state_reaches_evacuation_without_passing_fencing():
    reached = [State.WATCHING]
    for state in reached:
        reached += TRANSITIONS[state] - {State.FENCING, *reached}
    assert set(reached) == {State.WATCHING, State.HELD}


@pytest.mark.parametrize(
    "device", [DeviceState.DEAD, DeviceState.HUNG, DeviceState.STUCK]
)
def test_without_a_confirmed_power_off_it_waits_and_retries(
    make_world, device
):
    world = make_world()
    world.datacenter.change("c1", device=device)
    world.datacenter.crash("c1")
    world.run(600)
    assert standing(world) == ("waiting", "unconfirmed")
    assert len(said(world, "incident confirm-off 1")) == 1
    assert world.cloud.changes == []
    world.datacenter.change("c1", device=DeviceState.OK)
    world.run(240)
    assert standing(world) == ("recovered", "")


def test_a_host_with_no_power_device_waits(make_world):
    world = make_world({"power:bmc": {"hosts": "c2"}})
    world.datacenter.crash("c1")
    world.run(120)
    assert "no [power:NAME] section reaches c1" in incident(world).detail


def test_a_device_that_two_hosts_share_is_not_used(make_world):
    world = make_world({"power:bmc": {"address": "10.0.0.1"}})
    world.datacenter.crash("c1")
    world.run(120)
    assert "c2 has the same address" in incident(world).detail
    assert untouched(world)


def test_a_rack_without_power_is_recovered_on_an_operators_word(make_world):
    world = make_world()
    for host in ("c1", "c2"):
        world.datacenter.lose_power(host)
    world.run(120)
    world.operator.confirm_off(["c1", "c2"])
    world.run(60)
    assert untouched(world)
    world.operator.approve(["c1", "c2"])
    world.run(60)
    assert standing(world) == standing(world, "c2") == ("recovered", "")


def test_a_host_that_is_already_off_is_sent_the_off_too(make_world):
    world = make_world()
    world.datacenter.switch("c1", False)
    world.run(120)
    assert (standing(world), powered_off(world)) == (("recovered", ""), ["c1"])


def test_a_record_that_advances_after_off_stops_everything(make_world):
    world = make_world()
    crashed = {world.cloud.servers("c1")[0].id: "crashed"}
    world.datacenter.change(
        "c1", compute=False, domains=crashed, device=DeviceState.LYING
    )
    world.run(600)
    assert standing(world) == ("halted", "wrong_machine")
    assert world.cloud.changes == []
    world.datacenter.change("c1", device=DeviceState.OK)
    world.operator.retry(["c1"])
    world.run(60)
    assert standing(world) == ("recovered", "")


def test_a_host_that_wakes_while_its_device_is_slow_keeps_its_power(
    make_world,
):
    world = make_world({"power:a": {"address": "a-{host}", "timeout": 40}})
    world.datacenter.change(
        "c1", compute=False, agent=False, device=DeviceState.HUNG
    )
    run_until(world, lambda: said(world, "power it off"))
    world.run(1)
    world.datacenter.change("c1", device=DeviceState.OK)
    world.datacenter.start_agent("c1")
    world.run(120)
    assert standing(world) == ("watching", "alive")
    assert untouched(world)


def test_servers_go_by_priority_and_some_never(make_world):
    world = make_world(servers=(0, 0, 0))
    add(world, "usual")
    add(world, "last", metadata={PRIORITY: "1"})
    add(world, "first", metadata={PRIORITY: "10"})
    add(world, "never", metadata={PRIORITY: "0"})
    add(world, "masakari", metadata={"HA_Enabled": "False"})
    world.datacenter.crash("c1")
    world.run(120)
    assert evacuated(world) == ["first", "usual", "last"]
    assert moves(world)["masakari"].outcome == "skipped"
    assert standing(world) == ("recovered", "skipped")


def test_servers_are_spread_and_only_so_many_move_at_once(make_world):
    tasks = {"host_tasks": {"evacuation_concurrency": 4}}
    world = make_world(tasks, servers=(20, 0, 0))
    world.datacenter.crash("c1")
    peak = 0
    for _ in range(1500):
        world.run(0.1)
        peak = max(peak, len(in_flight(world)))
    assert peak == 4
    hosts = Counter(server.host for server in world.cloud.instances.values())
    assert hosts == {"c2": 10, "c3": 10}


@pytest.mark.parametrize("failures", [0, 1])
@pytest.mark.parametrize(
    ("facts", "after"),
    [
        ({}, "active"),
        ({"vm_state": "stopped"}, "stopped"),
        ({"vm_state": "error"}, "active"),
        ({"vm_state": "error", "shut_down": True}, "stopped"),
        ({"vm_state": "paused"}, "paused"),
        ({"vm_state": "suspended"}, "suspended"),
        ({"vm_state": "rescued"}, "stopped"),
        ({"task_state": "powering-off"}, "stopped"),
        ({"task_state": "rebuilding"}, "active"),
    ],
)
def test_a_server_comes_back_in_its_power_state(
    make_world, facts, after, failures
):
    world = make_world(servers=(0, 0))
    server_id = add(world, "vm", **facts)
    world.cloud.failing[server_id] = failures
    world.datacenter.crash("c1")
    world.run(160)
    server = world.cloud.server(server_id)
    assert (server.host, server.vm_state) == ("c2", after)
    assert moves(world)["vm"].outcome == "moved"


@pytest.mark.parametrize(
    ("facts", "outcome", "why"),
    [
        ({"task_state": "deleting"}, "skipped", "being deleted"),
        ({"task_state": "migrating"}, "left", "may already run"),
        ({"vm_state": "resized"}, "left", "resized"),
        ({"boots_from_volume": False}, "left", f"{ALLOW_REBUILD}=true"),
    ],
)
def test_a_server_that_must_stay_is_reported(make_world, facts, outcome, why):
    world = make_world()
    add(world, "odd", **facts)
    world.datacenter.crash("c1")
    world.run(120)
    assert "odd" not in evacuated(world)
    assert moves(world)["odd"].outcome == outcome
    assert why in moves(world)["odd"].detail


def test_a_local_disk_is_rebuilt_only_once_it_has_opted_in(make_world):
    world = make_world()
    server_id = add(world, "local", boots_from_volume=False)
    world.datacenter.crash("c1")
    world.run(120)
    assert standing(world) == ("incomplete", "servers_down")
    world.cloud.update(server_id, metadata={ALLOW_REBUILD: "True"})
    world.operator.retry(["c1"])
    world.run(30)
    assert standing(world) == ("recovered", "")
    assert Counter(evacuated(world)).most_common(1)[0][1] == 1


@pytest.mark.parametrize("shared", ["", "c*"])
def test_a_host_with_only_local_disks_keeps_its_power(make_world, shared):
    world = make_world(
        {"host_tasks": {"shared_disk_hosts": shared}}, servers=(0, 0)
    )
    add(world, "local", boots_from_volume=False)
    world.datacenter.crash("c1")
    world.run(120)
    assert powered_off(world) == (["c1"] if shared else [])
    assert bool(said(world, "local: no other host is known")) != bool(shared)


def test_a_server_that_is_deleted_meanwhile_is_gone(make_world):
    world = make_world()
    world.datacenter.crash("c1")
    run_until(world, lambda: world.cloud.evacuations and len(moves(world)) > 1)
    for server in world.cloud.servers("c1")[::2]:
        del world.cloud.instances[server.id]
    world.run(30)
    assert [m.outcome for m in moves(world).values()] == [
        "gone",
        "moved",
        "gone",
    ]


def test_a_groups_members_go_one_at_a_time_across_hosts(make_world):
    world = make_world(
        {CHECK: {"max_down_hosts": 2}}, servers=(2, 2, 0, 0, 0, 0)
    )
    world.cloud.groups = dict.fromkeys(world.cloud.instances, "group")
    world.datacenter.crash("c1")
    world.datacenter.crash("c2")
    for _ in range(1300):
        world.run(0.1)
        assert len(in_flight(world)) <= 1
    hosts = {server.host for server in world.cloud.instances.values()}
    assert hosts == {"c3", "c4", "c5", "c6"}


def test_one_servers_failure_is_retried_and_stops_no_other(make_world):
    world = make_world()
    world.cloud.failing[world.cloud.servers("c1")[0].id] = 99
    world.datacenter.crash("c1")
    world.run(400)
    assert Counter(evacuated(world)) == {"vm-1": 3, "vm-2": 1, "vm-3": 1}
    assert "try 3 failed: The disk is locked" in moves(world)["vm-1"].detail
    first, second, third = said(world, "000001): evacuating")
    assert (second - first > 30, third - second > 60) == (True, True)


def test_no_capacity_ends_in_a_failure_that_says_so(make_world):
    world = make_world(servers=(2, 0))
    world.cloud.hosts["c2"].capacity = 1
    world.datacenter.crash("c1")
    world.run(300)
    assert moves(world)["vm-1"].outcome == "moved"
    assert "No valid host" in moves(world)["vm-2"].detail
    assert standing(world) == ("incomplete", "servers_down")


def test_no_try_is_spent_while_no_destination_is_up(make_world):
    world = make_world(servers=(1, 0))
    world.datacenter.change("c2", compute=False)
    world.datacenter.switch("c1", False)
    world.run(1000)
    assert (moves(world)["vm-1"].tries, evacuated(world)) == (0, [])
    world.datacenter.change("c2", compute=True)
    world.run(30)
    assert standing(world) == ("recovered", "")


def test_a_destination_that_dies_blocks_no_other_and_gets_no_twin(make_world):
    world = make_world(servers=(3, 0, 5))
    world.datacenter.crash("c1")
    world.run(60)
    world.datacenter.change("c2", compute=False)
    world.run(700)
    outcomes = [move.outcome for move in moves(world).values()]
    assert outcomes == ["failed", "moved", "moved"]
    world.operator.retry(["c1"])
    world.run(100)
    assert evacuated(world) == ["vm-1", "vm-2", "vm-3"]
    world.cloud.reset_to_error(world.cloud.servers("c1")[0].id)
    world.run(60)
    assert standing(world) == ("recovered", "")


@pytest.mark.parametrize("state", list(NovaState)[1:])
def test_nova_failing_in_mid_recovery_moves_each_server_once(
    make_world, state
):
    world = make_world()
    world.datacenter.crash("c1")
    run_until(world, lambda: world.cloud.evacuations)
    world.nova = state
    world.run(50)
    world.nova = NovaState.OK
    world.run(200)
    assert sorted(evacuated(world)) == ["vm-1", "vm-2", "vm-3"]
    assert standing(world) == ("recovered", "")


def test_a_source_that_is_switched_on_in_mid_evacuation_is_cut_again(
    make_world,
):
    world = make_world(
        {"host_tasks": {"evacuation_concurrency": 1}}, servers=(12, 0)
    )
    world.datacenter.crash("c1")
    run_until(world, lambda: world.cloud.evacuations)
    with pytest.raises(Error, match="must stay off"):
        world.operator.announce_power("c1", True)
    world.datacenter.switch("c1", True)
    world.run(200)
    assert powered_off(world) == ["c1", "c1"]
    assert len(evacuated(world)) == 12
    assert standing(world) == ("recovered", "")


def test_closing_an_incident_stops_its_evacuations(make_world):
    world = make_world({"host_tasks": {"evacuation_concurrency": 1}})
    world.datacenter.crash("c1")
    run_until(world, lambda: world.cloud.evacuations)
    world.operator.close(["c1"])
    world.run(200)
    assert evacuated(world) == ["vm-1"]


def with_reserves(make_world, servers):
    world = make_world(
        {"host_tasks": {"reserve_hosts": "c3, c4"}},
        servers=servers,
        start=False,
    )
    for host in ("c3", "c4"):
        world.cloud.hosts[host].enabled = False
        world.datacenter.switch(host, False)
    world.cloud.hosts["c2"].capacity = 1
    world.start_controller()
    world.run(100)
    assert world.operator.incidents() == []
    return world


def test_one_reserve_is_woken_when_room_runs_out_and_is_then_ordinary(
    make_world,
):
    world = with_reserves(make_world, (4, 0, 0, 0))
    world.datacenter.crash("c1")
    world.run(300)
    assert standing(world) == ("recovered", "")
    assert [(h, on) for _, h, on in world.power_calls] == [
        ("c1", False),
        ("c3", True),
    ]
    assert world.operator.flags().hosts(FlagKind.ENLISTED) == ["c3"]
    world.datacenter.crash("c3")
    world.run(120)
    assert standing(world, "c3") == ("held", "too_many")


def test_a_reserve_that_does_not_start_is_passed_over(make_world):
    world = with_reserves(make_world, (2, 0, 0, 0))
    world.datacenter.change("c3", device=DeviceState.DEAD)
    world.datacenter.crash("c1")
    world.run(300)
    assert moves(world)["vm-2"].destination == "c4"


def test_a_server_that_fits_nowhere_wakes_only_one_reserve(make_world):
    world = with_reserves(make_world, (2, 0, 0, 0))
    world.cloud.hosts["c3"].capacity = world.cloud.hosts["c4"].capacity = 0
    world.datacenter.crash("c1")
    world.run(500)
    assert not world.datacenter.machines["c4"].powered
    assert moves(world)["vm-2"].outcome == "failed"


@pytest.mark.parametrize("tenths", range(0, 110, 3))
def test_a_crash_at_any_moment_moves_each_server_once(make_world, tenths):
    world = make_world(servers=(2, 0, 0))
    add(world, "paused", vm_state="paused")
    world.datacenter.crash("c1")
    world.run(65)
    run_until(world, lambda: said(world, "lost (stale)"))
    world.run(tenths / 10)
    world.processes[0].kill()
    world.start_controller()
    world.run(120)
    assert sorted(evacuated(world)) == ["paused", "vm-1", "vm-2"]
    states = [server.vm_state for server in world.cloud.instances.values()]
    assert states == ["active", "active", "paused"]
    assert standing(world) == ("recovered", "")


def test_no_action_is_taken_while_the_journal_cannot_be_written(make_world):
    world = make_world()
    world.datacenter.crash("c1")
    run_until(world, lambda: said(world, "lost (stale)"))
    world.processes[0].reaches_journal = False
    world.run(300)
    assert untouched(world)
    assert len(said(world, "The journal fails")) == 1
    world.processes[0].reaches_journal = True
    world.run(60)
    assert standing(world) == ("recovered", "")


def test_a_standby_waits_out_the_lease_and_the_deposed_leader_stops(
    make_world,
):
    world = make_world({"host_tasks": {"evacuation_concurrency": 1}})
    old, new = world.processes[0], world.start_controller()
    world.datacenter.crash("c1")
    run_until(world, lambda: world.cloud.evacuations)
    assert not new.controller.journal.leading
    old.reaches_journal = False
    cut_off = world.loop.time()
    run_until(world, lambda: not old.controller.journal.leading)
    assert world.loop.time() - cut_off <= 7.6
    run_until(world, lambda: new.controller.journal.leading)
    assert 14 <= world.loop.time() - cut_off <= 17.5
    old.reaches_journal = True
    world.run(60)
    assert said(world, "No longer leading")
    assert evacuated(world) == ["vm-1", "vm-2", "vm-3"]
    assert len(world.operator.incidents(closed_too=True)) == 1


def test_a_leader_that_is_stopped_hands_over_at_once(make_world):
    world = make_world()
    standby = world.start_controller()
    world.run(5)
    world.processes[0].task.cancel()
    world.run(1.5)
    assert standby.controller.journal.leading


def test_a_request_that_the_permit_stops_spends_no_try(
    make_world, monkeypatch
):
    def lapses_once(self):
        if any(each.outcome == "sent" for each in moves(world).values()):
            monkeypatch.undo()
            raise Interrupted("its proof is in doubt")

    world = make_world(servers=(1, 0))
    monkeypatch.setattr(Workflow, "_require_claim", lapses_once)
    world.datacenter.crash("c1")
    world.run(120)
    assert said(world, "not sent, since its proof is in doubt")
    assert [(x.outcome, x.tries) for x in moves(world).values()] == [
        ("moved", 1)
    ]
