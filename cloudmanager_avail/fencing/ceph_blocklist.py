"""Lasting entries for whole addresses on Ceph's blocklist."""

import errno
import functools
import itertools
import struct
from collections.abc import Callable, Collection, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from cloudmanager_avail.errors import Error
from cloudmanager_avail.fencing.ceph_hosts import endpoints
from cloudmanager_avail.storage.ceph import Failed, Pool
from cloudmanager_avail.storage.record import Unreadable

#: Ceph has no entry without an end.
LASTS = timedelta(days=3650)
_LONG_ENOUGH = timedelta(days=365)
# librados holds back requests beyond 1,024.
_AT_ONCE = 512
_RJENKINS = 2
# The key may read under this prefix. Four characters follow it.
_PREFIX = "rbd_id."
_LETTERS = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
_WORD = 2**32 - 1
_GOLDEN_RATIO = 0x9E3779B9


class _Entry(NamedTuple):
    address: str
    #: A range of one address does the same as a plain entry.
    is_range: bool
    until: datetime

    @property
    def lasting(self) -> bool:
        return self.until > datetime.now(UTC) + _LONG_ENOUGH


class Blocklist:
    def __init__(
        self, names: Sequence[str], pool: Callable[[str], Pool]
    ) -> None:
        self._names, self._pool, self._monitors = names, pool, pool(names[0])
        #: Each lasting entry that was ever seen.
        self._seen: set[_Entry] = set()
        #: By the pool's id: the entries that it obeys, or that are gone.
        self._obeyed: dict[int, set[_Entry]] = {}

    def in_force(self) -> set[str]:
        """Return the addresses that can no longer write to the pools.

        The monitors' word is not enough, as OSDs learn of a new map lazily.
        """
        lasting = self._spread("pool_name", self._names)
        return {each.address for each in lasting}

    def require_obeyed_in(self, pool: int) -> None:
        """An image can keep its data in a pool that no option names."""
        if pool not in self._obeyed or self._seen - self._obeyed[pool]:
            self._spread("pool", [pool])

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

    def _spread(self, field: str, pools: Sequence[object]) -> set[_Entry]:
        """Return the lasting entries, once these pools have them."""
        earlier = self._seen.copy()
        osd_map = self._monitors.command("osd dump")
        lasting = {each for each in _entries(osd_map) if each.lasting}
        self._seen.update(lasting)
        layouts = {each[field]: each for each in osd_map["pools"]}
        for each in pools:
            if layout := layouts.get(each):
                if lasting - self._obeyed.get(layout["pool"], set()):
                    self._ask_every_group(layout)
                self._obeyed[layout["pool"]] = earlier | lasting
            elif lasting:
                raise Error(f"Ceph has no pool {each}")
        return lasting

    def _ask_every_group(self, layout: Any) -> None:
        name = layout["pool_name"]
        if layout["object_hash"] != _RJENKINS:
            raise Error(f"the pool {name} has an unknown object_hash")
        objects = one_name_per_group(layout["pg_num"])
        try:
            self._pool(name).call_at_latest_map(
                functools.partial(_look_for, objects)
            )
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
            status = request.get_return_value()
            if status not in (0, -errno.ENOENT):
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


@functools.lru_cache(16)
def one_name_per_group(groups: int) -> tuple[str, ...]:
    """Return a name for group 0, one for group 1, and so on.

    librados does not tell where a name leads, so this follows Ceph's own rule.
    """
    mask = 2 ** (groups - 1).bit_length() - 1
    names: dict[int, str] = {}
    for letters in itertools.product(_LETTERS, repeat=4):
        name = _PREFIX + "".join(letters)
        group = _rjenkins(name.encode()) & mask
        # A group that does not exist yet is still part of its parent.
        names.setdefault(group if group < groups else group & mask >> 1, name)
        if len(names) == groups:
            break
    return tuple(names[group] for group in range(groups))


def _rjenkins(name: bytes) -> int:
    """Bob Jenkins's hash lookup2, for exactly 11 bytes."""
    a, b, c = struct.unpack("<3I", name[:8] + bytes([len(name)]) + name[8:])
    a, b = (a + _GOLDEN_RATIO) & _WORD, (b + _GOLDEN_RATIO) & _WORD
    for first, second, third in ((13, 8, 13), (12, 16, 5), (3, 10, 15)):
        a = ((a - b - c) ^ (c >> first)) & _WORD
        b = ((b - c - a) ^ (a << second)) & _WORD
        c = ((c - a - b) ^ (b >> third)) & _WORD
    return int(c)
