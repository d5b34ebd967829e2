"""What servers need, what hosts have, and what a forecast says."""

import enum
from collections.abc import Mapping, Set
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Shape:
    """One question to Placement."""

    resources: tuple[tuple[str, int], ...]
    #: One that must be absent begins with `!`.
    traits: tuple[str, ...] = ()
    #: The part of it that Nova is sure to ask for, if that is not all.
    least: "Shape | None" = None


@dataclass(frozen=True, slots=True)
class Group:
    id: str
    policy: str
    most_per_host: int = 1


@dataclass(frozen=True, slots=True)
class Demand:
    """All that the place of a server depends on. Many servers share one."""

    shape: Shape
    #: The aggregates' metadata that its flavor asks for.
    metadata: tuple[tuple[str, str], ...] = ()
    #: Its flavor asks for something that the forecast does not model.
    unmodelled: bool = False
    #: Its CPUs, of which the image may decide whether they are dedicated.
    cpus: int = 0
    #: Empty if any will do.
    zone: str = ""
    #: False if Nova does not say whether it is pinned to `zone`.
    zone_known: bool = True
    #: The hosts that see its own disk, if it may not be rebuilt.
    disks: object = None
    group: Group | None = None
    project: str = ""


@dataclass(frozen=True, slots=True)
class Supply:
    """What Placement and Nova say of the hosts."""

    #: By shape, the hosts that could take one such server now.
    candidates: Mapping[Shape, Set[str]]
    #: By host and resource class, with the allocation ratios applied.
    free: Mapping[str, Mapping[str, int]]
    #: By host and key, the values in the metadata of its aggregates.
    metadata: Mapping[str, Mapping[str, Set[str]]] = field(
        default_factory=dict
    )
    #: The shapes for which `free` may promise too much, since a resource is
    #: shared between hosts or split between a host's devices.
    inexact: Set[Shape] = frozenset()


class Outlook(enum.StrEnum):
    """From the best to the worst."""

    #: In whatever order the scheduler places the servers.
    FITS = "fits"
    #: The same, but only with the reserves.
    RESERVE = "reserve"
    #: It depends on what is not modelled, or on what Nova does not show.
    UNKNOWN = "unknown"
    #: There is a way to place it, but the scheduler may not find that.
    TIGHT = "tight"
    #: No way of placing the servers leaves out fewer.
    NO_ROOM = "no_room"
