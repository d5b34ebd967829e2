"""The database's URL. No error here quotes it, since it holds a password."""

import re
from pathlib import Path

import sqlalchemy as sa

from cloudmanager_avail.db import sqlite_file
from cloudmanager_avail.errors import ConfigError

# The password ends at its first @, and its rest would be shown as the host.
_AT_IN_PASSWORD = re.compile(r"[^:]*://[^:/]*:[^@]*@[^?]*(\?[^=]*)?@.*/")


def url(connection: str | Path, timeout: int) -> sa.URL:
    if isinstance(connection, Path):
        return sa.URL.create(
            "sqlite", database=str(sqlite_file.locate(connection))
        )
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
