"""Notifications, from their event's transaction until the bus has them."""

import json
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from cloudmanager_avail.db import schema
from cloudmanager_avail.db.database import Database
from cloudmanager_avail.model import records
from cloudmanager_avail.model.incident import ENDED, Entry, Incident, State
from cloudmanager_avail.model.move import Outcome

#: An entry, between its incident as it was and as it has become.
Step = tuple[Incident, Entry, Incident]
_TABLE = schema.notifications
_IS_WANTED = sa.select(schema.lease.c.notifying)
_OPENING = ("down", "crashed")
_OVER = (*ENDED, State.CLOSED)
_LEFT = (Outcome.LEFT, Outcome.FAILED, Outcome.SKIPPED)


@dataclass(frozen=True, slots=True)
class Notification:
    #: Grows in the order of the events.
    sequence: int
    #: The same each time that it is sent.
    message_id: str
    at: datetime
    event_type: str
    data: records.Record


def _event_types(
    before: Incident, entry: Entry, after: Incident
) -> Iterator[str]:
    if entry.kind in _OPENING:
        yield "incident.opened"
    if after.is_held and (not before.is_held or before.state != after.state):
        yield "incident.held"
    if after.fenced and not before.fenced:
        yield "incident.fenced"
    if entry.kind == "verify":
        yield "server.checked"
    elif entry.move and entry.move.outcome is Outcome.MOVED:
        yield "server.restarted" if after.server_id else "server.moved"
    if entry.move and entry.move.outcome in _LEFT:
        yield "server.left"
    if after.state in _OVER and before.state not in _OVER:
        yield "incident.ended"


def _data(event_type: str, entry: Entry, after: Incident) -> str:
    found: records.Record = {"incident": records.of_incident(after)}
    if entry.move and event_type.startswith("server."):
        found["server"] = records.of_move(entry.move)
    return json.dumps(found)


def new_rows(
    db: sa.Connection, steps: Sequence[Step], at: datetime
) -> list[dict[str, Any]]:
    """Every writer locks the lease's row first, so ids follow the commits."""
    due = [
        (event_type, entry, after)
        for before, entry, after in steps
        for event_type in _event_types(before, entry, after)
    ]
    if not (due and db.scalar(_IS_WANTED)):
        return []
    return [
        {
            "message_id": str(uuid.uuid4()),
            "at": at,
            "event_type": event_type,
            "data": _data(event_type, entry, after),
        }
        for event_type, entry, after in due
    ]


class Outbox:
    """Every call blocks. None touches the lease, so none delays a recovery."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def oldest(self, limit: int) -> list[Notification]:
        query = _TABLE.select().order_by(_TABLE.c.id).limit(limit)
        return [
            Notification(
                r.id, r.message_id, r.at, r.event_type, json.loads(r.data)
            )
            for r in self._database.run(lambda db: db.execute(query).all())
        ]

    def remove(self, sent: Sequence[Notification]) -> None:
        theirs = _TABLE.c.id.in_([each.sequence for each in sent])
        delete = _TABLE.delete().where(theirs)
        self._database.run(lambda db: db.execute(delete))
