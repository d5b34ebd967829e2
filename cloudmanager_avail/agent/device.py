"""A watchdog device of Linux. Opening it starts it, or feeds it."""

import fcntl
import os
import stat
import struct
from pathlib import Path

from cloudmanager_avail.errors import Error

# From linux/watchdog.h. PowerPC numbers only the first differently.
_GET_SUPPORT, _SET_TIMEOUT = 0x80285700, 0xC0045706
_INFO = struct.Struct("II32s")
_MAGIC_CLOSE = 0x0100
# /dev/watchdog is a second name for the first device.
_FIRST_DEVICE = os.makedev(10, 130)
_SOFTWARE = "Software Watchdog"


def why_unfit(path: Path, allow_software: bool) -> str:
    """Look at the device without opening it."""
    try:
        node = path.stat()
    except OSError as error:
        return f"{path}: {error.strerror}"
    number = node.st_rdev
    folder = Path(f"/sys/dev/char/{os.major(number)}:{os.minor(number)}")
    if number == _FIRST_DEVICE:
        folder = Path("/sys/class/watchdog/watchdog0")
    try:
        identity, no_way_out = (
            (folder / name).read_text().strip()
            for name in ("identity", "nowayout")
        )
    except OSError:
        identity = no_way_out = ""
    if not (stat.S_ISCHR(node.st_mode) and no_way_out):
        return f"{path} is no watchdog that /sys/class/watchdog describes"
    if no_way_out != "0":
        return f"{path} could never be stopped: load it with nowayout=0"
    if identity == _SOFTWARE and not allow_software:
        return (
            f"{path} is a software watchdog, which a hung kernel stops too; "
            "[agent] allow_software_watchdog accepts that"
        )
    if not os.access(path, os.W_OK):
        return f"uid {os.geteuid()} may not write to {path}"
    return ""


class Device:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._fd = os.open(path, os.O_WRONLY)

    def set_timeout(self, seconds: int) -> int:
        """Return the time-out that the device reports back."""
        info = fcntl.ioctl(self._fd, _GET_SUPPORT, bytes(_INFO.size))
        if not _INFO.unpack(info)[0] & _MAGIC_CLOSE:
            raise Error(f"{self._path} would stop when the agent is killed")
        answer = fcntl.ioctl(self._fd, _SET_TIMEOUT, struct.pack("i", seconds))
        return int(struct.unpack("i", answer)[0])

    def feed(self) -> None:
        os.write(self._fd, b".")

    def release(self) -> None:
        """Closed in any other way, it goes on counting."""
        os.write(self._fd, b"V")
        os.close(self._fd)
