"""A real agent process, with 200 domains and 3 storages."""

import contextlib
import tempfile
import time
from pathlib import Path

from cloudmanager_avail.storage import files, sections
from cloudmanager_avail.storage.record import Unreadable, fetch
from cloudmanager_avail.tests.bench import tools
from cloudmanager_avail.tests.helpers import Daemon, command, load_config
from cloudmanager_avail.tests.integration.rig import write_node

_SECONDS = 30


def _directories(parent):
    for name in "abc":
        files.initialise(parent / name, name)
    return {f"storage:{n}": {"compute_path": parent / n} for n in "abc"}


@contextlib.contextmanager
def _agent(parent, interval, storages=None):
    with tempfile.TemporaryDirectory(dir=parent) as name:
        directory = Path(name)
        ids = [*tools.server_ids("c-1"), *tools.server_ids("c-2")]
        for each in ids:
            (directory / each).mkdir()
        uri = write_node(directory / "node.xml", ids, folder=directory)
        conf = load_config(
            directory,
            {"DEFAULT": {"host": directory.name}},
            {"agent": {"interval": interval, "connection_uri": uri}},
            storages or _directories(directory),
        )
        drivers = [each.open() for each in sections.for_agent(conf, "any")]

        def wait_for_writes(count):
            while True:
                assert agent.process.poll() is None, agent.log
                time.sleep(1)
                with contextlib.suppress(Unreadable):
                    records = [fetch(d.read, directory.name) for d in drivers]
                    if sum(each.sequence for each in records) >= count:
                        assert len(records[0].domains) == len(ids)
                        assert records[0].unwritten == []
                        return

        argv = [*command("agent"), f"--config-file={conf.config_file[0]}"]
        with Daemon(argv, directory / "log") as agent:
            yield agent, wait_for_writes


def usual_footprint(directory, storages=None):
    with _agent(directory, 2, storages) as (agent, wait_for_writes):
        wait_for_writes(6)
        before = tools.cpu_seconds(agent)
        time.sleep(_SECONDS)
        spent = tools.cpu_seconds(agent) - before
        yield "the agent, % of a core", 100 * spent / _SECONDS
        yield "the agent, MB", tools.megabytes(agent)


def footprint(directory, _stack, runs):
    for _ in range(runs):
        yield from usual_footprint(directory)
    # Once, and in memory, since it takes minutes even so.
    with _agent("/dev/shm", 0.01) as (agent, wait_for_writes):
        wait_for_writes(5_000)
        # Without mapped files, whose idle pages the kernel may take away.
        before = tools.megabytes(agent, "RssAnon")
        wait_for_writes(105_000)
        yield (
            "memory after 100,000 more writes, beside before",
            (tools.megabytes(agent, "RssAnon") / before),
        )
