"""What a doctor finds, and how it is told."""

import dataclasses
import enum
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from cloudmanager_avail.common.text import counted, printable
from cloudmanager_avail.common.text_io import wrapped

_HOSTS_NAMED = 8


class Level(enum.StrEnum):
    #: A host is unprotected.
    ERROR = "error"
    WARNING = "warning"
    OK = "ok"


@dataclass(frozen=True)
class Finding:
    level: Level
    #: A stable word for scripts.
    check: str
    text: str
    remedy: str = ""
    #: The hosts that it is about. None at all means the whole cloud.
    hosts: tuple[str, ...] = ()


def error(check: str, text: str, remedy: str, *hosts: str) -> Finding:
    return Finding(Level.ERROR, check, text, remedy, hosts)


def warning(check: str, text: str, remedy: str, *hosts: str) -> Finding:
    return Finding(Level.WARNING, check, text, remedy, hosts)


def or_ok(check: str, text: str, found: Iterable[Finding]) -> list[Finding]:
    """Return the findings or, if there are none, that all is well."""
    return list(found) or [Finding(Level.OK, check, text)]


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """Say the same of many hosts once, and put the worst last, in sight."""
    hosts: dict[Finding, list[str]] = {}
    for each in findings:
        hosts.setdefault(dataclasses.replace(each, hosts=()), []).extend(
            each.hosts
        )
    return [
        dataclasses.replace(each, hosts=tuple(sorted(set(names))))
        for level in reversed(Level)
        for each, names in hosts.items()
        if each.level is level
    ]


def as_records(findings: Iterable[Finding]) -> list[dict[str, object]]:
    return [
        dataclasses.asdict(each)
        | {"level": str(each.level), "hosts": list(each.hosts)}
        for each in findings
    ]


def from_records(records: Iterable[dict[str, Any]]) -> list[Finding]:
    return [
        Finding(
            Level(x["level"]),
            x["check"],
            x["text"],
            x["remedy"],
            tuple(x["hosts"]),
        )
        for x in records
    ]


def exit_status(findings: Iterable[Finding]) -> int:
    return 3 if any(each.level is Level.ERROR for each in findings) else 0


def as_text(findings: Sequence[Finding]) -> Iterator[str]:
    for each in findings:
        hosts = ", ".join(each.hosts[:_HOSTS_NAMED])
        if len(each.hosts) > _HOSTS_NAMED:
            hosts += f" and {len(each.hosts) - _HOSTS_NAMED} more"
        label = each.level if each.level is Level.OK else each.level.upper()
        told = f"{hosts}: {each.text}" if hosts else each.text
        for lead, text in ((label, told), ("", each.remedy)):
            yield from wrapped(f"{lead:9}", printable(text))
    levels = [each.level for each in findings]
    yield ", ".join(
        counted(levels.count(level), level)
        for level in (Level.ERROR, Level.WARNING)
    )
