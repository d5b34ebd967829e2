"""The agent's own doctor. It changes nothing."""

import contextlib
import os
from collections.abc import Iterator

from oslo_config import cfg

from cloudmanager_avail.agent import device, gate
from cloudmanager_avail.agent.evidence import Evidence
from cloudmanager_avail.agent.loop import build, load_hypervisor
from cloudmanager_avail.check.storage import watch
from cloudmanager_avail.common.background import EXECUTOR
from cloudmanager_avail.common.text import counted
from cloudmanager_avail.conf import agent
from cloudmanager_avail.model.records import Finding
from cloudmanager_avail.model.shown import described
from cloudmanager_avail.operations.doctor.finding import error, ok, warning
from cloudmanager_avail.storage import deadline, sections
from cloudmanager_avail.storage.record import DomainState, Unreadable

_HYPERVISOR_WITHIN = 10
_RELAY = "cloudmanager-avail-libvirt"


def examine(conf: cfg.ConfigOpts) -> Iterator[Finding]:
    hypervisor = load_hypervisor(conf)
    build(conf, hypervisor)
    settings = agent.read(conf)
    host = settings.host
    text = f"this host is {host}; Nova must call it the same"
    yield ok("config", text)
    domains = EXECUTOR.submit(hypervisor.domains)
    yield from EXECUTOR.map(
        lambda each: _of_storage(conf, each, host),
        sections.for_agent(conf, host),
    )
    yield from _of_watchdog(settings)
    try:
        found = domains.result(_HYPERVISOR_WITHIN)
    except Exception as problem:
        yield error(
            "hypervisor_silent",
            f"the hypervisor fails: {str(problem) or 'no answer'}",
            "See that libvirt runs, and that [agent] connection_uri is right. "
            "If libvirtd refuses this user, as in Kolla's container, enable "
            f"{_RELAY}.socket and set connection_uri = qemu+unix:///system"
            f"?socket=/run/{_RELAY}/libvirt-sock-ro",
        )
    else:
        count = counted(len(found), "domain")
        yield ok("hypervisor", f"the hypervisor has {count}")
        yield _of_disks(Evidence(hypervisor), found)


def _of_disks(evidence: Evidence, domains: dict[str, DomainState]) -> Finding:
    with contextlib.suppress(Exception):
        gathering = EXECUTOR.submit(evidence.gather, domains, 0)
        gathering.result(_HYPERVISOR_WITHIN)
    text = f"its servers' own disks are {described(evidence.shown.store)}"
    if not evidence.shown.store:
        text += (
            ". That takes a server with such a disk, or a nova.conf that this "
            "user may read; and the ceph.conf or the folder that it names"
        )
    return ok("disks", text)


def _of_watchdog(settings: agent.AgentSettings) -> Iterator[Finding]:
    path = settings.watchdog
    if why := gate.why_shut(settings.state_dir, bool(path)):
        remedy = "It opens by itself while a record advances."
        yield warning("gate", f"the boot gate is shut: {why}", remedy)
    if path and (why := device.why_unfit(path)):
        remedy = "Load the driver of this machine's own watchdog."
        yield error("watchdog", f"the watchdog stays unarmed: {why}", remedy)
    elif path and not os.access(settings.state_dir, os.W_OK):
        text = f"this user cannot write to {settings.state_dir}"
        yield error("watchdog", text, "Correct [agent] state_dir.")
    elif path:
        yield ok("watchdog", f"{path} can be armed")


def _of_storage(
    conf: cfg.ConfigOpts, each: sections.Storage, host: str
) -> Finding:
    driver = each.open()
    try:
        deadline.within(driver, driver.check_marker)
        denied = deadline.within(driver, lambda: driver.why_unwritable(host))
    except Unreadable as problem:
        text = f"storage {each.name} cannot be read: {problem}"
        return error("storage_unreadable", text, driver.how_to_read)
    found = watch(conf, each, [host], thorough=True)[host]
    if found.two_writers:
        return error(
            "two_agents",
            f"two agents write the record of {host} on {each.name}",
            "Give each machine its own [DEFAULT] host, and run one agent on "
            "it. Then restart the agent that keeps the name.",
        )
    if found.hears:
        return ok("records", f"the record on {each.name} advances")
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
