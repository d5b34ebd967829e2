"""Signed records: their bytes, their age, and the wrappers of a driver.

The signature is checked as bytes, so nothing that a forger wrote is ever
parsed as JSON.
"""

import contextlib
import hmac
import json
import math
import re
import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from cloudmanager_avail.model.hearing import Signature
from cloudmanager_avail.model.hosts import HostSet
from cloudmanager_avail.model.settings import MAX_INTERVAL
from cloudmanager_avail.storage import record
from cloudmanager_avail.storage.base import Problem, StorageDriver, Unreadable
from cloudmanager_avail.storage.key_files import KeyFile
from cloudmanager_avail.storage.keys import Key

SERIALS_PER_SECOND = 10**6
#: How far a host's clock may lie from ours, and so how long a replay may pass.
CLOCK_TOLERANCE = 30
_STILL_AFTER = record.STILL_INTERVALS * MAX_INTERVAL
_SIGNED = b',"signed":'
_STAMP = re.compile(rb'\{"serial":(\d{1,30}),"at":(\d{1,15}),"storage":(.*)\}')
_SIGNATURES = b',"signatures":'
# Matched whole, so that no field can follow what was signed.
_LIST = re.compile(rb'"((?:[0-9a-f]{8}:[0-9a-f]{64} ?)+)"')


@dataclass(frozen=True, slots=True)
class Stamp:
    #: Grows evenly with time, and never falls from one run to the next.
    serial: int
    #: The host's wall clock, in seconds since 1970.
    at: int


def sign(
    data: bytes, storage: str, stamp: Stamp, keys: Sequence[Key]
) -> bytes:
    """Sign with every key, so that a reader may hold any one of them."""
    fields = {"serial": stamp.serial, "at": stamp.at, "storage": storage}
    text = json.dumps(fields, separators=(",", ":"))
    signed = record.body_of(data) + _SIGNED + text.encode()
    listed = " ".join(f"{key.id}:{key.sign(signed)}" for key in keys)
    return record.with_checksum(signed + _SIGNATURES + f'"{listed}"'.encode())


def verify(
    data: bytes, storage: str, keys: Iterable[Key]
) -> tuple[Key, Stamp]:
    """Return the first of the keys that signed it, or raise Unreadable."""
    signed, _, tail = record.body_of(data).rpartition(_SIGNATURES)
    if not (listed := _LIST.fullmatch(tail)):
        raise Unreadable(Problem.UNSIGNED, "the record is not signed")
    found = {each[:8]: each[9:] for each in listed[1].decode().split()}
    key = next((each for each in keys if each.id in found), None)
    if key is None:
        raise Unreadable(
            Problem.UNKNOWN_KEY,
            f"the record is signed with key {next(iter(found))}, which the "
            "key file here does not hold",
        )
    stamp = _STAMP.fullmatch(signed.rpartition(_SIGNED)[2])
    if not (hmac.compare_digest(key.sign(signed), found[key.id]) and stamp):
        raise Unreadable(
            Problem.FORGED, "the record's signature is not this host's"
        )
    if stamp[3] != json.dumps(storage).encode():
        other = stamp[3][:80].decode("ascii", "replace")
        raise Unreadable(
            Problem.REPLAYED, f"the record was signed for storage {other}"
        )
    return key, Stamp(int(stamp[1]), int(stamp[2]))


