"""The agent's own doctor. It changes nothing."""

import os
from collections.abc import Iterator

from oslo_config import cfg

from cloudmanager_avail.agent import device, gate
from cloudmanager_avail.agent.build import build, load_hypervisor
from cloudmanager_avail.common.background import EXECUTOR
from cloudmanager_avail.common.text import counted
from cloudmanager_avail.conf import agent
from cloudmanager_avail.operations.doctor.finding import (
    Finding,
    Level,
    error,
    warning,
)
from cloudmanager_avail.operations.doctor.sampling import watch
from cloudmanager_avail.storage import deadline, sections
from cloudmanager_avail.storage.record import Unreadable

_HYPERVISOR_WITHIN = 10


def examine(conf: cfg.ConfigOpts) -> Iterator[Finding]:
    hypervisor = load_hypervisor(conf)
    build(conf, hypervisor)
    settings = agent.read(conf)
    host = settings.host
    text = f"this host is {host}; Nova must call it the same"
    yield Finding(Level.OK, "config", text)
    domains = EXECUTOR.submit(hypervisor.domains)
    yield from EXECUTOR.map(
        lambda each: _of_storage(each, host),
        sections.for_agent(conf, host),
    )
    yield from _of_watchdog(settings)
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


def _of_watchdog(settings: agent.AgentSettings) -> Iterator[Finding]:
    path, software = settings.watchdog, settings.allow_software_watchdog
    if why := gate.why_shut(settings.state_dir, bool(path)):
        remedy = "It opens by itself while a record advances."
        yield warning("gate", f"the boot gate is shut: {why}", remedy)
    if path and (why := device.why_unfit(path, software)):
        remedy = "Load the driver of this machine's own watchdog."
        yield error("watchdog", f"the watchdog stays unarmed: {why}", remedy)
    elif path and not os.access(settings.state_dir, os.W_OK):
        text = f"this user cannot write to {settings.state_dir}"
        yield error("watchdog", text, "Correct [agent] state_dir.")
    elif path:
        yield Finding(Level.OK, "watchdog", f"{path} can be armed")


def _of_storage(each: sections.Storage, host: str) -> Finding:
    driver = each.open()
    try:
        deadline.within(driver, driver.check_marker)
        denied = deadline.within(driver, lambda: driver.why_unwritable(host))
    except Unreadable as problem:
        text = f"storage {each.name} cannot be read: {problem}"
        return error("storage_unreadable", text, driver.how_to_read)
    found = watch(driver, [host], thorough=True)[host]
    record = found.record
    if found.history.two_writers or (record and record.contested):
        return error(
            "two_agents",
            f"two agents write the record of {host} on {each.name}",
            "Give each machine its own [DEFAULT] host, and run one agent on "
            "it. Then restart the agent that keeps the name.",
        )
    if found.advances:
        return Finding(
            Level.OK, "records", f"the record on {each.name} advances"
        )
    if denied:
        return error(
            "storage_unwritten",
            f"this user cannot write the record on {each.name}: {denied}",
            driver.how_to_write,
        )
    return error(
        "record_stopped",
        f"the record on {each.name} does not advance",
        "Start cloudmanager-avail-agent; if it runs, its log says why.",
    )
