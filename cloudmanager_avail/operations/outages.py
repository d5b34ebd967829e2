"""What the incidents cost each project."""

import contextlib
import dataclasses
from collections.abc import Iterator
from datetime import datetime, timedelta

from cloudmanager_avail.db.operator import History
from cloudmanager_avail.db.rows import utc_now
from cloudmanager_avail.errors import Error
from cloudmanager_avail.model import records, service
from cloudmanager_avail.model.incident import Event, Incident
from cloudmanager_avail.model.move import Move, Outcome, Verified
from cloudmanager_avail.model.verdict import Kind
from cloudmanager_avail.operations.site import Site

_AT_ONCE = 50
_NOT_RUNNING = ("stopped", "suspended", "shelved", "soft-delete")
_ENDS = {Outcome.MOVED: "moved", Outcome.GONE: "deleted"}


def list_outages(
    site: Site, asked: service.ListOutages, asks_nova: bool = True
) -> records.Outages:
    """Only Nova knows the servers that no recovery has journalled."""
    found: records.Outages = {"outages": [], "left_out": []}
    number, _, server_id = (asked.marker or "0:").partition(":")
    for some in _histories(site, asked, int(number)):
        unplanned = [x for x, _, moves in some if _is_loss(x) and not moves]
        stranded = _stranded(site, unplanned) if asks_nova else {}
        for incident, events, moves in some:
            if asks_nova and incident in unplanned:
                moves = stranded.get(incident.id, [])
                found["left_out"] += {incident.id} - stranded.keys()
            after = server_id if incident.id == int(number) else ""
            for row in outages((incident, events, moves), utc_now()):
                if row["server_id"] > after and _is_asked_for(row, asked):
                    found["outages"].append(row)
                    if len(found["outages"]) == asked.limit:
                        return found
    return found


def _is_loss(incident: Incident) -> bool:
    return incident.verdict == Kind.LOST and not incident.server_id


def _histories(
    site: Site, asked: service.ListOutages, newest: int
) -> Iterator[list[History]]:
    """Yield some at a time, the newest first."""
    journal, before = site.journal, newest + 1 if newest else None
    if asked.incident:
        named = {x[0].id: x for x in map(journal.history, asked.incident)}
        numbers = sorted(named, reverse=True)
        yield [named[each] for each in numbers if not before or each < before]
        return
    while some := journal.losses(asked.since, asked.project, before, _AT_ONCE):
        yield [journal.history(str(each.id), asked.project) for each in some]
        before = some[-1].id


def _stranded(site: Site, incidents: list[Incident]) -> dict[int, list[Move]]:
    """By incident. Nova knows them only while it is open."""
    numbers = {each.host: each.id for each in incidents if not each.closed_at}
    found = {}
    with contextlib.suppress(Error):
        asked = service.ListStranded(hosts=list(numbers))
        for host, moves in site.call(asked).items() if numbers else ():
            found[numbers[host]] = [
                dataclasses.replace(Move(**each), outcome=Outcome.LEFT)
                for each in moves
            ]
    return found


def _is_asked_for(row: records.Outage, asked: service.ListOutages) -> bool:
    since, until = map(records.timestamp, (asked.since, asked.until))
    return (
        asked.project in (None, row["project"])
        and not (since and row["up_at"] and row["up_at"] < since)
        and not (until and row["down_at"] and row["down_at"] > until)
    )


def ends(history: History) -> dict[str, datetime]:
    """By server that has moved or gone, when its outage ended.

    That is when it was seen to work or, if nothing can tell, when it moved.
    """
    incident, events, moves = history
    waits = [Verified.NO, *([Verified.PENDING] if incident.moving else [])]
    over = {
        each.server_id
        for each in moves
        if each.outcome in _ENDS and each.verified not in waits
    }
    return {
        data["server_id"]: each.at
        for each in events
        if (data := each.data) and "outcome" in data
        if data["server_id"] in over
        if data.get("verified") != Verified.UNKNOWN
    }


def outages(history: History, now: datetime) -> Iterator[records.Outage]:
    """One that stayed behind counts as down until the incident closed."""
    incident, events, moves = history
    since = _last_sign_of_life(incident, events)
    last = ends(history)
    for move in sorted(moves, key=lambda each: each.server_id):
        until = incident.closed_at
        ended_by = "closed" if until else None
        if move.server_id in last:
            until, ended_by = last[move.server_id], _ENDS[move.outcome]
            if move.outcome is Outcome.MOVED and not move.destination:
                ended_by = "restarted"
        state = move.state_before or move.wanted_state or ""
        ran = bool(incident.server_id) or not state.startswith(_NOT_RUNNING)
        seconds = ((until or now) - since).total_seconds()
        yield records.fill(
            records.Outage,
            move,
            project=move.project_id,
            server=move.name,
            incident=incident.id,
            host=incident.host,
            down_at=since if ran else None,
            up_at=until,
            down_seconds=round(seconds) if ran else 0,
            ended_by=ended_by,
        )


def _last_sign_of_life(incident: Incident, events: list[Event]) -> datetime:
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
