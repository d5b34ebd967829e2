"""One spell of one server being down."""

import enum
from dataclasses import dataclass
from datetime import datetime

from cloudmanager_avail.model.move import Move, Outcome, Verified

#: In these states of Nova's, a server's VM is meant to be running.
RUNS_IN = ("active", "resized")


class End(enum.StrEnum):
    MOVED = "moved"
    RESTARTED = "restarted"
    #: It runs on its host again, and we have not started it.
    RETURNED = "returned"
    #: Its owner does not want it to run.
    STOPPED = "stopped"
    DELETED = "deleted"


@dataclass(frozen=True, slots=True)
class Outage:
    id: int
    incident_id: int
    #: A later incident may move or restart it, while it is still down.
    latest_incident: int
    server_id: str
    name: str
    project_id: str | None
    host: str
    #: The host that it has been moved to, or else `host`.
    place: str
    #: Of its move. With none, it is left.
    outcome: str
    destination: str | None
    #: None for a server that was not running anyway.
    down_at: datetime | None
    moved_at: datetime | None
    up_at: datetime | None
    ended_by: str | None


def was_running(move: Move) -> bool:
    wanted = move.wanted_state in (None, "active")
    return wanted and move.state_before in RUNS_IN


def end_of(move: Move) -> End | None:
    """An evacuation ends it once the server works, or nothing can tell."""
    if move.outcome is Outcome.GONE or move.cause == "deleting":
        return End.DELETED
    if (
        move.wanted_state not in (None, "active")
        and move.outcome is not Outcome.MOVED
    ):
        return End.STOPPED
    doubted = move.verified in (Verified.NO, Verified.PENDING)
    if move.outcome is not Outcome.MOVED or doubted:
        return None
    return End.MOVED if move.destination else End.RESTARTED
