"""An incident, the table of its states, and its entries in the journal."""

import enum
import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Self

from cloudmanager_avail.model.cloud import Service
from cloudmanager_avail.model.move import Move, Outcome, Verified
from cloudmanager_avail.model.proof import ProofKind
from cloudmanager_avail.model.verdict import Kind


class State(enum.StrEnum):
    WATCHING = "watching"
    HELD = "held"
    FENCING = "fencing"
    WAITING = "waiting"
    HALTED = "halted"
    EVACUATING = "evacuating"
    RECOVERED = "recovered"
    INCOMPLETE = "incomplete"
    CLOSED = "closed"


class Origin(enum.StrEnum):
    """Why a host is taken as down, if not on Nova's word."""

    OFF = "off"
    IMPAIRED = "impaired"
    ORDERED = "ordered"


_S = State
#: Where each state can lead. Any open incident can also be closed.
TRANSITIONS: Mapping[State, set[State]] = {
    _S.WATCHING: {_S.HELD, _S.FENCING},
    _S.HELD: {_S.WATCHING, _S.FENCING},
    _S.FENCING: {_S.WATCHING, _S.HELD, _S.WAITING, _S.HALTED, _S.EVACUATING},
    _S.WAITING: {_S.WATCHING, _S.HELD, _S.HALTED, _S.EVACUATING},
    _S.HALTED: {_S.WAITING},
    _S.EVACUATING: {
        _S.WATCHING,
        _S.WAITING,
        _S.HALTED,
        _S.RECOVERED,
        _S.INCOMPLETE,
    },
    _S.RECOVERED: {_S.WAITING, _S.INCOMPLETE},
    _S.INCOMPLETE: {_S.WAITING},
    _S.CLOSED: set(),
}
_OF_A_SERVER: Mapping[State, set[State]] = {
    _S.WATCHING: {_S.INCOMPLETE},
    _S.INCOMPLETE: {_S.WAITING},
    _S.WAITING: {_S.WATCHING},
    _S.CLOSED: set(),
}
ENDED = (State.RECOVERED, State.INCOMPLETE)
#: The cause of a recovery that has passed over servers, as it was told to.
SKIPPED = "skipped"
#: The causes of a hold that end when the host is known to be off.
DOUBTS = ("check_off", "unheard", "would_strand")
_STUCK = (State.HELD, State.WAITING, State.HALTED)
_BY_POWER = ("", ProofKind.POWER, ProofKind.OPERATOR)
_DISABLED_FOR = "cloudmanager-avail: incident "


