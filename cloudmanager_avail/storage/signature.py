"""The signed end of a record's line.

It is checked as bytes, so nothing that a forger wrote is ever parsed as JSON.
"""

import hmac
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from cloudmanager_avail.storage import record
from cloudmanager_avail.storage.keys import Key
from cloudmanager_avail.storage.record import Problem, Unreadable

SERIALS_PER_SECOND = 10**6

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
