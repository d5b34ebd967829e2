"""An incident, the table of its states, and its entries in the journal."""

import enum
import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from cloudmanager_avail.model.move import Move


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
    _S.RECOVERED: {_S.WAITING},
    _S.INCOMPLETE: {_S.WAITING},
    _S.CLOSED: set(),
}
ENDED = (State.RECOVERED, State.INCOMPLETE)


@dataclass(frozen=True, slots=True)
class Incident:
    """One spell of one host being down."""

    id: int
    host: str
    state: State = State.WATCHING
    #: Why it is in that state: a stable word, and a sentence.
    cause: str = ""
    detail: str = ""
    verdict: str = "pending"
    reason: str = ""
    #: Whether the power-off was confirmed, and nothing has contradicted it.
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

    @property
    def disable_reason(self) -> str:
        return f"cloudmanager-avail: incident {self.id}"

    @property
    def moving(self) -> bool:
        """Whether evacuations may be running, or be about to."""
        return self.fenced and self.state not in (*ENDED, State.CLOSED)

    def can_become(self, state: State) -> bool:
        return state in (self.state, State.CLOSED, *TRANSITIONS[self.state])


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