@dataclass(frozen=True, slots=True)
class Incident:
    """One spell of one host being down, or of one server crashing."""

    id: int
    host: str
    state: State = State.WATCHING
    #: Why it is in that state: a stable word, and a sentence.
    cause: str = ""
    detail: str = ""
    verdict: str = "pending"
    reason: str = ""
    #: Whether it has a proof, and nothing has contradicted that.
    fenced: bool = False
    #: What we changed in Nova, and `host restore` must undo.
    forced_down: bool = False
    disabled: bool = False
    #: Whether it still counts toward max_down_hosts once it is fenced.
    counted: bool = True
    approved_by: str | None = None
    confirmed_off_by: str | None = None
    opened_at: datetime | None = None
    closed_at: datetime | None = None
    #: While it is held, every cause of that, with spaces between.
    obstacles: str = ""
    #: The device that read back off after it was sent the off.
    fence_device: str | None = None
    #: While it is fenced, a ProofKind.
    proof: str = ""
    #: The addresses that we may have put on Ceph's blocklist, with spaces
    #: between, until `host restore` lifts them.
    blocklisted: str | None = None
    #: The boot in which its agent was last heard.
    boot_id: str | None = None
    segment: str | None = None
    #: Set if it is about one server that crashed, on a host that is up.
    server_id: str | None = None
    #: An Origin, if it has one.
    origin: str = ""
    #: The last sign that its VMs ran.
    alive_at: datetime | None = None
    #: When its hold lifts, if that only waits for time to pass.
    due_at: datetime | None = None

    @property
    def lived_until(self) -> datetime:
        assert self.opened_at
        return self.alive_at or self.opened_at

    @property
    def is_ordered(self) -> bool:
        """Whatever withdraws an approval withdraws `host recover` too."""
        return self.origin == Origin.ORDERED and bool(self.approved_by)

    @property
    def addresses(self) -> frozenset[str]:
        return frozenset((self.blocklisted or "").split())

    @property
    def must_go_on(self) -> bool:
        """Its VMs are stopped or cut off already, so sparing it is no use."""
        halted = self.state is State.HALTED
        return self.fenced or bool(self.blocklisted and not halted)

    @property
    def was_fenced(self) -> bool:
        """Its proof may have been lost since, but its servers may be gone."""
        return self.fenced or self.forced_down

    @property
    def is_watched(self) -> bool:
        return self.was_fenced or bool(self.confirmed_off_by)

    @property
    def is_by_power(self) -> bool:
        return self.proof in _BY_POWER

    @property
    def applied_methods(self) -> list[ProofKind]:
        """The methods whose proof can be renewed, the widest first."""
        by_power = self.fenced and self.is_by_power
        applied = {
            ProofKind.POWER: by_power or self.confirmed_off_by,
            ProofKind.WATCHDOG: self.proof == ProofKind.WATCHDOG,
            ProofKind.BLOCKLIST: self.blocklisted,
        }
        return [kind for kind, yes in applied.items() if yes]

    @property
    def disable_reason(self) -> str:
        """Every journal has an incident 1, so the time tells them apart."""
        return f"{_DISABLED_FOR}{self.id} of {self.opened_at}"

    def has_disabled(self, service: Service) -> bool:
        # Nova may still hold a reason from before they had the time.
        bare = f"{_DISABLED_FOR}{self.id}" if self.disabled else None
        return service.disabled_reason in (self.disable_reason, bare)

    def has_rival(self, service: Service) -> bool:
        """Whether another incident, of any journal, has taken the host."""
        return (
            not service.enabled
            and service.disabled_reason.startswith(_DISABLED_FOR)
            and not self.has_disabled(service)
        )

    @property
    def moving(self) -> bool:
        """Whether evacuations may be running, or be about to."""
        return self.must_go_on and self.state not in (*ENDED, State.CLOSED)

    @property
    def is_undecided(self) -> bool:
        """The check cannot tell whether the host is lost."""
        found = self.state, self.cause, self.verdict
        return found == (State.WATCHING, Kind.UNKNOWN, Kind.UNKNOWN)

    @property
    def is_to_be_retried(self) -> bool:
        return (self.state, self.cause) == (State.WAITING, "retry")

    @property
    def awaits_restart(self) -> bool:
        """For that of one server."""
        return self.state is State.WATCHING and self.cause != "restarted"

    @property
    def is_held(self) -> bool:
        """Its recovery may not go on until an operator has decided."""
        stuck = self.state in _STUCK and not self.is_to_be_retried
        return stuck or self.is_undecided

    @property
    def orders(self) -> list[str]:
        """The orders that can help now, the most promising first."""
        state, obstacles = self.state, set(self.obstacles.split())
        acts = not (self.server_id or "observe" in obstacles)
        # Only these wait, and are not held, while a pause forbids their cut.
        refused = self.cause == "unconfirmed" and self.must_go_on
        unproved = state in (State.HELD, State.FENCING, State.WAITING)
        failed = state in (State.WAITING, State.HALTED, State.INCOMPLETE)
        possible = {
            "approve": (state is State.HELD or refused or self.is_undecided)
            and acts
            and not self.approved_by,
            "confirm-off": unproved and acts and not self.confirmed_off_by,
            "retry": failed and not self.is_to_be_retried,
            "restore": self.is_out_of_service and not self.must_stay_off,
        }
        found = [order for order, yes in possible.items() if yes]
        # With no device, the word ends a doubt and an approval moves nothing.
        if "device" in obstacles and obstacles <= {"device", *DOUBTS}:
            found.sort(key=lambda order: order != "confirm-off")
        if (state, self.cause) == (State.RECOVERED, SKIPPED):
            found.append("retry")
        return found if state is State.CLOSED else [*found, "close"]

    @property
    def is_out_of_service(self) -> bool:
        """Whether `host restore` has something to undo."""
        return self.forced_down or self.disabled or bool(self.blocklisted)

    @property
    def must_stay_off(self) -> bool:
        return self.moving or self.state is State.FENCING

    def can_become(self, state: State) -> bool:
        table = _OF_A_SERVER if self.server_id else TRANSITIONS
        return state in (self.state, State.CLOSED, *table[self.state])


@dataclass(frozen=True, slots=True)
class Entry:
    """One thing to journal: an event, and what it changes."""

    host: str
    kind: str
    text: str
    changes: Mapping[str, Any] = field(default_factory=dict)
    data: Mapping[str, Any] | None = None
    move: Move | None = None
    level: int = logging.INFO

    def sign_of_life(self, now: datetime) -> datetime | None:
        """Return when it shows that the host's VMs still ran, if it does.

        Whole seconds let many incidents be changed with one statement.
        """
        data = self.data or {}
        if report := data.get("last_report"):
            # Nova's clock may be ahead of ours.
            sent = datetime.fromisoformat(report).replace(tzinfo=None)
            return min(sent, now).replace(microsecond=0)
        # Such a host is heard, although its VMs do not run.
        idle = data.get("running") == 0 and data.get("expected")
        if idle or data.get("reason") == Origin.IMPAIRED:
            return None
        if (ago := data.get("heard_ago")) is None:
            return None
        return (now - timedelta(seconds=ago)).replace(microsecond=0)

    @classmethod
    def of_move(cls, host: str, move: Move, level: int) -> Self:
        """A server that stays down is an error, whatever the level."""
        text = f"server {move.name} ({move.server_id}): {move.detail}"
        data = {"server_id": move.server_id, "outcome": move.outcome}
        if move.outcome in (Outcome.LEFT, Outcome.FAILED):
            level = logging.ERROR
        if move.verified in (None, Verified.PENDING):
            return cls(host, "move", text, {}, data, move, level)
        data["verified"] = move.verified
        level = logging.ERROR if move.verified == Verified.NO else level
        return cls(host, "verify", text, {}, data, move, level)


@dataclass(frozen=True, slots=True)
class Event:
    at: datetime
    kind: str
    text: str
    actor: str
    data: Mapping[str, Any] | None


@dataclass(frozen=True, slots=True)
class Lease:
    holder: str | None
    epoch: int
    #: Grows with each renewal, so that no clocks need be compared.
    beat: int
    duration: float
    #: Grows with each change that an operator makes.
    revision: int
