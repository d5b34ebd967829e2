"""What the benchmarks share."""

import os
import re
import uuid
from pathlib import Path

from cloudmanager_avail.storage import files
from cloudmanager_avail.storage.record import encode
from cloudmanager_avail.tests.helpers import record

VMS = 100


def host_names(count):
    return [f"compute-{number}" for number in range(count)]


def server_ids(host):
    first = VMS * int(host.rpartition("-")[2])
    return [str(uuid.UUID(int=first + number)) for number in range(VMS)]


def write_records(root, ids_by_host, sequence, interval=2):
    """Write as each host's agent would, but without syncing."""
    for host, ids in ids_by_host.items():
        domains = dict.fromkeys(ids, "running")
        data = encode(
            record(host, sequence, domains=domains, interval=interval)
        )
        path = root / files.HOSTS / files.file_name(host)
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT)
        os.write(descriptor, data)
        os.close(descriptor)


def status(daemon, field):
    text = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", text)[1])


def megabytes(daemon, field="VmRSS"):
    return status(daemon, field) * 1024 / 1e6


def cpu_seconds(daemon):
    tasks = Path(f"/proc/{daemon.process.pid}/task").glob("*/schedstat")
    return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


def process_seconds(daemon):
    """Coarser than `cpu_seconds`, but it counts threads that have ended."""
    stat = Path(f"/proc/{daemon.process.pid}/stat").read_text()
    user, system = stat.rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
