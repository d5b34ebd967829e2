"""Which servers an entry in Ceph's blocklist keeps from writing."""

from collections.abc import Sequence, Set

from cloudmanager_avail.model.proof import Disk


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
