"""Connecting to the journal's database, and keeping its schema current."""

import contextlib
import functools
import logging
import math
import os
import re
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa
from alembic import command, config, script, util
from oslo_config import cfg
from oslo_db import exception as db_errors
from oslo_db.sqlalchemy import engines

from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.conf import journal
from cloudmanager_avail.db import schema, sqlite_file
from cloudmanager_avail.errors import ConfigError, JournalError

# The password ends at its first @, and its rest would be shown as the host.
_AT_IN_PASSWORD = re.compile(r"[^:]*://[^:/]*:[^@]*@[^?]*(\?[^=]*)?@.*/")
T = TypeVar("T")
_RETRY_AFTER = 0.01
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
    sqlite3.Error,
    util.CommandError,
    sa.exc.SQLAlchemyError,
    OSError,
    # From a stored value that makes no sense, or a parameter of the URL.
    TypeError,
    ValueError,
)
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
# MySQL's numbers for a table, a column and an index that is there already.
_EXISTS = (1050, 1060, 1061)


def _url(connection: str | Path, timeout: int) -> sa.URL:
    """No error here quotes it, since it holds a password."""
    if isinstance(connection, Path):
        return sa.URL.create("sqlite", database=str(connection))
    try:
        # oslo.db recognises deadlocks, and the migrations set the character
        # set, only under the name mysql. That dialect serves MariaDB too.
        found = sa.make_url(re.sub(r"^mariadb\b", "mysql", connection))
        found.get_dialect().import_dbapi()
    except (sa.exc.ArgumentError, ValueError):
        raise ConfigError(
            "[database] connection: must be a URL such as "
            "mysql+pymysql://USER:PASSWORD@HOST/NAME"
        ) from None
    except ImportError as error:
        raise ConfigError(f"[database] connection: {error}") from None
    if "@" in (found.host or "") or _AT_IN_PASSWORD.match(connection):
        raise ConfigError(
            "[database] connection: write %40 for an @ in the password"
        )
    backend = found.get_backend_name()
    # oslo.db logs a URL that names no driver, with any ?password= in it.
    found = found.set(drivername=f"{backend}+{found.get_driver_name()}")
    if backend == "mysql":
        waits = ("connect_timeout", "read_timeout", "write_timeout")
        defaults = dict.fromkeys(waits, str(timeout)) | {"charset": "utf8mb4"}
        return found.set(query={**defaults, **found.query})
    return found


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


def _migrate(connection: sa.Connection) -> None:
    if connection.dialect.name == "mysql":
        # By default a change waits for a day, even after we have hung up, and
        # every other use of its table waits behind it.
        connection.exec_driver_sql("SET SESSION lock_wait_timeout = 1")
    settings = _alembic()
    settings.attributes["connection"] = connection
    command.upgrade(settings, "head")


def _unless_done(
    cursor: Any, statement: str, parameters: Any, context: Any
) -> bool:
    """Pass over a change of the schema that an interrupted run has made.

    MySQL commits each one by itself. Looking first would not do, since the
    server may still be at work on that run's last statement. Rows need no such
    care if a migration changes them last: they commit with its version.
    """
    if not context.isddl:
        return False
    try:
        cursor.execute(statement, parameters)
    except context.dialect.loaded_dbapi.Error as error:
        if error.args[0] not in _EXISTS:
            raise
    return True


def _refuse_strange_tables(connection: sa.Connection) -> None:
    """Or one of another program would be taken for an interrupted run's."""
    found, ours = sa.inspect(connection), schema.METADATA.tables
    for name in sorted(ours.keys() & found.get_table_names()):
        if any(c["name"] not in ours[name].c for c in found.get_columns(name)):
            raise JournalError(
                f"the database has another program's table {name}: give the "
                "journal a database of its own"
            )


class Database:
    def __init__(self, conf: cfg.ConfigOpts) -> None:
        options = journal.read_database(conf)
        self._seconds = math.ceil(journal.read(conf).lease_time)
        self._timeout = max(self._seconds, 10)
        url = _url(options["connection"], self._timeout)
        self.file: Path | None = None
        if url.get_backend_name() == "sqlite" and url.database != ":memory:":
            self.file = Path(url.database) if url.database else None
        self._in_state_path = isinstance(options["connection"], Path)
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
        if self.engine.name == "mysql":
            sa.event.listen(self.engine, "connect", self._limit_waits)
            sa.event.listen(self.engine, "do_execute", _unless_done)
        if self.file:
            sa.event.listen(self.engine, "checkin", sqlite_file.empty_log)
        self._kept_open: sqlite3.Connection | None = None
        self._checked = False
        self._damaged = False

    def run(self, work: Callable[[sa.Connection], T]) -> T:
        """Run `work` in one transaction, or raise JournalError."""
        if not self._checked or (self.file and not os.path.exists(self.file)):
            self._require_current_schema()
        return self._transact(work)

    def _transact(self, work: Callable[[sa.Connection], T]) -> T:
        deadline = time.monotonic() + self._timeout
        with self._translated():
            while True:
                try:
                    with self.engine.begin() as connection:
                        return work(connection)
                except db_errors.DBDeadlock:
                    # Galera reports a lost race so. It keeps no queue, and one
                    # writer can lose any number of times in a row.
                    if time.monotonic() >= deadline:
                        raise
                time.sleep(_RETRY_AFTER)

    def version(self) -> str | None:
        with self._translated():
            # Merely connecting would create an empty file.
            if self.file and not self.file.exists():
                if old := self._old_place():
                    raise JournalError(
                        f"the journal is still at {old}: run "
                        "`cloudmanager-avail db sync`, which moves it"
                    )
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

    def sync(self) -> bool:
        """Create the schema, or bring it up to date; say if it was not."""
        if self.file and (old := self._old_place()):
            sqlite_file.move(old, self.file)
        version = self._known_version()
        with self._translated():
            if self.file:
                sqlite_file.create(self.file)
                self._require_intact()
            if not version:
                self._transact(_refuse_strange_tables)
            self._transact(_migrate)
            if self.file:
                sqlite_file.protect(self.file)
                self._kept_open = sqlite_file.open_log(self.file)
        return version != versions()[0]

    def _old_place(self) -> Path | None:
        if self.file and self._in_state_path:
            return sqlite_file.old_place(self.file)
        return None

    def _require_current_schema(self) -> None:
        version = self._known_version()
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

    def _known_version(self) -> str | None:
        version = self.version()
        if version and version not in versions():
            raise JournalError(
                f"the journal's schema ({one_line(version, 40)}) is of a "
                "later release or of another program"
            )
        return version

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
