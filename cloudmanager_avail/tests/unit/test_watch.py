"""A fenced host stays watched until it is restored."""

import time

import pytest

from cloudmanager_avail.check.history import Copies
from cloudmanager_avail.errors import Error, NovaError
from cloudmanager_avail.model.flags import FlagKind
from cloudmanager_avail.operations.restore import Return
from cloudmanager_avail.simulator.hardware import DeviceState
from cloudmanager_avail.tests.unit.queries import (
    add,
    evacuated,
    incident,
    moves,
    powered_off,
    run_until,
    said,
    standing,
)

BUS = {"nova": {"bus_url": "rabbit://bus"}}


def recover(world, with_request=True):
    """Return a server that its owner tried to start on the dead host."""
    server = add(world, "db", vm_state="stopped")
    world.datacenter.crash("c1")
    if with_request:
        world.cloud.owner.ask(server, "start")
    world.run(100)
    assert standing(world) == ("recovered", "")
    return server


def is_on(world):
    return world.datacenter.machines["c1"].powered


def test_it_is_cut_each_time_that_it_boots_while_a_request_waits(make_world):
    world = make_world()
    server = recover(world)
    for _ in range(3):
        world.datacenter.switch("c1", True)
        run_until(world, lambda: not is_on(world), 5)
        world.run(140)
    assert len(said(world, "a request may wait for it on the bus")) == 3
    assert len(world.cloud.guests.copies(server)) == 1
    world.cloud.purge("c1")
    world.operator.clear_requests("c1")
    world.run(2)
    world.datacenter.switch("c1", True)
    world.run(200)
    assert is_on(world)


def test_a_new_leader_goes_on_watching(make_world):
    world = make_world()
    recover(world)
    world.processes[0].kill()
    world.datacenter.switch("c1", True)
    world.start_controller()
    run_until(world, lambda: not is_on(world), 40)


def test_one_that_can_do_no_harm_is_left_on(make_world):
    world = make_world()
    recover(world, with_request=False)
    world.datacenter.switch("c1", True)
    world.run(200)
    assert (is_on(world), standing(world)) == (True, ("recovered", ""))


def test_with_the_bus_its_queue_is_purged_and_it_is_left_on(make_world):
    world = make_world(BUS)
    server = recover(world)
    assert not moves(world)["db"].queued_request
    assert "may wait" not in incident(world).detail
    world.datacenter.switch("c1", True)
    world.run(200)
    assert is_on(world)
    assert len(world.cloud.guests.copies(server)) == 1


def test_it_is_kept_off_until_a_purge_has_worked(make_world, monkeypatch):
    world = make_world(BUS)
    with monkeypatch.context() as patch:
        patch.setattr(type(world.bus), "purge", fails)
        recover(world)
        world.datacenter.switch("c1", True)
        run_until(world, lambda: not is_on(world), 5)
    run_until(world, lambda: not moves(world)["db"].queued_request, 20)


def fails(*_):
    raise NovaError("it is still connected")


def test_a_copy_that_is_seen_is_an_alarm_and_is_cut(make_world):
    world = make_world()
    server = recover(world)
    # The word is false: nobody has purged the queue.
    world.operator.clear_requests("c1")
    world.run(2)
    world.datacenter.switch("c1", True)
    run_until(world, lambda: len(world.cloud.guests.copies(server)) == 2)
    run_until(world, lambda: not is_on(world), 15)
    assert standing(world) == ("incomplete", "ran_twice")
    assert said(world, "was seen to RUN TWICE, on c1 and c")
    world.referee.breaches.clear()


def test_a_pause_stops_a_second_cut_too_and_that_is_said(make_world):
    world = make_world()
    recover(world)
    world.operator.set_flag(FlagKind.PAUSE, "", True)
    world.run(2)
    world.datacenter.switch("c1", True)
    world.run(60)
    assert len(said(world, "is not cut: operator paused all")) == 1
    world.operator.set_flag(FlagKind.PAUSE, "", False)
    run_until(world, lambda: not is_on(world), 10)


