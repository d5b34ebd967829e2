"""What fencing needs of Ceph. The simulator has a model of it."""

from collections.abc import Collection
from typing import Protocol

from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.model.proof import Disk


class Cluster(Protocol):
    """Each call blocks, ends in bounded time, and raises Error if it fails.

    Addresses are IP addresses as `ipaddress` prints them.
    """

    def addresses(self, host: str, hosts: Collection[str]) -> list[str]:
        """Return where the host's clients of Ceph connect from.

        Raise Error if that is not known, or if blocklisting one of them would
        cut off another of the `hosts`, a daemon of Ceph or a controller.
        """

    def disks(self, server: Server) -> list[Disk]:
        """Return all that the server can write to, in the cluster or not."""

    def blocked(self) -> set[str]:
        """Return the addresses that are on the blocklist for good."""

    def block(self, addresses: Collection[str]) -> None:
        """Put the addresses on the blocklist for good."""

    def unblock(self, addresses: Collection[str]) -> None:
        """Lift those entries, if they are there."""
