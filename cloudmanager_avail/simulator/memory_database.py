"""The journal's database for a simulation, which has only one thread.

The journal's own statements run through SQLAlchemy, as ever. Left out are
the pool, with its ping before each transaction, and the retries for Galera.
Only the lease, which each controller renews or reads every second, is kept
in memory between two transactions.
"""

import sqlite3
from collections.abc import Callable
from typing import Any, TypeVar

import sqlalchemy as sa
from oslo_config import cfg

from cloudmanager_avail.conf import journal
from cloudmanager_avail.db.database import Database
from cloudmanager_avail.db.store import JournalStore
from cloudmanager_avail.model.incident import Lease

T = TypeVar("T")
_LEASE = "SELECT holder, epoch, beat, duration, revision FROM lease"
_BEAT = "UPDATE lease SET beat = ?"


class MemoryDatabase(Database):
    def __init__(self, conf: cfg.ConfigOpts) -> None:
        journal.read_database(conf)
        conf.set_override("connection", "sqlite://", "database")
        # A new connection, after an hour, would find an empty database.
        conf.set_override("connection_recycle_time", -1, "database")
        super().__init__(conf)
        self.sync()
        with self.engine.connect() as connection:
            driver: Any = connection.connection.driver_connection
        self.sqlite: sqlite3.Connection = driver
        bare = sa.create_engine(
            "sqlite://", creator=lambda: driver, poolclass=sa.StaticPool
        )
        self._connection = bare.connect()
        #: While set, this is the lease, and its row may be some beats behind.
        self.lease: Lease | None = None

    def run(self, work: Callable[[sa.Connection], T]) -> T:
        with self._translated():
            if self.lease:
                self.sqlite.execute(_BEAT, [self.lease.beat])
                self.lease = None
            self.sqlite.execute("BEGIN")
            try:
                result = work(self._connection)
            except BaseException:
                self.sqlite.rollback()
                raise
            self.sqlite.commit()
        return result


class MemoryStore(JournalStore):
    _database: MemoryDatabase

    def lease(self) -> Lease:
        database = self._database
        if not database.lease:
            database.lease = Lease(*database.sqlite.execute(_LEASE).fetchone())
        return database.lease

    def renew(self, epoch: int) -> Lease:
        old = self.lease()
        if old.epoch != epoch:
            return super().renew(epoch)
        self._database.lease = new = Lease(
            old.holder, epoch, old.beat + 1, old.duration, old.revision
        )
        return new
