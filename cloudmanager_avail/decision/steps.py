"""What to do next for one server, given what Nova shows of it."""

import dataclasses
import enum
from collections.abc import Sequence
from dataclasses import dataclass

from cloudmanager_avail.decision import requests
from cloudmanager_avail.decision.eligibility import (
    Obstacle,
    obstacle,
    wanted_state,
)
from cloudmanager_avail.model.cloud import Migration, Server, ServerAction
from cloudmanager_avail.model.hosts import HostGroups
from cloudmanager_avail.model.move import Move, Outcome
from cloudmanager_avail.model.settings import TaskSettings


class Do(enum.Enum):
    SEND = enum.auto()
    FOLLOW = enum.auto()
    #: The try failed; NO_ROOM if that was for want of a destination.
    RETRY = enum.auto()
    NO_ROOM = enum.auto()
    #: The try failed, since Nova never took the request up.
    NOT_RECEIVED = enum.auto()
    #: It is at its destination, but not in the state that is wanted.
    PUT_BACK = enum.auto()
    END = enum.auto()


@dataclass(frozen=True, slots=True)
class Step:
    do: Do
    text: str = ""
    outcome: Outcome = Outcome.FAILED
    cause: str = ""
    #: For PUT_BACK.
    state: str = ""


@dataclass(frozen=True, slots=True)
class Look:
    """What Nova showed, read in this order. Only the server is essential."""

    #: The server's latest evacuation from the dead host.
    migration: Migration | None
    actions: Sequence[ServerAction] | None
    server: Server | None


@dataclass(frozen=True, slots=True)
class Rules:
    source: str
    shared_disks: HostGroups
    #: How long an evacuation may run.
    timeout: float
    #: How long a request may take to show in Nova's records.
    doubt: float


FOLLOW = Step(Do.FOLLOW)
_LONGEST_RETRY_DELAY = 600


def ending(found: Obstacle) -> Step:
    return Step(Do.END, found.text, found.outcome, found.cause)


def next_step(move: Move, look: Look, waited: float, rules: Rules) -> Step:
    server, migration = look.server, look.migration
    if server is None:
        return Step(Do.END, "it was deleted", Outcome.GONE)
    if server.host is None:
        return Step(Do.END, "it is on no host any more", Outcome.GONE)
    in_flight = migration is not None and (
        migration.in_flight
        or (_completed_early(look) and is_ours(move, migration))
    )
    recent = requests.since(look.actions, move.after_action)
    if server.host != rules.source:
        if (in_flight or server.task_state) and waited < rules.timeout:
            return FOLLOW
        return _arrived(move, server, recent)
    sent = move.outcome is Outcome.SENT
    received = sent and requests.EVACUATE in (recent or ())
    ours = is_ours(move, migration) and (
        in_flight or received or recent is None
    )
    if in_flight if ours else _is_being_evacuated(look, received):
        if waited < rules.timeout:
            return FOLLOW
        text = (
            f"its evacuation has not ended in {rules.timeout:g} s, and a "
            "second one could damage it. If its destination is dead, power "
            "that off and purge its queue on the message bus, reset the "
            "server's state, and retry the incident"
        )
        return Step(Do.END, text, cause="stuck")
    if migration is not None and ours:
        why = server.fault or f"its migration ended as {migration.status}"
        # A destination that lacks the room leaves the server as it was.
        no_room = migration.found_no_host or server.vm_state != "error"
        return Step(Do.NO_ROOM if no_room else Do.RETRY, why)
    # A request may be on its way, or an evacuation in its last moments.
    if (sent or in_flight) and waited < rules.doubt:
        return FOLLOW
    if received:
        # Without its migration, want of room cannot be ruled out.
        return Step(Do.NO_ROOM, server.fault or "it has not left its host")
    if sent:
        return Step(Do.NOT_RECEIVED, "Nova has no record of the request")
    found = obstacle(server, rules.shared_disks)
    return ending(found) if found else Step(Do.SEND)


def is_ours(move: Move, migration: Migration | None) -> bool:
    return (
        move.outcome is Outcome.SENT
        and migration is not None
        and migration.id > move.after_migration
    )


def _completed_early(look: Look) -> bool:
    """A source that starts again calls even running evacuations completed."""
    completed = look.migration and look.migration.status == "completed"
    return bool(completed and look.server and look.server.rebuilding)


def _is_being_evacuated(look: Look, received: bool) -> bool:
    """The owner's own rebuild, queued for the dead host, has the same task."""
    if not (look.server and look.server.rebuilding):
        return False
    if look.migration is not None and not _completed_early(look):
        return look.migration.in_flight or received
    # A migration can be missing from Nova's listing.
    return look.actions is None or any(
        each.name == requests.EVACUATE for each in look.actions[:1]
    )


def _arrived(move: Move, server: Server, recent: list[str] | None) -> Step:
    state, host = server.vm_state, server.host
    if state == "error":
        text = f"it is in error on {host}: {server.fault}"
        return Step(Do.END, text, cause="error")
    if move.wanted_state is None:
        text = f"moved by someone else to {host}, {state}"
        return Step(Do.END, text, Outcome.MOVED)
    wanted = requests.last_wish(recent or ()) or move.wanted_state
    # Without its actions, its owner may have stopped it a moment ago.
    to_start = (state, wanted) == ("stopped", "active") and recent is not None
    if to_start or state == "active" != wanted:
        return Step(Do.PUT_BACK, f"making it {wanted} again", state=wanted)
    return Step(Do.END, f"evacuated to {host}, {state}", Outcome.MOVED)


def as_sent(move: Move, look: Look, host: str | None) -> Move:
    """Return the move with all that a try could wipe out in Nova noted."""
    server, tries = look.server, move.tries + 1
    assert server is not None
    recent = requests.since(look.actions, move.after_action) or ()
    wanted = move.wanted_state
    if not wanted or (server.task_state and not server.rebuilding):
        wanted = wanted_state(server)
    return dataclasses.replace(
        move,
        outcome=Outcome.SENT,
        cause="",
        detail="evacuating"
        + (f" to {host}" if host else "")
        + (f", try {tries}" if tries > 1 else ""),
        tries=tries,
        wanted_state=requests.last_wish(recent) or wanted,
        queued_request=move.queued_request
        or server.task_state
        or requests.sent_to_source(recent, arrived=False),
        after_migration=max(
            move.after_migration, look.migration.id if look.migration else 0
        ),
        after_action=requests.newest(look.actions),
    )


def as_ended(move: Move, look: Look, step: Step, source: str) -> Move:
    host = look.server.host if look.server else None
    recent = requests.since(look.actions, move.after_action) or ()
    return dataclasses.replace(
        move,
        outcome=step.outcome,
        cause=step.cause,
        detail=step.text,
        destination=None if host == source else host,
        queued_request=move.queued_request
        or requests.sent_to_source(recent, arrived=host != source),
    )


def has_changed(sent: Server, server: Server | None) -> bool:
    """Whether a refused request is worth sending again at once."""
    return (
        server is None
        or server.task_state is not None
        or (server.host, server.vm_state) != (sent.host, sent.vm_state)
    )


def retry_delay(
    tries: int, settings: TaskSettings, since_off: float | None
) -> float:
    """`since_off` is given if a lock of the dead host may be the cause."""
    delay: float = settings.evacuation_retry_delay * 2 ** (tries - 1)
    delay = min(delay, _LONGEST_RETRY_DELAY)
    if since_off is not None and tries == settings.evacuation_retries:
        return max(delay, settings.disk_lock_time - since_off)
    return delay
