"""A server's writable disks: which are in the cluster, and who uses them."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

from cloudmanager_avail.compute import attachments, inspection
from cloudmanager_avail.compute.attachments import Connection
from cloudmanager_avail.compute.lookups import Lookups
from cloudmanager_avail.errors import ConfigError, Error
from cloudmanager_avail.fencing import ceph_daemons
from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.model.proof import Disk
from cloudmanager_avail.storage.ceph import Failed, Pool
from cloudmanager_avail.storage.record import Unreadable

#: None if the cluster has no such image.
Users = frozenset[str] | None


class Disks:
    """When in doubt, a disk is not in the cluster."""

    def __init__(
        self,
        vms_pool: Mapping[str, Pool],
        volume_pools: Mapping[str, Pool],
        lookups: Lookups | None,
    ) -> None:
        try:
            import rbd
        except ImportError:
            raise ConfigError(
                "the blocklist needs the distribution's python3-rbd, and this "
                "Python cannot import it"
            ) from None
        self._rbd, self._lookups = rbd, lookups
        self._vms_pool, self._volume_pools = vms_pool, volume_pools

    def of(self, server: Server) -> list[Disk]:
        return [
            Disk(name, users is not None, users or frozenset())
            for name, users in (*self._own(server), *self._volumes(server))
        ]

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

    def _volumes(self, server: Server) -> Iterator[tuple[str, Users]]:
        told: dict[str, set[Connection]] = {}
        if server.details.volumes and self._lookups and self._volume_pools:
            told = attachments.connections(self._lookups, server.id)
        for volume in server.details.volumes:
            if volume in told:
                yield f"volume {volume}", self._as_told(told[volume])
            else:
                yield f"volume {volume}", self._by_name(f"volume-{volume}")

    def _as_told(self, connections: set[Connection]) -> Users:
        places = {(each.pool, each.image) for each in connections}
        anywhere = next(iter(self._volume_pools.values()))
        ours = ceph_daemons.monitors(anywhere)
        if len(places) > 1 or not all(c.monitors & ours for c in connections):
            return None
        return self._users(self._volume_pools, *places.pop())

    def _by_name(self, image: str) -> Users:
        """An image that nobody uses may be a copy of another cluster's."""
        pools = self._volume_pools
        found = (self._users(pools, pool, image) or () for pool in pools)
        return frozenset[str]().union(*found) or None

    def _users(self, pools: Mapping[str, Pool], pool: str, name: str) -> Users:
        if pool not in pools:
            return None
        try:
            return pools[pool].call(lambda io: self._read(io, name))
        except FileNotFoundError:
            return None
        except Unreadable as error:
            raise Error(f"pool {pool}: {error}") from None

    def _read(self, io: Any, name: str) -> Users:
        rbd = self._rbd
        # For an image that is missing, librbd goes beyond what the key allows.
        io.stat(f"rbd_id.{name}")
        try:
            # Read-only, so that we are no watcher ourselves.
            with rbd.Image(io, name, read_only=True) as image:
                if image.features() & rbd.RBD_FEATURE_NON_PRIMARY:
                    return None
                users = [each["addr"] for each in image.watchers_list()]
                # A dead client's lock outlasts its watch.
                lock = image.list_lockers() or {"lockers": ()}
                users += [address for _, _, address in lock["lockers"]]
        except rbd.Error as error:
            raise Failed(getattr(error, "errno", None)) from None
        return frozenset(ceph_daemons.endpoints(each)[0][0] for each in users)
