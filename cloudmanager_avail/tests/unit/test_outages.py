"""For how long a server was down."""

from datetime import datetime, timedelta

import pytest

from cloudmanager_avail.model.incident import Event, Incident
from cloudmanager_avail.model.move import Move, Outcome
from cloudmanager_avail.operations.outages import outages

NOON = datetime(2030, 1, 1, 12)


def at(seconds):
    return NOON + timedelta(seconds=seconds)


def event(seconds, kind, **data):
    return Event(at(seconds), kind, "", "", data)


def down(*events, closed=None, **fields):
    """Nova says down at 0, the move ends at 30, and it is now 1000."""
    move = Move(
        "s",
        "vm",
        5,
        **{"outcome": Outcome.MOVED, "destination": "c2"} | fields,
    )
    ended = event(30, "move", server_id="s", outcome=move.outcome)
    later = event(40, "verdict", heard_ago=0)
    incident = Incident(1, "c1", opened_at=NOON, closed_at=closed)
    [found] = outages((incident, [*events, ended, later], [move]), at(1000))
    return found["down_seconds"], found["ended_by"]


REPORT = event(0, "down", last_report="2030-01-01T11:59:00.000000")


@pytest.mark.parametrize(
    ("events", "seconds"),
    [
        ([], 30),
        ([REPORT], 90),
        ([event(0, "down", last_report="2030-01-01T13:00:00")], 30),
        ([REPORT, event(1, "verdict", heard_ago=70)], 90),
        ([REPORT, event(20, "verdict", heard_ago=15)], 25),
        # The host was heard, but its VMs did not run.
        ([REPORT, event(1, "verdict", heard_ago=0, reason="below_rate")], 90),
    ],
)
def test_it_counts_from_the_last_sign_of_life(events, seconds):
    assert down(*events) == (seconds, "moved")


def test_one_that_is_left_stays_down_until_the_incident_closes():
    assert down(REPORT, outcome=Outcome.LEFT) == (1060, None)
    assert down(REPORT, outcome=Outcome.LEFT, closed=at(500)) == (
        560,
        "closed",
    )


def test_one_that_did_not_run_lost_no_time():
    assert down(REPORT, state_before="stopped") == (0, "moved")
