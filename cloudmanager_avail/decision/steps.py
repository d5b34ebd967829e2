"""What to do next for one server, given what Nova shows of it."""

import dataclasses
import enum
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from cloudmanager_avail.decision.eligibility import (
    EVACUABLE,
    Obstacle,
    obstacle,
    unreadable,
    wanted_state,
)
from cloudmanager_avail.decision.restarts import nova_has_stopped
from cloudmanager_avail.model.cloud import Migration, Server, ServerAction
from cloudmanager_avail.model.move import Move, Outcome, Verified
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
    tasks: TaskSettings
    #: How long a request may take to show in Nova's records.
    doubt: float


FOLLOW = Step(Do.FOLLOW)
#: How long one evacuation may run before it is reported as stuck.
STUCK_AFTER = 600
_LONGEST_RETRY_DELAY = 600
_EVACUATE = "evacuate"
#: The actions that Nova passes on to the server's host, and where they lead.
_LEADS_TO = {
    "start": "active",
    "resume": "active",
    "unpause": "active",
    "unrescue": "active",
    "reboot": "active",
    "stop": "stopped",
    "shelve": "stopped",
    "pause": "paused",
    "suspend": "suspended",
    "rebuild": None,
    "rescue": None,
}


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
    recent = _since(look.actions, move.after_action)
    if server.host != rules.source:
        if (in_flight or server.task_state) and waited < STUCK_AFTER:
            return FOLLOW
        return _arrived(move, server, recent)
    sent = move.outcome is Outcome.SENT
    received = sent and _EVACUATE in (recent or ())
    ours = is_ours(move, migration) and (
        in_flight or received or recent is None
    )
    if in_flight if ours else _is_being_evacuated(look, received):
        if waited < STUCK_AFTER:
            return FOLLOW
        text = (
            f"its evacuation has not ended in {STUCK_AFTER} s, and a "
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
    found = obstacle(server, rules.tasks)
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
        each.name == _EVACUATE for each in look.actions[:1]
    )


def _arrived(move: Move, server: Server, recent: list[str] | None) -> Step:
    state, host = server.vm_state, server.host
    if state == "error":
        text = f"it is in error on {host}: {server.fault}"
        return Step(Do.END, text, cause="error")
    if move.wanted_state is None:
        text = f"moved by someone else to {host}, {state}"
        return Step(Do.END, text, Outcome.MOVED)
    wanted = _last_wish(recent or ()) or move.wanted_state
    # Without its actions, its owner may have stopped it a moment ago.
    to_start = (state, wanted) == ("stopped", "active") and recent is not None
    if to_start or state == "active" != wanted:
        return Step(Do.PUT_BACK, f"making it {wanted} again", state=wanted)
    return Step(Do.END, f"evacuated to {host}, {state}", Outcome.MOVED)


def as_sent(move: Move, look: Look, host: str | None) -> Move:
    """Return the move with all that a try could wipe out in Nova noted."""
    server, tries = look.server, move.tries + 1
    assert server is not None
    recent = _since(look.actions, move.after_action) or ()
    wanted = move.wanted_state
    if not wanted or (server.task_state and not server.rebuilding):
        wanted = wanted_state(server)
        ran = move.state_before == "active" and not server.task_state
        if ran and nova_has_stopped(server, look.actions or ()):
            wanted = "active"
    return dataclasses.replace(
        move,
        outcome=Outcome.SENT,
        cause="",
        detail="evacuating"
        + (f" to {host}" if host else "")
        + (f", try {tries}" if tries > 1 else ""),
        tries=tries,
        wanted_state=_last_wish(recent) or wanted,
        queued_request=move.queued_request
        or server.task_state
        or _sent_to_source(recent, arrived=False),
        after_migration=max(
            move.after_migration, look.migration.id if look.migration else 0
        ),
        after_action=newest_action(look.actions),
    )


def as_ended(move: Move, look: Look, step: Step, source: str) -> Move:
    host = look.server.host if look.server else None
    recent = _since(look.actions, move.after_action) or ()
    text = step.text
    if look.server and (ignored := unreadable(look.server)):
        text += f"; ignored, as it cannot be read: {', '.join(ignored)}"
    return dataclasses.replace(
        move,
        outcome=step.outcome,
        cause=step.cause,
        detail=text,
        destination=None if host == source else host,
        verified=Verified.PENDING if step.outcome is Outcome.MOVED else None,
        queued_request=move.queued_request
        or _sent_to_source(recent, arrived=host != source),
    )


def needs_reset(server: Server, refused_before: bool) -> bool:
    """An older Nova also refuses a server that has a task."""
    stuck_task = bool(server.task_state and refused_before)
    return stuck_task or server.vm_state not in EVACUABLE


def has_changed(sent: Server, server: Server | None) -> bool:
    """Whether a refused request is worth sending again at once."""
    return (
        server is None
        or server.task_state is not None
        or (server.host, server.vm_state) != (sent.host, sent.vm_state)
    )


def free_try(failure: Step, any_ready: bool, named: str | None) -> str:
    """Say why it is sent again at once, and spends no try, if it is.

    `named` is the host that it was sent to, if another is left to name.
    """
    if not any_ready:
        return f"{failure.text}; no try is spent"
    if named and failure.do is not Do.RETRY:
        return f"{named} did not take it: {failure.text}"
    return ""


def wants_reserve(failure: Step, named: str | None, tries: int) -> bool:
    """Nova errs, and records nothing, if the named host is in another cell.

    Once, that may as well be a request that was lost.
    """
    turned_away = failure.do is Do.NOT_RECEIVED and named and tries > 1
    return failure.do is Do.NO_ROOM or bool(turned_away)


def spent_try(
    failure: Step, tries: int, settings: TaskSettings, since_off: float
) -> tuple[Step, float]:
    """Return END, or SEND and how long to wait before it."""
    no_room = failure.do is Do.NO_ROOM
    text = f"try {tries} failed: {failure.text}"
    if tries > settings.evacuation_retries:
        return Step(Do.END, text, cause="no_room" if no_room else "error"), 0
    delay: float = settings.evacuation_retry_delay * 2 ** (tries - 1)
    delay = min(delay, _LONGEST_RETRY_DELAY)
    # A lock of the dead host may be the cause.
    if not no_room and tries == settings.evacuation_retries:
        delay = max(delay, settings.disk_lock_time - since_off)
    return Step(Do.SEND, f"{text}; again in {delay:.0f} s"), delay


def newest_action(actions: Sequence[ServerAction] | None) -> str | None:
    """Return the value for `_since` that leaves all of these out."""
    if actions is None:
        return None
    return actions[0].request_id if actions else ""


def _since(
    actions: Sequence[ServerAction] | None, request_id: str | None
) -> list[str] | None:
    """Return the names of the later actions, the newest first, if known."""
    if actions is None or request_id is None:
        return None
    later = itertools.takewhile(lambda a: a.request_id != request_id, actions)
    return [action.name for action in later]


def _last_wish(names: Sequence[str]) -> str | None:
    return next(filter(None, map(_LEADS_TO.get, names)), None)


def _sent_to_source(names: Sequence[str], arrived: bool) -> str | None:
    """Return a request that went to the dead host, and so waits for it."""
    if arrived:
        names = list(itertools.dropwhile(lambda n: n != _EVACUATE, names))
    return next((name for name in names if name in _LEADS_TO), None)
