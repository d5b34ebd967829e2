"""The libvirt hypervisor driver."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from typing import Any
from xml.etree import ElementTree

import libvirt
from oslo_config import cfg

from cloudmanager_avail.agent.hypervisor import (
    Disk,
    Hypervisor,
    HypervisorError,
)
from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.conf import agent
from cloudmanager_avail.storage.record import DomainState

_BY_REASON = {
    libvirt.VIR_DOMAIN_SHUTOFF: {
        libvirt.VIR_DOMAIN_SHUTOFF_SHUTDOWN: DomainState.STOPPED,
        libvirt.VIR_DOMAIN_SHUTOFF_DESTROYED: DomainState.STOPPED,
        libvirt.VIR_DOMAIN_SHUTOFF_MIGRATED: DomainState.STOPPED,
        libvirt.VIR_DOMAIN_SHUTOFF_SAVED: DomainState.STOPPED,
        libvirt.VIR_DOMAIN_SHUTOFF_FROM_SNAPSHOT: DomainState.STOPPED,
        libvirt.VIR_DOMAIN_SHUTOFF_CRASHED: DomainState.CRASHED,
        libvirt.VIR_DOMAIN_SHUTOFF_FAILED: DomainState.CRASHED,
    },
    libvirt.VIR_DOMAIN_PAUSED: {
        libvirt.VIR_DOMAIN_PAUSED_USER: DomainState.PAUSED,
        libvirt.VIR_DOMAIN_PAUSED_MIGRATION: DomainState.PAUSED,
        libvirt.VIR_DOMAIN_PAUSED_SAVE: DomainState.PAUSED,
        libvirt.VIR_DOMAIN_PAUSED_DUMP: DomainState.PAUSED,
        libvirt.VIR_DOMAIN_PAUSED_FROM_SNAPSHOT: DomainState.PAUSED,
        libvirt.VIR_DOMAIN_PAUSED_SHUTTING_DOWN: DomainState.PAUSED,
        libvirt.VIR_DOMAIN_PAUSED_SNAPSHOT: DomainState.PAUSED,
        libvirt.VIR_DOMAIN_PAUSED_STARTING_UP: DomainState.PAUSED,
        libvirt.VIR_DOMAIN_PAUSED_POSTCOPY: DomainState.PAUSED,
        libvirt.VIR_DOMAIN_PAUSED_IOERROR: DomainState.IO_ERROR,
        libvirt.VIR_DOMAIN_PAUSED_WATCHDOG: DomainState.CRASHED,
        libvirt.VIR_DOMAIN_PAUSED_CRASHED: DomainState.CRASHED,
    },
}
_BY_STATE = {
    libvirt.VIR_DOMAIN_RUNNING: DomainState.RUNNING,
    libvirt.VIR_DOMAIN_BLOCKED: DomainState.RUNNING,
    libvirt.VIR_DOMAIN_SHUTDOWN: DomainState.STOPPED,
    libvirt.VIR_DOMAIN_PMSUSPENDED: DomainState.PAUSED,
    libvirt.VIR_DOMAIN_CRASHED: DomainState.CRASHED,
}


def domain_state(state: int, reason: int) -> DomainState:
    known = _BY_REASON.get(state, {}).get(reason) or _BY_STATE.get(state)
    return known or DomainState.OFF


class Libvirt(Hypervisor):
    def __init__(self, conf: cfg.ConfigOpts) -> None:
        super().__init__(conf)
        self._uri = agent.read(conf).connection_uri
        self._connection: Any = None
        # Otherwise libvirt also prints each error, on every tick.
        libvirt.registerErrorHandler(lambda _context, _error: None, None)

    def domains(self) -> dict[str, DomainState]:
        try:
            if self._connection is None:
                self._connection = libvirt.openReadOnly(self._uri)
            stats = self._connection.getAllDomainStats(
                libvirt.VIR_DOMAIN_STATS_STATE
            )
        except libvirt.libvirtError as error:
            # The bindings close a connection that is dropped.
            self._connection = None
            raise HypervisorError(one_line(error)) from None
        return {
            domain.UUIDString(): domain_state(
                values["state.state"], values["state.reason"]
            )
            for domain, values in stats
        }

    def own_disks(self, domain: str) -> Sequence[Disk]:
        """Nova names them after their server, and a volume after itself."""
        found = []
        for source in self._devices(domain, "source"):
            path = source.get("file", "")
            pool, _, image = source.get("name", "").partition("/")
            if source.get("protocol") == "rbd" and domain in image:
                hosts = (x.get("name", "") for x in source.findall("host"))
                found.append(Disk(pool=pool, monitors=tuple(sorted(hosts))))
            elif f"/{domain}/" in path:
                # One server's folder may be a link to another file system.
                own = os.path.dirname(os.path.realpath(path))
                found.append(Disk(*os.path.split(own)))
            elif domain in source.get("dev", ""):
                found.append(Disk())
        return found

    def has_written(self, domain: str) -> bool | None:
        """QEMU counts only the writes that have succeeded."""
        for target in self._devices(domain, "target"):
            with self._asking_about_a_domain() as connection:
                found = connection.lookupByUUIDString(domain)
                return bool(found.blockStats(target.get("dev"))[2] > 0)
        return False

    def machine(self) -> Sequence[str]:
        with self._asking() as connection:
            host = ElementTree.fromstring(connection.getCapabilities())
            found = host.findall("host/uuid")
        # The firmware's own, which only a libvirtd with dmidecode tells.
        with contextlib.suppress(HypervisorError), self._asking() as asked:
            firmware = ElementTree.fromstring(asked.getSysinfo())
            for name in ("uuid", "serial"):
                found += firmware.findall(f"system/entry[@name='{name}']")
        return [each.text or "" for each in found]

    def _devices(self, domain: str, part: str) -> list[ElementTree.Element]:
        """Return that part of each disk, but for CD-ROMs."""
        with self._asking_about_a_domain() as connection:
            text = connection.lookupByUUIDString(domain).XMLDesc()
            disks = f"devices/disk[@device='disk']/{part}"
            return ElementTree.fromstring(text).findall(disks)
        return []

    @contextlib.contextmanager
    def _asking(self, *harmless: int) -> Iterator[Any]:
        if (connection := self._connection) is None:
            raise HypervisorError("there is no connection")
        try:
            yield connection
        except libvirt.libvirtError as error:
            if error.get_error_code() not in harmless:
                raise HypervisorError(one_line(error)) from None

    def _asking_about_a_domain(self) -> Any:
        """It may have been stopped or removed a moment ago."""
        gone = libvirt.VIR_ERR_NO_DOMAIN, libvirt.VIR_ERR_OPERATION_INVALID
        return self._asking(*gone)
