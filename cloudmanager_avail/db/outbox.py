"""Notifications, from their event's transaction until the bus has them."""

import json
import uuid
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from cloudmanager_avail.db import schema
from cloudmanager_avail.db.database import Database
from cloudmanager_avail.model import notification
from cloudmanager_avail.model.incident import Entry, Incident
from cloudmanager_avail.model.notification import Notification

#: An entry, between its incident as it was and as it has become.
Step = tuple[Incident, Entry, Incident]
_TABLE = schema.notifications
_IS_WANTED = sa.select(schema.lease.c.notifying)


def new_rows(
    db: sa.Connection, steps: Sequence[Step], at: datetime
) -> list[dict[str, Any]]:
    """Every writer locks the lease's row first, so ids follow the commits."""
    due = [
        (event_type, entry, after)
        for before, entry, after in steps
        for event_type in notification.event_types(before, entry, after)
    ]
    if not (due and db.scalar(_IS_WANTED)):
        return []
    return [
        {
            "message_id": str(uuid.uuid4()),
            "at": at,
            "event_type": event_type,
            "data": json.dumps(notification.data(event_type, entry, after)),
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
