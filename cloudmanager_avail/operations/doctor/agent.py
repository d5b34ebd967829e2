"""The agent's own doctor. It changes nothing."""

import os
from collections.abc import Iterator
from pathlib import Path

from oslo_config import cfg

from cloudmanager_avail.agent.build import build, load_hypervisor
from cloudmanager_avail.common.background import EXECUTOR
from cloudmanager_avail.common.text import counted
from cloudmanager_avail.conf import agent, check, storage
from cloudmanager_avail.operations.doctor.finding import Finding, Level, error
from cloudmanager_avail.operations.doctor.sampling import sample
from cloudmanager_avail.storage import deadline, files
from cloudmanager_avail.storage.record import Unreadable

_HYPERVISOR_WITHIN = 10


def examine(conf: cfg.ConfigOpts) -> Iterator[Finding]:
    hypervisor = load_hypervisor(conf)
    build(conf, hypervisor)
    host, timeout = agent.read(conf).host, check.read(conf).read_timeout
    text = f"this host is {host}; Nova must call it the same"
    yield Finding(Level.OK, "config", text)
    domains = EXECUTOR.submit(hypervisor.domains)
    yield from EXECUTOR.map(
        lambda each: _of_storage(each, host, timeout),
        storage.for_agent(conf, host),
    )
    try:
        count = counted(len(domains.result(_HYPERVISOR_WITHIN)), "domain")
    except Exception as problem:
        yield error(
            "hypervisor_silent",
            f"the hypervisor fails: {str(problem) or 'no answer'}",
            "See that libvirt runs, that this user may read its socket, and "
            "that [agent] connection_uri is right. Where libvirtd runs, uid "
            f"{os.geteuid()} and gid {os.getegid()} must have names.",
        )
    else:
        yield Finding(Level.OK, "hypervisor", f"the hypervisor has {count}")


def _of_storage(each: storage.Storage, host: str, timeout: float) -> Finding:
    def obstacle(root: Path) -> str | None:
        files.check_marker(root)
        record = root / files.HOSTS / files.file_name(host)
        path = record if os.path.lexists(record) else record.parent
        if os.access(path, os.W_OK):
            return None
        if os.statvfs(path).f_flag & os.ST_RDONLY:
            return "it is mounted read-only"
        return files.why_denied(root, host)

    try:
        denied = deadline.within(timeout, obstacle, each.path)
    except Unreadable as problem:
        text = f"storage {each.name} cannot be read: {problem}"
        return error("storage_unreadable", text, "Mount it at compute_path.")
    found = sample(each, [host], timeout, thorough=True).hosts.get(host)
    record = found.record if found else None
    if (found and found.history.two_writers) or (record and record.contested):
        return error(
            "two_agents",
            f"two agents write the record of {host} on {each.name}",
            "Give each machine its own [DEFAULT] host, and run one agent on "
            "it. Then restart the agent that keeps the name.",
        )
    if found and found.advances:
        return Finding(
            Level.OK, "records", f"the record on {each.name} advances"
        )
    if denied:
        return error(
            "storage_unwritten",
            f"this user cannot write the record on {each.name}: {denied}",
            "Mount it read-write, and let the agent write to "
            f"{each.path}/hosts.",
        )
    return error(
        "record_stopped",
        f"the record on {each.name} does not advance",
        "Start cloudmanager-avail-agent; if it runs, its log says why.",
    )
