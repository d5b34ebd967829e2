"""Which hosts see which disks, and what their virt drivers have done."""

from __future__ import annotations

from tools.minicloud.places import DATA

SHARED = "shared"


def mount(host: str, storage: str = SHARED) -> None:
    """Point a host's instances_path at a storage, even while it runs."""
    target = DATA / "disks" / storage
    target.mkdir(parents=True, exist_ok=True)
    link = DATA / host / "instances.new"
    link.symlink_to(target)
    link.replace(DATA / host / "instances")


def read(host: str, server_id: str) -> str | None:
    """Return the disk that a host sees. No two are made alike."""
    disk = DATA / host / "instances" / server_id / "disk"
    return disk.read_text() if disk.exists() else None


def driver_calls(host: str) -> list[tuple[str, str]]:
    """Return each call's name and server, oldest first."""
    lines = (DATA / host / "driver-calls").read_text().splitlines()
    return [(call, server) for call, server in map(str.split, lines)]


def clear_driver_calls(host: str) -> None:
    (DATA / host / "driver-calls").write_text("")
