"""What the controller acts with, and whether it may at this very moment."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from cloudmanager_avail.compute.bus import Bus
from cloudmanager_avail.compute.calls import NovaCalls
from cloudmanager_avail.db.leader import LeaderJournal
from cloudmanager_avail.decision import dangers, permit
from cloudmanager_avail.decision.guard import Guard
from cloudmanager_avail.decision.permit import Findings, Need, Orders
from cloudmanager_avail.errors import Error
from cloudmanager_avail.fencing.cluster import Cluster
from cloudmanager_avail.fencing.device_patrol import DevicePatrol
from cloudmanager_avail.fencing.dumps import DumpWait
from cloudmanager_avail.model.incident import Incident
from cloudmanager_avail.model.verdict import PENDING
from cloudmanager_avail.observation.observer import Observer

_CALLS_AT_ONCE = 8


class Interrupted(Error):
    """The recovery cannot go on now. The journal says why."""


class Refused(Interrupted):
    """The permit forbids the cut."""


@dataclass
class Means:
    """Shared by all recoveries."""

    observer: Observer
    journal: LeaderJournal
    guard: Guard
    nova: NovaCalls
    patrol: DevicePatrol
    cluster: Cluster | None
    dumps: DumpWait
    bus: Bus | None
    #: Has the check and the guard look at all that is known.
    review: Callable[[], Awaitable[None]]

    def __post_init__(self) -> None:
        #: For the calls to Ceph and to the bus, of all hosts together.
        self.slots = asyncio.Semaphore(_CALLS_AT_ONCE)
        #: For the listings just before a cut, which neither may delay.
        self.last_listings = asyncio.Semaphore(_CALLS_AT_ONCE)
        #: For the calls that verify a move, so that they delay no other.
        self.verifying = asyncio.Semaphore(1)


class Permit:
    """Asked just before each command, on any thread; it raises to stop it."""

    def __init__(
        self,
        means: Means,
        incident: Incident,
        needs: Callable[[], Need] | None = None,
    ) -> None:
        """`needs` says what a cut would be for, if not for the recovery."""
        self.host = incident.host
        #: The event loop's, for other threads too.
        self.clock = asyncio.get_running_loop().time
        self._means, self._id, self._needs = means, incident.id, needs
        self._epoch = means.journal.epoch

    @property
    def incident(self) -> Incident:
        """Raises IncidentClosed once an operator has closed it."""
        return self._means.journal.incident(self.host, self._id)

    def to_lead(self) -> None:
        self._means.journal.require_lead()
        # Another controller may have led, and acted, in between.
        if self._means.journal.epoch != self._epoch:
            raise Interrupted("the lead has changed hands")

    def to_act(self) -> None:
        self.to_lead()
        if not self._means.observer.policy.may_evacuate(self.host):
            raise Interrupted("allow_evacuate_host has been switched off")
        self._means.journal.incident(self.host, self._id)

    def to_cut(self) -> None:
        """For each command that can stop a VM."""
        self.to_act()
        incident, observer = self.incident, self._means.observer
        need = dangers.need_of_recovery(incident, observer.is_empty(self.host))
        if self._needs:
            need = self._needs()
        flags = self._means.journal.flags
        orders = Orders.of(incident, observer.policy, flags)
        found = self._of_lost() if need is Need.RECOVERY else self._of_fenced()
        if refusals := permit.refusals(need, orders, found):
            raise Refused("; ".join(refusals.values()))

    def _of_lost(self) -> Findings:
        """Its device may have read on since the guard's last review."""
        found = self._means.guard.findings(self.host)
        reads_off = self._means.patrol.reads_off.get(self.host)
        still_off = bool(reads_off or self.incident.confirmed_off_by)
        return replace(found, off=found.off and still_off)

    def _of_fenced(self) -> Findings:
        """The guard cannot tell: this must work while Nova does not."""
        observer, host = self._means.observer, self.host
        tracked = observer.tracker.hosts.get(host)
        return dangers.findings(
            observer.verdicts.get(host, PENDING),
            observer.summaries.get(host),
            observer.running_on(host),
            reports=tracked is not None and tracked.is_reporting(self.clock()),
            since_off=self.clock() - self._means.patrol.last_off(host),
        )
