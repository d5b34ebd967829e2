"""What a doctor finds, and how it is told."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import get_args

from cloudmanager_avail.common.text import counted, printable
from cloudmanager_avail.common.text_io import wrapped
from cloudmanager_avail.model.records import Finding as Finding
from cloudmanager_avail.model.records import Level

_HOSTS_NAMED = 8


def _finding(
    level: Level, check: str, text: str, remedy: str, *hosts: str
) -> Finding:
    return Finding(
        level=level, check=check, text=text, remedy=remedy, hosts=list(hosts)
    )


error = partial(_finding, "error")
warning = partial(_finding, "warning")


def ok(check: str, text: str, *hosts: str) -> Finding:
    return _finding("ok", check, text, "", *hosts)


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """Say the same of many hosts once, and put the worst first."""
    hosts: dict[tuple[Level, str, str, str], set[str]] = {}
    for each in findings:
        told = each["level"], each["check"], each["text"], each["remedy"]
        hosts.setdefault(told, set()).update(each["hosts"])
    found = (_finding(*told, *sorted(names)) for told, names in hosts.items())
    return sorted(found, key=lambda x: get_args(Level).index(x["level"]))


def exit_status(findings: Iterable[Finding]) -> int:
    return 3 if any(each["level"] == "error" for each in findings) else 0


def as_text(findings: Sequence[Finding]) -> Iterator[str]:
    for each in findings:
        hosts = ", ".join(each["hosts"][:_HOSTS_NAMED])
        if more := len(each["hosts"][_HOSTS_NAMED:]):
            hosts += f" and {more} more"
        label = "ok" if each["level"] == "ok" else each["level"].upper()
        told = f"{hosts}: {each['text']}" if hosts else each["text"]
        for lead, text in ((label, told), ("", each["remedy"])):
            yield from wrapped(f"{lead:9}", printable(text))
    levels = [each["level"] for each in findings]
    yield ", ".join(counted(levels.count(x), x) for x in ("error", "warning"))
