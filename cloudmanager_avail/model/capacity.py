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


@dataclass(frozen=True, slots=True)
class Group:
    id: str
    policy: str
    most_per_host: int = 1


@dataclass(frozen=True, slots=True)
class Demand:
    """All that the place of a server depends on. Many servers share one."""

    shape: Shape
    #: Empty if any will do.
    zone: str = ""
    #: The hosts that see its own disk, if it may not be rebuilt.
    disks: object = None
    group: Group | None = None
    project: str = ""
    #: The aggregates' metadata that its flavor asks for.
    metadata: tuple[tuple[str, str], ...] = ()
    #: Its flavor asks for something that the forecast does not model.
    unmodelled: bool = False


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


class Outlook(enum.StrEnum):
    """From the best to the worst."""

    #: In whatever order the scheduler places the servers.
    FITS = "fits"
    #: The same, but only with the reserves.
    RESERVE = "reserve"
    #: It is not modelled.
    UNKNOWN = "unknown"
    #: There is a way to place it, but the scheduler may not find that.
    TIGHT = "tight"
    NO_ROOM = "no_room"
