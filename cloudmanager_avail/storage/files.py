"""The files on a storage. Every call here can hang for ever."""

import contextlib
import errno
import fcntl
import functools
import os
import stat
import time
from collections.abc import Iterator
from pathlib import Path

from cloudmanager_avail.storage import record
from cloudmanager_avail.storage.base import Problem, Unreadable
from cloudmanager_avail.storage.record import HOSTS, MARKER, file_name

# Any compute host can put a link or a FIFO in a record's place.
_WARY = os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
_ACCESS_OF_GROUP = stat.S_ISGID | stat.S_IWGRP | stat.S_ISVTX
_MOUNTS = Path("/proc/self/mountinfo")
# A device's number is used again after an unmount.
_REMEMBERED_FOR = 10


def initialise(root: Path, name: str) -> bool:
    """Make `root` a storage. Return False if it already was one."""
    # No parents: a missing one suggests that nothing is mounted.
    for directory in (root, root / HOSTS):
        if not directory.is_dir():
            directory.mkdir(exist_ok=True)
            # Other users must get in, whatever our umask.
            with contextlib.suppress(PermissionError):
                directory.chmod(directory.stat().st_mode | 0o055)
    try:
        with (root / MARKER).open("x") as marker:
            os.fchmod(marker.fileno(), 0o644)
            marker.write(record.marker_text(name))
            marker.flush()
            os.fsync(marker.fileno())
    except FileExistsError:
        return False
    return True


def check_marker(root: Path) -> None:
    """Raise Unreadable unless `root` is a mounted storage."""
    try:
        # Opened, because NFS answers stat from its cache.
        marker = root / MARKER
        device = marker.lstat().st_dev
        os.close(_open_unlent(marker, os.O_RDONLY | _WARY, device))
    except FileNotFoundError:
        raise Unreadable(
            Problem.UNMOUNTED,
            f"{root} has no marker: it is not mounted, or `storage init` was "
            "not run",
        ) from None
    except OSError as error:
        raise Unreadable(
            Problem.IO_ERROR, f"{root}: {error.strerror}"
        ) from None


def write(root: Path, host: str, data: bytes) -> None:
    """Overwrite in place: a rename would hide behind NFS's name cache."""
    check_marker(root)
    try:
        _write(root, host, data)
    except PermissionError:
        raise Unreadable(Problem.IO_ERROR, why_denied(root, host)) from None


def why_denied(root: Path, host: str) -> str:
    """Say what stands between this user and the host's record."""
    path = root / HOSTS / file_name(host)
    remedy = f"give that user the file, or remove it if no other {host} runs"
    if not os.path.lexists(path):
        path, remedy = path.parent, "give it that group and mode 2775"
    info = path.lstat()
    return (
        f"{path} belongs to {info.st_uid}:{info.st_gid} with mode "
        f"{stat.S_IMODE(info.st_mode):o}, and denies the agent, which runs "
        f"as {os.geteuid()}:{os.getegid()}; {remedy}"
    )


def _write(root: Path, host: str, data: bytes) -> None:
    with _opened(root, host, os.O_WRONLY | os.O_CREAT) as (fd, info):
        if not info.st_size:
            # The controller reads as another user, whatever our umask. A
            # group that may replace the file may as well write to it, and so
            # an agent whose uid changes keeps its record.
            mode = (root / HOSTS).stat().st_mode
            shared = mode & _ACCESS_OF_GROUP == stat.S_ISGID | stat.S_IWGRP
            with contextlib.suppress(PermissionError):
                os.fchmod(fd, 0o664 if shared else 0o644)
        with open(fd, "wb", closefd=False) as file:
            file.write(data)
        if info.st_size > len(data):
            os.ftruncate(fd, len(data))
        os.fsync(fd)


def read(root: Path, host: str) -> bytes:
    try:
        with _opened(root, host, os.O_RDONLY) as (fd, info):
            if info.st_size > record.MAX_BYTES:
                raise Unreadable(Problem.TOO_LARGE, "the file is over 1 MiB")
            return os.read(fd, info.st_size)
    except FileNotFoundError:
        check_marker(root)
        raise Unreadable(Problem.MISSING, "there is no record") from None
    except OSError as error:
        raise Unreadable(Problem.IO_ERROR, str(error.strerror)) from None


@contextlib.contextmanager
def _opened(
    root: Path, host: str, flags: int
) -> Iterator[tuple[int, os.stat_result]]:
    irregular = Unreadable(
        Problem.NOT_A_FILE, "the record is a link, or not a regular file"
    )
    name = file_name(host)
    try:
        directory = os.open(
            f"{root}/{HOSTS}", os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW
        )
        try:
            # Merely opening a device can set it going, so look first.
            try:
                info = os.lstat(name, dir_fd=directory)
            except FileNotFoundError:
                info = os.fstat(directory)
            else:
                if not stat.S_ISREG(info.st_mode):
                    raise irregular
            fd = _open_unlent(name, flags | _WARY, info.st_dev, directory)
        finally:
            os.close(directory)
    except OSError as error:
        if error.errno in (errno.ELOOP, errno.ENOTDIR):
            raise irregular from None
        raise
    try:
        info = os.fstat(fd)
        if not stat.S_ISREG(info.st_mode):
            raise irregular
        yield fd, info
    finally:
        os.close(fd)


def _open_unlent(
    path: str | Path, flags: int, device: int, dir_fd: int | None = None
) -> int:
    """Open a file whose `st_dev` is `device`, so that NFS does not lend it.

    A write waits until every reader has given its delegation back, which for
    a reader that has just died takes a whole lease. And a file that is lent
    opens without a word to the server, even to one that is down.
    """
    if device not in _nfs4_devices(int(time.monotonic() // _REMEMBERED_FOR)):
        # Elsewhere O_DIRECT may be refused, or demand aligned buffers.
        return os.open(path, flags, 0o644, dir_fd=dir_fd)
    # From NFS 4.1 on, Linux then tells the server that it wants none.
    fd = os.open(path, flags | os.O_DIRECT, 0o644, dir_fd=dir_fd)
    try:
        fcntl.fcntl(fd, fcntl.F_SETFL, flags)
    except OSError:
        os.close(fd)
        raise
    return fd


@functools.lru_cache(maxsize=1)
def _nfs4_devices(_period: int) -> frozenset[int]:
    try:
        lines = _MOUNTS.read_bytes().splitlines()
    except OSError:
        return frozenset()
    return frozenset(
        os.makedev(*map(int, line.split()[2].split(b":")))
        for line in lines
        if b" - nfs4 " in line
    )
