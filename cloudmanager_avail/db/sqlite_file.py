"""Where the SQLite journal's file is, and who may use it."""

import contextlib
import logging
import os
import stat
import urllib.parse
from pathlib import Path

LOG = logging.getLogger(__name__)
_HEADER = b"SQLite format 3\0"
# SQLite gives new side files the mode and owner of the database.
_SUFFIXES = ("", "-journal", "-wal", "-shm")


def locate(path: Path) -> Path:
    """Return `path`, unless only the first release's reading of it exists.

    That release took it for part of a URL, which ends at a question mark and,
    from SQLAlchemy 2.1 on, has escapes. The file is not moved, since a
    controller may be using it.
    """
    if os.path.exists(path):
        return path
    cut = str(path).partition("?")[0]
    for other in (urllib.parse.unquote(cut), cut):
        if os.path.isfile(other) and _may_be_database(other):
            LOG.warning(
                "Using the journal %s, which an earlier release put there. "
                "Stop the controller, and move it to %s",
                other,
                path,
            )
            return Path(other)
    return path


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
