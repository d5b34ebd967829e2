"""Each page in the real Horizon, for a large and a small modelled cloud."""

import dataclasses
import statistics
import time
from collections import defaultdict

import requests

from cloudmanager_avail.db import outages, rows
from cloudmanager_avail.db.database import Database
from cloudmanager_avail.model.cloud import ServerDetails
from cloudmanager_avail.model.incident import Entry, State
from cloudmanager_avail.model.move import Move, Outcome
from cloudmanager_avail.tests.bench import outage, tools
from cloudmanager_avail.tests.bench.site import minicloud
from cloudmanager_avail.tests.helpers import (
    Daemon,
    command,
    load_config,
    write_config,
)
from tools.minicloud import availability, processes
from tools.minicloud.admin import Admin
from tools.minicloud.cloud import Cloud
from tools.minicloud.config import authtoken

_VMS, _LOADS = 5, 15
#: By page: who looks, its path, and what shows that it is whole.
_PAGES = {
    "Overview": ("admin", "", "The hosts"),
    "Hosts": ("admin", "hosts/", "compute-1<"),
    "Hosts, searched": ("admin", "hosts/?search=e-7", "compute-7<"),
    "A host": ("admin", f"hosts/show/{outage.DEAD}/", "vm-1<"),
    "A question": ("admin", f"hosts/recover/{outage.DEAD}/", "Type the host"),
    "Incidents": ("admin", "incidents/?state=any", "no. "),
    "An incident": ("admin", "incidents/1/", "Recovered on another"),
    "Outages": ("admin", "outages/", "Recovered on another"),
    "Outages, the last page": ("admin", "outages/?offset=9980", "server-0-"),
    "A member's outages": ("demo", "outages/", "Recovered on another"),
    "A member's servers": ("demo", "servers/", "vm-1<"),
}


def _add_outages(database, hosts, count, project):
    def work(db):
        for number in range(count // _VMS):
            host = hosts[number % len(hosts)]
            [incident] = rows.open_incidents(db, [host])
            moves = (
                Move(name, name, 5, outcome=Outcome.MOVED, destination=host)
                for name in (f"server-{number}-{n}" for n in range(_VMS))
            )
            own = {"project_id": project, "state_before": "active"}
            entries = [
                Entry.of_move(host, dataclasses.replace(each, **own), 0)
                for each in moves
            ]
            entries.append(
                Entry(host, "closed", "closed", {"state": State.CLOSED})
            )
            rows.apply_all(db, {host: incident}, entries, "bench")
        assert rows.count(db, outages.TABLE, []) == count

    database.run(work)


def _log_in(cloud, user):
    session, url = requests.Session(), cloud.url("horizon", "/auth/login/")
    session.trust_env = False
    token = session.get(url, timeout=60).cookies["csrftoken"]
    form = {"username": user, "password": cloud.password, "region": "default"}
    form["csrfmiddlewaretoken"] = token
    session.post(url, form, allow_redirects=False, timeout=60)
    return session


def _time_pages(cloud, sessions):
    for name, (user, path, proof) in _PAGES.items():
        url, took = cloud.url("horizon", f"/availability/{path}"), []
        for _ in range(_LOADS):
            began = time.monotonic()
            answer = sessions[user].get(url, timeout=60)
            took.append(time.monotonic() - began)
            assert proof in answer.text, (name, answer.text[-3000:])
        yield name, statistics.median(took)


def pages(directory, stack, runs, hosts=1000):
    """Both controllers run throughout, so both sizes meet the same load."""
    minicloud("up --dashboard")
    stack.callback(minicloud, "down")
    cloud, configs = Cloud.load(), {}
    for name in (availability.API, availability.CONTROLLER):
        processes.kill(name)
    [demo] = Admin(cloud).keystone("GET", "/projects?name=demo")["projects"]
    for size, count in ((10, 10), (hosts, 10 * hosts)):
        place = directory / str(size)
        nova, _ = stack.enter_context(
            outage.running(place, size, _VMS, spares=())
        )
        with nova.lock:
            for each in nova.cloud.ids[outage.DEAD]:
                nova.cloud.update(
                    each, details=ServerDetails(project=demo["id"])
                )
        own = {"DEFAULT": {"state_path": place}}
        database = Database(load_config(directory, own))
        _add_outages(database, tools.host_names(size), count, demo["id"])
        own["keystone_authtoken"] = authtoken(cloud)
        own["availability_api"] = {"port": cloud.port("availability")}
        configs[size] = write_config(place / "api.conf", own)
    sessions = {user: _log_in(cloud, user) for user in ("admin", "demo")}
    for _ in range(runs):
        took = defaultdict(list)
        for config in configs.values():
            argv = [*command("api"), f"--config-file={config}"]
            with Daemon(argv, directory / "api.log") as api:
                processes.wait_for(
                    "the API", lambda api=api: "Serving" in api.log
                )
                for name, seconds in _time_pages(cloud, sessions):
                    took[name].append(seconds)
            (directory / "api.log").unlink()
        for name, (small, large) in took.items():
            yield f"{name}, s", large
            yield f"{name}, to the small cloud's", large / small
