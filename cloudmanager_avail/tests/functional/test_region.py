"""The commands for a whole region, against the model of Nova."""

import contextlib
import csv
import io
import json
import re
import sqlite3

import pytest

from cloudmanager_avail.cli.app import App
from cloudmanager_avail.model.cloud import ServerDetails
from cloudmanager_avail.tests.helpers import (
    CHECK,
    CHECKOUT,
    Daemon,
    command,
    free_port,
    http_get,
    wait_until,
)

C1, C2, C3 = (f"c{n}.example.org" for n in (1, 2, 3))


@pytest.fixture
def path(config, api, tmp_path):
    agent = tmp_path / "fence_file"
    agent.write_text(
        '#!/bin/sh\neval "$(grep -E "^(action|plug)=")"\n'
        f"off={tmp_path}/$plug\n"
        "case $action in off) touch $off;; on) rm $off;;\n"
        "*) test ! -e $off || exit 2;; esac\n"
    )
    agent.chmod(0o755)
    api.cloud.add_host(C3, zone="b", capacity=2)
    api.cloud.hosts[C2].capacity = 0
    api.port = free_port()
    return config(
        api.section,
        {
            CHECK: {"max_down_hosts": 2},
            "node_tracker": {"loop_time": 0.3},
            "metrics": {
                "enabled": True,
                "port": api.port,
            },
            "segment:a": {"availability_zones": "nova", "instance_rate": 50},
            "segment:b": {"hosts": "*", "max_down_hosts": 1},
            "power:p": {"agent": agent, "plug": "{host}", "hosts": "c1*, c2*"},
        },
    )


@pytest.fixture
def run(path, monkeypatch, caplog):
    """Return a command's JSON, or what it said if it failed."""
    monkeypatch.setattr(App, "configure_logging", lambda app: None)
    caplog.set_level("INFO", App.LOG.name)

    def run_command(*words, status=0, form="json"):
        app = App()
        app.stdout = io.StringIO()
        caplog.clear()
        argv = [f"--config-file={path}", *words, *(["-f", form] * bool(form))]
        assert app.run(argv) == status, caplog.text
        text = app.stdout.getvalue()
        return (
            json.loads(text) if text and form == "json" else text + caplog.text
        )

    run_command("db", "sync", form="")
    return run_command


@pytest.fixture
def start(path, tmp_path, stack):
    argv = [*command("controller"), f"--config-file={path}"]
    return lambda: stack.enter_context(Daemon(argv, tmp_path / "log"))


def twice(run, *words):
    return [[row["changed"] for row in run(*words)] for _ in range(2)]


def has_metric(api, line):
    return f"cloudmanager_avail_{line}" in http_get(api.port, "/metrics")[1]


def test_segments_are_listed_shown_and_paused(run, start):
    assert twice(run, "pause", "--segment", "B") == [[True], [False]]
    found = [
        (s["name"], s["hosts"], s["max_down_hosts"])
        for s in run("segment", "list")
    ]
    assert found == [("a", 2, 2), ("b", 1, 1)]
    shown = run("segment", "show", "b")
    assert (shown["members"], bool(shown["paused_by"])) == ([C3], True)
    assert run("segment", "show", "a")["instance_rate"] == 50
    start()
    hosts = wait_until(lambda: run("host", "list"))
    assert [each["segment"] for each in hosts] == ["a", "a", "b"]
    assert ["paused" in each["why_not"] for each in hosts] == [
        False,
        False,
        True,
    ]
    assert twice(run, "resume", "--segment", "b") == [[True], [False]]
    assert "no segment c" in run("pause", "--segment", "c", status=1)


def test_capacity_for_a_host_a_rack_and_a_segment(run, api):
    def outlooks(*words, status=0):
        return [
            row["outlook"] for row in run("capacity", *words, status=status)
        ]

    assert outlooks() == ["fits"] * 5
    assert outlooks("--lose", C1) == ["fits"]
    assert outlooks("--lose", C1, C3, status=3) == ["no_room"]
    for name, volume in (("x", True), ("y", True), ("z", False)):
        api.cloud.add_server(C1, name, boots_from_volume=volume)
    found = outlooks("--lose-segment", "a", status=3)
    assert found == ["no_room", "tight", "tight", "stays"]
    assert "does not model cells" in run("capacity", status=3, form="table")


