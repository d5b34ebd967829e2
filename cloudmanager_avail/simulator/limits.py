"""What the operator has configured, as plain values for the referee."""

import fnmatch
from collections.abc import Callable, Collection
from dataclasses import dataclass
from fractions import Fraction

Patterns = tuple[str, ...]


def matches(host: str, patterns: Patterns) -> bool:
    return any(fnmatch.fnmatchcase(host.lower(), p.lower()) for p in patterns)


@dataclass(frozen=True)
class Part:
    """A segment. What is None is not set."""

    name: str = ""
    zones: Patterns = ()
    aggregates: Patterns = ()
    hosts: Patterns = ()
    max_down_hosts: int | None = None
    instance_rate: Fraction | None = None
    evacuates: bool | None = None
    shared_disks: tuple[Patterns, ...] | None = None
    reserves: Patterns = ()
    recovers_impaired: bool | None = None


_NO_PART = Part()


@dataclass(frozen=True)
class Limits:
    checks: bool
    #: Whether it is written down that Nova's word is enough.
    trusts_nova: bool
    #: Whether a host must have been heard for its silence to count.
    needs_hearing: bool
    #: For this long a change to a host that is up in Nova can go unseen.
    patrol_lag: float
    #: Whether the controller can purge a host's queue.
    purges: bool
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
    parts: tuple[Part, ...] = ()
    #: Gives a host's zone and aggregates.
    place_of: Callable[[str], tuple[str, Collection[str]]] = lambda _: ("", ())
    #: Whether a host may be taken as down before Nova says so, on its silence.
    hurries: bool = False
    recover_impaired: bool = False
    impaired_after: float = 120

    def part(self, host: str) -> Part:
        for each in self.parts:
            zone, aggregates = self.place_of(host)
            if (
                matches(host, each.hosts)
                or zone.lower() in each.zones
                or any(name.lower() in each.aggregates for name in aggregates)
            ):
                return each
        return _NO_PART

    def rate(self, host: str) -> Fraction:
        own = self.part(host).instance_rate
        return self.instance_rate if own is None else own

    def recovers_impaired(self, host: str) -> bool:
        own = self.part(host).recovers_impaired
        return self.recover_impaired if own is None else own

    def are_too_many(self, down: Collection[str], host: str) -> bool:
        """Whether they exceed the cloud's limit, or the host's part's."""
        part = self.part(host)
        near = sum(self.part(each) is part for each in down)
        too_near = (
            part.max_down_hosts is not None and near > part.max_down_hosts
        )
        return too_near or len(down) > self.max_down_hosts

    def is_reserve(self, name: str, for_host: str | None = None) -> bool:
        parts = self.parts if for_host is None else [self.part(for_host)]
        own = (pattern for each in parts for pattern in each.reserves)
        return matches(name, (*self.reserves, *own))

    def disk_group(self, host: str) -> str:
        """Return a name for the host's group, or nothing if it has none."""
        part, owner, groups = self.part(host), "", self.shared_disks
        if part.shared_disks is not None:
            owner, groups = f" of {part.name}", part.shared_disks
        return next(
            (",".join(g) + owner for g in groups if matches(host, g)), ""
        )
