"""Which servers the blocklist, or a reset, keeps from running twice."""

from collections.abc import Sequence, Set

from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.model.proof import Disk

_START_NO_GUEST = ("powering-off", "pausing", "suspending", "image_")


def gap(disks: Sequence[Disk], addresses: Set[str]) -> str:
    """Return how the server's old copy could still write, if it could."""
    for disk in disks:
        if not disk.in_cluster:
            return f"{disk.name} is not in the Ceph cluster"
        if others := disk.users - addresses:
            return f"{disk.name} is in use from {', '.join(sorted(others))}"
    return "" if disks else "none of its disks is known"


def shows_address(disks: Sequence[Disk], addresses: Set[str]) -> bool:
    """Ceph blocklists a wrong address too, so a disk must show it in use."""
    return not gap(disks, addresses) and any(disk.users for disk in disks)


def gap_after_reset(server: Server) -> str:
    """A host that was reset comes back unasked, and reads its queue."""
    task = server.task_state
    if not task or task.startswith(_START_NO_GUEST):
        return ""
    return f"a request ({task}) may start it when its host comes back"
