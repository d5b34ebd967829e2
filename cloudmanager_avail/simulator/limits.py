"""What the operator has configured, as plain values for the referee."""

import fnmatch
from dataclasses import dataclass
from fractions import Fraction

Patterns = tuple[str, ...]


def matches(host: str, patterns: Patterns) -> bool:
    return any(fnmatch.fnmatchcase(host.lower(), p.lower()) for p in patterns)


@dataclass(frozen=True)
class Limits:
    checks: bool
    #: The seconds between two reads of a record.
    delay: float
    instance_rate: Fraction
    max_down_hosts: int
    evacuates: bool
    denied: Patterns
    reserves: Patterns
    shared_disks: tuple[Patterns, ...]
    #: For how long after a host's death the retries must outlast its locks.
    lock_time: float
    witnesses: tuple[str, ...] = ("record",)
    methods: tuple[str, ...] = ("power",)

    def disk_group(self, host: str) -> str:
        """Return a name for the host's group, or nothing if it has none."""
        return next(
            (",".join(g) for g in self.shared_disks if matches(host, g)), ""
        )
