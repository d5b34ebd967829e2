"""The table of operations, and what the commands say first."""

import importlib
import io
import typing
from datetime import datetime

import pytest

from cloudmanager_avail.cli.app import App
from cloudmanager_avail.conf import api
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.model import records, service
from cloudmanager_avail.model.incident import Incident, State
from cloudmanager_avail.model.move import Move, Outcome
from cloudmanager_avail.tests.helpers import load_config

HOLD = "held: 2 hosts lost, max_down_hosts is 1"
STATUS = {
    "servers_down": 3,
    "protected": False,
    "problems": ["the next death will be held"],
    "unprotected": [],
    "maintenance_hosts": 0,
    "out_of_service": ["c7", "c8"],
    "waiting_incidents": 1,
    "waiting": [{"id": 2, "host": "c1", "state": "held", "detail": HOLD}],
    "other_incidents": 0,
    "others": [],
}


@pytest.fixture
def printed(monkeypatch):
    """Return the lines that a command makes of an answer."""
    monkeypatch.setattr(App, "configure_logging", lambda app: None)
    monkeypatch.setenv("COLUMNS", "200")

    def run(line, answer):
        monkeypatch.setattr(App, "call", lambda app, asked: answer)
        (app := App()).stdout = io.StringIO()
        assert app.run(line.split()) in (0, 3)
        return [each.strip() for each in app.stdout.getvalue().splitlines()]

    return run


def history(moves=(), reads=()):
    incident = Incident(1, "c1", State.INCOMPLETE, detail="recovery ended")
    names = ("after", "storage", "result", "detail")
    data = {"evidence": [dict(zip(names, x, strict=True)) for x in reads]}
    event = {
        "at": "2030-01-01T00:00:00Z",
        "text": "lost",
        "data": data,
        "kind": "verdict",
    }
    return records.of_incident(incident) | {
        "timeline": [event],
        "outages": [],
        "servers": [records.of_move(x) | {"out_seconds": None} for x in moves],
    }


def test_status_says_first_that_servers_are_down(printed):
    lines = printed("status", dict(STATUS))
    assert lines[:2] == ["3 servers are DOWN.", "The cloud is NOT protected."]
    assert "Out of service until `host restore`: c7, c8" in lines
    calm = STATUS | {"servers_down": 0}
    assert printed("status", calm)[0] == "The cloud is NOT protected."


def test_status_says_held_once(printed):
    assert f"2 of c1, {HOLD}" in printed("status", dict(STATUS))


def test_a_condition_parts_its_detail_from_its_remedy(printed):
    names = ("name", "status", "source", "detail", "remedy")
    rows = [
        ("acting", "false", "shown", "paused", "Resume."),
        ("disks", "true", "declared", "", ""),
    ]
    host = {"conditions": [dict(zip(names, x, strict=True)) for x in rows]}
    lines = printed("host show c1", host)[3:5]
    assert [each.split("|")[2].strip() for each in lines] == [
        "acting: false. paused. Resume.",
        "disks: true (source: declared)",
    ]


def test_an_incident_begins_with_novas_error(printed):
    error, soon = "try 3 failed: No valid host", "try 1 failed: no key"
    moves = [
        Move("", f"vm{n}", 5, outcome=Outcome.FAILED, detail=error, tries=3)
        for n in range(7)
    ]
    moves += [
        Move("", "db", 5, outcome=Outcome.QUEUED, detail=soon, tries=1),
        Move("", "web", 5, outcome=Outcome.MOVED, detail="fine", tries=1),
    ]
    assert printed("incident show 1", history(moves))[1:4] == [
        f"vm0, vm1, vm2, vm3, vm4 and 2 more: {error}",
        f"db: {soon}",
        "recovery ended",
    ]


def test_like_reads_are_one_line(printed):
    reads = [(n, x, "same", "write 5") for n in range(23) for x in "ab"]
    reads += [(23, "a", "fresh", "write 6"), (24, "a", "same", "write 5")]
    assert printed("incident show 1", history(reads=reads))[-4:] == [
        "+0.0 s  a: same, write 5 (23 reads, to +22.0 s)",
        "+23.0 s  a: fresh, write 6",
        "+24.0 s  a: same, write 5",
        "+0.0 s  b: same, write 5 (23 reads, to +22.0 s)",
    ]


def test_the_operators_project_is_refused_with_its_rule(tmp_path):
    conf = load_config(tmp_path, {api.GROUP: {"operators_project_id": "abc"}})
    line = '"availability:operators": "project_id:ID"'
    with pytest.raises(ConfigError, match=f"policy.yaml.*{line}"):
        api.read(conf)


@pytest.mark.parametrize(
    "name", sorted(service.OPERATIONS.keys() - {"list_permissions"})
)
def test_each_operation_has_a_function_that_gives_its_answer(name):
    operation = service.OPERATIONS[name]
    module = f"cloudmanager_avail.operations.{operation.route.module}"
    function = getattr(importlib.import_module(module), name)
    _site, asked, *_, answer = typing.get_type_hints(function).values()
    [declared] = typing.get_args(operation.__orig_bases__[0])
    assert issubclass(operation, asked)
    assert answer == declared


def test_what_goes_to_the_leader_holds_no_time():
    """An order travels as JSON, and would arrive with text in its place."""
    for each in service.OPERATIONS.values():
        kinds = typing.get_type_hints(each).values()
        assert not (each.route.by_leader and (datetime | None) in kinds)
