"""A check's verdict on a host. Drivers import these from `check.base`."""

import enum
from dataclasses import dataclass


class Kind(enum.StrEnum):
    ALIVE = "alive"
    LOST = "lost"
    UNKNOWN = "unknown"
    PENDING = "pending"


class Reason(enum.StrEnum):
    RUNNING = "running"
    BELOW_RATE = "below_rate"
    STALE = "stale"
    UNREADABLE = "unreadable"
    NO_STORAGE = "no_storage"
    UNCHECKED = "unchecked"
    HYPERVISOR_SILENT = "hypervisor_silent"
    STORAGE_BLIND = "storage_blind"
    NEWER_FORMAT = "newer_format"
    DRIVER_ERROR = "driver_error"
    NO_ANSWER = "no_answer"
    TWO_WRITERS = "two_writers"


@dataclass(frozen=True, slots=True)
class Evidence:
    """What one read of one storage gave."""

    #: Seconds since the host went down.
    after: float
    storage: str
    result: str
    detail: str


@dataclass(frozen=True, slots=True)
class Verdict:
    kind: Kind
    #: A Reason, or another driver's own word. Empty while pending.
    reason: str = ""
    #: The same, as a phrase for people.
    detail: str = ""
    running: int | None = None
    expected: int | None = None
    storage: str | None = None
    #: Rounds of reading after the first.
    attempts: int = 0
    evidence: tuple[Evidence, ...] = ()
    #: Whether the silence was seen over a path that is known to work.
    testified: bool = False
    #: The latest moment at which the host may still have given signs of life.
    #: None if it was never heard, and then the guard trusts `lost` less.
    heard_until: float | None = None


PENDING = Verdict(Kind.PENDING)
