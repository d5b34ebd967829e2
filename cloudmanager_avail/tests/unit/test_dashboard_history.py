"""What an incident's page draws. The pages are tested in a browser."""

import pytest

from cloudmanager_avail.dashboard import history
from cloudmanager_avail.model import records
from cloudmanager_avail.model.incident import Incident, State


def event(clock, kind, **data):
    at = f"2026-01-01T{clock}+00:00"
    return {"at": at, "kind": kind, "data": data or None}


TIMELINE = [
    event("10:59:58", "down"),
    event("11:00:00", "verdict", witnesses=["first"]),
    event("11:00:30", "verdict", evidence=["second"]),
    event("11:01:00", "move", server_id="a", outcome="queued"),
    event("11:01:01", "move", server_id="a", outcome="moved"),
]


def test_steps_count_from_the_first_event_and_leave_out_the_queue():
    found = [(x["after"], x["word"]) for x in history.steps(TIMELINE)]
    assert found == [
        (0, "down"),
        (2, "verdict"),
        (32, "verdict"),
        (63, "moved"),
    ]


def test_the_last_check_is_the_latest_with_a_witness():
    assert history.last_check(TIMELINE) is TIMELINE[2]
    assert history.last_check(TIMELINE[:2]) is TIMELINE[1]
    assert history.last_check(TIMELINE[:1]) is None


@pytest.mark.parametrize(
    ("state", "cause", "word", "tone"),
    [
        (State.WATCHING, "unmovable", "needs_a_decision", "danger"),
        (State.WATCHING, "alive", "watching", "default"),
        (State.HELD, "cap", "held", "danger"),
    ],
)
def test_a_dead_host_whose_servers_stay_is_not_grey(state, cause, word, tone):
    incident = records.of_incident(Incident(1, "c1", state, cause))
    assert history.standing(incident) == word
    assert history.tone(word) == tone
