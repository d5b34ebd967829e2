"""Values to rows and back, inside someone's transaction."""

import dataclasses
import json
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from cloudmanager_avail.db import schema
from cloudmanager_avail.errors import IncidentClosed
from cloudmanager_avail.model.flags import FlagKind, HostFlags, Note
from cloudmanager_avail.model.incident import (
    Entry,
    Event,
    Incident,
    Lease,
    State,
)
from cloudmanager_avail.model.move import Move, Outcome

IS_OPEN = schema.incidents.c.closed_at.is_(None)
OF_A_HOST = schema.incidents.c.server_id.is_(None)
# Building a statement costs more than running it, and these run most.
_LEASE = schema.lease.select()
_FLAGS = schema.flags.select()
_DISTRUSTED = schema.distrusted_devices.select()
_INCIDENTS = schema.incidents.select().order_by(schema.incidents.c.id.desc())
_MOVES = sa.select(
    *(schema.moves.c[each.name] for each in dataclasses.fields(Move))
).order_by(schema.moves.c.priority.desc(), schema.moves.c.name)
_MOVES_OF = _MOVES.where(schema.moves.c.incident_id == sa.bindparam("number"))
_ADD_INCIDENT = schema.incidents.insert()
_ADD_MOVE = schema.moves.insert()
_ADD_EVENT = schema.events.insert()
_CHANGE_INCIDENT = schema.incidents.update().where(
    schema.incidents.c.id == sa.bindparam("number"), IS_OPEN
)
_CHANGE_MOVE = schema.moves.update().where(
    schema.moves.c.incident_id == sa.bindparam("number"),
    schema.moves.c.server_id == sa.bindparam("server"),
)


def utc_now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def _fields(row: sa.Row[Any], **converted: Any) -> dict[str, Any]:
    return row._asdict() | converted


def lease(db: sa.Connection) -> Lease:
    row = db.execute(_LEASE).one()
    return Lease(row.holder, row.epoch, row.beat, row.duration, row.revision)


def incidents(
    db: sa.Connection,
    *where: sa.ColumnElement[bool],
    limit: int | None = None,
) -> list[Incident]:
    """Return the newest first."""
    return [
        Incident(**_fields(row, state=State(row.state)))
        for row in db.execute(_INCIDENTS.where(*where).limit(limit))
    ]


def moves(db: sa.Connection, *where: sa.ColumnElement[bool]) -> list[Move]:
    return _as_moves(db.execute(_MOVES.where(*where)))


def moves_of(db: sa.Connection, incident_id: int) -> list[Move]:
    return _as_moves(db.execute(_MOVES_OF, {"number": incident_id}))


def _as_moves(found: sa.Result[Any]) -> list[Move]:
    return [
        Move(**_fields(row, outcome=Outcome(row.outcome))) for row in found
    ]


def events(db: sa.Connection, incident_id: int) -> list[Event]:
    table = schema.events
    query = table.select().where(table.c.incident_id == incident_id)
    return [
        Event(r.at, r.kind, r.text, r.actor, r.data and json.loads(r.data))
        for r in db.execute(query.order_by(table.c.id))
    ]


def flags(db: sa.Connection) -> HostFlags:
    devices: dict[str, set[str]] = {}
    for row in db.execute(_DISTRUSTED):
        devices.setdefault(row.host, set()).add(row.device)
    actors, heard, notes = {}, set(), {}
    for row in db.execute(_FLAGS):
        if row.kind == FlagKind.HEARD:
            heard.add(row.host)
        else:
            actors[row.kind, row.host] = row.actor
        if row.kind == FlagKind.MAINTENANCE:
            notes[row.host] = Note(row.reason, row.since, row.until)
    return HostFlags(actors, devices, heard, notes)


def set_flag(
    db: sa.Connection,
    kind: FlagKind,
    host: str,
    actor: str | None,
    note: Note | None = None,
) -> None:
    """Set the flag, or with no actor remove it."""
    table, name = schema.flags, host.lower()
    db.execute(
        table.delete().where(table.c.kind == kind, table.c.host == name)
    )
    if actor:
        row = {"kind": kind, "host": name, "actor": actor}
        db.execute(table.insert(), row | dataclasses.asdict(note or Note()))


def add_event(
    db: sa.Connection, incident_id: int | None, entry: Entry, actor: str
) -> None:
    row = {
        "incident_id": incident_id,
        "at": utc_now(),
        "kind": entry.kind,
        "text": entry.text,
        "actor": actor,
        "data": json.dumps(entry.data) if entry.data else None,
    }
    db.execute(_ADD_EVENT, row)


def open_incident(db: sa.Connection, host: str) -> Incident:
    row = dataclasses.asdict(Incident(0, host, opened_at=utc_now()))
    del row["id"]
    key = db.execute(_ADD_INCIDENT, row).inserted_primary_key
    assert key is not None
    return Incident(key[0], **row)


def apply(
    db: sa.Connection, incident: Incident, entry: Entry, actor: str
) -> Incident:
    """Journal the entry, and return the incident as it then is."""
    changes = {"host": incident.host, **entry.changes}
    state = entry.changes.get("state", incident.state)
    if not incident.can_become(state):
        raise RuntimeError(f"{incident.state} cannot become {state}")
    if state is not State.HELD:
        changes["obstacles"] = ""
    if state is State.CLOSED:
        changes["closed_at"] = utc_now()
    if not db.execute(
        _CHANGE_INCIDENT, changes | {"number": incident.id}
    ).rowcount:
        raise IncidentClosed(f"incident {incident.id} is closed")
    if entry.move:
        save_move(db, incident.id, entry.move)
    add_event(db, incident.id, entry, actor)
    return dataclasses.replace(incident, **changes)


def save_move(db: sa.Connection, incident_id: int, move: Move) -> None:
    row = {name: getattr(move, name) for name in Move.__slots__}
    which = {"number": incident_id, "server": move.server_id}
    if not db.execute(_CHANGE_MOVE, row | which).rowcount:
        db.execute(_ADD_MOVE, row | {"incident_id": incident_id})
