"""Opening a file on NFS so that the server does not lend it to us.

A write waits until every reader has given its delegation back, which for a
reader that has just died takes a whole lease. And a file that is lent opens
without a word to the server, even to one that is down.
"""

import fcntl
import functools
import os
import time
from pathlib import Path

MOUNTS = Path("/proc/self/mountinfo")
# A device's number is used again after an unmount.
_REMEMBERED_FOR = 10


def open_unlent(
    path: str | Path, flags: int, device: int, dir_fd: int | None = None
) -> int:
    """Like os.open, for a file whose `st_dev` is `device`."""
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
        lines = MOUNTS.read_bytes().splitlines()
    except OSError:
        return frozenset()
    return frozenset(
        os.makedev(*map(int, line.split()[2].split(b":")))
        for line in lines
        if b" - nfs4 " in line
    )
