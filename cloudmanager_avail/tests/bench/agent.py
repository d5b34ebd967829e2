"""A real agent process, with 200 domains and 3 storages."""

import contextlib
import tempfile
import time
from pathlib import Path

from cloudmanager_avail.storage import files
from cloudmanager_avail.storage.record import Unreadable
from cloudmanager_avail.tests.bench import tools
from cloudmanager_avail.tests.helpers import Daemon, command, write_config
from cloudmanager_avail.tests.integration.rig import write_node

_SECONDS = 30


@contextlib.contextmanager
def _agent(parent, interval):
    with tempfile.TemporaryDirectory(dir=parent) as name:
        directory = Path(name)
        ids = [*tools.server_ids("c-1"), *tools.server_ids("c-2")]
        uri = write_node(directory / "node.xml", ids)
        roots = [directory / name for name in "abc"]
        for root in roots:
            files.initialise(root, root.name)
        config = write_config(
            directory / "a.conf",
            {"DEFAULT": {"host": "c1"}},
            {"agent": {"interval": interval, "connection_uri": uri}},
            {f"storage:{r.name}": {"compute_path": r} for r in roots},
        )

        def wait_for_writes(count):
            while True:
                assert agent.process.poll() is None, agent.log
                time.sleep(1)
                with contextlib.suppress(Unreadable):
                    records = [files.read_record(r, "c1") for r in roots]
                    if sum(each.sequence for each in records) >= count:
                        assert len(records[0].domains) == len(ids)
                        return

        argv = [*command("agent"), f"--config-file={config}"]
        with Daemon(argv, directory / "log") as agent:
            yield agent, wait_for_writes


def footprint(directory, _stack, runs):
    for _ in range(runs):
        with _agent(directory, 2) as (agent, wait_for_writes):
            wait_for_writes(6)
            before = tools.cpu_seconds(agent)
            time.sleep(_SECONDS)
            spent = tools.cpu_seconds(agent) - before
            yield "% of a core", 100 * spent / _SECONDS
            yield "MB", tools.megabytes(agent)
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
