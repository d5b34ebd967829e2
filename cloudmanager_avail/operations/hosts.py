"""Checking a host, switching it, and returning it to service."""

import asyncio
import contextlib
from collections.abc import Iterator

from cloudmanager_avail.check.runner import check_host, load_driver
from cloudmanager_avail.compute.listing import servers_on
from cloudmanager_avail.conf import policy, segment
from cloudmanager_avail.conf.check import read as read_settings
from cloudmanager_avail.errors import NovaError, PowerError
from cloudmanager_avail.fencing.ceph import CephCluster
from cloudmanager_avail.model.cloud import (
    Guest,
    Server,
    Service,
    expected_to_run,
    guests_of,
)
from cloudmanager_avail.model.flags import HostFlags
from cloudmanager_avail.model.incident import Incident
from cloudmanager_avail.model.verdict import Verdict
from cloudmanager_avail.operations import region
from cloudmanager_avail.operations.doctor.sampling import watch
from cloudmanager_avail.operations.restore import undo_recovery
from cloudmanager_avail.operations.site import Site
from cloudmanager_avail.operations.unblock import lift
from cloudmanager_avail.power.devices import Devices
from cloudmanager_avail.power.switch import Switch
from cloudmanager_avail.storage import sections
from cloudmanager_avail.storage.record import Record


def check(site: Site, typed: str) -> tuple[str, Verdict]:
    driver, host = load_driver(site.conf), site.host(typed)
    services = site.services_if_known or ()
    expected = (
        expected_to_run(servers_on(site.nova, host)) if services else None
    )
    up = {service.host for service in services if service.up}
    timeout = read_settings(site.conf).verdict_timeout

    def guests(of: str) -> list[Guest] | None:
        with contextlib.suppress(NovaError):
            return guests_of(servers_on(site.nova, of)) if services else None
        return None

    rate = None
    if services and segment.read(site.conf):
        in_file = policy.read(site.conf)
        applied = region.applied(site.nova, in_file, services, HostFlags())
        rate = applied.segment(host).instance_rate
    return host, check_host(driver, host, expected, up, timeout, guests, rate)


def power(
    site: Site, typed: str, on: bool | None, requests_cleared: bool
) -> dict[str, object]:
    """Switch the host, or with `on` None only read its device."""
    devices, host = Devices(site.conf), site.host(typed)
    known = [service.host for service in site.services_if_known or ()]
    switch = Switch(devices, host, known)
    try:
        if on is None:
            device, off = asyncio.run(switch.read())
        else:
            journal, off = site.journal, not on
            if on:
                journal.require_no_requests(host, requests_cleared)
            turn = switch.turn(on, lambda: journal.announce_power(host, on))
            device = asyncio.run(turn)
    except PowerError as error:
        raise PowerError(f"no device confirms for {host}: {error}") from None
    state = "off" if off else "on"
    changed = on is not None and switch.changed
    return {"host": host, "power": state, "device": device, "changed": changed}


def restore(
    site: Site,
    typed: str,
    wait: float,
    requests_cleared: bool,
    rebooted: bool = False,
) -> tuple[bool, Service, list[Server]]:
    """Return whether it changed, its service, and servers that may not run."""
    host, nova = site.host(typed, need_nova=True), site.nova
    changed = any(
        each.forced_down or each.disabled or each.blocklisted
        for each in site.journal.incidents(closed_too=True, host=host)
    )

    def unblock(incidents: list[Incident]) -> None:
        cluster, records = CephCluster(site.conf), _fresh_records(site, host)
        lift(site.journal, cluster, incidents, records, rebooted)

    servers = undo_recovery(
        site.journal, nova, host, wait, requests_cleared, unblock
    )
    service = next(each for each in nova.services() if each.host == host)
    return changed, service, servers


def _fresh_records(site: Site, host: str) -> Iterator[Record]:
    for each in sections.for_controller(site.conf):
        if host in each.hosts:
            found = watch(each.open(), [host], thorough=False)[host]
            if found.record and found.advances:
                yield found.record
