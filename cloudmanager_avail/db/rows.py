"""Values to rows and back, inside someone's transaction."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa

from cloudmanager_avail.db import outages, outbox, schema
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
from cloudmanager_avail.model.shown import Shown

Row = dict[str, Any]
# From this many rows on, one long statement is quicker than one for each.
_MANY = 20
IS_OPEN = schema.incidents.c.closed_at.is_(None)
OF_A_HOST = schema.incidents.c.server_id.is_(None)
# Building a statement costs more than running it, and these run most.
_LEASE = schema.lease.select()
_FLAGS = schema.flags.select()
_RARE_FLAGS = _FLAGS.where(
    schema.flags.c.kind.not_in(
        [FlagKind.HEARD, FlagKind.STORE, FlagKind.MACHINE]
    )
)
_DISTRUSTED = schema.distrusted_devices.select()
_INCIDENTS = schema.incidents.select().order_by(schema.incidents.c.id.desc())
_MOVES = sa.select(
    *(schema.moves.c[each.name] for each in dataclasses.fields(Move))
).order_by(schema.moves.c.priority.desc(), schema.moves.c.name)
_MOVES_OF = _MOVES.where(schema.moves.c.incident_id == sa.bindparam("number"))
_ADD_INCIDENT = schema.incidents.insert()
_ADD_MOVE = schema.moves.insert()
_ADD_EVENT = schema.events.insert()
_ADD_NOTIFICATION = schema.notifications.insert()
_OPEN_ON = (
    sa.select(schema.incidents.c.host, schema.incidents.c.id)
    .where(schema.incidents.c.host.in_(sa.bindparam("hosts", expanding=True)))
    .where(IS_OPEN, OF_A_HOST)
    .order_by(schema.incidents.c.id)
)
_CHANGE_INCIDENTS = schema.incidents.update().where(
    schema.incidents.c.id.in_(sa.bindparam("numbers", expanding=True)), IS_OPEN
)
_CHANGE_MOVE = schema.moves.update().where(
    schema.moves.c.incident_id == sa.bindparam("number"),
    schema.moves.c.server_id == sa.bindparam("server"),
)


def utc_now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def _fields(row: sa.Row[Any], **converted: Any) -> dict[str, Any]:
    return row._asdict() | converted


def has(column: sa.ColumnElement[str], text: str) -> sa.ColumnElement[bool]:
    # SQLite's lower() knows only ASCII.
    forms = {text, text.lower(), text.upper(), text.capitalize()}
    return sa.or_(*(column.icontains(x, autoescape=True) for x in forms))


def count(
    db: sa.Connection, table: sa.Table, where: Sequence[sa.ColumnElement[bool]]
) -> int:
    query = sa.select(sa.func.count()).select_from(table).where(*where)
    return db.execute(query).scalar_one()


def lease(db: sa.Connection) -> Lease:
    row = db.execute(_LEASE).one()
    return Lease(row.holder, row.epoch, row.beat, row.duration, row.revision)


def incidents(
    db: sa.Connection,
    *where: sa.ColumnElement[bool],
    limit: int | None = None,
    offset: int | None = None,
) -> list[Incident]:
    """Return the newest first."""
    query = _INCIDENTS.where(*where).limit(limit).offset(offset)
    return [
        Incident(**_fields(row, state=State(row.state)))
        for row in db.execute(query)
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


def flags(db: sa.Connection, shown: bool = True) -> HostFlags:
    """Without `shown`, it leaves out the kinds that nearly all hosts have."""
    devices: dict[str, set[str]] = {}
    for row in db.execute(_DISTRUSTED):
        devices.setdefault(row.host, set()).add(row.device)
    actors, heard, notes = {}, set(), {}
    stores, machines, outlets = {}, {}, {}
    for row in db.execute(_FLAGS if shown else _RARE_FLAGS):
        if row.kind == FlagKind.HEARD:
            heard.add(row.host)
        elif row.kind == FlagKind.STORE:
            stores[row.host] = row.reason
        elif row.kind == FlagKind.MACHINE:
            machines[row.host] = tuple(row.reason.split())
        elif row.kind in (FlagKind.DRILLED, FlagKind.MISWIRED):
            outlets[row.kind, row.host] = row.reason
        else:
            actors[row.kind, row.host] = row.actor
        if row.kind == FlagKind.MAINTENANCE:
            notes[row.host] = _as_note(row)
    known = {
        host: Shown(stores.get(host, ""), machines.get(host, ()))
        for host in stores.keys() | machines
    }
    return HostFlags(actors, devices, heard, notes, known, outlets)


def note(db: sa.Connection, host: str) -> Note | None:
    """Return the host's maintenance, if it is in one."""
    own = schema.flags.c.kind == FlagKind.MAINTENANCE
    query = _FLAGS.where(own, schema.flags.c.host == host.lower())
    return next(map(_as_note, db.execute(query)), None)


