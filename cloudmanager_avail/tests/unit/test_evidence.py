"""Power devices, check drivers and records that cannot be taken on trust."""

import pytest

from cloudmanager_avail.check.base import CheckDriver, Kind, Verdict
from cloudmanager_avail.errors import PowerError
from cloudmanager_avail.simulator import world as world_module
from cloudmanager_avail.simulator.hardware import DeviceState
from cloudmanager_avail.tests.unit.queries import (
    incident,
    powered_off,
    run_until,
    said,
    standing,
    untouched,
)


def test_a_device_that_misreads_is_sent_the_off(make_world):
    world = make_world()
    world.datacenter.change(
        "c1", compute=False, agent=False, device=DeviceState.MISREADS
    )
    world.run(120)
    assert standing(world) == ("recovered", "")
    assert not world.datacenter.machines["c1"].powered


def test_a_device_that_read_off_for_a_running_host_proves_nothing(make_world):
    world = make_world(start=False)
    world.datacenter.change("c1", device=DeviceState.ALWAYS_OFF)
    world.start_controller()
    world.run(60)
    assert len(said(world, "Power device bmc reads off while c1 runs")) == 1
    world.processes[0].kill()
    world.start_controller()
    world.datacenter.change("c1", compute=False, agent=False)
    world.run(200)
    assert standing(world) == ("waiting", "unconfirmed")
    assert world.cloud.changes == []


def test_a_device_is_trusted_again_once_it_reads_on(make_world):
    world = make_world(start=False)
    world.datacenter.change("c1", device=DeviceState.ALWAYS_OFF)
    world.start_controller()
    world.run(60)
    assert world.operator.flags().distrusted("c1") == {"bmc"}
    world.datacenter.change("c1", device=DeviceState.OK)
    world.run(70)
    assert not world.operator.flags().distrusted("c1")


@pytest.mark.parametrize("seconds", range(0, 12, 3))
def test_a_device_that_rightly_reads_off_stays_trusted(
    make_world, monkeypatch, seconds
):
    monkeypatch.setattr(
        "cloudmanager_avail.fencing.device_patrol.USUAL_INTERVAL", 1
    )
    world = make_world()
    world.run(seconds)
    world.datacenter.switch("c1", False)
    world.run(120)
    assert standing(world) == ("recovered", "")


def test_renewing_the_proof_waits_for_no_dead_device(make_world, monkeypatch):
    layer = {
        "power:a": {"address": "dead-{host}"},
        "host_tasks": {"evacuation_concurrency": 1},
    }
    world = make_world(layer, servers=(12, 0), start=False)
    outlet = type(world.devices.of("c1")[0].driver("c1"))
    read = outlet.is_off

    def is_off(self, timeout):
        if self.target.address.startswith("dead"):
            world.loop.spend(timeout)
            raise PowerError("it does not answer")
        return read(self, timeout)

    monkeypatch.setattr(outlet, "is_off", is_off)
    world.start_controller()
    world.run(30)
    world.datacenter.crash("c1")
    run_until(world, lambda: world.cloud.evacuations)
    world.run(12 * 8)
    assert standing(world) == ("recovered", "")


def test_a_hold_names_all_that_stands_in_the_way(make_world):
    world = make_world({"host_tasks": {"deny_evacuate": "c1"}})
    for host in ("c1", "c2"):
        world.datacenter.lose_power(host)
    world.run(120)
    held = incident(world)
    assert held.obstacles == "denied too_many device"
    assert f"`incident confirm-off {held.id}`" in held.detail
    assert "is needed as well" in held.detail


@pytest.mark.parametrize("order", ["approve", "confirm_off", "close"])
def test_repeating_an_order_is_no_error(make_world, order):
    world = make_world({"host_tasks": {"deny_evacuate": "c1"}})
    world.datacenter.crash("c1")
    world.run(120)
    if order == "confirm_off":
        world.operator.approve(["c1"])
    getattr(world.operator, order)(["c1"])
    run_until(world, lambda: standing(world)[0] in ("evacuating", "closed"))
    before = world.operator.history("c1")
    getattr(world.operator, order)(["c1"])
    assert world.operator.history("c1") == before


@pytest.mark.parametrize("seconds", range(5))
def test_restoring_a_host_opens_no_new_incident(make_world, seconds):
    world = make_world()
    world.datacenter.crash("c1")
    world.run(120)
    world.operator.announce_power("c1", True)
    world.datacenter.switch("c1", True)
    world.run(140 + seconds)
    service = world.cloud.services()[0]
    world.cloud.force_down(service, False)
    world.cloud.enable(service)
    world.operator.note_restored("c1")
    world.run(30)
    assert len(world.operator.incidents(closed_too=True)) == 1


def test_two_writers_of_one_record_cost_no_host_its_power(make_world):
    world = make_world()
    world.datacenter.change("c1", twin=True, compute=False)
    world.run(300)
    found = incident(world)
    assert (found.verdict, found.reason) == ("unknown", "two_writers")
    assert untouched(world)


@pytest.fixture
def with_driver(make_world, monkeypatch):
    """Run a driver that decides once for each `since`, after two seconds."""

    def make(decide, **methods):
        decided = {}

        def check(self, suspects, up, now):
            for each in suspects:
                if now > each.since + 2 and not decided.get(each.since):
                    decided[each.since] = decide(world)
            return {
                each.host: Verdict(kind, "ping")
                for each in suspects
                if (kind := decided.get(each.since))
            }

        driver = type("Ping", (CheckDriver,), {"check": check, **methods})
        monkeypatch.setattr(
            world_module, "StorageCheck", lambda conf, *_: driver(conf)
        )
        world = make_world()
        return world

    return make


def pings(world):
    return Kind.ALIVE if world.datacenter.machines["c1"].running else Kind.LOST


def test_a_driver_with_only_check_recovers_a_dead_host(with_driver):
    world = with_driver(pings)
    world.datacenter.crash("c1")
    world.run(120)
    assert standing(world) == ("recovered", "")


def test_a_driver_with_only_check_is_asked_before_the_off(with_driver):
    world = with_driver(pings)
    world.datacenter.change("c1", running=False, compute=False)
    run_until(world, lambda: said(world, "lost (ping)"))
    world.datacenter.change("c1", running=True)
    world.run(120)
    assert (standing(world), untouched(world)) == (("watching", "alive"), True)


@pytest.mark.parametrize(
    ("kind", "state"), [(Kind.ALIVE, "halted"), (None, "watching")]
)
def test_a_driver_with_only_check_is_asked_after_the_off(
    with_driver, kind, state
):
    world = with_driver(lambda w: kind if w.power_calls else Kind.LOST)
    world.datacenter.crash("c1")
    world.run(600)
    assert (standing(world)[0], world.cloud.changes) == (state, [])


def test_a_driver_that_stays_pending_gives_unknown(with_driver):
    world = with_driver(lambda world: None)
    world.datacenter.crash("c1")
    world.run(600)
    assert incident(world).reason == "no_answer"


@pytest.mark.parametrize(
    ("method", "answer", "told"),
    [
        ("has_looked", False, "took no last look"),
        ("writes_after", None, "cannot tell if it has fallen silent"),
    ],
)
def test_each_wait_for_a_driver_ends(with_driver, method, answer, told):
    world = with_driver(pings, **{method: lambda *_: answer})
    world.datacenter.crash("c1")
    world.run(630)
    assert told in incident(world).detail
    assert bool(powered_off(world)) == (method == "writes_after")
    assert world.cloud.changes == []