class Succession:
    """The validly signed records of one host on one storage, as read.

    A change is taken for a write since the last read, so the new record must
    have been signed since then. Either the wall clocks show that, or the
    serial does, which runs on evenly when one of those clocks is set.
    """

    def __init__(self, tolerance: float) -> None:
        self._tolerance = tolerance
        #: Of the newest record, and when a read last began to see it.
        self._serial = -1
        self._seen_at: float | None = None
        self._timely = False
        self._refusal = ""
        self._changed_at = -math.inf
        #: The latest wall time of any record that was timely by it.
        self._latest = -1
        #: When the serial was 0, on the reader's monotonic clock.
        self._origin = math.inf

    def take(
        self, stamp: Stamp, started: float, now: float, wall: float
    ) -> bool:
        """Return whether the record is timely, or raise Unreadable.

        The first one may be of any age, since that is what a dead host leaves.
        `started` and `now` are monotonic, and `wall` is the time of day now.
        """
        if stamp.serial != self._serial:
            self._take_new(stamp, started, now, wall)
        self._seen_at = started
        if self._refusal and started - self._changed_at > _STILL_AFTER:
            detail = "the record bears the wrong time, and changes no more"
            raise Unreadable(Problem.REPLAYED, detail)
        if self._refusal:
            raise Unreadable(Problem.OUT_OF_DATE, self._refusal)
        return self._timely

    def _take_new(
        self, stamp: Stamp, started: float, now: float, wall: float
    ) -> None:
        since = started if self._seen_at is None else self._seen_at
        earliest, latest = since - self._tolerance, now + self._tolerance
        age, count = wall - stamp.at, stamp.serial / SERIALS_PER_SECOND
        by_clock = earliest <= now - age <= latest
        by_count = earliest <= self._origin + count <= latest
        # A host that has lost count is still known by its clock.
        later = by_clock and stamp.at > self._latest
        if stamp.serial < self._serial and not later:
            raise Unreadable(
                Problem.REPLAYED, "the record is older than one read before"
            )
        if later:
            self._latest = stamp.at
        if by_clock and not by_count:
            self._origin = now - age - count
        self._serial, self._timely = stamp.serial, by_clock or by_count
        self._refusal, self._changed_at = "", now
        if not self._timely and self._seen_at is not None:
            side = "behind" if age > 0 else "ahead of"
            self._refusal = (
                f"the record has changed, but its time is {abs(age):.0f} s "
                f"{side} this machine's"
            )


class Stamps:
    """One agent's stamps, for all its storages.

    The serial starts at the time of day, or after the records that the agent
    finds if that is later. From there it follows the monotonic clock.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._origin = int(time.time() * SERIALS_PER_SECOND) - _ticks()
        self._last = 0

    def saw(self, stamp: Stamp) -> None:
        with self._lock:
            self._origin = max(self._origin, stamp.serial + 1 - _ticks())

    def next(self) -> Stamp:
        with self._lock:
            self._last = max(self._last + 1, self._origin + _ticks())
            return Stamp(self._last, int(time.time()))


def _ticks() -> int:
    return int(time.monotonic() * SERIALS_PER_SECOND)


@dataclass(eq=False)
class Wrapper:
    """Stands for the driver, which gets each call that is not defined here."""

    driver: StorageDriver
    key_file: KeyFile

    def __getattr__(self, name: str) -> Any:
        return getattr(self.driver, name)


@dataclass(eq=False)
class Signing(Wrapper):
    """The agent's side. The agent reads its record before each write."""

    stamps: Stamps
    _signed: int = 0

    def read(self, host: str) -> bytes:
        """Verify, or a forger could make the agent sign "contested"."""
        data = self.driver.read(host)
        _, stamp = verify(data, self.driver.section.name, self.key_file.keys)
        if stamp.serial < self._signed:
            detail = "the record is older than the last one signed"
            raise Unreadable(Problem.REPLAYED, detail)
        self.stamps.saw(stamp)
        return data

    def write(self, host: str, data: bytes) -> None:
        stamp, storage = self.stamps.next(), self.driver.section.name
        self._signed = stamp.serial
        self.driver.write(host, sign(data, storage, stamp, self.key_file.keys))


@dataclass(eq=False)
class Verifying(Wrapper):
    """The controller's side. It refuses only for the required hosts."""

    required: HostSet
    signatures: dict[str, Signature]
    _successions: dict[str, Succession] = field(default_factory=dict)

    def read(self, host: str) -> bytes:
        started = time.monotonic()
        data = self.driver.read(host)
        if host not in self.required:
            with contextlib.suppress(Unreadable):
                self._verify(host.lower(), data, started)
        elif not self._verify(host.lower(), data, started):
            # It may be a replay, so it vouches for no boot and no watchdog.
            found = record.decode(data, host)
            return record.encode(replace(found, boot=None, watchdog=None))
        return data

    def _verify(self, host: str, data: bytes, started: float) -> bool:
        """Return whether the record is timely, or raise Unreadable."""
        masters = self.key_file.keys
        if host not in self._successions:
            self._successions[host] = Succession(CLOCK_TOLERANCE)
            self.signatures[host] = Signature(host in self.required)
        seen = self.signatures[host]
        seen.newest_key = masters[0].id
        keys = (master.derive(host) for master in masters)
        try:
            key, stamp = verify(data, self.driver.section.name, keys)
            seen.key = key.id
            return self._successions[host].take(
                stamp, started, time.monotonic(), time.time()
            )
        except Unreadable as error:
            if error.problem is not Problem.TORN:
                seen.problem, seen.detail = error.problem, str(error)
            raise
