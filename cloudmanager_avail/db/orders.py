"""Orders that the leader carries out, while their giver waits.

Before each step the leader clears the row's `awaited`, and goes on only when
the giver has set it again. So an order dies with its giver, and no clocks are
compared. The first step also writes the leader's epoch, which binds the order
to that leader for good.
"""

import contextlib
import json
import time
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from cloudmanager_avail import errors
from cloudmanager_avail.db import published, rows, schema
from cloudmanager_avail.db.database import Database

_TABLE, _ORDER = schema.orders, schema.orders.c
_LOOK_EVERY = 0.05
#: Seconds, in which each side must have noticed what the other wrote.
_PATIENCE = 5
LOST = "the leader was lost before it answered, so a part may be done"


class NoLeader(errors.Error):
    """No controller has taken an order, or it has not finished it."""


_ERRORS = vars(errors) | {"NoLeader": NoLeader}


def give(database: Database, name: str, arguments: Any, actor: str) -> Any:
    """Return the leader's answer, or raise its error, or NoLeader."""
    if not published.leader(database):
        raise NoLeader("no controller leads, and only the leader can do this")
    row = {"name": name, "arguments": json.dumps(arguments), "actor": actor}
    insert = _TABLE.insert().values(
        **row, given_at=rows.utc_now(), awaited=False
    )
    number = database.run(lambda db: db.execute(insert).lastrowid)
    try:
        answer = json.loads(_wait(database, _ORDER.id == number))
    finally:
        with contextlib.suppress(errors.JournalError):
            _change(database, _TABLE.delete().where(_ORDER.id == number))
    if "error" in answer:
        raise _ERRORS.get(answer["error"], RuntimeError)(answer["text"])
    return answer["result"]


def _wait(database: Database, ours: sa.ColumnElement[bool]) -> str:
    query = sa.select(_TABLE, schema.lease.c.epoch.label("leads"))
    query = query.join(schema.lease, sa.true()).where(ours)
    began, stepped = time.monotonic(), False
    while True:
        row = database.run(lambda db: db.execute(query).one_or_none())
        if row and row.answer:
            return str(row.answer)
        late = time.monotonic() - began > _PATIENCE
        if (
            not row
            or row.epoch not in (None, row.leads)
            or (late and not (row.epoch and published.leader(database)))
        ):
            raise NoLeader(
                LOST
                if stepped
                else "no controller has taken this up, so nothing is done"
            )
        if row.epoch and not row.awaited:
            _change(database, _TABLE.update().where(ours).values(awaited=True))
            stepped = True
        time.sleep(_LOOK_EVERY * (10 if late else 1))


def untaken(database: Database) -> list[sa.Row[Any]]:
    query = _TABLE.select().where(_ORDER.epoch.is_(None))
    return database.run(lambda db: list(db.execute(query)))


def confirm(database: Database, number: int, epoch: int) -> None:
    """Raise NoLeader, unless the giver shows anew that it still waits."""
    leads = sa.select(schema.lease.c.epoch).scalar_subquery() == epoch
    ask = _TABLE.update().where(_of(number, epoch), leads)
    told = sa.select(_ORDER.awaited).where(_of(number, epoch), leads)
    if _change(database, ask.values(epoch=epoch, awaited=False)):
        deadline = time.monotonic() + _PATIENCE
        while time.monotonic() < deadline:
            time.sleep(_LOOK_EVERY)
            if database.run(lambda db: db.scalar(told)):
                return
        _change(database, _TABLE.delete().where(_of(number, epoch)))
    raise NoLeader(LOST)


def answer(database: Database, number: int, epoch: int, found: Any) -> None:
    """`found` is the result, or the error."""
    told = {"result": found}
    if isinstance(found, Exception):
        kinds = (each.__name__ for each in type(found).__mro__)
        kind = next((each for each in kinds if each in _ERRORS), "")
        told = {"error": kind, "text": str(found)}
    update = _TABLE.update().where(_of(number, epoch))
    text = json.dumps(told, default=str)
    _change(database, update.values(epoch=epoch, answer=text))
    # A giver that dies leaves its row behind.
    old = _ORDER.given_at < rows.utc_now() - timedelta(days=1)
    _change(database, _TABLE.delete().where(old))


def _of(number: int, epoch: int) -> sa.ColumnElement[bool]:
    free = sa.func.coalesce(_ORDER.epoch, epoch) == epoch
    return sa.and_(_ORDER.id == number, free, _ORDER.answer.is_(None))


def _change(database: Database, statement: sa.Update | sa.Delete) -> int:
    return database.run(lambda db: db.execute(statement).rowcount)
