"""What becomes of one server in an incident."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from cloudmanager_avail.model.cloud import Server


class Outcome(enum.StrEnum):
    QUEUED = "queued"
    SENT = "sent"
    MOVED = "moved"
    GONE = "gone"
    SKIPPED = "skipped"
    LEFT = "left"
    FAILED = "failed"


class Verified(enum.StrEnum):
    """Whether a server that has moved works. The most telling is first."""

    YES = "yes"
    NO = "no"
    PENDING = "pending"
    UNKNOWN = "unknown"


class Sight(NamedTuple):
    """What shows of a server at its destination, at one moment."""

    verified: Verified
    detail: str = ""
    #: For `no`: one of the three below.
    cause: str = ""


NOT_RUNNING, NOT_WRITING, UNBOUND = "not_running", "not_writing", "unbound"
NO_SIGHT = Sight(Verified.UNKNOWN, "no witness can tell")


@dataclass(frozen=True, slots=True)
class Move:
    server_id: str
    name: str
    priority: int
    server_group: str | None = None
    outcome: Outcome = Outcome.QUEUED
    detail: str = ""
    #: The state to come back in. Noted before the first try, since a failed
    #: one leaves the server in error.
    wanted_state: str | None = None
    tries: int = 0
    #: The server's last migration before the latest try.
    after_migration: int = 0
    destination: str | None = None
    #: A stable word for why it waits, or was not moved.
    cause: str = ""
    #: The server's last action before the latest try; None if not known.
    after_action: str | None = None
    #: What was asked of the dead host for it, and may wait on the bus.
    queued_request: str | None = None
    project_id: str | None = None
    #: Its vm_state when it was first listed, or what was to become of it.
    state_before: str | None = None
    #: A Verified, once it has been evacuated.
    verified: str | None = None

    @classmethod
    def of(cls, server: Server, priority: int, detail: str) -> Self:
        return cls(
            server.id,
            server.name,
            priority,
            detail=detail,
            project_id=server.details.project or None,
            state_before=server.vm_state,
        )

    def queued_again(self) -> Self:
        return replace(
            self, outcome=Outcome.QUEUED, cause="", detail="queued again"
        )

    @property
    def ended(self) -> bool:
        return self.outcome not in (Outcome.QUEUED, Outcome.SENT)


def requests_warning(host: str, moves: Sequence[Move]) -> str | None:
    """Say why the host's nova-compute must not simply start again."""
    waiting = [
        f"{move.name}: {move.queued_request}"
        for move in moves
        if move.queued_request
    ]
    if not waiting:
        return None
    return (
        f"Requests for servers that have left {host} may wait for it on the "
        f"message bus ({', '.join(waiting[:5])}"
        f"{' and others' if waiting[5:] else ''}), and could start a second "
        f"copy, so it is kept off until they are purged (`rabbitmqctl "
        f"purge_queue compute.{host}`)"
    )
