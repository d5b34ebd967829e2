"""Connecting to the journal's database, and keeping its schema current."""

import contextlib
import functools
import logging
import math
import os
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa
from alembic import command, config, script
from oslo_config import cfg
from oslo_db import api as db_api
from oslo_db import exception as db_errors
from oslo_db.sqlalchemy import engines

from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.conf import journal
from cloudmanager_avail.db import address, sqlite_file
from cloudmanager_avail.errors import ConfigError, JournalError

T = TypeVar("T")
_PASSED_ON = (
    "connection_parameters",
    "connection_recycle_time",
    "max_overflow",
    "max_pool_size",
    "mysql_sql_mode",
    "mysql_wsrep_sync_wait",
    "pool_timeout",
    "sqlite_synchronous",
)
# These log a traceback for each failure that we report ourselves.
_QUIET = ("oslo_db.sqlalchemy.exc_filters", "sqlalchemy.pool")
_FAILURES = (
    db_errors.DBError,
    sa.exc.SQLAlchemyError,
    OSError,
    # From a stored value that makes no sense, or a parameter of the URL.
    TypeError,
    ValueError,
)
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _alembic() -> config.Config:
    settings = config.Config()
    settings.set_main_option(
        "script_location", "cloudmanager_avail.db:migrations"
    )
    return settings


@functools.cache
def versions() -> Sequence[str]:
    """Return the schemas that have a migration, the current one first."""
    scripts = script.ScriptDirectory.from_config(_alembic())
    return [each.revision for each in scripts.walk_revisions()]


class Database:
    def __init__(self, conf: cfg.ConfigOpts) -> None:
        options = journal.read_database(conf)
        self._seconds = math.ceil(journal.read(conf).lease_time)
        self._timeout = max(self._seconds, 10)
        url = address.url(options["connection"], self._timeout)
        self.file: Path | None = None
        if url.get_backend_name() == "sqlite" and url.database != ":memory:":
            self.file = Path(url.database) if url.database else None
        for name in _QUIET:
            logging.getLogger(name).setLevel(logging.CRITICAL)
        try:
            self.engine: sa.Engine = engines.create_engine(
                url,
                max_retries=0,
                sqlite_fk=True,
                **{name: options[name] for name in _PASSED_ON},
            )
        except _FAILURES:
            raise ConfigError(
                "[database] connection: the driver refuses a part of the URL, "
                "or of connection_parameters"
            ) from None
        sa.event.listen(self.engine, "connect", self._limit_waits)
        self._checked = False
        self._damaged = False

    def run(self, work: Callable[[sa.Connection], T]) -> T:
        """Run `work` in one transaction, or raise JournalError."""
        if not self._checked or (self.file and not os.path.exists(self.file)):
            self._require_current_schema()
        deadline = time.monotonic() + self._timeout

        # Galera reports a lost race as a deadlock. It keeps no queue, so one
        # writer can lose any number of times in a row.
        def may_retry(error: Exception) -> bool:
            lost = isinstance(error, db_errors.DBDeadlock)
            return lost and time.monotonic() < deadline

        @db_api.wrap_db_retry(  # type: ignore[untyped-decorator]
            exception_checker=may_retry,
            max_retries=sys.maxsize,
            retry_interval=0.01,
            inc_retry_interval=False,
        )
        def attempt() -> T:
            with self.engine.begin() as connection:
                return work(connection)

        with self._translated():
            result: T = attempt()
        return result

    def version(self) -> str | None:
        with self._translated():
            # Merely connecting would create an empty file.
            if self.file and not self.file.exists():
                return None
            if self.file and not os.access(self.file, os.R_OK):
                raise JournalError(
                    f"the journal {self.file} is private: run this as root, "
                    "or as the user who owns it"
                )
            with self.engine.connect() as connection:
                if not sa.inspect(connection).has_table("alembic_version"):
                    return None
                query = sa.text("SELECT version_num FROM alembic_version")
                found: str | None = connection.scalar(query)
        if self.file and found in versions():
            sqlite_file.protect(self.file)
        return found

    def sync(self) -> None:
        """Create the schema, or bring it up to date."""
        self._refuse_newer(self.version())
        settings = _alembic()
        with self._translated():
            if self.file:
                sqlite_file.create(self.file)
                self._require_intact()
            with self.engine.begin() as connection:
                settings.attributes["connection"] = connection
                command.upgrade(settings, "head")
        if self.file:
            sqlite_file.protect(self.file)

    def _require_current_schema(self) -> None:
        version = self.version()
        self._refuse_newer(version)
        if version != versions()[0]:
            state = "is outdated" if version else "does not exist yet"
            raise JournalError(
                f"the journal {state}: run `cloudmanager-avail db sync`"
            )
        # Or the tables that are whole would let the controller carry on.
        if self._damaged:
            self._require_intact()
        self._checked = True

    def _require_intact(self) -> None:
        with self._translated(), self.engine.connect() as connection:
            found = connection.scalar(sa.text("PRAGMA integrity_check(1)"))
        if found != "ok":
            raise self._damage(found)
        self._damaged = False

    def _refuse_newer(self, version: str | None) -> None:
        if version and version not in versions():
            raise JournalError(
                f"the journal's schema ({one_line(version, 40)}) is of a "
                "later release or of another program"
            )

    def _damage(self, cause: object) -> JournalError:
        self._checked, self._damaged = False, True
        return JournalError(
            f"the journal {self.file} is damaged ({one_line(cause, 100)}): "
            "restore a backup, or move it away to start an empty one"
        )

    @contextlib.contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except _FAILURES as error:
            self._checked = False
            inner = getattr(error, "inner_exception", None) or error
            original = getattr(inner, "orig", None) or inner
            # The upper bits only say more exactly what is wrong.
            if getattr(original, "sqlite_errorcode", 0) & 0xFF in _DAMAGE:
                raise self._damage(original) from None
            # The lines after the first quote the statement and its values.
            cause = one_line(str(error).partition("\n")[0])
            if isinstance(original, UnicodeEncodeError):
                # Its text quotes the character, which may be the password's.
                cause = f"a character is not in {original.encoding}"
            raise JournalError(
                f"the journal's database fails: {cause}"
            ) from None

    def _limit_waits(self, connection: Any, _record: Any) -> None:
        if self.engine.name == "mysql":
            with connection.cursor() as cursor:
                # This wait is then retried like a deadlock. By default it
                # would go on in the server for long after we have hung up.
                cursor.execute("SET SESSION innodb_lock_wait_timeout = 1")
                # A leader frozen in a transaction would lock out the next.
                # MySQL, which lacks the setting, reads this as a comment.
                cursor.execute(
                    "/*M!100300 SET SESSION idle_transaction_timeout = %s */",
                    [self._seconds],
                )