def _as_note(row: sa.Row[Any]) -> Note:
    return Note(row.reason, row.since, row.until, row.actor)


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
        db.execute(table.insert(), dataclasses.asdict(note or Note()) | row)


def insert(db: sa.Connection, statement: sa.Insert, rows: list[Row]) -> None:
    # sqlite3 would give up the interpreter's lock at each row, and wait for
    # it again. With RETURNING, SQLAlchemy sends many rows in one statement.
    if len(rows) >= _MANY and db.dialect.name == "sqlite":
        statement = statement.returning(*statement.table.primary_key)
    db.execute(statement, rows)


def _event(
    incident_id: int | None, entry: Entry, actor: str, **more: object
) -> Row:
    data = {**(entry.data or {}), **more}
    return {
        "incident_id": incident_id,
        "at": utc_now(),
        "kind": entry.kind,
        "text": entry.text,
        "actor": actor,
        "data": json.dumps(data) if data else None,
    }


def add_event(
    db: sa.Connection, incident_id: int | None, entry: Entry, actor: str
) -> None:
    db.execute(_ADD_EVENT, _event(incident_id, entry, actor))


def open_on(db: sa.Connection, hosts: Sequence[str]) -> dict[str, int]:
    """Return the number of each host's newest open incident."""
    return {row.host: row.id for row in db.execute(_OPEN_ON, {"hosts": hosts})}


def open_incidents(db: sa.Connection, hosts: Sequence[str]) -> list[Incident]:
    blank = dataclasses.asdict(Incident(0, "", opened_at=utc_now()))
    del blank["id"]
    new: list[Row] = [blank | {"host": host} for host in hosts]
    insert(db, _ADD_INCIDENT, new)
    ids = open_on(db, hosts)
    return [Incident(ids[row["host"]], **row) for row in new]


def apply(
    db: sa.Connection, incident: Incident, entry: Entry, actor: str
) -> Incident:
    """Journal the entry, and return the incident as it then is."""
    return apply_all(db, {entry.host: incident}, [entry], actor)[entry.host]


def apply_all(
    db: sa.Connection,
    incidents: Mapping[str, Incident],
    entries: Sequence[Entry],
    actor: str,
) -> dict[str, Incident]:
    """The same for many, with one statement for those that change alike."""
    after: dict[str, Incident] = {}
    changed: dict[int, Row] = {}
    steps: list[outbox.Step] = []
    events: list[Row] = []
    now = utc_now()
    for entry in entries:
        incident = after.get(entry.host) or incidents[entry.host]
        changes = _changes(incident, entry, now)
        changed.setdefault(incident.id, {}).update(changes)
        after[entry.host] = dataclasses.replace(incident, **changes)
        steps.append((incident, entry, after[entry.host]))
        state = changes.get("state", incident.state)
        news = {"state": state} if state != incident.state else {}
        events.append(_event(incident.id, entry, actor, **news))
    alike: dict[tuple[tuple[str, Any], ...], list[int]] = {}
    for number, changes in changed.items():
        alike.setdefault(tuple(changes.items()), []).append(number)
    for items, numbers in alike.items():
        done = db.execute(_CHANGE_INCIDENTS, dict(items, numbers=numbers))
        if done.rowcount < len(numbers):
            raise IncidentClosed(f"incident {numbers[0]} or another is closed")
    for entry in entries:
        if entry.move:
            save_move(db, after[entry.host], entry.move)
    insert(db, _ADD_EVENT, events)
    if notifications := outbox.new_rows(db, steps, now):
        insert(db, _ADD_NOTIFICATION, notifications)
    return after


def _changes(incident: Incident, entry: Entry, now: datetime) -> Row:
    state = entry.changes.get("state", incident.state)
    if not incident.can_become(state):
        raise RuntimeError(f"{incident.state} cannot become {state}")
    # An update must set something, to show that the incident is still open.
    changes = {"closed_at": None, **entry.changes}
    data = entry.data or {}
    if state is not State.HELD:
        changes["obstacles"] = ""
    if "obstacles" in changes:
        waits = timedelta(seconds=data.get("waits", 0))
        changes["due_at"] = now + waits if "waits" in data else None
    if state is State.CLOSED:
        changes["closed_at"] = now
    if sign := entry.sign_of_life(now):
        changes["alive_at"] = max(sign, incident.alive_at or sign)
    return changes


def save_move(db: sa.Connection, incident: Incident, move: Move) -> None:
    row = {name: getattr(move, name) for name in Move.__slots__}
    which = {"number": incident.id, "server": move.server_id}
    if not db.execute(_CHANGE_MOVE, row | which).rowcount:
        db.execute(_ADD_MOVE, row | {"incident_id": incident.id})
    outages.follow(db, incident, move, utc_now())
