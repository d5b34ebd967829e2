"""Add the outages, the restorations, and what the lists are sorted by."""

import itertools
import json
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

from cloudmanager_avail.common.text import natural

revision = "9"
down_revision = "8"

_TIME = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql", "mariadb")
_NAME, _WORD = sa.String(255), sa.String(64)
_TABLE: dict[str, Any] = {
    "mysql_engine": "InnoDB",
    "mysql_charset": "utf8mb4",
    "mysql_collate": "utf8mb4_bin",
}
_NOT_RUNNING = ("stopped", "suspended", "shelved", "soft-delete")
Row = sa.Row[Any]


def upgrade() -> None:
    for name in ("alive_at", "due_at"):
        op.add_column("incidents", sa.Column(name, _TIME))
    for name, kind in (("position", sa.String(512)), ("standing", _WORD)):
        column = sa.Column(name, kind, nullable=False, server_default="")
        op.add_column("hosts", column)
    op.create_index("ix_hosts_position", "hosts", ["position"])
    op.create_table(
        "restorations",
        sa.Column("host", _NAME, primary_key=True),
        sa.Column("running", sa.Boolean, nullable=False),
        sa.Column("stopped_by", _NAME),
        sa.Column(
            "data",
            sa.Text().with_variant(mysql.LONGTEXT(), "mysql", "mariadb"),
            nullable=False,
        ),
        **_TABLE,
    )
    outages = op.create_table(
        "outages",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("incident_id", sa.Integer, nullable=False),
        sa.Column("latest_incident", sa.Integer, nullable=False),
        sa.Column("server_id", _WORD, nullable=False),
        sa.Column("name", _NAME, nullable=False),
        sa.Column("project_id", _WORD),
        sa.Column("host", _NAME, nullable=False),
        sa.Column("place", _NAME, nullable=False),
        sa.Column("outcome", _WORD, nullable=False),
        sa.Column("destination", _NAME),
        sa.Column("down_at", _TIME),
        sa.Column("moved_at", _TIME),
        sa.Column("up_at", _TIME),
        sa.Column("ended_by", _WORD),
        sqlite_autoincrement=True,
        **_TABLE,
    )
    indexed = "incident_id latest_incident server_id project_id up_at"
    for name in indexed.split():
        op.create_index(f"ix_outages_{name}", "outages", [name])
    _fill(op.get_bind(), outages)


def _fill(db: sa.Connection, outages: sa.Table) -> None:
    """The outages were worked out from the events, each time anew."""
    tables = sa.MetaData()
    hosts, incidents, events, moves = (
        sa.Table(name, tables, autoload_with=db)
        for name in ("hosts", "incidents", "events", "moves")
    )
    for host in db.scalars(sa.select(hosts.c.host)).all():
        own = hosts.update().where(hosts.c.host == host)
        db.execute(own.values(position=natural(host)))
    wanted = incidents.c.closed_at.is_(None) | incidents.c.id.in_(
        sa.select(moves.c.incident_id)
    )
    query = incidents.select().where(wanted).order_by(incidents.c.id)
    # MySQL would not use again the numbers of a run that was interrupted.
    numbers = itertools.count(1)
    for incident in db.execute(query).all():
        its = events.select().where(events.c.incident_id == incident.id)
        told = db.execute(its.order_by(events.c.id)).all()
        since = max(_signs(incident, told), default=incident.opened_at)
        own = incidents.update().where(incidents.c.id == incident.id)
        db.execute(own.values(alive_at=since))
        ends = {
            data["server_id"]: each.at
            for each in told
            if "outcome" in (data := json.loads(each.data or "{}"))
            if data.get("verified") != "unknown"
        }
        its = moves.select().where(moves.c.incident_id == incident.id)
        if rows := [
            _outage(incident, move, since, ends.get(move.server_id, since))
            | {"id": next(numbers)}
            for move in db.execute(its).all()
        ]:
            db.execute(outages.insert(), rows)


def _signs(incident: Row, events: Sequence[Row]) -> Iterator[datetime]:
    for event in events:
        data = json.loads(event.data or "{}")
        if event.kind == "move" and not incident.server_id:
            return
        if report := data.get("last_report"):
            sent = datetime.fromisoformat(report).replace(tzinfo=None)
            yield min(sent, event.at)
        if "heard_ago" in data and data.get("reason") != "below_rate":
            yield event.at - timedelta(seconds=data["heard_ago"])


def _outage(
    incident: Row, move: Row, since: datetime, last_told: datetime
) -> dict[str, Any]:
    moved = move.outcome == "moved"
    state = move.state_before or move.wanted_state or ""
    ran = incident.server_id or not state.startswith(_NOT_RUNNING)
    verifying = move.verified == "pending" and incident.state == "evacuating"
    up_at, ended_by = last_told, None
    if move.outcome == "gone":
        ended_by = "deleted"
    elif moved and move.verified != "no" and not verifying:
        ended_by = "moved" if move.destination else "restarted"
    elif incident.closed_at:
        # Nobody has looked at it since.
        up_at, ended_by = incident.closed_at, "closed"
    elif not ran:
        ended_by = "stopped"
    return {
        "incident_id": incident.id,
        "latest_incident": incident.id,
        "server_id": move.server_id,
        "name": move.name,
        "project_id": move.project_id,
        "host": incident.host,
        "place": (moved and move.destination) or incident.host,
        "outcome": move.outcome,
        "destination": move.destination,
        "down_at": since if ran else None,
        "moved_at": last_told if moved else None,
        "up_at": up_at if ended_by else None,
        "ended_by": ended_by,
    }
