"""The interface of a witness: one way to hear a host, or its VMs."""

import abc
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import ClassVar, Self

from oslo_config import cfg

from cloudmanager_avail.model.cloud import Guest as Guest


@dataclass(frozen=True, slots=True)
class Answer:
    """What one question gave. A VM of which it cannot tell is left out."""

    #: Whether the host itself answered.
    host: bool = False
    #: For each VM that answered, a name for the process that did. A copy of
    #: the VM on another host must have another name.
    running: Mapping[str, str] = field(default_factory=dict)
    #: The VMs that should have answered, and did not.
    silent: Set[str] = frozenset()
    #: The VMs that have ended in good order.
    stopped: Set[str] = frozenset()
    #: For each VM, where its own disk is or is not: see `model.shown`.
    stores: Mapping[str, str] = field(default_factory=dict)


class Witness(abc.ABC):
    """Loaded from the entry point namespace cloudmanager.witness."""

    #: Whether it tells of each VM. If not, it can only stop a power-off.
    SEES_GUESTS: ClassVar[bool] = False
    #: How many threads may be in `ask` at once.
    AT_ONCE: ClassVar[int] = 8
    #: The entry point's name, or NAME:PATH if it has several paths.
    name: str
    #: What must work for it to hear a live host, as a phrase for `doctor`.
    needs: str
    #: After this many seconds a call of `ask` is taken to hang.
    deadline: float

    @classmethod
    @abc.abstractmethod
    def configured(
        cls, conf: cfg.ConfigOpts, timeout: float
    ) -> Sequence[Self]:
        """Return one for each path in `conf`, or raise ConfigError.

        It must not block. A host or a VM gets `timeout` seconds to answer.
        """

    def covers(self, host: str) -> bool:
        """Return whether it can ask about the host at all."""
        return True

    @abc.abstractmethod
    def ask(self, host: str, guests: Sequence[Guest]) -> Answer:
        """Ask once, and block. Raise Error if the witness itself fails."""
