"""Incidents as JSON, the same for commands, the API and notifications."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from cloudmanager_avail.model.incident import Event, Incident
from cloudmanager_avail.model.move import Move, Outcome

Record = dict[str, Any]


def timestamp(moment: datetime | None) -> str | None:
    return moment.isoformat(timespec="seconds") + "Z" if moment else None


def with_timestamps(values: Mapping[str, Any]) -> Record:
    return {
        name: timestamp(value) if isinstance(value, datetime) else value
        for name, value in values.items()
    }


def of_incident(incident: Incident) -> Record:
    return {
        "id": incident.id,
        "host": incident.host,
        "state": str(incident.state),
        "cause": incident.cause,
        "obstacles": incident.obstacles.split(),
        "detail": incident.detail,
        "verdict": incident.verdict,
        "reason": incident.reason,
        "fenced": incident.fenced,
        "approved_by": incident.approved_by,
        "confirmed_off_by": incident.confirmed_off_by,
        "opened_at": timestamp(incident.opened_at),
        "closed_at": timestamp(incident.closed_at),
        "proof": incident.proof or None,
        "blocklisted": sorted(incident.addresses),
        "segment": incident.segment,
        "server_id": incident.server_id,
        "orders": incident.orders,
    }


def of_move(move: Move) -> Record:
    return {
        "id": move.server_id,
        "name": move.name,
        "priority": move.priority,
        "outcome": str(move.outcome),
        "destination": move.destination,
        "tries": move.tries,
        "detail": move.detail,
        "cause": move.cause,
        "queued_request": move.queued_request,
        "project": move.project_id,
    }


def of_history(
    incident: Incident, events: Sequence[Event], moves: Sequence[Move]
) -> Record:
    out_seconds = {
        event.data["server_id"]: round(
            (event.at - events[0].at).total_seconds(), 1
        )
        for event in events
        if event.data and event.data.get("outcome") == Outcome.MOVED
    }
    return of_incident(incident) | {
        "timeline": [
            {
                "at": timestamp(event.at),
                "kind": event.kind,
                "text": event.text,
                "actor": event.actor,
                "data": event.data,
            }
            for event in events
        ],
        "servers": [
            of_move(move) | {"out_seconds": out_seconds.get(move.server_id)}
            for move in moves
        ],
    }


def worth_telling(timeline: Sequence[Record]) -> Iterator[Record]:
    """Leave out that each server was put in the queue at first."""
    planned = set()
    for event in timeline:
        data = event["data"] or {}
        queued = data.get("outcome") == Outcome.QUEUED
        if not queued or data["server_id"] in planned:
            yield event
        planned.add(data.get("server_id"))
