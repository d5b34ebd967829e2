"""What a storage holds: a marker, and each agent's line of JSON."""

import dataclasses
import enum
import json
import urllib.parse
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeGuard

from cloudmanager_avail.model.lease import Arming
from cloudmanager_avail.model.settings import MAX_INTERVAL
from cloudmanager_avail.model.shown import (
    LONGEST_STORE,
    NOTHING,
    Shown,
    identity,
)

#: What every storage calls its marker, and the place of its records.
MARKER = "cloudmanager-avail.storage"
HOSTS = "hosts"
FORMAT = 1
MAX_BYTES = 2**20
# A record is not called stale before this many of its writer's intervals.
STILL_INTERVALS = 3

_LONGEST = 86400
_MOST_UNWRITTEN = 200
_CHECKSUM = b',"checksum":"%08x"}'
_CHECKSUM_LENGTH = len(_CHECKSUM % 0)
_TYPES: dict[str, tuple[type, ...]] = {
    "host": (str,),
    "run": (str,),
    "sequence": (int,),
    "interval": (int, float),
    "time": (str,),
    "hypervisor_ok": (bool,),
    "domains": (dict,),
}


class DomainState(enum.StrEnum):
    RUNNING = "running"
    STOPPED = "stopped"
    PAUSED = "paused"
    CRASHED = "crashed"
    IO_ERROR = "io_error"
    OFF = "off"


ON_PURPOSE = frozenset({DomainState.STOPPED, DomainState.PAUSED})


class Problem(enum.StrEnum):
    """Why a read gave no record."""

    MISSING = "missing"
    UNMOUNTED = "unmounted"
    HUNG = "hung"
    #: The storage itself fails, which says nothing about the host.
    UNREACHABLE = "unreachable"
    IO_ERROR = "io_error"
    NOT_A_FILE = "not_a_file"
    TOO_LARGE = "too_large"
    TORN = "torn"
    MALFORMED = "malformed"
    FOREIGN = "foreign"
    NEWER_FORMAT = "newer_format"
    #: These five arise above the driver, where a signature is required.
    UNSIGNED = "unsigned"
    UNKNOWN_KEY = "unknown_key"
    FORGED = "forged"
    REPLAYED = "replayed"
    OUT_OF_DATE = "out_of_date"


class Unreadable(Exception):
    """A call on a storage failed. The text says why, in one line."""

    def __init__(self, problem: Problem, detail: str) -> None:
        super().__init__(detail)
        self.problem = problem


@dataclass(frozen=True, slots=True)
class Record:
    host: str
    run: str
    sequence: int
    interval: float
    time: str
    hypervisor_ok: bool
    domains: Mapping[str, str]
    #: Another agent lately wrote under this name, so the record may
    #: describe either machine.
    contested: bool = False
    #: The kernel's id of this boot.
    boot: str | None = None
    watchdog: Arming | None = None
    shown: Shown = NOTHING
    #: The running VMs that have not written yet. None if it does not tell.
    unwritten: Sequence[str] | None = None


def marker_text(storage: str) -> str:
    return json.dumps({"format": 1, "name": storage}) + "\n"


def file_name(host: str) -> str:
    return urllib.parse.quote(host.lower(), safe="") + ".json"


def hosts_of(names: Iterable[str]) -> list[str]:
    return [
        urllib.parse.unquote(name.removesuffix(".json"))
        for name in names
        if name.endswith(".json")
    ]


def encode(record: Record) -> bytes:
    fields = {name: getattr(record, name) for name in _TYPES}
    if record.contested:
        fields["contested"] = True
    if record.boot:
        fields["boot"] = record.boot
    if record.watchdog:
        fields["watchdog"] = dataclasses.asdict(record.watchdog)
    fields |= {k: v for k, v in record.shown._asdict().items() if v}
    if _is_few(record.unwritten):
        fields["unwritten"] = record.unwritten
    text = json.dumps({"format": FORMAT, **fields}, separators=(",", ":"))
    return with_checksum(text.encode()[:-1])


