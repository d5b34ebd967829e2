"""What fencing needs of Ceph, and a real cluster that gives it."""

import functools
import time
from collections.abc import Callable, Collection
from typing import Any, Protocol, TypeVar

from oslo_config import cfg

from cloudmanager_avail.common.background import EXECUTOR
from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.compute.client import MALFORMED
from cloudmanager_avail.compute.lookups import Lookups
from cloudmanager_avail.conf import ceph, fencing, nova
from cloudmanager_avail.errors import ConfigError, Error
from cloudmanager_avail.fencing.ceph_blocklist import Blocklist
from cloudmanager_avail.fencing.ceph_disks import Disks
from cloudmanager_avail.fencing.ceph_hosts import (
    HostAddresses,
    daemons_by_address,
)
from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.model.proof import Disk, ProofKind
from cloudmanager_avail.storage.ceph import Pool, client_name
from cloudmanager_avail.storage.record import Unreadable

T = TypeVar("T")
#: For one request to Ceph, and for a whole call.
TIMEOUT, DEADLINE = 5, 30
# So that asking about every host does not fetch Ceph's maps for each.
_DAEMONS_KEEP = 5


class Cluster(Protocol):
    """Each call blocks, ends in bounded time, and raises Error if it fails.

    Addresses are IP addresses as `ipaddress` prints them.
    """

    def addresses(self, host: str, hosts: Collection[str]) -> list[str]:
        """Return where the host's clients of Ceph connect from.

        Raise Error if that is not known, or if blocklisting one of them would
        cut off another of the `hosts`, a daemon of Ceph or a controller.
        """

    def disks(self, server: Server) -> list[Disk]:
        """Return all that the server can write to, in the cluster or not.

        Ask before `block` too, which ends the watches that show an image in
        use. Raise Error unless a disk's pools obey what is `blocked`.
        """

    def blocked(self) -> set[str]:
        """Return the addresses that are on the blocklist for good."""

    def block(self, addresses: Collection[str]) -> None:
        """Put the addresses on the blocklist for good."""

    def unblock(self, addresses: Collection[str]) -> None:
        """Lift those entries, if they are there."""


class CephCluster:
    """A `Cluster`. It connects at the first call, and threads may share it."""

    def __init__(self, conf: cfg.ConfigOpts) -> None:
        values = ceph.read(conf)
        user = _fence_user(values)
        self._hosts = HostAddresses(values["address"], values["address_file"])

        @functools.cache
        def pool(name: str) -> Pool:
            return Pool(values["ceph_conf"], user, name, "", TIMEOUT, TIMEOUT)

        names = [*values["vms_pool"], *values["volume_pools"]]
        self._monitors = pool(names[0])
        self._blocklist = Blocklist(names, pool)
        self._disks = Disks(
            {name: pool(name) for name in values["vms_pool"]},
            {name: pool(name) for name in values["volume_pools"]},
            Lookups(nova.read(conf)) if nova.is_configured(conf) else None,
            self._hosts,
            self._blocklist.require_obeyed_in,
        )
        self._daemons: tuple[float, dict[str, str]] | None = None

    def addresses(self, host: str, hosts: Collection[str]) -> list[str]:
        return _attempt(self._addresses, host, hosts)

    def disks(self, server: Server) -> list[Disk]:
        return _attempt(self._disks.of, server)

    def blocked(self) -> set[str]:
        return _attempt(self._blocklist.in_force)

    def block(self, addresses: Collection[str]) -> None:
        _attempt(self._blocklist.add, addresses)

    def unblock(self, addresses: Collection[str]) -> None:
        _attempt(self._blocklist.remove, addresses)

    def _addresses(self, host: str, hosts: Collection[str]) -> list[str]:
        own, taken = self._hosts.look_up(host, hosts)
        known = self._daemons
        if known is None or time.monotonic() > known[0] + _DAEMONS_KEEP:
            known = time.monotonic(), daemons_by_address(self._monitors)
            self._daemons = known
        for address in own:
            if other := taken.get(address) or known[1].get(address):
                raise Error(
                    f"blocklisting {address}, the address of {host}, would "
                    f"also cut off {one_line(other)}"
                )
        return own


def _fence_user(values: dict[str, Any]) -> str:
    user, witness = values["fence_user"], values["user"]
    if user is None:
        raise ConfigError("[ceph] fence_user: must be set for the blocklist")
    if witness and client_name(user) == client_name(witness):
        raise ConfigError("[ceph] fence_user: must not be the witness's user")
    return str(user)


def _attempt(work: Callable[..., T], *args: object) -> T:
    try:
        return EXECUTOR.submit(work, *args).result(DEADLINE)
    except TimeoutError:
        raise Error(f"Ceph gave no answer within {DEADLINE} s") from None
    except Unreadable as error:
        raise Error(str(error)) from None
    except MALFORMED as error:
        raise Error(
            f"Ceph answers in an unknown form ({one_line(repr(error))})"
        ) from None


def load_cluster(conf: cfg.ConfigOpts) -> Cluster | None:
    """Return None unless the site fences by the blocklist."""
    wanted = ProofKind.BLOCKLIST in fencing.read(conf).methods
    return CephCluster(conf) if wanted else None
