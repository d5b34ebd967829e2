"""Connecting to the journal's database, and keeping its schema current."""

import contextlib
import functools
import math
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa
from alembic import command, config, script
from oslo_config import cfg
from oslo_db import api as db_api
from oslo_db import exception as db_errors
from oslo_db.sqlalchemy import engines

from cloudmanager_avail.conf import journal
from cloudmanager_avail.errors import ConfigError, JournalError
from cloudmanager_avail.text import one_line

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


@contextlib.contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (db_errors.DBError, sa.exc.SQLAlchemyError, OSError) as error:
        # The lines after the first quote the statement and its values.
        cause = one_line(str(error).partition("\n")[0])
        raise JournalError(f"the journal's database fails: {cause}") from None


def _url(text: str, seconds: int) -> sa.URL:
    try:
        url = sa.make_url(text)
        url.get_dialect().import_dbapi()
    except (sa.exc.ArgumentError, ValueError):
        raise ConfigError(
            "[database] connection: must be a URL such as "
            "mysql+pymysql://USER:PASSWORD@HOST/NAME"
        ) from None
    except ImportError as error:
        raise ConfigError(f"[database] connection: {error}") from None
    if "@" in (url.host or ""):
        raise ConfigError(
            "[database] connection: write %40 for an @ in the password"
        )
    if url.get_backend_name() == "mysql":
        waits = ("connect_timeout", "read_timeout", "write_timeout")
        defaults = dict.fromkeys(waits, str(seconds)) | {"charset": "utf8mb4"}
        return url.set(query={**defaults, **url.query})
    return url


class Database:
    def __init__(self, conf: cfg.ConfigOpts) -> None:
        options = journal.read_database(conf)
        self._seconds = math.ceil(journal.read(conf).lease_time)
        url = _url(options["connection"], max(self._seconds, 10))
        sqlite = url.get_backend_name() == "sqlite"
        self.file = Path(url.database) if sqlite and url.database else None
        self.engine: sa.Engine = engines.create_engine(
            url.render_as_string(hide_password=False),
            max_retries=0,
            sqlite_fk=True,
            **{name: options[name] for name in _PASSED_ON},
        )
        sa.event.listen(self.engine, "connect", self._limit_idle_transactions)
        self._checked = False

    def run(self, work: Callable[[sa.Connection], T]) -> T:
        """Run `work` in one transaction, or raise JournalError."""
        if not self._checked:
            self._require_current_schema()

        # Galera reports a lost race as a deadlock at commit.
        @db_api.wrap_db_retry(  # type: ignore[untyped-decorator]
            max_retries=3, retry_on_deadlock=True, retry_interval=0.1
        )
        def attempt() -> T:
            with self.engine.begin() as connection:
                return work(connection)

        with _translated():
            result: T = attempt()
        return result

    def version(self) -> str | None:
        # Merely connecting would create an empty file.
        with _translated():
            if self.file and not self.file.exists():
                return None
            with self.engine.connect() as connection:
                if not sa.inspect(connection).has_table("alembic_version"):
                    return None
                query = sa.text("SELECT version_num FROM alembic_version")
                found: str | None = connection.scalar(query)
                return found

    def sync(self) -> None:
        """Create the schema, or bring it up to date."""
        self._refuse_newer(self.version())
        settings = _alembic()
        with _translated():
            if self.file:
                self.file.parent.mkdir(parents=True, exist_ok=True)
            with self.engine.begin() as connection:
                settings.attributes["connection"] = connection
                command.upgrade(settings, "head")
            if self.file and os.geteuid() == 0:
                # The controller's user owns the directory, and must write.
                owner = self.file.parent.stat()
                os.chown(
                    self.file,
                    owner.st_uid,
                    owner.st_gid,
                    follow_symlinks=False,
                )

    def _require_current_schema(self) -> None:
        version = self.version()
        self._refuse_newer(version)
        if version != versions()[0]:
            state = "is outdated" if version else "does not exist yet"
            raise JournalError(
                f"the journal {state}: run `cloudmanager-avail db sync`"
            )
        self._checked = True

    def _refuse_newer(self, version: str | None) -> None:
        if version and version not in versions():
            raise JournalError(
                f"the journal's schema ({version}) is of a later release or "
                "of another program"
            )

    def _limit_idle_transactions(self, connection: Any, _record: Any) -> None:
        """A leader frozen inside a transaction would lock out the next."""
        if self.engine.name == "mysql":
            with connection.cursor() as cursor:
                # MySQL, which lacks the setting, reads this as a comment.
                cursor.execute(
                    "/*M!100300 SET SESSION idle_transaction_timeout = %s */",
                    [self._seconds],
                )
