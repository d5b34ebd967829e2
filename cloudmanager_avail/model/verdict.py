"""A verdict on a host, and how it is drawn from the testimonies."""

import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass

# Drivers import these types from `check.base`.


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
    CLOCK_SKEW = "clock_skew"
    #: The controller gives these three, for the Origin of the same name.
    OFF = "off"
    IMPAIRED = "impaired"
    ORDERED = "ordered"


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


_BLIND = (Reason.STORAGE_BLIND, Reason.WITNESS_BLIND)
#: The witness that reads the agents' records.
RECORD = "record"


@dataclass(frozen=True, slots=True)
class Evidence:
    """What one read of one storage gave."""

    #: Seconds since the host went down.
    after: float
    storage: str
    result: str
    detail: str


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
    #: When the host last wrote, by its own clock, in ISO 8601.
    written: str = ""
    #: What a verdict that rests on it says, where `saw` is not enough.
    reason: str = ""
    storage: str | None = None
    testified: bool = False
    attempts: int = 0
    evidence: tuple[Evidence, ...] = ()

    def as_record(self) -> dict[str, object]:
        """Moments on this process's clock mean nothing outside it."""
        names = ("witness", "saw", "detail", "running", "expected")
        return {n: getattr(self, n) for n in names} | {"saw": str(self.saw)}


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
    #: None if it was never heard, and then `lost` is trusted less.
    heard_until: float | None = None
    witnesses: tuple[Testimony, ...] = ()

    @property
    def has_vms_to_lose(self) -> bool:
        """A frozen VM would go on if its disk came back, so it counts too."""
        if self.kind is not Kind.LOST or self.reason == Reason.ORDERED:
            return False
        return bool(self.running) or self.reason == Reason.IMPAIRED

    @property
    def is_blind(self) -> bool:
        """Whether it is unknown only because no witness can testify now."""
        return self.reason in _BLIND and any(
            each.saw is Saw.BLIND for each in self.witnesses
        )


PENDING = Verdict(Kind.PENDING)

_ANY = ""
#: The first row that some testimony fits decides. A record lists every VM,
#: and so outranks the others. With no row, nobody hears the host.
_TABLE = (
    (RECORD, Saw.RUNNING, Kind.ALIVE),
    (RECORD, Saw.BELOW_RATE, Kind.LOST),
    (_ANY, Saw.RUNNING, Kind.ALIVE),
    (_ANY, Saw.LISTENING, Kind.PENDING),
    (_ANY, Saw.BELOW_RATE, Kind.LOST),
    (_ANY, Saw.HOST_ANSWERS, Kind.UNKNOWN),
)
# A record gives these, untestified, only once it has waited out its grace.
_WAITED_OUT = (Reason.STALE, Reason.UNREADABLE)


def combine(witnesses: Sequence[Testimony]) -> Verdict:
    kind, word = _decide(witnesses)
    if kind is Kind.PENDING:
        return PENDING
    if word is None:
        told = "; ".join(f"{x.witness}: {x.detail}" for x in witnesses)
        detail = f"no witness can tell ({told or 'none covers it'})"
        word = Testimony("", Saw.BLIND, detail, reason=Reason.WITNESS_BLIND)
    elif word.witness == RECORD:
        detail = word.detail
    else:
        doubt = ", but nothing shows its VMs" if kind is Kind.UNKNOWN else ""
        detail = f"by {word.witness}, {word.detail}{doubt}"
    heard_until = max((x.heard_until for x in witnesses), default=-math.inf)
    return Verdict(
        kind,
        Reason(word.reason or word.saw),
        detail,
        word.running,
        word.expected,
        word.storage,
        max((each.attempts for each in witnesses), default=0),
        sum((each.evidence for each in witnesses), ()),
        word.testified,
        None if heard_until == -math.inf else heard_until,
        tuple(witnesses),
    )


def _decide(witnesses: Sequence[Testimony]) -> tuple[Kind, Testimony | None]:
    """Return the verdict's kind, and the testimony on which it rests."""
    for whose, saw, kind in _TABLE:
        for each in witnesses:
            if each.saw is saw and whose in (_ANY, each.witness):
                return kind, each
    # Only a witness of its VMs can condemn it, if no blind one knows better.
    blind = [each for each in witnesses if each.saw is Saw.BLIND]
    of_guests = [each for each in witnesses if each.sees_guests]
    accusers = [each for each in of_guests if each.saw is Saw.SILENT] + [
        each
        for each in of_guests
        if each.reason in _WAITED_OUT
        or (each.reason == Reason.NO_STORAGE and len(of_guests) == 1)
    ]
    for each in accusers:
        if not any(_knows_less(each, other) for other in blind):
            return Kind.LOST, each
    for each in blind:
        if each.witness == RECORD and each.reason not in _WAITED_OUT:
            # With no reason yet, it waits for a record that hangs.
            return Kind.UNKNOWN if each.reason else Kind.PENDING, each
    return Kind.UNKNOWN, None


def _knows_less(silent: Testimony, blind: Testimony) -> bool:
    """It lost the host earlier, or is a record that may be long dead."""
    never_heard = silent.witness == RECORD and silent.heard_until == -math.inf
    return blind.heard_at > silent.heard_until or (
        never_heard and blind.sees_guests and blind is not silent
    )
