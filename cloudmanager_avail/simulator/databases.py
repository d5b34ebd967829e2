"""Empty journals in memory, without building each one anew.

Running the migrations, and compiling each statement for a new engine, would
be much of the cost of a short simulation.
"""

import os
import sqlite3
from typing import Any

from oslo_config import cfg

from cloudmanager_avail.conf import journal
from cloudmanager_avail.db.database import Database

_SPARE: list[tuple[Database, sqlite3.Connection]] = []
_EMPTY: list[sqlite3.Connection] = []
# oslo.db closes a connection that another process has opened.
os.register_at_fork(after_in_child=_SPARE.clear)


def take(conf: cfg.ConfigOpts) -> tuple[Database, sqlite3.Connection]:
    journal.read_database(conf)
    conf.set_override("connection", "sqlite://", "database")
    # A new connection, after an hour, would find an empty database.
    conf.set_override("connection_recycle_time", -1, "database")
    if _SPARE:
        database, sqlite = _SPARE.pop()
        _EMPTY[0].backup(sqlite)
        return database, sqlite
    database = Database(conf)
    with database.engine.connect() as connection:
        driver: Any = connection.connection.driver_connection
    database.sync()
    # oslo.db yields to other threads there, and a simulation has none.
    database.engine.pool.dispatch.checkin.clear()
    if not _EMPTY:
        _EMPTY.append(sqlite3.connect(":memory:"))
        driver.backup(_EMPTY[0])
    return database, driver


def give_back(database: Database, sqlite: sqlite3.Connection) -> None:
    _SPARE.append((database, sqlite))
