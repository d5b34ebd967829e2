"""The libvirt hypervisor driver."""

import contextlib
from typing import Any

import libvirt
from oslo_config import cfg

from cloudmanager_avail.agent.hypervisor import Hypervisor, HypervisorError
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
            self._disconnect()
            raise HypervisorError(one_line(error)) from None
        return {
            domain.UUIDString(): domain_state(
                values["state.state"], values["state.reason"]
            )
            for domain, values in stats
        }

    def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            with contextlib.suppress(libvirt.libvirtError):
                connection.close()
