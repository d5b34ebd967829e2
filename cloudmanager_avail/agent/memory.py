"""What the agent knows of the domains, between the hypervisor's answers."""

from collections.abc import Mapping

from cloudmanager_avail.storage.record import (
    ON_PURPOSE,
    STILL_INTERVALS,
    DomainState,
)

Domains = Mapping[str, DomainState]


class Memory:
    def __init__(self, interval: float) -> None:
        self._keeps = STILL_INTERVALS * interval
        self._domains: Domains = {}
        self._answered_at: float | None = None

    def learn(self, domains: Domains, now: float) -> None:
        """A restarted libvirtd forgets why a domain is off; we do not."""
        before = self._domains
        self._domains = {
            uuid: before[uuid]
            if state is DomainState.OFF and before.get(uuid) in ON_PURPOSE
            else state
            for uuid, state in domains.items()
        }
        self._answered_at = now

    def current(self, now: float) -> Domains | None:
        """Return None once the last answer is too old to vouch for."""
        if self._answered_at is None or now - self._answered_at > self._keeps:
            return None
        return self._domains
