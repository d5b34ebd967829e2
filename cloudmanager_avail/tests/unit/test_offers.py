"""Only orders that can help are offered or taken, and a wait has an end."""

import pytest

from cloudmanager_avail.db.rows import utc_now
from cloudmanager_avail.decision import offers
from cloudmanager_avail.errors import Error
from cloudmanager_avail.model import records
from cloudmanager_avail.model.flags import FlagKind
from cloudmanager_avail.model.incident import Incident, State
from cloudmanager_avail.simulator.hardware import DeviceState
from cloudmanager_avail.tests.unit.queries import (
    incident,
    run_until,
    standing,
)

AWAY = {"fenced": True, "forced_down": True}


@pytest.mark.parametrize(
    ("state", "facts", "orders"),
    [
        ("watching", {"cause": "alive"}, "close"),
        (
            "watching",
            {"cause": "unknown", "verdict": "unknown"},
            "approve close",
        ),
        ("held", {"obstacles": "too_many"}, "approve confirm-off close"),
        ("held", {"obstacles": "unheard device"}, "confirm-off approve close"),
        ("held", {"obstacles": "paused observe"}, "close"),
        ("waiting", {"cause": "unconfirmed"}, "confirm-off retry close"),
        (
            "waiting",
            {"cause": "unconfirmed", "blocklisted": "192.0.2.1"},
            "approve confirm-off retry close",
        ),
        ("evacuating", AWAY, "close"),
        ("incomplete", AWAY, "retry restore close"),
        ("recovered", AWAY, "restore close"),
        ("recovered", AWAY | {"cause": "skipped"}, "restore retry close"),
        ("closed", AWAY, "restore"),
        ("closed", {}, ""),
        ("incomplete", {"server_id": "s"}, "retry close"),
    ],
)
def test_an_incidents_orders(state, facts, orders):
    assert Incident(1, "c1", State(state), **facts).orders == orders.split()


def refuses(world, *orders):
    before = world.operator.history("c1")
    for order in orders:
        with pytest.raises(Error, match="cannot help"):
            getattr(world.operator, order)(["c1"])
    assert world.operator.history("c1") == before


def test_an_order_that_cannot_help_is_refused(make_world):
    world = make_world({"host_tasks": {"deny_evacuate": "c1"}})
    world.datacenter.crash("c1")
    world.run(120)
    world.operator.approve(["c1"])
    world.operator.confirm_off(["c1"])
    run_until(world, lambda: standing(world)[0] == "recovered")
    refuses(world, "approve", "confirm_off", "retry")
    world.operator.close(["c1"])
    refuses(world, "approve", "confirm_off", "retry")


def test_an_approval_gives_no_proof(make_world):
    world = make_world()
    world.datacenter.lose_power("c1")
    world.run(120)
    assert standing(world) == ("waiting", "unconfirmed")
    refuses(world, "approve")


def test_a_wait_for_settle_time_has_an_end_and_needs_no_decision(make_world):
    def seconds_left():
        found = incident(world)
        assert (found.cause, records.needs_decision(found)) == (
            "settling",
            False,
        )
        # The journal's clock is the real one, and so all but stands still.
        return round((found.due_at - utc_now()).total_seconds(), -2)

    world = make_world()
    world.operator.set_flag(FlagKind.PAUSE, "", True)
    world.datacenter.crash("c1")
    world.run(120)
    assert incident(world).due_at is None
    assert records.needs_decision(incident(world))
    world.operator.set_flag(FlagKind.PAUSE, "", False)
    world.run(300)
    assert seconds_left() == 600
    told = len(world.operator.history("c1")[1])
    world.run(100)
    assert len(world.operator.history("c1")[1]) == told

    # A successor counts anew, and says so.
    world.processes[0].kill()
    world.start_controller()
    world.run(400)
    later = world.operator.history("c1")[1][told:]
    waits = (x.data["waits"] for x in later if "waits" in (x.data or ()))
    assert max(waits) > 590
    world.operator.set_flag(FlagKind.PAUSE, "", True)
    world.run(5)
    assert incident(world).due_at is None


@pytest.mark.parametrize("device", [DeviceState.DEAD, DeviceState.HUNG])
def test_the_tries_of_a_failing_device_are_told_once(make_world, device):
    def told():
        events = world.operator.history("c1")[1]
        timeline = [records.fill(records.Event, each) for each in events]
        return len(records.worth_telling(timeline)), len(events)

    world = make_world()
    world.datacenter.change("c1", device=device)
    world.datacenter.crash("c1")
    world.run(300)
    lines, events = told()
    world.run(1200)
    assert told()[0] == lines
    assert told()[1] > events + 10


HOST = {
    "nova": "up",
    "lives": True,
    "maintenance": False,
    "acts": True,
    "servers": 3,
    "power": ["bmc"],
}
DEAD = {"nova": "down", "lives": False}
RUNNING = {"kind": "drain", "ended_at": None, "stopped_by": None}
DRAINED = RUNNING | {"ended_at": "then"}
POWER = "power-off power-status"


@pytest.mark.parametrize(
    ("host", "state", "facts", "drain", "orders"),
    [
        ({}, None, {}, None, f"set-maintenance start-drain recover {POWER}"),
        (
            {"servers": 0, "acts": False, "power": []},
            None,
            {},
            None,
            "set-maintenance start-drain",
        ),
        (
            {"maintenance": True},
            None,
            {},
            RUNNING,
            "stop-drain unset-maintenance",
        ),
        (
            {"maintenance": True},
            None,
            {},
            DRAINED,
            "start-restore unset-maintenance start-drain start-drill recover "
            + POWER,
        ),
        (DEAD, "evacuating", AWAY, None, f"set-maintenance {POWER}"),
        (
            DEAD,
            "closed",
            AWAY | {"closed_at": "then"},
            None,
            f"start-restore set-maintenance power-on {POWER}",
        ),
    ],
)
def test_a_hosts_orders(host, state, facts, drain, orders):
    incidents = [Incident(1, "c1", State(state), **facts)] if state else []
    found = offers.of_host(HOST | host, incidents, drain, None, None)
    assert found == orders.split()
