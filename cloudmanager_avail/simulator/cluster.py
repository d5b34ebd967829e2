"""The modelled Ceph and crash dumps, as the controller's fences see them."""

import math
from collections.abc import Callable, Collection

from cloudmanager_avail.errors import Error
from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.model.proof import Disk
from cloudmanager_avail.simulator.ceph import MonitorState
from cloudmanager_avail.simulator.datacenter import Datacenter

_CALL_TAKES = 0.1
_TIMEOUT = 10
_LAG = 3
# As fence_kdump_send does by default.
_ANNOUNCES_EVERY = 10


class ModelledCluster:
    def __init__(
        self,
        datacenter: Datacenter,
        on_block: Callable[[set[str]], None],
        set_blocklist: Callable[[set[str]], None],
    ) -> None:
        self._on_block = on_block
        self._datacenter = datacenter
        self._ceph = datacenter.ceph
        self._set_blocklist = set_blocklist

    def addresses(self, host: str, hosts: Collection[str]) -> list[str]:
        self._ask()
        if host in self._ceph.unlisted:
            raise Error(f"[ceph] address_file gives no address for {host}")
        return [self._ceph.listed_address(host)]

    def disks(self, server: Server) -> list[Disk]:
        self._ask()
        cloud = self._datacenter.cloud
        if server.id not in cloud.instances or not server.host:
            raise Error(f"server {server.name} is gone")
        users = frozenset(self._ceph.users(server.id))
        if self._ceph.holds(server.id, server.host):
            return [Disk("its root disk", True, users)]
        if server.boots_from_volume:
            own = Disk("its ephemeral disk", False)
            return [Disk("its root volume", True, users), own]
        return [Disk("its root disk", False)]

    def blocked(self) -> set[str]:
        self._ask()
        return set(self._ceph.blocklist)

    def block(self, addresses: Collection[str]) -> None:
        self._ask()
        if self._ceph.blocklist.issuperset(addresses):
            return
        self._on_block(set(addresses))
        if self._ceph.monitors is MonitorState.LAGS:
            self._datacenter.loop.spend(_TIMEOUT)
            self._datacenter.loop.call_later(
                _TIMEOUT + _LAG, lambda: self._add(addresses)
            )
            raise Error(f"Ceph does not answer within {_TIMEOUT} s")
        self._command(self._ceph.blocklist.union(addresses))
        if self._ceph.monitors is MonitorState.LOSES_ANSWERS:
            raise Error("the connection to Ceph was lost")

    def unblock(self, addresses: Collection[str]) -> None:
        self._ask()
        self._command(self._ceph.blocklist.difference(addresses))

    def _add(self, addresses: Collection[str]) -> None:
        self._set_blocklist(self._ceph.blocklist.union(addresses))

    def _command(self, blocklist: set[str]) -> None:
        if self._ceph.monitors is MonitorState.REFUSES:
            raise Error("Ceph refuses: access denied")
        self._set_blocklist(blocklist)

    def _ask(self) -> None:
        hangs = self._ceph.monitors is MonitorState.HANGS
        self._datacenter.loop.spend(_TIMEOUT if hangs else _CALL_TAKES)
        if hangs:
            raise Error(f"Ceph does not answer within {_TIMEOUT} s")
        self._datacenter.catch_up()


class ModelledDumps:
    """One controller's listener, which knows only what came since it began."""

    def __init__(self, datacenter: Datacenter) -> None:
        self._datacenter = datacenter
        self._began = datacenter.loop.time()
        self._heard: dict[str, float] = {}

    def announced_at(self, host: str) -> float | None:
        machine = self._datacenter.machines[host]
        if machine.dumps_since is not None and machine.reaches_management:
            took = self._datacenter.loop.time() - machine.dumps_since
            sent = math.floor(took / _ANNOUNCES_EVERY) * _ANNOUNCES_EVERY
            if machine.dumps_since + sent >= self._began:
                self._heard[host] = machine.dumps_since + sent
        return self._heard.get(host)
