"""The interface of a hypervisor driver."""

import abc
from collections.abc import Sequence
from typing import NamedTuple

from oslo_config import cfg

from cloudmanager_avail.errors import Error
from cloudmanager_avail.storage.record import DomainState

__all__ = ["Disk", "DomainState", "Hypervisor", "HypervisorError"]


class HypervisorError(Error):
    """The hypervisor did not say which domains there are."""


class Disk(NamedTuple):
    """Where a disk is. With neither a folder nor a pool, it is local."""

    #: The folder in which each server has one of its own, and that one's name.
    folder: str = ""
    own: str = ""
    #: Its RBD pool, and the hosts of that Ceph's monitors.
    pool: str = ""
    monitors: tuple[str, ...] = ()


class Hypervisor(abc.ABC):
    """Loaded from the entry point namespace cloudmanager.hypervisor.

    Only `domains` is required. One other thread calls the rest, which may
    block and fail likewise.
    """

    def __init__(self, conf: cfg.ConfigOpts) -> None:
        """Do not connect here: the agent starts without its hypervisor."""
        self.conf = conf

    @abc.abstractmethod
    def domains(self) -> dict[str, DomainState]:
        """Return every domain's state by UUID, or raise HypervisorError.

        This may block. It is never called again before it has returned.
        """

    def own_disks(self, domain: str) -> Sequence[Disk]:
        """Return the domain's disks that are no volumes."""
        return ()

    def has_written(self, domain: str) -> bool | None:
        """Return whether it has written to its first disk since its start."""
        return None

    def machine(self) -> Sequence[str]:
        """Return this machine's UUID and serial number, as far as known."""
        return ()
