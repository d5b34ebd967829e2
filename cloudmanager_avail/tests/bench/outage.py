"""A real controller process on a very large modelled cloud."""

import bisect
import contextlib
import heapq
import itertools
import json
import multiprocessing
import sqlite3
import threading
import time
from collections import Counter
from datetime import datetime

from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.simulator.nova.api import Api
from cloudmanager_avail.simulator.nova.cloud import Cloud
from cloudmanager_avail.storage import files
from cloudmanager_avail.tests.bench import tools
from cloudmanager_avail.tests.helpers import (
    CHECK,
    Daemon,
    cli,
    command,
    wait_until,
    write_config,
)

HOSTS = 10_000
DEAD = "compute-7"
# These stay up in an outage: the dead host's servers need somewhere to go.
_SPARES = [f"spare-{number}" for number in range(10)]
_INTERVAL = 10
_FENCE_AGENT = """#!/bin/sh
while IFS== read -r name value; do
    case $name in action) action=$value;; plug) off=$value;; esac
done
case $action in off) : >"$off";; status) test ! -e "$off" || exit 2;; esac
"""


class LargeCloud(Cloud):
    """Its servers are made up when they are listed, since there are many.

    Only those that are added exist as records, and can be evacuated.
    """

    def __init__(self, ids_by_host, down_time=15):
        super().__init__(time.monotonic, down_time=down_time)
        self.listed = set()
        self.ids = dict(ids_by_host)
        self._made_up = dict(ids_by_host)
        self._host_of = {i: h for h, ids in self.ids.items() for i in ids}
        self._in_order = sorted(self._host_of)
        for host in self.ids:
            self.add_host(host)

    def add_real_host(self, host, vms):
        self.add_host(host)
        self.ids[host] = [
            self.add_server(host, boots_from_volume=True) for _ in range(vms)
        ]

    def servers(self, host):
        self.listed.add(host)
        made_up = map(self._make_up, self._made_up.get(host, ()))
        return [*super().servers(host), *made_up]

    def count_on(self, host):
        return super().count_on(host) + len(self._made_up.get(host, ()))

    def servers_after(self, marker):
        ids = self._in_order
        places = range(bisect.bisect(ids, marker), len(ids))
        return heapq.merge(
            super().servers_after(marker),
            (self._make_up(ids[place]) for place in places),
            key=lambda server: server.id,
        )

    def _make_up(self, server_id):
        host = self._host_of[server_id]
        self.listed.add(host)
        return Server(server_id, "vm", host, boots_from_volume=True)


def power_section(directory):
    # A process of Python for each of 10,000 devices would be all that shows.
    (device := directory / "fence_file").write_text(_FENCE_AGENT)
    device.chmod(0o755)
    return {"agent": device, "plug": f"{directory}/off-{{host}}"}


class CountingApi(Api):
    most_at_once = 0
    # It stands for a cloud without Manila, and has no catalog to say so.
    newest = 96

    def __init__(self, cloud):
        self._open = set()
        super().__init__(cloud)

    def answer(self, *request):
        self._open.add(threading.get_ident())
        self.most_at_once = max(self.most_at_once, len(self._open))
        try:
            return super().answer(*request)
        finally:
            self._open.remove(threading.get_ident())


def _all_agents(root, ids, deaths):
    for sequence in itertools.count(1):
        due = time.monotonic() + _INTERVAL
        while not deaths.empty():
            for host in deaths.get():
                del ids[host]
        tools.write_records(root, ids, sequence, _INTERVAL)
        time.sleep(max(due - time.monotonic(), 0))


@contextlib.contextmanager
def running(directory, count, vms=tools.VMS, env=None, spares=_SPARES):
    names = set(tools.host_names(count)) - {DEAD}
    cloud = LargeCloud({h: tools.server_ids(h)[:vms] for h in sorted(names)})
    cloud.add_real_host(DEAD, vms)
    for host in spares:
        cloud.add_real_host(host, 0)
    directory.mkdir()
    files.initialise(root := directory / "nfs1", "nfs1")
    cloud.kill_agents = (deaths := multiprocessing.Queue()).put
    agents = multiprocessing.Process(
        target=_all_agents, args=(root, cloud.ids, deaths)
    )
    with contextlib.ExitStack() as stack:
        agents.start()
        stack.callback(agents.kill)
        stack.callback((api := CountingApi(cloud)).close)
        config = write_config(
            directory / "a.conf",
            {
                "DEFAULT": {"state_path": directory},
                CHECK: {"enabled": True, "max_down_hosts": 1},
                "metrics": {"enabled": False},
                "storage:nfs1": {"controller_path": root},
                "power:bmc": power_section(directory),
                "nova": {"auth_type": "none", "endpoint": api.url},
            },
        )
        argv = [*command("controller"), f"--config-file={config}"]
        controller = stack.enter_context(Daemon(argv, directory / "log", env))
        controller.wait_for_log("Leading")
        time.sleep(3 * _INTERVAL)
        yield api, controller


def _longest_wait_to_journal(journal):
    """Count from the read that first found each record fresh."""
    events = journal.execute(
        "SELECT kind, at, data FROM events WHERE kind IN ('down', 'verdict') "
        "ORDER BY id"
    )
    down, waits = None, []
    for kind, at, data in events:
        down = down or datetime.fromisoformat(at)
        verdict = json.loads(data or "{}") if kind == "verdict" else {}
        if verdict.get("kind") == "alive":
            reads = verdict["evidence"]
            fresh = min(x["after"] for x in reads if x["result"] == "fresh")
            since_down = (datetime.fromisoformat(at) - down).total_seconds()
            waits.append(since_down - fresh)
    return max(waits)


