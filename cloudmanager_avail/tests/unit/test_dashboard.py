"""What the pages say and draw. They are also tested in a browser."""

import ast
import re
from datetime import datetime

import pytest

from cloudmanager_avail.common.text import printable
from cloudmanager_avail.dashboard import history, wording
from cloudmanager_avail.decision import conditions
from cloudmanager_avail.model import records
from cloudmanager_avail.model.incident import Incident, State
from cloudmanager_avail.model.move import Outcome
from cloudmanager_avail.model.outage import End
from cloudmanager_avail.tests.helpers import CHECKOUT

#: Whose messages reach a page.
SOURCES = (
    *("decision/*.py", "fencing/*.py", "model/*.py", "recovery/*.py"),
    *("db/operator.py", "observation/*.py", "controller/drill.py"),
    *("operations/hosts.py", "operations/journal.py", "operations/restore.py"),
)
HAS_A_BUTTON = (
    "`(incident|host |drill|capacity|maintenance|cloudmanager-avail )|give --"
)


def at(clock):
    return f"2026-01-01T{clock}Z"


def event(clock, kind, /, **data):
    return {"at": at(clock), "kind": kind, "text": clock, "data": data or None}


TIMELINE = [
    event("10:59:58", "down"),
    event("11:00:00", "verdict", witnesses=["first"], kind="lost"),
    event("11:00:08", "guard", state="held"),
    event("11:00:30", "verdict", evidence=["second"]),
    event("11:00:38", "fencing"),
    event("11:00:48", "evacuating", state="evacuating"),
    event("11:01:00", "move", server_id="a", outcome="queued"),
    event("11:01:01", "move", server_id="a", outcome="moved"),
    event("11:01:08", "recovered", state="recovered"),
]


def test_steps_count_from_the_first_event_and_leave_out_the_queue():
    found = [(x["after"], x["tone"]) for x in history.steps(TIMELINE)]
    assert found[1:3] == [(2, "danger"), (10, "danger")]
    assert found[-3:] == [(50, "warning"), (63, "success"), (70, "success")]


def test_the_last_check_is_the_latest_with_a_witness():
    assert history.last_check(TIMELINE) is TIMELINE[3]
    assert history.last_check(TIMELINE[:2]) is TIMELINE[1]
    assert history.last_check(TIMELINE[:1]) is None


def test_phases_and_outages_share_one_axis():
    outage = {"server": "web", "down_at": at("10:59:28"), "ended_by": "moved"}
    incident = {
        "opened_at": at("10:59:58"),
        "server_id": None,
        "timeline": TIMELINE,
        "outages": [outage | {"up_at": at("11:00:58")}],
    }
    chart = history.chart(incident, datetime.fromisoformat(at("12:00:00")))
    assert [(x["word"].text, *x["bars"]) for x in chart["phases"]] == [
        ("Not yet noticed", ["0.00", "30.00"]),
        ("Being checked", ["30.00", "10.00"]),
        ("Held", ["40.00", "30.00"]),
        ("Being fenced", ["70.00", "10.00"]),
        ("Being evacuated", ["80.00", "20.00"]),
    ]
    [bar] = chart["outages"]
    assert (bar["seconds"], bar["bars"]) == (90, [["0.00", "90.00"]])


@pytest.mark.parametrize(
    ("state", "facts", "text", "tone"),
    [
        ("watching", {"cause": "unmovable"}, "Needs a decision", "danger"),
        ("watching", {"cause": "alive"}, "Watched", "default"),
        ("held", {}, "Held", "danger"),
        ("held", {"due_at": datetime.max}, "Waits to be sure", "warning"),
    ],
)
def test_an_incidents_word_tells_whether_to_act(state, facts, text, tone):
    incident = records.of_incident(Incident(1, "c1", State(state), **facts))
    assert wording.of_incident(incident)[:2] == (text, tone)


def test_each_standing_has_a_sign_of_its_own():
    assert list(wording.OF_HOSTS) == list(records.Standing)
    signs = {each.sign for each in wording.OF_HOSTS.values()}
    assert len(signs - {""}) == len(records.Standing)


def test_each_condition_has_a_title():
    assert set(wording.CONDITIONS) == {*conditions.SHARED, *conditions.OWN}


def test_a_tenant_reads_whether_the_server_is_down():
    for outcome in set(Outcome) - {Outcome.MOVED}:
        word = wording.of_outage({"up_at": None, "outcome": outcome})
        assert word.text.startswith("Down, and ")
    ends = ({"up_at": "then", "ended_by": x} for x in (*End, "closed"))
    assert len({wording.of_outage(each).text for each in ends}) == len(End) + 1


def messages(node):
    """Yield each text in the code, but for docstrings, with 7 in its gaps."""
    if isinstance(node, ast.JoinedStr):
        yield "".join(
            getattr(x, "value", "") if isinstance(x, ast.Constant) else "7"
            for x in node.values
        )
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    elif not (
        isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    ):
        for child in ast.iter_child_nodes(node):
            yield from messages(child)


def test_no_message_tells_a_page_to_type_what_has_a_button():
    with_commands = [
        text
        for pattern in SOURCES
        for path in (CHECKOUT / "cloudmanager_avail").glob(pattern)
        for text in messages(ast.parse(path.read_text()))
        if re.search(HAS_A_BUTTON, text)
    ]
    assert len(with_commands) > 30
    on_page = map(wording.in_page_terms, with_commands)
    assert [each for each in on_page if re.search(HAS_A_BUTTON, each)] == []


def test_a_joiner_is_text_and_an_override_is_not():
    persian = "\u0645\u06cc\u200c\u0631\u0648\u062f"
    assert printable(persian) == persian
    assert printable("a\u202eb") == "a\\u202eb"
