"""For how long each server of an incident was down."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from cloudmanager_avail.model.incident import Event, Incident
from cloudmanager_avail.model.move import Move, Outcome

_NOT_RUNNING = ("stopped", "suspended", "shelved", "soft-delete")
_ENDS = {Outcome.MOVED: "moved", Outcome.GONE: "deleted"}


@dataclass(frozen=True, slots=True)
class Outage:
    move: Move
    #: None for a server that was not running anyway.
    since: datetime | None
    #: None while it lasts.
    until: datetime | None
    #: moved, restarted, deleted, or closed; empty while it lasts.
    ended_by: str

    def seconds(self, now: datetime) -> int:
        if self.since is None:
            return 0
        return round(((self.until or now) - self.since).total_seconds())


def last_sign_of_life(incident: Incident, events: Sequence[Event]) -> datetime:
    """Return the latest moment, before its loss, at which it surely lived."""
    assert incident.opened_at
    signs = []
    for event in events:
        data = event.data or {}
        if event.kind == "move" and not incident.server_id:
            break
        if report := data.get("last_report"):
            # Nova's clock may be ahead of ours.
            sent = datetime.fromisoformat(report).replace(tzinfo=None)
            signs.append(min(sent, event.at))
        if "heard_ago" in data and data.get("reason") != "below_rate":
            signs.append(event.at - timedelta(seconds=data["heard_ago"]))
    return max(signs, default=incident.opened_at)


def outages(
    incident: Incident, events: Sequence[Event], moves: Sequence[Move]
) -> Iterator[Outage]:
    """One that stayed behind counts as down until the incident closed."""
    since = last_sign_of_life(incident, events)
    last = {
        each.data["server_id"]: each.at
        for each in events
        if each.data and "outcome" in each.data
    }
    for move in moves:
        until, ended_by = (
            incident.closed_at,
            "closed" * bool(incident.closed_at),
        )
        if move.outcome in _ENDS and move.server_id in last:
            until, ended_by = last[move.server_id], _ENDS[move.outcome]
            if incident.server_id and move.outcome is Outcome.MOVED:
                ended_by = "restarted"
        state = move.state_before or move.wanted_state or ""
        ran = bool(incident.server_id) or not state.startswith(_NOT_RUNNING)
        yield Outage(move, since if ran else None, until, ended_by)