def with_checksum(body: bytes) -> bytes:
    return body + _CHECKSUM % zlib.crc32(body) + b"\n"


def body_of(data: bytes) -> bytes:
    """Return what the checksum covers, or raise Unreadable."""
    line = data.partition(b"\n")[0]
    body = line[:-_CHECKSUM_LENGTH]
    if not line.endswith(_CHECKSUM % zlib.crc32(body)):
        raise Unreadable(Problem.TORN, "the record's checksum is wrong")
    return body


def fetch(read: Callable[[str], bytes], host: str) -> Record:
    """Return the host's record from a storage, or raise Unreadable."""
    try:
        return decode(read(host), host)
    except Unreadable as error:
        # Half a write, or ESTALE, is usually gone at the next open.
        if error.problem not in (Problem.TORN, Problem.IO_ERROR):
            raise
    return decode(read(host), host)


def decode(data: bytes, host: str) -> Record:
    """Return `host`'s record, or raise Unreadable."""
    # After the first line may come the tail of an older, longer record.
    line = data.partition(b"\n")[0]
    try:
        fields = json.loads(line)
    except (ValueError, RecursionError):
        detail = "is not whole JSON" if data else "is empty"
        raise Unreadable(Problem.TORN, f"the record {detail}") from None
    version = fields.get("format") if isinstance(fields, dict) else None
    if type(version) is not int or version < FORMAT:
        raise Unreadable(Problem.MALFORMED, "the file is not a record")
    # A later format may be checked in another way, so this comes first.
    if version > FORMAT:
        raise Unreadable(
            Problem.NEWER_FORMAT,
            f"the record's format is newer than {FORMAT}",
        )
    body_of(line)
    if wrong := _wrong_field(fields):
        raise Unreadable(Problem.MALFORMED, f"the record's {wrong} is wrong")
    if fields["host"].lower() != host.lower():
        raise Unreadable(
            Problem.FOREIGN, f"the record names {fields['host'][:255]!r}"
        )
    known = {name: fields[name] for name in _TYPES}
    boot, store = fields.get("boot"), fields.get("store", "")
    machine, unwritten = fields.get("machine"), fields.get("unwritten")
    return Record(
        **known,
        contested=fields.get("contested", False),
        boot=boot if _is_word(boot) else None,
        watchdog=parse_arming(fields.get("watchdog")),
        shown=Shown(
            store if _is_word(store, LONGEST_STORE) else "",
            identity(machine) if _is_few(machine) else (),
        ),
        unwritten=unwritten if _is_few(unwritten) else None,
    )


def _is_word(value: object, most: int = 64) -> bool:
    return (
        isinstance(value, str) and len(value) <= most and value.isprintable()
    )


def _is_few(words: object) -> TypeGuard[list[str]]:
    return (
        isinstance(words, list)
        and len(words) <= _MOST_UNWRITTEN
        and all(map(_is_word, words))
    )


def parse_arming(field: object) -> Arming | None:
    """What is not understood promises nothing."""
    if not isinstance(field, dict):
        return None
    times: list[Any] = [field.get(n) for n in ("lease", "timeout", "gate")]
    storages = field.get("storages")
    if (
        all(type(t) in (int, float) and 0 < t <= _LONGEST for t in times)
        and isinstance(storages, list)
        and storages
        and all(isinstance(name, str) for name in storages)
    ):
        lease, timeout, gate = times
        return Arming(lease, timeout, gate, tuple(storages))
    return None


def _wrong_field(fields: dict[str, Any]) -> str | None:
    for name, allowed in _TYPES.items():
        if type(fields.get(name)) not in allowed:
            return name
    for name in ("run", "time"):
        if not _is_word(fields[name]):
            return name
    if type(fields.get("contested", False)) is not bool:
        return "contested"
    if not 0 <= fields["sequence"] < 2**63:
        return "sequence"
    if not 0 < fields["interval"] <= MAX_INTERVAL:
        return "interval"
    if set(map(type, fields["domains"].values())) - {str}:
        return "domains"
    return None
