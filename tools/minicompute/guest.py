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
_LENGTH = ALARM * SECTOR


@functools.cache
def image(ticks: int = 4) -> bytes:
    """Return a raw image, which ends where the log begins.

    The guest rests for `ticks` of 55 ms between two writes.
    """
    return _assemble("guest.s", 0x7C00, TICKS=ticks).ljust(_LENGTH, b"\0")


def answering_image() -> bytes:
    """Return the image of a guest that also answers ARP and ping."""
    return (_assemble("responder.s", 0x600) + image())[:_LENGTH]


def _assemble(file: str, origin: int, **symbols: int) -> bytes:
    symbols |= {"ALARM": ALARM, "RECORDS": RECORDS, "MAGIC": MAGIC}
    defined = [f"--defsym={name}={value}" for name, value in symbols.items()]
    source = str(Path(__file__).resolve().with_name(file))
    link = f"ld -m elf_i386 -Ttext={origin:#x} --oformat=binary -o guest"
    with tempfile.TemporaryDirectory() as directory:
        for command in (
            ["as", "--32", *defined, "-o", "guest.o", source],
            [*link.split(), "guest.o"],
        ):
            subprocess.run(command, cwd=directory, check=True)
        code = Path(directory, "guest").read_bytes()
    return code[:SECTOR]


def upload(admin: Admin, data: bytes = b"", **properties: str) -> str:
    """Add an image, or the usual one, to Glance, and return its id."""
    fields = {
        "name": "counter",
        "visibility": "public",
        "disk_format": "raw",
        "container_format": "bare",
    }
    made = admin.glance("POST", "/images", fields | properties)
    admin.glance("PUT", f"/images/{made['id']}/file", data or image())
    return str(made["id"])
