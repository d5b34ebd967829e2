"""The share of a host's VMs that run."""

from collections.abc import Mapping, Set
from dataclasses import dataclass
from fractions import Fraction

from cloudmanager_avail.storage.record import ON_PURPOSE, DomainState


@dataclass(frozen=True, slots=True)
class Share:
    running: int
    expected: int

    def reaches(self, percent: Fraction) -> bool:
        return 100 * self.running >= percent * self.expected


def share(domains: Mapping[str, str], active: Set[str] | None) -> Share:
    """Compare a record's domains with the servers Nova holds as active."""
    states = list(
        domains.values() if active is None else map(domains.get, active)
    )
    running = states.count(DomainState.RUNNING)
    if active and not running:
        # A host that shuts down stops every guest "on purpose".
        return Share(0, len(active))
    return Share(running, len(states) - sum(map(states.count, ON_PURPOSE)))


def knows_none(domains: Mapping[str, str], active: Set[str] | None) -> bool:
    """A hypervisor keeps its VMs listed, even stopped or after a reboot."""
    return bool(active) and domains.keys().isdisjoint(active or ())


def running_in(domains: Mapping[str, str]) -> set[str]:
    return {vm for vm in domains if domains[vm] == DomainState.RUNNING}
