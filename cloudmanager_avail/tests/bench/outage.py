"""A real controller process on a very large modelled cloud."""

import contextlib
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
    """Only the servers of DEAD exist as records, and can be evacuated."""

    def __init__(self, count, vms):
        super().__init__(time.monotonic, down_time=15)
        self.listed = set()
        self.ids = {
            h: tools.server_ids(h)[:vms] for h in tools.host_names(count)
        }
        self.ids |= {host: [] for host in _SPARES}
        for host in self.ids:
            self.add_host(host)
        self.ids[DEAD] = [
            self.add_server(DEAD, boots_from_volume=True) for _ in range(vms)
        ]

    def servers(self, host):
        self.listed.add(host)
        if host == DEAD or host in _SPARES:
            return super().servers(host)
        return [
            Server(each, "vm", host, boots_from_volume=True)
            for each in self.ids[host]
        ]


class CountingApi(Api):
    most_at_once = 0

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


def _all_agents(root, ids, dead):
    for sequence in itertools.count(1):
        due = time.monotonic() + _INTERVAL
        if dead.is_set():
            ids.pop(DEAD, None)
        tools.write_records(root, ids, sequence, _INTERVAL)
        time.sleep(max(due - time.monotonic(), 0))


@contextlib.contextmanager
def running(directory, count, vms=tools.VMS):
    root, cloud = directory / "nfs1", LargeCloud(count, vms)
    directory.mkdir()
    files.initialise(root, "nfs1")
    cloud.kill_agent = (dead := multiprocessing.Event()).set
    agents = multiprocessing.Process(
        target=_all_agents, args=(root, cloud.ids, dead)
    )
    # A process of Python for each of 10,000 devices would be all that shows.
    (device := directory / "fence_file").write_text(_FENCE_AGENT)
    device.chmod(0o755)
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
                "power:bmc": {
                    "agent": device,
                    "plug": f"{directory}/off-{{host}}",
                },
                "nova": {"auth_type": "none", "endpoint": api.url},
            },
        )
        argv = [*command("controller"), f"--config-file={config}"]
        controller = stack.enter_context(Daemon(argv, directory / "log"))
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


class _Watch:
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

    def alive(self):
        query = "SELECT count(*) FROM incidents WHERE verdict = 'alive'"
        return self.journal.execute(query).fetchone()[0]


def _kill(api, silent):
    """Return the moment of the death."""
    with api.lock:
        api.cloud.kill_agent()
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
            watch = _Watch(controller, directory / str(run), stack)
            cloud, died = api.cloud, _kill(api, tools.host_names(HOSTS))
            watch.until(lambda w=watch: w.alive() == HOSTS - 1)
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


def commands(directory, _stack, _runs):
    """Each host has 5 VMs, so that work for each host is not drowned out."""
    took = {}
    for count in (HOSTS // 10, HOSTS):
        with running(directory / str(count), count, vms=5):
            for line in ("doctor", "host list", "capacity"):
                began, config = time.monotonic(), directory / f"{count}/a.conf"
                cli(config, *line.split(), "-f", "json", timeout=3600)
                took[line, count] = time.monotonic() - began
                yield f"{line}, {count} hosts, s", took[line, count]
    for line in ("doctor", "host list", "capacity"):
        yield (
            f"{line}, ten times the hosts",
            took[line, HOSTS] / took[line, HOSTS // 10],
        )


def quiet_cloud(directory, _stack, _runs):
    for count in (10, HOSTS):
        with running(directory / str(count), count) as (api, _):
            paths = Counter(path for _, path in api.requests)
            polls = paths["/v2.1/os-services"]
            yield f"requests per poll, {count} hosts", paths.total() / polls
