"""Each host's latest drill. An operator begins it, and the leader runs it."""

import json

import sqlalchemy as sa

from cloudmanager_avail.db import schema
from cloudmanager_avail.errors import Error
from cloudmanager_avail.model.records import Drill

_TABLE, _COLUMN = schema.drills, schema.drills.c


def _first(db: sa.Connection, where: sa.ColumnElement[bool]) -> Drill | None:
    for row in db.execute(_TABLE.select().where(where)):
        found: Drill = json.loads(row.data)
        found["stopped_by"] = row.stopped_by
        return found
    return None


def latest(db: sa.Connection, host: str) -> Drill | None:
    return _first(db, _COLUMN.host == host.lower())


def running(db: sa.Connection) -> Drill | None:
    return _first(db, _COLUMN.running)


def begin(db: sa.Connection, drill: Drill) -> bool:
    """Return False if the host's drill runs already."""
    host = drill["host"].lower()
    if other := running(db):
        # With two at once, nobody could tell whose host fell silent.
        if other["host"].lower() != host:
            raise Error(f"the drill of {other['host']} must end first")
        return False
    db.execute(_TABLE.delete().where(_COLUMN.host == host))
    row = {"host": host, "running": True, "data": json.dumps(drill)}
    db.execute(_TABLE.insert(), row)
    return True


def stop(db: sa.Connection, host: str, actor: str) -> bool:
    unasked = _COLUMN.running & _COLUMN.stopped_by.is_(None)
    update = _TABLE.update().where(_COLUMN.host == host.lower(), unasked)
    return bool(db.execute(update, {"stopped_by": actor}).rowcount)


def save(db: sa.Connection, drill: Drill) -> None:
    update = _TABLE.update().where(_COLUMN.host == drill["host"].lower())
    row = {"running": not drill["ended_at"], "data": json.dumps(drill)}
    db.execute(update, row)
