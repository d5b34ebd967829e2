"""Empty journals in memory, without building each one anew.

Running the migrations, and compiling each statement for a new engine, would
be much of the cost of a short simulation.
"""

import os
import sqlite3

from oslo_config import cfg

from cloudmanager_avail.simulator.memory_database import MemoryDatabase

_SPARE: list[tuple[MemoryDatabase, sqlite3.Connection]] = []
_EMPTY: list[sqlite3.Connection] = []
# oslo.db closes a connection that another process has opened.
os.register_at_fork(after_in_child=_SPARE.clear)


def take(conf: cfg.ConfigOpts) -> tuple[MemoryDatabase, sqlite3.Connection]:
    if _SPARE:
        database, sqlite = _SPARE.pop()
        _EMPTY[0].backup(sqlite)
        database.lease = None
        return database, sqlite
    database = MemoryDatabase(conf)
    if not _EMPTY:
        _EMPTY.append(sqlite3.connect(":memory:"))
        database.sqlite.backup(_EMPTY[0])
    return database, database.sqlite


def give_back(database: MemoryDatabase, sqlite: sqlite3.Connection) -> None:
    _SPARE.append((database, sqlite))
