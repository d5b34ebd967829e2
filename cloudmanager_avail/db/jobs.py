"""Each host's latest drill, drain or restoration, which the leader runs.

Unlike an order, it goes on whatever becomes of the one who gave it.
"""

import json
from typing import Generic, TypeVar

import sqlalchemy as sa

from cloudmanager_avail.db import schema
from cloudmanager_avail.model.records import Drain, Drill, Return

J = TypeVar("J", Drill, Drain, Return)


class Jobs(Generic[J]):
    def __init__(self, table: sa.Table, **added: object) -> None:
        """`added` are the fields that an older row lacks."""
        self._table, self._added = table, added

    def latest(self, db: sa.Connection, host: str) -> J | None:
        return next(iter(self._select(db, self._of(host))), None)

    def running(self, db: sa.Connection) -> list[J]:
        return self._select(db, self._table.c.running)

    def put(self, db: sa.Connection, job: J) -> None:
        """It takes the place of the host's earlier one."""
        db.execute(self._table.delete().where(self._of(job["host"])))
        row = self._row(job) | {"host": job["host"].lower()}
        db.execute(self._table.insert(), row)

    def save(self, db: sa.Connection, job: J) -> None:
        update = self._table.update().where(self._of(job["host"]))
        db.execute(update, self._row(job))

    def stop(self, db: sa.Connection, host: str, actor: str) -> bool:
        unasked = self._table.c.running & self._table.c.stopped_by.is_(None)
        update = self._table.update().where(self._of(host), unasked)
        return bool(db.execute(update, {"stopped_by": actor}).rowcount)

    def _of(self, host: str) -> sa.ColumnElement[bool]:
        return self._table.c.host == host.lower()

    def _row(self, job: J) -> dict[str, object]:
        return {"running": not job["ended_at"], "data": json.dumps(job)}

    def _select(
        self, db: sa.Connection, where: sa.ColumnElement[bool]
    ) -> list[J]:
        return [
            self._added | json.loads(row.data) | {"stopped_by": row.stopped_by}
            for row in db.execute(self._table.select().where(where))
        ]


DRILLS = Jobs[Drill](schema.drills, drained_for=None)
DRAINS = Jobs[Drain](schema.drains)
RETURNS = Jobs[Return](schema.restorations)
