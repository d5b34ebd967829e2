"""A check's verdict on a host. Drivers import these from `check.base`."""

import enum
import math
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
    SILENT = "silent"
    HOST_ANSWERS = "host_answers"
    WITNESS_BLIND = "witness_blind"


class Saw(enum.StrEnum):
    """What one witness has to say of a host."""

    RUNNING = "running"
    BELOW_RATE = "below_rate"
    #: The host lives, but that says nothing of its VMs.
    HOST_ANSWERS = "host_answers"
    #: All attempts went unanswered, while the witness heard others.
    SILENT = "silent"
    #: The witness fails, or hears no others: its silence says nothing.
    BLIND = "blind"
    NOTHING_TO_ASK = "nothing_to_ask"
    LISTENING = "listening"


#: The witness that reads the agents' records.
RECORD = "record"


@dataclass(frozen=True, slots=True)
class Testimony:
    witness: str
    saw: Saw
    detail: str
    running: int | None = None
    expected: int | None = None
    sees_guests: bool = True
    #: A moment at which it surely heard the host, and the latest at which it
    #: may have.
    heard_at: float = -math.inf
    heard_until: float = -math.inf

    def as_record(self) -> dict[str, object]:
        """Moments on this process's clock mean nothing outside it."""
        names = ("witness", "saw", "detail", "running", "expected")
        return {n: getattr(self, n) for n in names} | {"saw": str(self.saw)}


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
    witnesses: tuple[Testimony, ...] = ()


PENDING = Verdict(Kind.PENDING)
