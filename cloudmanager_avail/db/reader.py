"""Looking things up in the journal."""

import json
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from cloudmanager_avail.db import rows, schema
from cloudmanager_avail.db.database import Database
from cloudmanager_avail.errors import NotFound
from cloudmanager_avail.model.flags import HostFlags
from cloudmanager_avail.model.incident import Event, Incident, Lease
from cloudmanager_avail.model.move import Move
from cloudmanager_avail.model.verdict import Kind

History = tuple[Incident, list[Event], list[Move]]
_INCIDENTS = schema.incidents


def _on_host(host: str) -> sa.ColumnElement[bool]:
    return sa.func.lower(_INCIDENTS.c.host) == host.lower()


def of_host(host: str) -> sa.ColumnElement[bool]:
    """Leave out the incidents of single servers."""
    return _on_host(host) & rows.OF_A_HOST


def find(db: sa.Connection, name: str) -> Incident:
    """Return the incident of that number, or the host's latest."""
    numbered = name.isascii() and name.isdigit() and len(name) < 10
    where = _INCIDENTS.c.id == int(name) if numbered else of_host(name)
    for incident in rows.incidents(db, where, limit=1):
        return incident
    raise NotFound(
        f"there is no incident {'' if numbered else 'of host '}{name}; see "
        "`incident list`"
    )


class JournalReader:
    """Every call blocks. Lists of incidents have the newest first."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def lease(self) -> Lease:
        return self._database.run(rows.lease)

    def leader_settings(self) -> dict[str, str]:
        """Return what the last controller to lead has published."""
        query = schema.leader_settings.select()
        return self._database.run(
            lambda db: {row.name: row.value for row in db.execute(query)}
        )

    def leader_report(self) -> dict[str, Any]:
        """Return what the holder of the lease sees, if it has told yet."""
        table = schema.leader_report
        query = sa.select(table.c.data).join(
            schema.lease, schema.lease.c.epoch == table.c.epoch
        )
        found = self._database.run(
            lambda db: json.loads(db.scalar(query) or "{}")
        )
        return dict(found)

    def flags(self) -> HostFlags:
        return self._database.run(rows.flags)

    def incidents(
        self,
        closed_too: bool = False,
        host: str | None = None,
        limit: int | None = None,
        before: int | None = None,
        **equal: str,
    ) -> list[Incident]:
        """`before` is an incident's number, and `equal` names columns."""
        where = [_INCIDENTS.c[name] == value for name, value in equal.items()]
        where += [_on_host(host)] if host else []
        where += [] if closed_too else [rows.IS_OPEN]
        where += [] if before is None else [_INCIDENTS.c.id < before]
        return self._database.run(
            lambda db: rows.incidents(db, *where, limit=limit)
        )

    def losses(
        self,
        since: datetime | None,
        project: str | None,
        before: int | None,
        limit: int,
    ) -> list[Incident]:
        """Return those with servers that may have been down since then."""
        table, moves = _INCIDENTS.c, schema.moves.c
        planned = sa.exists().where(moves.incident_id == table.id)
        lost = table.verdict == Kind.LOST
        where: list[sa.ColumnElement[bool]] = [planned | lost]
        if project is not None:
            own = planned.where(moves.project_id == project)
            where = [own | (lost & ~planned)]
        if since:
            where.append(rows.IS_OPEN | (table.closed_at >= since))
        if before is not None:
            where.append(table.id < before)
        return self._database.run(
            lambda db: rows.incidents(db, *where, limit=limit)
        )

    def history(self, name: str) -> History:
        def work(db: sa.Connection) -> History:
            incident = find(db, name)
            its = schema.moves.c.incident_id == incident.id
            return incident, rows.events(db, incident.id), rows.moves(db, its)

        return self._database.run(work)
