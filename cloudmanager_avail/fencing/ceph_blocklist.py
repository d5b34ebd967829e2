"""Lasting entries for whole addresses on Ceph's blocklist."""

import errno
import functools
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from cloudmanager_avail.errors import Error
from cloudmanager_avail.fencing.ceph_daemons import endpoints
from cloudmanager_avail.fencing.ceph_placement import one_name_per_group
from cloudmanager_avail.storage.ceph import Failed, Pool
from cloudmanager_avail.storage.record import Unreadable

#: Ceph has no entry without an end.
LASTS = timedelta(days=3650)
_LONG_ENOUGH = timedelta(days=365)
# librados holds back requests beyond 1,024.
_AT_ONCE = 512
_RJENKINS = 2


class _Entry(NamedTuple):
    address: str
    #: A range of one address does the same as a plain entry.
    is_range: bool
    until: datetime

    @property
    def lasting(self) -> bool:
        return self.until > datetime.now(UTC) + _LONG_ENOUGH


class Blocklist:
    def __init__(self, monitors: Pool, pools: Mapping[str, Pool]) -> None:
        self._monitors, self._pools = monitors, pools
        #: The entries that all of the pools are known to obey.
        self._obeyed: set[_Entry] = set()

    def in_force(self) -> set[str]:
        """Return the addresses that can no longer write to the pools.

        The monitors' word is not enough, as OSDs learn of a new map lazily.
        """
        osd_map = self._monitors.command("osd dump")
        lasting = {each for each in _entries(osd_map) if each.lasting}
        if not lasting <= self._obeyed:
            self._spread(osd_map)
            self._obeyed = lasting
        return {each.address for each in lasting}

    def add(self, addresses: Collection[str]) -> None:
        entries = _entries(self._monitors.command("osd dump"))
        for address in addresses:
            there = [each for each in entries if each.address == address]
            if not any(each.lasting for each in there):
                # Ceph says that it has prolonged an entry, and does not.
                # Removing it first would let the host write for a moment.
                as_range = any(not each.is_range for each in there)
                seconds = LASTS.total_seconds()
                self._change("add", address, as_range, expire=seconds)
        if missing := set(addresses) - self.in_force():
            raise Error(
                f"Ceph keeps no lasting entry for {min(missing)}; see whether "
                "`ceph osd blocklist ls` has a short one in its way"
            )

    def remove(self, addresses: Collection[str]) -> None:
        for each in _entries(self._monitors.command("osd dump")):
            if each.address in addresses:
                self._change("rm", each.address, each.is_range)

    def _change(
        self, verb: str, address: str, is_range: bool, **more: object
    ) -> None:
        if is_range:
            more["range"] = "range"
        written = _written(address, is_range)
        try:
            self._monitors.command(
                "osd blocklist", blocklistop=verb, addr=written, **more
            )
        except Unreadable as error:
            raise Error(
                f"cannot change the blocklist for {address}: {error}"
            ) from None

    def _spread(self, osd_map: Any) -> None:
        """Return once every placement group of the pools has the map."""
        layouts = {each["pool_name"]: each for each in osd_map["pools"]}
        for name, pool in self._pools.items():
            if name not in layouts:
                raise Error(f"Ceph has no pool {name}")
            if layouts[name]["object_hash"] != _RJENKINS:
                raise Error(f"the pool {name} has an unknown object_hash")
            objects = one_name_per_group(layouts[name]["pg_num"])
            try:
                pool.call_at_latest_map(functools.partial(_look_for, objects))
            except Unreadable as error:
                raise Error(
                    f"cannot tell that all of the pool {name} obeys the "
                    f"blocklist: {error}"
                ) from None


def _look_for(objects: Sequence[str], io: Any) -> None:
    for first in range(0, len(objects), _AT_ONCE):
        requests = [
            io.aio_stat(name, lambda *_: None)
            for name in objects[first : first + _AT_ONCE]
        ]
        for request in requests:
            request.wait_for_complete_and_cb()
        for request in requests:
            if (status := request.get_return_value()) not in (
                0,
                -errno.ENOENT,
            ):
                raise Failed(-status)


def _written(address: str, is_range: bool) -> str:
    """Port 0 and nonce 0 stand for every client, of either protocol."""
    host, bits = (f"[{address}]", 128) if ":" in address else (address, 32)
    return f"{host}:0/{bits if is_range else 0}"


def _entries(osd_map: Any) -> list[_Entry]:
    """Leave out those for one process, which librbd makes, and wide ranges."""
    return [
        _Entry(address, is_range, datetime.fromisoformat(until))
        for is_range, key in ((False, "blocklist"), (True, "range_blocklist"))
        for text, until in osd_map.get(key, {}).items()
        for address, _ in endpoints(text)
        if text.removeprefix("cidr:") == _written(address, is_range)
    ]
