"""What an operator waits for in a very large modelled cloud."""

import configparser
import contextlib
import json
import os
import sqlite3
import statistics
import time

import requests
import sqlalchemy as sa

from cloudmanager_avail.db import schema
from cloudmanager_avail.db.rows import utc_now
from cloudmanager_avail.tests.bench import outage, tools
from cloudmanager_avail.tests.helpers import (
    Daemon,
    command,
    free_port,
    wait_until,
    write_config,
)
from tools.lab import keystone

# Few, so that the work for each host is not drowned out.
_VMS = 5
_PAGE = 50
# The other version's `doctor` is given up at this multiple of ours.
_PATIENCE = 6


def _add_closed_incidents(path, hosts, count):
    now, names = utc_now(), tools.host_names(hosts)
    row = dict.fromkeys(
        ("fenced", "forced_down", "disabled", "counted"), False
    )
    row |= {"state": "closed", "cause": "up", "detail": "it is up again"}
    row |= {"verdict": "alive", "reason": "running"}
    row |= {"opened_at": now, "closed_at": now}
    rows = [row | {"host": names[n % hosts]} for n in range(count)]
    engine = sa.create_engine(f"sqlite:///{path}", poolclass=sa.NullPool)
    with engine.begin() as db:
        db.execute(schema.incidents.insert(), rows)


def _wait_for_hosts(path, count):
    with contextlib.closing(sqlite3.connect(path, timeout=60)) as journal:
        query = "SELECT count(*) FROM hosts"
        wait_until(lambda: journal.execute(query).fetchone()[0] >= count, 300)


def pages(directory, stack, runs, hosts=outage.HOSTS):
    """A controller runs beside. The API has the journal, and nothing else."""
    place, port, incidents = directory / "site", free_port(), 10 * hosts
    _, controller = stack.enter_context(outage.running(place, hosts, _VMS))
    _add_closed_incidents(place / "journal.sqlite", hosts, incidents)
    _wait_for_hosts(place / "journal.sqlite", hosts)
    config = write_config(
        directory / "api.conf",
        {
            "DEFAULT": {"state_path": place},
            "keystone_authtoken": stack.enter_context(keystone.serving()),
            "availability_api": {"port": port},
        },
    )
    argv = [*command("api"), f"--config-file={config}"]
    api = stack.enter_context(Daemon(argv, directory / "api.log"))
    api.wait_for_log("Serving the API")
    session = stack.enter_context(requests.Session())
    session.trust_env, session.headers["X-Auth-Token"] = False, "admin"

    def page(kind, query):
        url, began = f"http://127.0.0.1:{port}/v1/{kind}", time.monotonic()
        answer = session.get(url, params={"limit": _PAGE, **query}, timeout=60)
        took = time.monotonic() - began
        assert answer.ok, answer.text + api.log[-3000:]
        assert len(answer.json()[kind]) == _PAGE
        return took

    middle = sorted(tools.host_names(hosts))[hosts // 4]
    for which, of_hosts, of_incidents in [
        ("first", {}, {}),
        ("later", {"marker": middle}, {"marker": incidents * 3 // 4}),
    ] * runs:
        # In turns, so that both meet the same load.
        pairs = [
            (
                page("hosts", of_hosts),
                page("incidents", {"closed": True} | of_incidents),
            )
            for _ in range(50)
        ]
        ours, theirs = map(statistics.median, zip(*pairs, strict=True))
        yield f"{which} page of hosts, s", ours
        yield f"{which} page of hosts, to one of incidents", ours / theirs
    yield "the API's peak MB", tools.megabytes(api, "VmHWM")
    yield "the controller's peak MB", tools.megabytes(controller, "VmHWM")


def _environment_of(checkout, directory):
    """Make programs run another checkout's code, and its own drivers."""
    setup = configparser.ConfigParser()
    with open(checkout / "setup.cfg") as file:
        setup.read_file(file)
    (info := directory / "cloudmanager_avail-0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: cloudmanager-avail\nVersion: 0\n")
    (info / "entry_points.txt").write_text(
        "".join(f"[{k}]{v}\n" for k, v in setup["entry_points"].items())
    )
    return {
        "PYTHONPATH": f"{directory}{os.pathsep}{checkout.resolve()}",
        "PYTHONSAFEPATH": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
    }


def _doctor(place, hosts, env=None, patience=3600):
    """Return its seconds, its peak MB, and its findings if it has ended."""
    with outage.running(place, hosts, _VMS, env):
        argv = [*command("cli"), f"--config-file={place}/a.conf", "doctor"]
        began, peak = time.monotonic(), 0
        with Daemon([*argv, "-f", "json"], place / "doctor", env) as doctor:
            while doctor.process.poll() is None:
                if (took := time.monotonic() - began) > patience:
                    return took, peak, None
                # A process that has just ended has no memory to tell of.
                with contextlib.suppress(TypeError):
                    peak = tools.megabytes(doctor, "VmHWM")
                time.sleep(0.05)
        assert doctor.process.returncode == 0, doctor.log[:3000]
        return time.monotonic() - began, peak, json.loads(doctor.log)


def doctor(directory, _stack, runs, hosts=outage.HOSTS, other=None):
    """Each version's `doctor` runs beside its own controller."""
    env = other and _environment_of(other, directory)
    for run in range(runs):
        ours, peak, findings = _doctor(directory / f"{run}", hosts)
        assert findings
        yield "seconds", ours
        yield "peak MB", peak
        if other:
            place = directory / f"{run}-other"
            took, peak, ended = _doctor(place, hosts, env, _PATIENCE * ours)
            bound = "" if ended else ", at most (the other was given up)"
            yield f"to the other version's time{bound}", ours / took
            yield "the other version's peak MB", peak
