"""The controller: observes always, and decides and acts while it leads."""

import asyncio
import contextlib
import itertools
import logging
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence

from cloudmanager_avail.background import now, together
from cloudmanager_avail.check.base import CheckDriver
from cloudmanager_avail.check.runner import TICK, Checker
from cloudmanager_avail.compute.calls import NovaCalls
from cloudmanager_avail.conf.policy import Policy
from cloudmanager_avail.conf.storage import Storage
from cloudmanager_avail.db.journal import Journal
from cloudmanager_avail.errors import IncidentClosed, JournalError
from cloudmanager_avail.incident import Entry, Incident
from cloudmanager_avail.log import Fault
from cloudmanager_avail.nova import Nova
from cloudmanager_avail.pipeline import entries
from cloudmanager_avail.pipeline.device_patrol import DevicePatrol
from cloudmanager_avail.pipeline.guard import Action, Case, Decision, Guard
from cloudmanager_avail.pipeline.ledger import Ledger
from cloudmanager_avail.pipeline.observer import Observer
from cloudmanager_avail.pipeline.protection import is_waiting_reserve
from cloudmanager_avail.pipeline.published import describe
from cloudmanager_avail.pipeline.upkeep import Upkeep
from cloudmanager_avail.power.devices import Devices
from cloudmanager_avail.recovery.crew import Crew
from cloudmanager_avail.recovery.workflow import Workflow

LOG = logging.getLogger(__name__)
# A bus outage opens thousands of incidents; the lease must not wait for all.
_ENTRIES_PER_TICK = 300


