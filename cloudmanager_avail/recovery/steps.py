"""What to do next for one server, given what Nova shows of it."""

import enum
from dataclasses import dataclass

from cloudmanager_avail.cloud import Migration, Server
from cloudmanager_avail.hosts import HostSet
from cloudmanager_avail.incident import Move, Outcome
from cloudmanager_avail.recovery.eligibility import obstacle


class Do(enum.Enum):
    SEND = enum.auto()
    FOLLOW = enum.auto()
    #: The try failed; NO_ROOM if that was for want of a destination.
    RETRY = enum.auto()
    NO_ROOM = enum.auto()
    #: It runs at its destination, but should be stopped, paused or suspended.
    PUT_BACK = enum.auto()
    END = enum.auto()


@dataclass(frozen=True, slots=True)
class Step:
    do: Do
    text: str = ""
    outcome: Outcome = Outcome.FAILED


@dataclass(frozen=True, slots=True)
class Rules:
    source: str
    shared_disks: HostSet
    #: How long an evacuation may run.
    timeout: float
    #: How long a request may take to show in Nova's records.
    doubt: float


_FOLLOW = Step(Do.FOLLOW)


def next_step(
    move: Move,
    server: Server | None,
    migration: Migration | None,
    waited: float,
    rules: Rules,
) -> Step:
    """`migration` is the server's latest evacuation, read before `server`."""
    if server is None:
        return Step(Do.END, "it was deleted", Outcome.GONE)
    if server.host is None:
        return Step(Do.END, "it is on no host any more", Outcome.GONE)
    in_flight = migration is not None and migration.in_flight
    if server.host != rules.source:
        if (in_flight or server.task_state) and waited < rules.timeout:
            return _FOLLOW
        return _arrived(move, server)
    sent = move.outcome is Outcome.SENT
    ours = (
        sent and migration is not None and migration.id > move.after_migration
    )
    rebuilding = (server.task_state or "").startswith("rebuild")
    if in_flight and (ours or rebuilding):
        if waited < rules.timeout:
            return _FOLLOW
        return Step(
            Do.END,
            f"its evacuation has not ended in {rules.timeout:g} s, and a "
            "second one could damage it. If its destination is dead, power "
            "that off, reset the server's state, and retry the incident",
        )
    if migration is not None and ours:
        why = server.fault or f"its migration ended as {migration.status}"
        return Step(Do.RETRY if migration.destination else Do.NO_ROOM, why)
    # A request may be on its way, or an evacuation in its last moments.
    if (sent or in_flight) and waited < rules.doubt:
        return _FOLLOW
    if sent:
        return Step(Do.RETRY, "Nova has no record of the request")
    if found := obstacle(server, rules.shared_disks):
        return Step(Do.END, found[1], found[0])
    return Step(Do.SEND)


def _arrived(move: Move, server: Server) -> Step:
    state, wanted = server.vm_state, move.wanted_state
    if state == "error":
        return Step(Do.END, f"it is in error on {server.host}: {server.fault}")
    if state == "active" and wanted not in (None, "active"):
        return Step(Do.PUT_BACK, f"making it {wanted} again")
    how = "evacuated" if wanted else "moved by someone else"
    return Step(Do.END, f"{how} to {server.host}, {state}", Outcome.MOVED)
