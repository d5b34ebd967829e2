"""A server's writable disks: which are in the cluster, and who uses them."""

import contextlib
import dataclasses
import itertools
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from cloudmanager_avail.compute import attachments, inspection
from cloudmanager_avail.compute.attachments import Connection
from cloudmanager_avail.compute.lookups import Lookups
from cloudmanager_avail.errors import ConfigError, Error
from cloudmanager_avail.fencing import ceph_hosts
from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.model.proof import Disk
from cloudmanager_avail.storage.ceph import Failed, Pool
from cloudmanager_avail.storage.record import Unreadable

#: None if the cluster has no such image.
Users = frozenset[str] | None
# The blocklist ends the watch that showed an image without a lock in use.
_USE_KEEPS = 3600
_MOST_REMEMBERED = 200_000
# Each mirror daemon watches this object, also one of the other site.
_MIRRORING = "rbd_mirroring"
# A request of a kind that does not exist, which a watcher only acknowledges.
_PING = "\1\1\4\0\0\0\x7f\x7f\x7f\x7f"


class Disks:
    """When in doubt, a disk is not in the cluster."""

    def __init__(
        self,
        vms_pool: Mapping[str, Pool],
        volume_pools: Mapping[str, Pool],
        lookups: Lookups | None,
        hosts: ceph_hosts.HostAddresses,
        on_data_pool: Callable[[int], None],
    ) -> None:
        """`on_data_pool` gets the id of the pool with each disk's data."""
        try:
            import rbd
        except ImportError:
            raise ConfigError(
                "the blocklist needs the distribution's python3-rbd, and this "
                "Python cannot import it"
            ) from None
        self._rbd, self._lookups, self._hosts = rbd, lookups, hosts
        self._vms_pool, self._volume_pools = vms_pool, volume_pools
        self._on_data_pool = on_data_pool
        #: By server and volume: when it was last in use from each address.
        self._used: dict[tuple[str, str], dict[str, float]] = {}

    def of(self, server: Server) -> list[Disk]:
        own = [_disk(name, users) for name, users in self._own(server)]
        return [*self._found_by_name(server, "", own), *self._volumes(server)]

    def _found_by_name(
        self, server: Server, volume: str, disks: list[Disk]
    ) -> list[Disk]:
        """Such an image may be a copy of one in another cluster.

        Nova keeps a server's own disks together, so one speaks for all.
        """
        if len(self._used) > _MOST_REMEMBERED:
            self._used.clear()
        key, now = (server.id, volume), time.monotonic()
        earlier = self._used.get(key, {}).items()
        used = {a: at for a, at in earlier if now < at + _USE_KEEPS}
        used |= {address: now for each in disks for address in each.users}
        self._used[key] = used
        off = server.shut_down or server.vm_state in ("stopped", "suspended")
        if off and not server.task_state:
            return disks
        lately = frozenset(used)
        return [dataclasses.replace(d, lately_used_from=lately) for d in disks]

    def _own(self, server: Server) -> Iterator[tuple[str, Users]]:
        """A config drive is left out: Nova makes its content anew."""

        def users(suffix: str) -> Users:
            pool = next(iter(self._vms_pool), "")
            return self._users(self._vms_pool, pool, f"{server.id}_{suffix}")

        if not server.boots_from_volume:
            yield "its root disk", users("disk")
        elif not server.details.volumes:
            yield "its root volume", None
        if server.ephemeral:
            # Nova keeps them all in one place, and names them either way.
            numbered = (users(f"disk.eph{n}") for n in itertools.count())
            found = [*itertools.takewhile(lambda x: x is not None, numbered)]
            for each in found or [users("disk.local")]:
                yield "its ephemeral disk", each
        if server.details.swap:
            yield "its swap disk", users("disk.swap")
        if server.details.vtpm or server.refusal == inspection.VTPM:
            yield "its vTPM", None
        if server.refusal == inspection.SHARE:
            yield "its Manila share", None

    def _volumes(self, server: Server) -> Iterator[Disk]:
        told: dict[str, set[Connection]] = {}
        if server.details.volumes and self._lookups and self._volume_pools:
            told = attachments.connections(self._lookups, server.id)
        for volume in server.details.volumes:
            name = f"volume {volume}"
            if volume not in told:
                disk = _disk(name, self._by_name(f"volume-{volume}"))
                yield from self._found_by_name(server, volume, [disk])
            elif users := self._as_told(told[volume]):
                yield _disk(name, self._without_sharers(server, volume, users))
            else:
                yield _disk(name, users)

    def _as_told(self, connections: set[Connection]) -> Users:
        places = {(each.pool, each.image) for each in connections}
        anywhere = next(iter(self._volume_pools.values()))
        ours = ceph_hosts.monitors(anywhere)
        if len(places) > 1 or not all(c.monitors & ours for c in connections):
            return None
        return self._users(self._volume_pools, *places.pop())

    def _by_name(self, image: str) -> Users:
        pools = self._volume_pools
        found = [self._users(pools, pool, image) for pool in pools]
        there = [each for each in found if each is not None]
        return frozenset[str]().union(*there) if there else None

    def _without_sharers(
        self, server: Server, volume: str, users: frozenset[str]
    ) -> frozenset[str]:
        """Another server's use, on another host, is not the old copy's."""
        strangers = users - self._addresses(server.host)
        if not (strangers and self._lookups):
            return users
        hosts = attachments.hosts_sharing(self._lookups, volume, server.id)
        theirs = set[str]().union(*map(self._addresses, hosts))
        return users - (strangers & theirs)

    def _addresses(self, host: str | None) -> set[str]:
        with contextlib.suppress(Error):
            if host:
                return self._hosts.of(host)
        return set()

    def _users(self, pools: Mapping[str, Pool], pool: str, name: str) -> Users:
        if pool not in pools:
            return None
        try:
            users, data = pools[pool].call(lambda io: self._read(io, name))
        except FileNotFoundError:
            return None
        except Unreadable as error:
            raise Error(f"pool {pool}: {error}") from None
        self._on_data_pool(data)
        return users

    def _read(self, io: Any, name: str) -> tuple[Users, int]:
        rbd = self._rbd
        # For an image that is missing, librbd goes beyond what the key allows.
        io.stat(f"rbd_id.{name}")
        try:
            # Read-only, so that we are no watcher ourselves.
            with rbd.Image(io, name, read_only=True) as image:
                if image.features() & rbd.RBD_FEATURE_NON_PRIMARY:
                    raise FileNotFoundError
                data = image.data_pool_id()
                watchers = list(image.watchers_list())
                # A dead client's lock outlasts its watch.
                lock = image.list_lockers() or {"lockers": ()}
        except rbd.Error as error:
            raise Failed(getattr(error, "errno", None)) from None
        users = [(f"client.{each['id']}", each["addr"]) for each in watchers]
        users += [(client, address) for client, _, address in lock["lockers"]]
        mirrors = _mirror_daemons(io) if watchers else set()
        return frozenset(
            ceph_hosts.endpoints(address)[0][0]
            for client, address in users
            if client not in mirrors
        ), data


def _disk(name: str, users: Users) -> Disk:
    return Disk(name, users is not None, users or frozenset())


def _mirror_daemons(io: Any) -> set[str]:
    """None is known if the key may not ask, or while one does not answer.

    librbd tells them by the same watch, but its bindings list no watchers.
    """
    found: set[str] = set()

    def note(_: object, _status: int, answers: Any, _late: object) -> None:
        found.update(f"client.{each[0]}" for each in answers or ())

    io.aio_notify(_MIRRORING, note, _PING, 1000).wait_for_complete_and_cb()
    return found
