"""The interface of a hypervisor driver."""

import abc

from oslo_config import cfg

from cloudmanager_avail.errors import Error
from cloudmanager_avail.storage.record import DomainState

__all__ = ["DomainState", "Hypervisor", "HypervisorError"]


class HypervisorError(Error):
    """The hypervisor did not say which domains there are."""


class Hypervisor(abc.ABC):
    """Loaded from the entry point namespace cloudmanager.hypervisor."""

    def __init__(self, conf: cfg.ConfigOpts) -> None:
        """Do not connect here: the agent starts without its hypervisor."""
        self.conf = conf

    @abc.abstractmethod
    def domains(self) -> dict[str, DomainState]:
        """Return every domain's state by UUID, or raise HypervisorError.

        This may block. It is never called again before it has returned.
        """
