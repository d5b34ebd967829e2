"""A controller that stood still has heard nothing, which is no silence."""

import threading

import pytest

from cloudmanager_avail.check.base import CheckDriver, Suspect
from cloudmanager_avail.check.pool import Pool
from cloudmanager_avail.check.questions import Question
from cloudmanager_avail.check.runner import Checker
from cloudmanager_avail.simulator.faults import FAULTS
from cloudmanager_avail.simulator.hardware import StorageState, VolumeReader
from cloudmanager_avail.simulator.witnesses import VirtualAsker
from cloudmanager_avail.tests.helpers import CHECK
from cloudmanager_avail.tests.unit.queries import (
    incident,
    powered_off,
    run_until,
    standing,
    untouched,
)

HELD = {"host_tasks": {"deny_evacuate": "c1"}}


@pytest.fixture(autouse=True)
def _replies_come_a_tick_later(monkeypatch):
    """As from the real pool, where they come from another thread."""

    def late(exchange):
        def exchange_late(self, questions, now):
            replies = getattr(self, "replies", [])
            self.replies = exchange(self, questions, now)
            return replies

        return exchange_late

    for each in (VolumeReader, VirtualAsker):
        monkeypatch.setattr(each, "exchange", late(each.exchange))


def stand_still(world, seconds):
    usual = world.loop.resolution
    world.loop.resolution = lambda: seconds
    world.run(0.01)
    world.loop.resolution = usual


def held(make_world, *layers):
    world = make_world(HELD, *layers)
    world.datacenter.crash("c1")
    world.run(120)
    assert standing(world) == ("held", "denied")
    return world


@pytest.mark.parametrize("witnesses", ["record", "rbd", "record, rbd, tcp"])
@pytest.mark.parametrize("seconds", [10, 25, 600])
def test_an_approval_from_meanwhile_is_carried_out(
    make_world, witnesses, seconds
):
    world = held(make_world, {CHECK: {"witnesses": witnesses}})
    observer = world.processes[0].controller.observer
    # With and without questions under way.
    for ticks in (1, 2, 3, 15, 100):
        stand_still(world, seconds)
        for _ in range(ticks):
            assert observer.verdicts["c1"].kind == "lost"
            world.run(0.1)
    stand_still(world, seconds)
    world.operator.approve(["c1"])
    world.run(60)
    assert powered_off(world) == ["c1"]


@pytest.mark.parametrize("steps", [1, 20])
def test_a_storage_that_fails_meanwhile_is_still_found_blind(
    make_world, steps
):
    world = held(make_world)
    world.datacenter.set_storage("nfs1", StorageState.OLD_DATA)
    for _ in range(steps):
        stand_still(world, 20)
    world.run(10)
    assert incident(world).reason == "storage_blind"


def test_a_blind_storage_stays_blind(make_world):
    world = held(make_world)
    world.datacenter.set_storage("nfs1", StorageState.OLD_DATA)
    world.run(30)
    stand_still(world, 20)
    for _ in range(100):
        world.run(0.1)
        assert world.processes[0].controller.observer.verdicts["c1"].is_blind


def test_a_call_keeps_the_rest_of_its_deadline(stack):
    stack.callback((answered := threading.Event()).set)
    pool = Pool(lambda _question: answered.wait(), deadline=5, at_once=1)
    pool.exchange([Question("")], 0)
    moments = [1, 2, 60, 61, 62, 63]
    assert [len(pool.exchange([], at)) for at in moments] == [0] * 5 + [1]


def test_a_driver_keeps_the_rest_of_its_time():
    class Undecided(CheckDriver):
        def check(self, suspects, up, now):
            return {}

    checker, suspects = Checker(Undecided(None), 3), [Suspect("c1", 0)]
    moments = [0, 1, 2, 60, 61, 62]
    kinds = [checker.check(suspects, set(), at)["c1"].kind for at in moments]
    assert kinds == ["pending"] * 5 + ["unknown"]


@pytest.mark.parametrize(
    ("order", "told"),
    [
        ("approve", "the approval by operator has lapsed"),
        ("confirm_off", "the word of operator that it is off has lapsed"),
    ],
)
def test_an_order_that_lapses_is_told_once(make_world, order, told):
    world = held(make_world)
    world.processes[0].kill()
    getattr(world.operator, order)(["c1"])
    world.datacenter.set_storage("nfs1", StorageState.OLD_DATA)
    world.start_controller()
    run_until(world, lambda: incident(world).verdict == "unknown")
    world.run(60)
    events = world.operator.history("c1")[1]
    assert sum(told in each.text for each in events) == 1
    assert order.replace("_", "-") in incident(world).orders
    assert untouched(world)


@pytest.mark.parametrize("witnesses", ["record", "rbd"])
@pytest.mark.parametrize(
    ("host", "awake", "seconds"),
    [("c1", 0, 300), ("c2", 0, 120), ("c2", 3, 27), ("c3", 9, 600)],
)
def test_an_outage_that_it_slept_through_cuts_no_host(
    make_world, witnesses, seconds, host, awake
):
    world = make_world({CHECK: {"witnesses": witnesses}})
    world.datacenter.change(host, compute=False)
    world.run(120)
    ends = [
        FAULTS["storage_hung"].begin(world, "nfs1"),
        FAULTS["ceph_cut_off"].begin(world, ""),
    ]
    world.run(awake)
    stand_still(world, seconds)
    for end in ends:
        end()
    world.run(300)
    assert untouched(world)


@pytest.mark.parametrize(
    ("seconds", "waits"), [(9, 0), (100, 100), (999, 180)]
)
def test_a_host_that_died_meanwhile_waits_as_after_an_outage(
    make_world, seconds, waits
):
    world = make_world({CHECK: {"witnesses": "rbd"}})
    world.datacenter.change("c1", compute=False)
    world.run(120)
    world.datacenter.crash("c1")
    stand_still(world, seconds)
    resumed = world.loop.time()
    # A second, shorter pause does not end the wait.
    stand_still(world, 3)
    world.run(37)
    assert bool(incident(world).due_at) == bool(waits)
    run_until(world, lambda: powered_off(world))
    assert waits <= world.loop.time() - resumed <= max(waits + 3, 41)