class Watch:
    """Samples the controller's threads, and the renewals of its lease."""

    def __init__(self, controller, directory, stack):
        self.threads = self.longest_renewal = 0
        path = directory / "journal.sqlite"
        self.journal = stack.enter_context(
            contextlib.closing(sqlite3.connect(path, timeout=60))
        )
        self._controller, self._beat = controller, (None, time.monotonic())

    def until(self, condition):
        began = time.monotonic()
        while not condition():
            assert time.monotonic() - began < 1800, self._controller.log[
                -3000:
            ]
            threads = tools.status(self._controller, "Threads")
            self.threads = max(self.threads, threads)
            [beat] = self.journal.execute("SELECT beat FROM lease").fetchone()
            waited = time.monotonic() - self._beat[1]
            self.longest_renewal = max(self.longest_renewal, waited)
            if beat != self._beat[0]:
                self._beat = beat, time.monotonic()
            time.sleep(0.2)

    def verdicts(self, *kinds):
        query = "SELECT verdict, count(*) FROM incidents GROUP BY verdict"
        found = dict(self.journal.execute(query))
        return sum(found.get(kind, 0) for kind in kinds)


def _kill(api, silent, dead=(DEAD,)):
    """Return the moment of the death."""
    with api.lock:
        api.cloud.kill_agents(dead)
        for host in silent:
            api.cloud.set_reporting(host, False)
    return time.monotonic()


def bus_outage(directory, stack, runs):
    """The bus fails, and in the same moment one host dies."""
    for run in range(runs):
        with running(directory / f"{run}-alone", HOSTS) as (api, _):
            died = _kill(api, [DEAD])
            wait_until(lambda api=api: api.cloud.evacuations, 600)
            alone = api.cloud.evacuations[0].began_at - died
        with running(directory / str(run), HOSTS) as (api, controller):
            watch = Watch(controller, directory / str(run), stack)
            cloud, died = api.cloud, _kill(api, tools.host_names(HOSTS))
            watch.until(lambda w=watch: w.verdicts("alive") == HOSTS - 1)
            yield "all journalled as alive after, s", time.monotonic() - died
            waited = _longest_wait_to_journal(watch.journal)
            yield "longest wait of a verdict for the journal, s", waited
            watch.until(lambda cloud=cloud: cloud.evacuations)
            among = cloud.evacuations[0].began_at - died
            yield "death to evacuate, alone, s", alone
            yield "death to evacuate, among them, to alone", among / alone
            watch.until(lambda cloud=cloud: len(cloud.listed) >= HOSTS)
            yield "all servers listed after, s", time.monotonic() - died
            yield "power-offs begun", controller.log.count(": power it off")
            yield "longest time between two renewals, s", watch.longest_renewal
            yield "most threads", watch.threads
            yield "most Nova requests at once", api.most_at_once
            yield "peak MB", tools.megabytes(controller, "VmHWM")


def _all_down(directory, hosts, verdict):
    names = tools.host_names(hosts)
    with (
        running(directory, hosts) as (api, controller),
        contextlib.ExitStack() as stack,
    ):
        watch, cloud = Watch(controller, directory, stack), api.cloud
        if verdict == "lost":
            # Nova's default: a record's silence needs that time to tell.
            cloud.down_time = 60
        _kill(api, names, names if verdict == "lost" else [])
        last_report = max(cloud.hosts[name].reported_at for name in names)
        # The first waits only for the agents' interval, and not for others.
        for which, count in (("first", 1), ("last", hosts)):
            watch.until(lambda count=count: watch.verdicts(verdict) >= count)
            took = time.monotonic() - last_report - cloud.down_time
            yield (
                f"from down in Nova to the {which} journalled verdict, s",
                took,
            )
        # The work that follows the verdicts must not hold up the lease.
        until = time.monotonic() + 15
        watch.until(lambda: time.monotonic() > until)
        query = "SELECT duration FROM lease"
        [lease_time] = watch.journal.execute(query).fetchone()
        share = watch.longest_renewal / lease_time
        yield "longest time between two renewals, to lease_time", share
        yield "power-offs begun", controller.log.count(": power it off")
        yield "most threads", watch.threads
        yield "peak MB", tools.megabytes(controller, "VmHWM")


def all_down(directory, _stack, runs, hosts=HOSTS):
    """Nova shows every host down: once they live, and once they are dead."""
    for run, verdict in itertools.product(range(runs), ("alive", "lost")):
        place = directory / f"{run}-{verdict}"
        for figure, value in _all_down(place, hosts, verdict):
            yield f"all {verdict}: {figure}", value


def commands(directory, _stack, _runs, hosts=HOSTS):
    """Each host has 5 VMs, so that work for each host is not drowned out."""
    took = {}
    for count in (hosts // 10, hosts):
        with running(directory / str(count), count, vms=5):
            for line in ("doctor", "host list", "capacity"):
                began, config = time.monotonic(), directory / f"{count}/a.conf"
                cli(config, *line.split(), "-f", "json", timeout=3600)
                took[line, count] = time.monotonic() - began
                yield f"{line}, {count} hosts, s", took[line, count]
    for line in ("doctor", "host list", "capacity"):
        yield (
            f"{line}, ten times the hosts",
            took[line, hosts] / took[line, hosts // 10],
        )


def quiet_cloud(directory, _stack, _runs):
    for count in (10, HOSTS):
        with running(directory / str(count), count) as (api, _):
            paths = Counter(path for _, path in api.requests)
            polls = paths["/v2.1/os-services"]
            yield f"requests per poll, {count} hosts", paths.total() / polls
