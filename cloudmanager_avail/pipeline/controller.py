"""The controller: observes always, and decides and acts while it leads."""

import asyncio
import contextlib
import itertools
import logging
import time
from collections.abc import Awaitable, Callable, Iterator

from cloudmanager_avail.background import now
from cloudmanager_avail.check.base import CheckDriver
from cloudmanager_avail.check.runner import Checker
from cloudmanager_avail.conf.policy import Policy
from cloudmanager_avail.db.journal import Journal
from cloudmanager_avail.errors import IncidentClosed, JournalError
from cloudmanager_avail.incident import Entry, Incident, MarkKind
from cloudmanager_avail.log import Fault
from cloudmanager_avail.nova import Nova
from cloudmanager_avail.pipeline import entries
from cloudmanager_avail.pipeline.guard import Action, Case, Decision, Guard
from cloudmanager_avail.pipeline.ledger import Ledger
from cloudmanager_avail.pipeline.observer import TICK, Observer
from cloudmanager_avail.pipeline.upkeep import Upkeep
from cloudmanager_avail.power.devices import Devices
from cloudmanager_avail.recovery.crew import Crew
from cloudmanager_avail.recovery.job import Tools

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
    ) -> None:
        self.observer = Observer(policy, nova, Checker(driver))
        self.ledger = Ledger(journal, policy.journal)
        self.guard = Guard()
        self._upkeep = Upkeep()
        self._decisions: dict[str, Decision] = {}
        self.tools = Tools(
            self.observer,
            self.ledger,
            nova,
            devices,
            self._decision,
            self._check,
        )
        self._crew = Crew(self.tools)
        #: When each loop last ended a pass.
        self.passes: dict[str, float] = {}

    async def run(self) -> None:
        """Run until cancelled."""
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self.observer.poll_forever())
                tasks.create_task(self.observer.list_forever())
                tasks.create_task(self.ledger.run())
                tasks.create_task(self._repeat("Checking", self._check))
                tasks.create_task(self._repeat("Deciding", self._act))
        finally:
            await self._crew.dismiss()
            await self.ledger.resign()

    def _decision(self, host: str) -> Decision:
        return self._decisions.get(host, Decision(Action.NONE))

    async def _check(self) -> None:
        """Never waits, so that verdicts and decisions are always current."""
        observer, ledger = self.observer, self.ledger
        decisions: dict[str, Decision] = {}
        try:
            observer.check(self._is_explained, self._crew.busy)
            if observer.sees_nova and ledger.leading:
                decisions = self.guard.review(
                    list(self._cases()), observer.policy, ledger.marks, now()
                )
        finally:
            self._decisions = decisions

    def _cases(self) -> Iterator[Case]:
        observer = self.observer
        for host, verdict in observer.verdicts.items():
            if tracked := observer.tracker.down.get(host):
                incident = self.ledger.incidents.get(host) or Incident(0, host)
                yield Case(
                    tracked, verdict, observer.rosters.get(host), incident
                )

    def _is_explained(self, host: str) -> bool:
        marks = self.ledger.marks
        waiting_reserve = (
            host in self.observer.policy.tasks.reserve_hosts
            and not marks.by(MarkKind.ENLISTED, host)
            and self.observer.tracker.hosts[host].service.disabled_by_hand
        )
        return host not in self.ledger.incidents and (
            waiting_reserve or marks.explain_down(host)
        )

    async def _act(self) -> None:
        observer, ledger = self.observer, self.ledger
        await self._crew.follow_lead()
        if not (observer.sees_nova and ledger.leading):
            return
        with contextlib.suppress(JournalError, IncidentClosed):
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

    def _news(self) -> Iterator[Entry]:
        observer, incidents = self.observer, self.ledger.incidents
        tracker, busy = observer.tracker, self._crew.busy
        threshold = float(observer.policy.check.instance_rate)
        for host in sorted((incidents.keys() & tracker.up) - busy.keys()):
            yield entries.closing(host, "returned", "Nova shows it up again")
        for host, decision in self._decisions.items():
            if host in busy or host not in tracker.down:
                continue
            if incident := incidents.get(host):
                verdict = observer.verdicts[host]
                yield from entries.news(incident, verdict, decision, threshold)
            elif not self._is_explained(host):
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
