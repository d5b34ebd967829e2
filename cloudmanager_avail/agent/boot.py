"""Which boot this is, and how long it has lasted."""

import time
from pathlib import Path

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


def boot_id() -> str | None:
    try:
        return _BOOT_ID.read_text().strip()
    except OSError:
        return None


def uptime() -> float:
    """Unlike time.monotonic, it counts the time of a suspension."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)
