"""A name from outside stays text, in each format of each command."""

import csv
import io
import json
import subprocess

import pytest
import yaml

from cloudmanager_avail.cli.app import App
from cloudmanager_avail.conf.load import load
from cloudmanager_avail.db.database import Database
from cloudmanager_avail.db.store import JournalStore
from cloudmanager_avail.model.incident import Entry
from cloudmanager_avail.model.move import Move
from cloudmanager_avail.tests.helpers import CHECK

FORMULA = '=1+1,"$((6*7))`echo ran`\\'
CONTROLS = "c\x1b[2J\r\n\x9b\u202e"
LISTS = ["doctor", "host list", "incident list", "storage list"]
LISTS += [
    "capacity",
    "capacity --lose {}",
    "incident report",
    "server list --host {}",
    "incident close 1",
]
LISTS += ["maintenance set {} --reason {}"]
HOST = {
    **dict.fromkeys(
        ["nova", "state", "vms", "heard_by", "record_written"], ""
    ),
    **dict.fromkeys(["protected", "maintenance", "record_advances"], False),
    "conditions": [],
    "standing": "down",
}
SHOWS = ["check {}", "host show {}", "incident show 1"]


@pytest.fixture
def run(config, api, tmp_path, monkeypatch):
    monkeypatch.setattr(App, "configure_logging", lambda app: None)
    agent = tmp_path / "fence_on"
    agent.write_text("#!/bin/sh\ncat >/dev/null\n")
    agent.chmod(0o755)
    path = config(
        api.section,
        {
            CHECK: {"delay": 0.01, "attempts": 1},
            "storage:=\x1b": {"controller_path": tmp_path / "no\x1b"},
            "power:=\x1b": {
                "agent": agent,
                "address": "127.0.0.1",
                "plug": "{host}",
            },
        },
    )
    for host in (FORMULA, CONTROLS):
        api.cloud.add_host(host)
        api.cloud.add_server(host, CONTROLS, boots_from_volume=True)
    database = Database(load([f"--config-file={path}"]))
    database.sync()
    journal = JournalStore(database, "test")
    epoch = journal.take(journal.lease(), 60)
    for host in (FORMULA, CONTROLS):
        move = Move("id", CONTROLS, 5)
        entry = Entry(host, "move", CONTROLS, {"detail": CONTROLS}, move=move)
        journal.append(epoch, {}, [entry])
        row = {"host": host, "segment": None, "why_not": CONTROLS}
        journal.publish_hosts(epoch, {host: HOST | row})

    def run_command(line, form):
        app = App()
        app.stdout = io.StringIO()
        words = [word.format(FORMULA) for word in line.split()]
        assert app.run([f"--config-file={path}", *words, "-f", form]) in (
            0,
            3,
            4,
        )
        text = app.stdout.getvalue()
        assert text.strip()
        assert text.replace("\n", "").isprintable()
        return text

    return run_command


@pytest.mark.parametrize("line", LISTS)
def test_a_list(run, line):
    run(line, "table")
    rows = json.loads(run(line, "json"))
    assert len(yaml.safe_load(run(line, "yaml"))) == len(rows)
    lines = run(line, "value").splitlines()
    assert len(lines) == len(rows)
    assert not [each for each in lines if each.startswith("=")]
    cells = list(csv.reader(run(line, "csv").splitlines()))
    assert len(cells) == 1 + len(rows)
    assert not [cell for row in cells for cell in row if cell.startswith("=")]


@pytest.mark.parametrize("line", SHOWS)
def test_one_thing(run, line):
    run(line, "table")
    fields = json.loads(run(line, "json"))
    assert fields["host"] == yaml.safe_load(run(line, "yaml"))["host"]
    assert fields["host"] == FORMULA
    lines = run(line, "value").splitlines()
    assert len(lines) == len(fields)
    assert f"'{FORMULA}" in lines
    script = run(line, "shell") + 'printf %s "$host"'
    done = subprocess.run(
        ["sh", "-ec", script], capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == (FORMULA, "")


def test_a_devices_name(run):
    line = "host power c1.example.org status -c device"
    assert run(line, "value") == "'=\\x1b\n"
    assert json.loads(run(line, "json")) == [{"device": "=\x1b"}]
