"""What the leader has published in the journal, for everything to show."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from cloudmanager_avail.common.text import natural
from cloudmanager_avail.db import rows, schema
from cloudmanager_avail.db.database import Database

# The database's times are whole seconds, and a renewal comes every second.
_LEAST_PATIENCE = 3
_HOSTS = schema.hosts.c
_BY_NAME = _HOSTS.position, _HOSTS.host


@dataclass(frozen=True)
class Leader:
    name: str
    epoch: int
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
            lease.epoch,
            lease.revision,
            {row.name: row.value for row in settings},
            json.loads(db.scalar(own) or "{}"),
        )

    return database.run(work)


def hosts(
    database: Database,
    equal: Mapping[str, str],
    search: str | None = None,
    after: str | None = None,
    limit: int | None = None,
    offset: int = 0,
) -> tuple[list[dict[str, Any]], int]:
    """Return a page of them by name, and how many there are in all."""
    where = [_HOSTS[name] == value for name, value in equal.items()]
    where += [rows.has(_HOSTS.host, search)] if search else []
    query = sa.select(_HOSTS.data).where(*where).order_by(*_BY_NAME)
    if after:
        query = query.where(sa.tuple_(*_BY_NAME) > (natural(after), after))

    def work(db: sa.Connection) -> tuple[list[dict[str, Any]], int]:
        page = db.scalars(query.limit(limit).offset(offset))
        return list(map(json.loads, page)), rows.count(db, schema.hosts, where)

    return database.run(work)


def named(database: Database, names: Collection[str]) -> list[dict[str, Any]]:
    query = sa.select(_HOSTS.data).where(_HOSTS.host.in_(names))
    return database.run(lambda db: list(map(json.loads, db.scalars(query))))


def standings(database: Database) -> Sequence[Any]:
    """Return each host's name, segment and standing, by name."""
    query = sa.select(_HOSTS.host, _HOSTS.segment, _HOSTS.standing)
    return database.run(lambda db: db.execute(query.order_by(*_BY_NAME)).all())


def segments_by_host(database: Database) -> dict[str, str | None]:
    query = sa.select(_HOSTS.host, _HOSTS.segment)
    return database.run(
        lambda db: {row.host: row.segment for row in db.execute(query)}
    )
