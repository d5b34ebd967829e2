"""Why the old copies of a host's VMs can no longer write."""

import enum
from dataclasses import dataclass


class ProofKind(enum.StrEnum):
    POWER = "power"
    BLOCKLIST = "blocklist"
    WATCHDOG = "watchdog"
    #: An operator vouches that the host is off.
    OPERATOR = "operator"


#: What `[fencing] methods` may list.
METHODS = (ProofKind.POWER, ProofKind.BLOCKLIST, ProofKind.WATCHDOG)
#: The cause of a move that no proof covers.
UNFENCED = "unfenced"
#: The cause of an incident whose power-off may have hit another machine.
WRONG_MACHINE = "wrong_machine"
#: For slow clocks and late devices, after a watchdog must have reset its host.
WATCHDOG_MARGIN = 10


@dataclass(frozen=True, slots=True)
class Disk:
    """One writable disk of a server, as Ceph knows it."""

    #: For people: "its root disk", "volume 1f2e...".
    name: str
    in_cluster: bool
    #: The IP addresses of its watchers and of its lock's holders, but for
    #: those that cannot be the server's old copy.
    users: frozenset[str] = frozenset()
    #: For an image that only its name links to a VM that may run: from where
    #: it was seen in use, now or lately.
    lately_used_from: frozenset[str] | None = None
