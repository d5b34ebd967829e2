"""What the agent shows beside its VMs' states. Nothing waits for it."""

import math
from collections.abc import Mapping, Sequence

from cloudmanager_avail.agent import stores
from cloudmanager_avail.agent.hypervisor import Disk, Hypervisor
from cloudmanager_avail.model.shown import NOTHING, Shown, identity
from cloudmanager_avail.storage.record import DomainState

# A mount or Nova's configuration can change under a running agent.
_LOOK_AGAIN_AFTER = 60


class Evidence:
    """One thread calls `gather`, which may hang; any may read the results."""

    def __init__(self, hypervisor: Hypervisor) -> None:
        self.shown = NOTHING
        self._hypervisor = hypervisor
        self._domains: Mapping[str, DomainState] | None = None
        self._disks: dict[str, Sequence[Disk]] = {}
        #: The running VMs that have written. None if that cannot be told.
        self._writers: frozenset[str] | None = None
        self._waiting: list[str] = []
        self._due = self._writes_due = self._changed_at = -math.inf

    def unwritten(
        self, domains: Mapping[str, DomainState]
    ) -> list[str] | None:
        """Return the running VMs that were not yet seen to write."""
        if (writers := self._writers) is None:
            return None
        others = domains.keys() - writers
        return sorted(x for x in others if domains[x] is DomainState.RUNNING)

    def gather(self, domains: Mapping[str, DomainState], now: float) -> None:
        """In a quiet host this asks the hypervisor nothing."""
        try:
            if domains != self._domains:
                self._take(domains)
                self._changed_at = self._writes_due = now
            if now >= self._due:
                self._look(now)
            if now >= self._writes_due:
                self._follow_writes()
                # Some guests never write.
                rest = min((now - self._changed_at) / 10, _LOOK_AGAIN_AFTER)
                self._writes_due = now + rest
        except Exception:
            self._domains = self._writers = None
            raise

    def _take(self, domains: Mapping[str, DomainState]) -> None:
        ask, before = self._hypervisor.own_disks, self._disks
        self._disks = {
            x: before[x] if x in before else ask(x) for x in domains
        }
        if self._disks.keys() != before.keys():
            self._due = -math.inf
        running = {x for x in domains if domains[x] is DomainState.RUNNING}
        self._writers = self._writers and self._writers & running
        self._waiting = sorted(running.difference(self._writers or ()))
        self._domains = domains

    def _look(self, now: float) -> None:
        machine = self.shown.machine or identity(self._hypervisor.machine())
        self.shown = Shown(self.shown.store, machine)
        disks = (each for own in self._disks.values() for each in own)
        self.shown = Shown(stores.store(disks, stores.read_nova()), machine)
        self._due = now + _LOOK_AGAIN_AFTER

    def _follow_writes(self) -> None:
        told = {x: self._hypervisor.has_written(x) for x in self._waiting}
        if None in told.values():
            self._writers = None
        elif self._writers is None or any(told.values()):
            self._waiting = [each for each in told if not told[each]]
            wrote = frozenset(filter(told.get, told))
            self._writers = wrote.union(self._writers or ())
