"""A way to prove that the old copies of a host's VMs cannot write."""

import abc
from collections.abc import Callable
from dataclasses import dataclass

from cloudmanager_avail.errors import Error
from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.model.incident import State
from cloudmanager_avail.model.proof import ProofKind

#: Runs just before each command, on any thread, and raises to stop it.
Permit = Callable[[], None]


@dataclass(frozen=True, slots=True)
class Proof:
    kind: ProofKind
    text: str
    #: The power device that was sent the off just now.
    device: str | None = None


class NoProof(Error):
    """This method has none at present. Another one may."""

    def __init__(self, text: str, cause: str = "unconfirmed") -> None:
        super().__init__(text)
        self.cause = cause


class Disproved(Error):
    """What was taken for a proof has been contradicted."""

    def __init__(
        self, text: str, cause: str, state: State = State.WATCHING
    ) -> None:
        super().__init__(text)
        self.cause = cause
        self.state = state


class Method(abc.ABC):
    """Serves one run of one host's recovery."""

    @abc.abstractmethod
    async def prove(self, permit: Permit) -> Proof:
        """Fence the host, or raise NoProof or Disproved."""

    @abc.abstractmethod
    async def renew(self) -> Proof:
        """Look whether the proof in the journal has lasted; raise likewise."""

    def holds(self) -> bool:
        """Return False if what is known already puts the proof in doubt."""
        return True

    async def gap(self, server: Server) -> str:
        """Return why the proof does not cover the server, if it does not."""
        return ""
