"""The SQLite journal's files: where they are, and how they are shared."""

import contextlib
import logging
import os
import sqlite3
import stat
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from cloudmanager_avail.common.text_io import replace_for_good
from cloudmanager_avail.errors import JournalError

LOG = logging.getLogger(__name__)
_HEADER = b"SQLite format 3\0"
# SQLite gives new side files the mode and owner of the database.
_SUFFIXES = ("", "-journal", "-wal", "-shm")


def old_place(path: Path) -> Path | None:
    """Return where the first release put the journal, if it is only there.

    That release took the path for part of a URL, which ends at a question mark
    and, from SQLAlchemy 2.1 on, has escapes.
    """
    cut = str(path).partition("?")[0]
    for other in () if os.path.exists(path) else (unquote(cut), cut):
        if os.path.isfile(other) and _may_be_database(other):
            return Path(other)
    return None


def move(old: Path, path: Path) -> None:
    """Wherever this is interrupted, one of the two places has all of it."""
    draft = Path(f"{path}.new")
    try:
        draft.unlink(missing_ok=True)
        create(draft)
        with (
            contextlib.closing(sqlite3.connect(old)) as source,
            contextlib.closing(sqlite3.connect(draft)) as copy,
        ):
            # These fail for another program's file, and for one in use.
            source.execute("SELECT epoch FROM lease").fetchall()
            source.execute("PRAGMA journal_mode = DELETE").fetchall()
            source.backup(copy)
        replace_for_good(draft, path)
        old.unlink()
    except (OSError, sqlite3.Error) as error:
        raise JournalError(
            f"the journal cannot be moved from {old} to {path} ({error}): "
            "stop whatever uses it; if it is no journal, change state_path"
        ) from None
    LOG.info("The journal is moved from %s to %s", old, path)


def create(path: Path) -> None:
    """Make an empty, private file, unless there is one."""
    for directory in reversed(path.parents):
        if not directory.exists():
            mode = 0o700 if directory == path.parent else 0o755
            directory.mkdir(mode, exist_ok=True)
            _hand_over(directory)
    with contextlib.suppress(FileExistsError):
        path.touch(0o600, exist_ok=False)
        _hand_over(path)


def protect(path: Path) -> None:
    """Make it private. The caller has seen that it is a journal."""
    try:
        for suffix in _SUFFIXES:
            file = Path(f"{path.resolve()}{suffix}")
            with contextlib.suppress(FileNotFoundError):
                _hand_over(file)
                mode = file.lstat().st_mode
                # SQLite never lets the group write, so someone chose that.
                unwanted = 0o007 if mode & stat.S_IWGRP else 0o077
                if stat.S_ISREG(mode) and mode & unwanted:
                    file.chmod(mode & 0o777 & ~unwanted, follow_symlinks=False)
    except OSError as error:
        LOG.warning("The journal cannot be made private: %s", error)


def open_log(path: Path) -> sqlite3.Connection:
    """Switch to a write-ahead log, with which no writer waits for a reader.

    Keep the connection. While it is open no reader is the first, who makes the
    side files, or the last, who removes them. Both lock all others out.
    """
    connection = sqlite3.connect(path, check_same_thread=False)
    [(mode,)] = connection.execute("PRAGMA journal_mode = WAL")
    if mode != "wal":
        raise OSError(f"SQLite can keep no write-ahead log in {path.parent}")
    # Only reading opens the log.
    connection.execute("PRAGMA schema_version").fetchall()
    return connection


def empty_log(connection: sqlite3.Connection | None, _record: Any) -> None:
    """Move the log into the journal's file, as far as that needs no waiting.

    So that file is whole by itself, and a kill leaves no log that would be
    played into a restored backup.
    """
    if connection:
        # Only a passive one leaves the writers' lock alone.
        mode = "TRUNCATE" if connection.total_changes else "PASSIVE"
        # The transaction is safe in the log, whatever happens here.
        with contextlib.suppress(sqlite3.Error):
            connection.execute("PRAGMA busy_timeout = 0").fetchall()
            connection.execute(f"PRAGMA wal_checkpoint({mode})").fetchall()


def _hand_over(path: Path) -> None:
    """Give what root made to the directory's user, who is the controller's."""
    found, parent = path.lstat(), path.parent.stat()
    if os.geteuid() != 0 or found.st_uid != 0 or path.is_symlink():
        return
    by_group = parent.st_gid and parent.st_mode & stat.S_IWGRP
    if parent.st_uid or by_group:
        os.chown(path, parent.st_uid, parent.st_gid, follow_symlinks=False)
    if by_group and not parent.st_uid:
        path.chmod(0o770 if path.is_dir() else 0o660, follow_symlinks=False)


def _may_be_database(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            return file.read(len(_HEADER)) == _HEADER
    except OSError:
        return True