def test_two_up_hosts_that_run_one_server_raise_the_alarm(make_world):
    world = make_world()
    server = world.cloud.servers("c1")[0].id
    world.datacenter.change("c2", domains={server: "running"})
    run_until(world, lambda: said(world, "RUN TWICE, on c1 and c2"), 120)
    assert powered_off(world) == []


@pytest.mark.parametrize(
    ("sightings", "twice"),
    [
        ("a b a b", True),
        ("a b -a b", False),
        # It migrates there and back between two reads of the first host.
        ("a b a -b a", False),
        ("a b b b", False),
    ],
)
def test_a_migration_is_no_second_copy(sightings, twice):
    copies = Copies()
    for moment, word in enumerate(sightings.split(), 1):
        running = set() if "-" in word else {"vm"}
        copies.note(word[-1], running, moment - 0.5, moment)
    assert bool(copies.twice) == twice


def test_records_that_lag_behind_a_migration_are_no_second_copy():
    copies = Copies()
    for moment, host in enumerate("ababab"):
        copies.note(host, {"vm"}, -1, moment)
    assert not copies.twice


def test_a_blocklisted_host_that_an_operator_switches_on_stays_on(make_world):
    world = make_world({"fencing": {"methods": "power, blocklist"}})
    world.datacenter.lose_power("c1")
    world.run(100)
    assert incident(world).proof == "blocklist"
    world.datacenter.change("c1", device=DeviceState.OK)
    world.operator.announce_power("c1", True)
    world.datacenter.switch("c1", True)
    world.run(800)
    assert powered_off(world) == []


@pytest.mark.parametrize("restarts", [False, True])
def test_an_operators_word_ends_with_a_sign_of_life(make_world, restarts):
    world = make_world()
    server = add(world, "db", boots_from_volume=False)
    world.datacenter.lose_power("c1")
    world.run(100)
    world.operator.confirm_off(["c1"])
    world.run(60)
    assert standing(world) == ("incomplete", "servers_down")
    if restarts:
        world.processes[0].kill()
    world.datacenter.change("c1", reaches_storage=False)
    world.datacenter.switch("c1", True)
    world.run(150)
    world.cloud.owner.ask(server, "reboot")
    world.cloud.instances[server].metadata["cloudmanager:allow_rebuild"] = "1"
    world.run(20)
    world.operator.retry(["c1"])
    if restarts:
        world.start_controller()
    world.run(150)
    assert "db" not in evacuated(world)
    assert incident(world).confirmed_off_by is None


def restore(world, running=lambda: None):
    """As `host restore --requests-cleared`, with Nova's time running on."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "sleep", world.run)
        hooks = None, running, lambda: None, print
        way = Return(world.operator, world.cloud, "c1", *hooks)
        way.take(60, True)
        return way.not_running


def test_a_host_that_runs_a_copy_is_not_restored(make_world):
    world = make_world()
    server = recover(world)
    world.processes[0].kill()
    world.datacenter.switch("c1", True)
    run_until(world, lambda: len(world.cloud.guests.copies(server)) == 2)
    with pytest.raises(Error, match=r"server db .* RUNS TWICE"):
        restore(world, lambda: {server})
    assert world.cloud.hosts["c1"].forced_down
    assert moves(world)["db"].queued_request
    world.referee.breaches.clear()


def test_restore_names_the_guests_that_a_power_cycle_has_ended(make_world):
    world = make_world(servers=(2, 0))
    world.cloud.hosts["c2"].enabled = False
    world.datacenter.crash("c1")
    run_until(world, lambda: said(world, "no other host that may take it"))
    world.operator.begin_maintenance("c1", None, None)
    world.run(2)
    world.datacenter.switch("c1", True)
    world.run(40)
    world.cloud.hosts["c2"].enabled = True
    world.run(100)
    assert not incident(world).fenced
    assert sorted(each.name for each in restore(world)) == ["vm-1", "vm-2"]
