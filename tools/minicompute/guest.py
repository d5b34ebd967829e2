"""Building the guest's image. `guest.s` says what the guest does."""

from __future__ import annotations

import functools
import subprocess
import tempfile
from pathlib import Path

from tools.minicloud.admin import Admin

SECTOR = 512
#: The log's first sector, and how many it has: enough for four hours.
ALARM, RECORDS = 2048, 2**16
MAGIC = 0x21474F4C
#: A disk must be at least this large.
DISK_SIZE = (ALARM + RECORDS) * SECTOR


@functools.cache
def image(ticks: int = 4) -> bytes:
    """Return a raw image, which ends where the log begins.

    The guest rests for `ticks` of 55 ms between two writes.
    """
    symbols = {"ALARM": ALARM, "RECORDS": RECORDS, "MAGIC": MAGIC}
    symbols["TICKS"] = ticks
    defined = [f"--defsym={name}={value}" for name, value in symbols.items()]
    source = str(Path(__file__).resolve().with_suffix(".s"))
    link = "ld -m elf_i386 -Ttext=0x7c00 --oformat=binary -o guest guest.o"
    with tempfile.TemporaryDirectory() as directory:
        for command in (
            ["as", "--32", *defined, "-o", "guest.o", source],
            link.split(),
        ):
            subprocess.run(command, cwd=directory, check=True)
        code = Path(directory, "guest").read_bytes()
    return code[:SECTOR].ljust(ALARM * SECTOR, b"\0")


def upload(admin: Admin, **properties: str) -> str:
    """Add the image to Glance, and return its id."""
    fields = {
        "name": "counter",
        "visibility": "public",
        "disk_format": "raw",
        "container_format": "bare",
    }
    made = admin.glance("POST", "/images", fields | properties)
    admin.glance("PUT", f"/images/{made['id']}/file", image())
    return str(made["id"])
