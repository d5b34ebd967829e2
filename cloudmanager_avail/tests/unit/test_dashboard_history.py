"""What an incident's page draws. The pages are tested in a browser."""

from cloudmanager_avail.dashboard import history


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
