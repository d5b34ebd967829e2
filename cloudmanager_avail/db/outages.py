"""The table of outages, inside someone's transaction.

A move opens and ends its server's outage in the transaction that journals it.
The leader's `recovery.downtime` sees to all the others.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from cloudmanager_avail.db import schema
from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.model.incident import Incident
from cloudmanager_avail.model.move import Move, Outcome, Verified
from cloudmanager_avail.model.outage import End, Outage, end_of, was_running

TABLE, COLUMN = schema.outages, schema.outages.c
LASTS = COLUMN.up_at.is_(None)
_NEWEST_FIRST = TABLE.select().order_by(COLUMN.id.desc())
_OF_SERVER = COLUMN.server_id == sa.bindparam("server")
_LATEST = _NEWEST_FIRST.where(_OF_SERVER).limit(1)
_ADD = TABLE.insert()
_CHANGE = TABLE.update().where(COLUMN.id == sa.bindparam("number"))
_BY_PLACE = (
    sa.select(COLUMN.place, sa.func.count()).where(LASTS).group_by("place")
)
_OF_ITS_MOVE = ("outcome", "destination")
_HAS_LEFT = (Outcome.SENT, Outcome.MOVED, Outcome.GONE)


def select(
    db: sa.Connection,
    where: Sequence[sa.ColumnElement[bool]],
    limit: int | None = None,
    offset: int = 0,
) -> list[Outage]:
    """Return the newest first."""
    query = _NEWEST_FIRST.where(*where).limit(limit).offset(offset)
    return [Outage(*row) for row in db.execute(query)]


def of_incidents(numbers: Sequence[int]) -> sa.ColumnElement[bool]:
    return COLUMN.incident_id.in_(numbers) | COLUMN.latest_incident.in_(
        numbers
    )


def lasting_among(db: sa.Connection, servers: Sequence[str]) -> set[str]:
    query = sa.select(COLUMN.server_id).where(COLUMN.server_id.in_(servers))
    return set(db.scalars(query.where(LASTS)))


def count_by_place(db: sa.Connection) -> dict[str, int]:
    return {row[0]: row[1] for row in db.execute(_BY_PLACE)}


def begin(
    db: sa.Connection,
    incident: Incident,
    servers: Sequence[Server],
    since: datetime,
) -> None:
    """Leave out those that have an outage, or have left since the listing."""
    moves = schema.moves.c
    its = moves.incident_id == incident.id, moves.outcome.in_(_HAS_LEFT)
    left = set(db.scalars(sa.select(moves.server_id).where(*its)))
    for server in servers:
        last = _latest(db, server.id)
        if server.id not in left and not (last and last.up_at is None):
            move = Move.of(server, 0, "")
            row = _new(incident, move, _after(last, since))
            db.execute(_ADD, row | {"outcome": Outcome.LEFT})


def end(db: sa.Connection, ends: Mapping[int, End], now: datetime) -> None:
    for number, how in ends.items():
        ending = {"number": number, "up_at": now, "ended_by": how}
        db.execute(_CHANGE.where(LASTS), ending)


def follow(
    db: sa.Connection, incident: Incident, move: Move, now: datetime
) -> None:
    """Take in a move that has just been journalled."""
    last = _latest(db, move.server_id)
    own = last is not None and last.latest_incident == incident.id
    ran = bool(incident.server_id) or was_running(move)
    if last and (
        last.up_at is None or (own and not _is_anew(last, move, ran))
    ):
        changes = _changes(last.down_at, last.moved_at, move, now)
        if last.down_at and last.up_at:
            changes = {name: changes[name] for name in _OF_ITS_MOVE}
        changes |= {"number": last.id, "latest_incident": incident.id}
        db.execute(_CHANGE, changes)
        return
    crashed_again = own and incident.server_id
    since = now if crashed_again else _after(last, incident.lived_until)
    down_at = since if ran else None
    changes = _changes(down_at, None, move, now)
    db.execute(_ADD, _new(incident, move, down_at) | changes)


def drop(db: sa.Connection, incidents: Iterable[int]) -> None:
    db.execute(TABLE.delete().where(COLUMN.incident_id.in_(incidents)))


def _is_anew(last: Outage, move: Move, ran: bool) -> bool:
    """Whether a server that had come back is down again in this incident."""
    came_back = last.ended_by in (End.RETURNED, End.RESTARTED)
    return ran and came_back and end_of(move) is None


def _changes(
    down_at: datetime | None,
    moved_at: datetime | None,
    move: Move,
    now: datetime,
) -> dict[str, Any]:
    moved, how = move.outcome is Outcome.MOVED, end_of(move)
    moved_at = (moved_at or now) if moved else None
    if down_at is None:
        how = how or (End.MOVED if moved else End.STOPPED)
    # A verification that finds nothing out must not lengthen it.
    up_at = moved_at if move.verified == Verified.UNKNOWN else now
    return {
        "outcome": move.outcome,
        "destination": move.destination,
        "moved_at": moved_at,
        "up_at": up_at if how else None,
        "ended_by": how,
    } | ({"place": move.destination} if moved and move.destination else {})


def _new(
    incident: Incident, move: Move, down_at: datetime | None
) -> dict[str, Any]:
    return {
        "incident_id": incident.id,
        "latest_incident": incident.id,
        "server_id": move.server_id,
        "name": move.name,
        "project_id": move.project_id,
        "host": incident.host,
        "place": incident.host,
        "down_at": down_at,
    }


def _latest(db: sa.Connection, server_id: str) -> Outage | None:
    row = db.execute(_LATEST, {"server": server_id}).first()
    return Outage(*row) if row else None


def _after(last: Outage | None, since: datetime) -> datetime:
    """Two outages of one server never overlap."""
    return max(since, last.up_at) if last and last.up_at else since
