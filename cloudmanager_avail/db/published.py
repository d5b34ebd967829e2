"""What the leader has published in the journal, for everything to show."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from cloudmanager_avail.db import schema
from cloudmanager_avail.db.database import Database

# The database's times are whole seconds, and a renewal comes every second.
_LEAST_PATIENCE = 3
_HOSTS = schema.hosts.c


@dataclass(frozen=True)
class Leader:
    name: str
    #: Grows with each change that an operator makes.
    revision: int
    #: What it runs with, as text by "[section] option".
    settings: Mapping[str, str]
    #: What it sees of the whole cloud. Empty until it has told.
    report: Mapping[str, Any]


def leader(database: Database) -> Leader | None:
    """Go by the database's own clock, so that no two are compared."""

    def work(db: sa.Connection) -> Leader | None:
        query = sa.select(schema.lease, sa.func.now().label("now"))
        lease = db.execute(query).one()
        if not (lease.holder and lease.renewed_at):
            return None
        # After half of its lease, a leader no longer acts.
        patience = max(lease.duration / 2, _LEAST_PATIENCE)
        if abs(lease.now - lease.renewed_at).total_seconds() > patience:
            return None
        settings = db.execute(schema.leader_settings.select())
        reports = schema.leader_report.c
        own = sa.select(reports.data).where(reports.epoch == lease.epoch)
        return Leader(
            lease.holder,
            lease.revision,
            {row.name: row.value for row in settings},
            json.loads(db.scalar(own) or "{}"),
        )

    return database.run(work)


def hosts(
    database: Database,
    segment: str | None = None,
    after: str = "",
    limit: int | None = None,
) -> list[dict[str, Any]]:
    """Return them by name, as the last controller to lead has left them."""
    query = sa.select(_HOSTS.data).where(_HOSTS.host > after)
    if segment:
        query = query.where(_HOSTS.segment == segment)
    query = query.order_by(_HOSTS.host).limit(limit)
    return database.run(lambda db: list(map(json.loads, db.scalars(query))))


def segments_by_host(database: Database) -> dict[str, str | None]:
    query = sa.select(_HOSTS.host, _HOSTS.segment)
    return database.run(
        lambda db: {row.host: row.segment for row in db.execute(query)}
    )
