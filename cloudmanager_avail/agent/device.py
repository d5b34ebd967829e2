"""A watchdog device of Linux. Opening it starts it, or feeds it."""

import contextlib
import fcntl
import os
import stat
import struct
from pathlib import Path

from cloudmanager_avail.errors import Error

# From linux/watchdog.h. PowerPC numbers those that only get differently.
_GET_SUPPORT, _SET_TIMEOUT = 0x80285700, 0xC0045706
_GET_PRETIMEOUT, _SET_PRETIMEOUT = 0x80045709, 0xC0045708
_INFO = struct.Struct("II32s")
_MAGIC_CLOSE, _ALARM_ONLY = 0x0100, 0x0400
# /dev/watchdog is a second name for the first device.
_FIRST_DEVICE = os.makedev(10, 130)
_SOFTWARE = "Software Watchdog"


def why_unfit(path: Path) -> str:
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
    if identity == _SOFTWARE:
        return f"{path} is a software watchdog, which a hung kernel stops too"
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
        options = _INFO.unpack(info)[0]
        if not options & _MAGIC_CLOSE:
            raise Error(f"{self._path} would stop when the agent is killed")
        if options & _ALARM_ONLY:
            raise Error(f"{self._path} only raises an alarm, and never resets")
        # A pretimeout panics the host early, and hpwdt then stops counting.
        # It goes first, since a driver may work the time-out out anew.
        if self._ask(_GET_PRETIMEOUT):
            with contextlib.suppress(OSError):
                self._ask(_SET_PRETIMEOUT, 0)
        timeout = self._ask(_SET_TIMEOUT, seconds)
        if early := self._ask(_GET_PRETIMEOUT):
            raise Error(f"{self._path} keeps a pretimeout of {early} s")
        return timeout

    def feed(self) -> None:
        os.write(self._fd, b".")

    def release(self) -> None:
        """Closed in any other way, it goes on counting."""
        os.write(self._fd, b"V")
        os.close(self._fd)

    def _ask(self, request: int, value: int = 0) -> int:
        answer = fcntl.ioctl(self._fd, request, struct.pack("i", value))
        return int(struct.unpack("i", answer)[0])