class Controller:
    def __init__(
        self,
        policy: Policy,
        nova: Nova,
        driver: CheckDriver,
        devices: Devices,
        journal: Journal,
        storages: Sequence[Storage] = (),
    ) -> None:
        checker = Checker(driver, policy.check.verdict_timeout)
        self.observer = observer = Observer(policy, nova, checker)
        self.ledger = Ledger(journal, policy.journal)
        self.guard = Guard()
        self.patrol = DevicePatrol(devices, observer.tracker, self.ledger)
        #: When each loop last ended a pass.
        self.passes: dict[str, float] = {}
        self._storages = storages
        self._upkeep = Upkeep()
        self._decisions: dict[str, Decision] = {}
        self._published_in: int | None = None
        self._epoch: int | None = None
        self._open: set[str] = set()
        self._led_since = 0.0
        self._closed_at: dict[str, float] = {}
        workflow = Workflow(
            observer,
            self.ledger,
            NovaCalls(nova),
            self.patrol.switch,
            self._decide,
            self._last_decision,
        )
        self._crew = Crew(workflow, self.ledger, lambda: observer.policy)

    async def run(self) -> None:
        """Run until cancelled."""
        try:
            await together(
                self.observer.poll_forever(),
                self.observer.list_forever(),
                self.observer.find_ironic_forever(),
                self.ledger.run(),
                self.patrol.read_up_hosts_forever(),
                self.patrol.read_held_hosts_forever(),
                self._repeat("Checking", self._check),
                self._repeat("Deciding", self._act),
            )
        finally:
            await self._crew.dismiss()
            await self.ledger.resign()

    def reconfigure(self, policy: Policy, devices: Devices) -> None:
        self.observer.policy = policy
        self.observer.checker.timeout = policy.check.verdict_timeout
        self.patrol.reconfigure(devices)
        self._published_in = None

    def _last_decision(self, host: str) -> Decision:
        return self._decisions.get(host, Decision(Action.NONE))

    def _decide(self, host: str) -> Decision:
        self._review()
        return self._last_decision(host)

    async def _check(self) -> None:
        self._review()

    def _review(self) -> None:
        """Never waits, so that verdicts and decisions are always current."""
        observer, ledger = self.observer, self.ledger
        decisions: dict[str, Decision] = {}
        try:
            observer.check(self._is_explained, self._crew.busy)
            if observer.sees_nova and ledger.leading:
                unlisted = [
                    incident
                    for host, incident in ledger.incidents.items()
                    if host not in observer.tracker.hosts
                ]
                decisions = self.guard.review(
                    list(self._cases()),
                    unlisted,
                    observer.policy,
                    ledger.marks,
                    now(),
                )
        finally:
            self._decisions = decisions

    def _cases(self) -> Iterator[Case]:
        observer = self.observer
        for host, verdict in observer.verdicts.items():
            if tracked := observer.tracker.down.get(host):
                incident = self.ledger.incidents.get(host) or Incident(0, host)
                roster = observer.rosters.get(host)
                fault = self.patrol.faults.get(host, "")
                yield Case(tracked, verdict, roster, incident, fault)

    def _is_explained(self, host: str) -> bool:
        marks, observer = self.ledger.marks, self.observer
        service = observer.tracker.hosts[host].service
        reserves = observer.policy.tasks.reserve_hosts
        return host not in self.ledger.incidents and (
            is_waiting_reserve(service, reserves, marks)
            or marks.explain_down(host)
        )

    async def _act(self) -> None:
        observer, ledger = self.observer, self.ledger
        await self._crew.follow_lead()
        if not ledger.leading:
            return
        with contextlib.suppress(JournalError, IncidentClosed):
            await self._publish_settings()
            self._note_closed_incidents()
            if not observer.sees_nova:
                return
            if news := list(itertools.islice(self._news(), _ENTRIES_PER_TICK)):
                await ledger.write(*news)
            for host, decision in self._decisions.items():
                acts = decision.action in (Action.RECOVER, Action.RESUME)
                if acts and host in ledger.incidents:
                    self._crew.start(ledger.incidents[host])
            reserves = observer.policy.tasks.reserve_hosts
            for change in list(
                self._upkeep.changes(
                    ledger.marks, observer.tracker, reserves, now()
                )
            ):
                await ledger.change_mark(*change)

    async def _publish_settings(self) -> None:
        if self._published_in != (epoch := self.ledger.epoch):
            policy, devices = self.observer.policy, self.patrol.devices
            await self.ledger.publish(
                describe(policy, self._storages, devices)
            )
            if policy is self.observer.policy:
                self._published_in = epoch

    def _note_closed_incidents(self) -> None:
        """A poll from before `host restore` must not open a new incident."""
        if self._epoch != self.ledger.epoch:
            self._epoch, self._led_since = self.ledger.epoch, now()
        still_open = set(self.ledger.incidents)
        self._closed_at |= dict.fromkeys(self._open - still_open, now())
        self._open = still_open

    def _polled_since_closing(self, host: str) -> bool:
        closed_at = max(self._closed_at.get(host, 0), self._led_since)
        return self.observer.seen_at >= closed_at

    def _news(self) -> Iterator[Entry]:
        observer, incidents = self.observer, self.ledger.incidents
        tracker, busy = observer.tracker, self._crew.busy
        threshold = float(observer.policy.check.instance_rate)
        for host in sorted((incidents.keys() & tracker.up) - busy.keys()):
            yield entries.closing(host, "returned", "Nova shows it up again")
        for host in sorted((incidents.keys() & observer.ironic) - busy.keys()):
            yield entries.closing(
                host, "ironic", "it is Ironic's nova-compute"
            )
        for host, decision in self._decisions.items():
            if host in busy or host not in tracker.down:
                continue
            if incident := incidents.get(host):
                verdict = observer.verdicts[host]
                yield from entries.news(incident, verdict, decision, threshold)
            elif self._polled_since_closing(host) and not self._is_explained(
                host
            ):
                yield entries.opening(tracker.down[host])

    async def _repeat(
        self, subject: str, step: Callable[[], Awaitable[None]]
    ) -> None:
        fault = Fault(LOG, subject)
        self.passes[subject] = now()
        while True:
            cpu = time.thread_time()
            try:
                await step()
            except Exception as error:
                fault.start(error, traceback=True)
            else:
                fault.end()
                self.passes[subject] = now()
            # With thousands of hosts down, leave the readers their share.
            spent = time.thread_time() - cpu
            await asyncio.sleep(TICK if spent < TICK else min(2 * spent, 1))