def test_reserves_are_added_and_removed(run, api):
    assert "has servers" in run("reserve", "add", C3, C1, status=1)
    assert api.cloud.hosts[C3].enabled
    assert twice(run, "reserve", "add", C3) == [[True], [False]]
    [found] = run("reserve", "list")
    assert (found["host"], found["state"], found["serves"]) == (
        C3,
        "waiting",
        "*",
    )
    assert run("capacity", "--lose", C1)[0]["outlook"] == "reserve"
    assert twice(run, "reserve", "remove", C3) == [[True], [False]]
    assert (run("reserve", "list"), api.cloud.hosts[C3].enabled) == ([], True)


def test_several_hosts_are_switched_though_one_fails(run):
    found = run("host", "power", C3, C1, "off", status=1)
    assert [(x["power"], x["changed"]) for x in found] == [
        ("unknown", False),
        ("off", True),
    ]
    changes = twice(run, "host", "power", C1, C2, "on")
    assert changes == [[True, False], [False, False]]
    [one] = run("host", "power", C1, "status")
    assert (one.keys(), one["power"]) == (found[0].keys(), "on")


def test_setting_a_maintenance_again_does_what_it_says(run):
    words = "maintenance", "set", C1
    assert twice(run, *words, "--until", "1h") == [[True], [False]]
    assert twice(run, *words, "--until", "2h") == [[True], [False]]
    assert twice(run, *words) == [[True], [False]]
    assert run("maintenance", "list")[0]["until"] is None


def test_a_maintenance_ends_by_itself_unless_the_host_is_down(
    run, api, start, tmp_path
):
    words = "maintenance", "set", C1, C2, "--reason", "new disks"
    assert twice(run, *words) == [[True, True], [False, False]]
    assert "has passed" in run(*words, "--until", "2020-01-01", status=1)
    run("maintenance", "set", C1, C2, "--until", "2999-01-01T02:00+02:00")
    first, _ = run("maintenance", "list")
    assert (first["reason"], first["until"]) == (
        "new disks",
        "2999-01-01T00:00:00Z",
    )
    api.cloud.set_reporting(C1, False)
    wait_until(lambda: not api.cloud.services()[0].up)
    journal = sqlite3.connect(tmp_path / "state/journal.sqlite")
    with contextlib.closing(journal), journal:
        journal.execute("UPDATE marks SET until = '2020-01-01 00:00:00'")
    start()
    wait_until(lambda: has_metric(api, "maintenance_hosts 1.0"))
    assert has_metric(api, "maintenance_overdue_hosts 1.0")
    assert [(x["host"], x["overdue"]) for x in run("maintenance", "list")] == [
        (C1, True)
    ]
    wait_until(
        lambda: (
            [x["maintenance"] for x in run("host", "list")]
            == [True, False, False]
        )
    )


def test_the_morning_after(run, api, start):
    owner = ServerDetails(project="p1")
    api.cloud.add_server(C1, "web", boots_from_volume=True, details=owner)
    api.cloud.add_server(C1, "local", details=owner)
    controller = start()
    fits = 'capacity_hosts{outlook="fits",segment="a"} 2.0'
    wait_until(lambda: has_metric(api, fits))
    with api.lock:
        api.cloud.set_reporting(C1, False)
    controller.wait_for_log("`incident approve 1` lifts the hold")
    run("incident", "approve", "1")
    controller.wait_for_log("recovery ended: 2 moved, 1 left")
    left, moved = run("incident", "report", "--project", "p1", "--since", "1h")
    assert (moved["destination"], moved["ended_by"]) == (C3, "moved")
    assert (left["server"], left["up_at"]) == ("local", None)
    # Nova waits 1.5 s from the last report.
    assert left["down_seconds"] >= moved["down_seconds"] >= 2
    assert run("incident", "report", "--until", "1h") == []
    rows = csv.DictReader(
        run("incident", "report", "1", form="csv").splitlines()
    )
    assert [each["project"] for each in rows] == ["", "p1", "p1"]
    assert [x["id"] for x in run("incident", "list", "--segment", "a")] == [1]

    wait_until(lambda: has_metric(api, 'segment_incidents{segment="a"'))
    served = http_get(api.port, "/metrics")[1]
    for file in ("grafana/dashboard.json", "prometheus/alerts.yml"):
        text = (CHECKOUT / "etc" / file).read_text()
        names = set(re.findall(r"cloudmanager_avail_\w+", text))
        assert {
            n for n in names if not re.search(rf"{n}[ {{]", served)
        } == set()
        assert len(names) > 10

    with api.lock:
        api.cloud.set_reporting(C1, True)
    assert twice(run, "host", "restore", C1) == [[True], [False]]
    assert twice(run, "incident", "close", "1") == [[False], [False]]
    wait_until(lambda: run("incident", "report", C1)[1]["up_at"])
    ended_by = run("incident", "report", C1)[1]["ended_by"]
    assert ended_by in ("restarted", "returned")
