"""A real controller process on a very large modelled cloud."""

import contextlib
import itertools
import multiprocessing
import threading
import time
from collections import Counter

from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.simulator.nova.api import Api
from cloudmanager_avail.simulator.nova.cloud import Cloud
from cloudmanager_avail.storage import files
from cloudmanager_avail.tests.bench import tools
from cloudmanager_avail.tests.helpers import (
    CHECK,
    Daemon,
    command,
    write_config,
)

HOSTS = 10_000
_INTERVAL = 10


class LargeCloud(Cloud):
    def __init__(self, count):
        super().__init__(time.monotonic, down_time=15)
        self.listed = set()
        for host in tools.host_names(count):
            self.add_host(host)

    def servers(self, host):
        self.listed.add(host)
        return [
            Server(each, "vm", host, boots_from_volume=True)
            for each in tools.server_ids(host)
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


def _all_agents(root, hosts):
    ids = {host: tools.server_ids(host) for host in hosts}
    for sequence in itertools.count(1):
        due = time.monotonic() + _INTERVAL
        tools.write_records(root, ids, sequence, _INTERVAL)
        time.sleep(max(due - time.monotonic(), 0))


@contextlib.contextmanager
def _running(directory, count):
    root, cloud = directory / "nfs1", LargeCloud(count)
    directory.mkdir()
    files.initialise(root, "nfs1")
    agents = multiprocessing.Process(
        target=_all_agents, args=(root, list(cloud.hosts))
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
                "power:bmc": {
                    "agent": "fence_dummy",
                    "parameters": f"status_file:{directory}/power-{{host}}",
                },
                "nova": {"auth_type": "none", "endpoint": api.url},
            },
        )
        argv = [*command("controller"), f"--config-file={config}"]
        controller = stack.enter_context(Daemon(argv, directory / "log"))
        controller.wait_for_log("Leading")
        time.sleep(3 * _INTERVAL)
        yield api, controller


def bus_outage(directory, _stack, runs):
    for run in range(runs):
        with _running(directory / str(run), HOSTS) as (api, controller):
            with api.lock:
                for host in api.cloud.hosts:
                    api.cloud.set_reporting(host, False)
            controller.wait_for_log("Nova shows it down")
            began, threads, spared = time.monotonic(), 0, None
            while spared is None or len(api.cloud.listed) < HOSTS:
                assert time.monotonic() - began < 1800, controller.log[-3000:]
                for _ in range(100):
                    threads = max(threads, tools.status(controller, "Threads"))
                    time.sleep(0.02)
                if not spared and controller.log.count(": alive (") >= HOSTS:
                    spared = time.monotonic() - began
            log = controller.log
            yield "all journalled as alive after, s", spared
            yield "all servers listed after, s", time.monotonic() - began
            yield "verdicts of lost", log.count(": lost (")
            yield "power-offs begun", log.count(": power it off")
            yield "changes in Nova", len(api.cloud.changes)
            yield "most threads", threads
            yield "most Nova requests at once", api.most_at_once
            yield "peak MB", tools.megabytes(controller, "VmHWM")


def quiet_cloud(directory, _stack, _runs):
    for count in (10, HOSTS):
        with _running(directory / str(count), count) as (api, _):
            paths = Counter(path for _, path in api.requests)
            polls = paths["/v2.1/os-services"]
            yield f"requests per poll, {count} hosts", paths.total() / polls
