"""The controller: observes always, and decides and acts while it leads."""

import asyncio
import contextlib
import itertools
import logging
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence

from cloudmanager_avail.check.base import CheckDriver, Kind
from cloudmanager_avail.check.runner import TICK, Checker
from cloudmanager_avail.common.background import now, together
from cloudmanager_avail.common.log import Fault
from cloudmanager_avail.compute.bus import Bus
from cloudmanager_avail.compute.calls import NovaCalls
from cloudmanager_avail.compute.nova import Nova
from cloudmanager_avail.db.leader import LeaderJournal
from cloudmanager_avail.db.rows import utc_now
from cloudmanager_avail.db.store import JournalStore
from cloudmanager_avail.decision import entries
from cloudmanager_avail.decision.case import Case
from cloudmanager_avail.decision.flag_expiry import FlagExpiry, HeardFlags
from cloudmanager_avail.decision.guard import Action, Guard, StillUp
from cloudmanager_avail.decision.origins import Origins, Signs, Taken
from cloudmanager_avail.decision.protection import is_waiting_reserve
from cloudmanager_avail.decision.tracker import Tracked
from cloudmanager_avail.errors import IncidentClosed, JournalError
from cloudmanager_avail.fencing.cluster import Cluster
from cloudmanager_avail.fencing.device_patrol import DevicePatrol
from cloudmanager_avail.fencing.dumps import Announcements, DumpWait
from cloudmanager_avail.fencing.methods import boot_heard
from cloudmanager_avail.fencing.permits import Means
from cloudmanager_avail.model.flags import FlagKind
from cloudmanager_avail.model.incident import Entry, Incident, State
from cloudmanager_avail.model.settings import Policy
from cloudmanager_avail.observation.observer import Observer
from cloudmanager_avail.operations.leader import describe
from cloudmanager_avail.power.devices import Devices
from cloudmanager_avail.recovery.supervisor import Supervisor
from cloudmanager_avail.storage.sections import Storage

LOG = logging.getLogger(__name__)
# A bus outage opens thousands of incidents; the lease must not wait for all.
_ENTRIES_PER_TICK = 1000
_NOTE_EVERY = 5


class Controller:
    def __init__(
        self,
        policy: Policy,
        nova: Nova,
        driver: CheckDriver,
        devices: Devices,
        store: JournalStore,
        storages: Sequence[Storage] = (),
        cluster: Cluster | None = None,
        dumps: Announcements | None = None,
        bus: Bus | None = None,
    ) -> None:
        checker = Checker(driver, policy.check.verdict_timeout)
        self.journal = journal = LeaderJournal(store, policy.journal)
        self.observer = observer = Observer(
            policy, nova, checker, lambda: journal.flags
        )
        self.guard = Guard()
        self.patrol = DevicePatrol(devices, observer, self.journal)
        #: When each loop last ended a pass.
        self.passes: dict[str, float] = {}
        self._storages = storages
        self._origins = Origins()
        self._flag_expiry = FlagExpiry()
        self._heard_flags = HeardFlags()
        self._notes_due = 0.0
        self._recalled_in: int | None = None
        self._published_in: int | None = None
        self._epoch: int | None = None
        self._open: set[str] = set()
        self._led_since = 0.0
        self._closed_at: dict[str, float] = {}
        #: By host, the end of its hold as we have last journalled it.
        self._dues: dict[str, float | None] = {}
        self.means = Means(
            observer,
            journal,
            self.guard,
            NovaCalls(nova),
            self.patrol,
            cluster,
            DumpWait(dumps, policy.fencing.kdump_wait),
            bus,
            self._check,
        )
        self.supervisor = Supervisor(self.means)

    async def run(self) -> None:
        """Run until cancelled."""
        try:
            await together(
                self.observer.poll_forever(),
                self.observer.list_forever(),
                self.observer.list_for_driver_forever(),
                self.observer.find_ironic_forever(),
                self.observer.follow_aggregates_forever(),
                self.journal.run(),
                self.supervisor.run(),
                self._repeat("Checking", self._check, _pause_after_checking),
                self._repeat("Deciding", self._act, self._pause_after_acting),
            )
        finally:
            await self.supervisor.stop_all()
            await self.journal.resign()

    def reconfigure(self, policy: Policy, devices: Devices) -> None:
        self.observer.membership.configure(policy)
        self.observer.checker.timeout = policy.check.verdict_timeout
        self.patrol.reconfigure(devices)
        self._published_in = None

    async def _check(self) -> None:
        """Never waits, so that verdicts and decisions are always current."""
        observer, journal = self.observer, self.journal
        try:
            added = journal.flags.hosts(FlagKind.RESERVE)
            observer.membership.take_reserves(added)
            if journal.leading and self._recalled_in != journal.epoch:
                self._recalled_in = journal.epoch
                observer.membership.recall(journal.flags.shown)
            taken = self._take_down()
            observer.check(self._is_explained, self.supervisor.busy, taken)
            if not (observer.sees_nova and journal.leading):
                self.guard.decisions = {}
                return
            tracker, incidents = observer.tracker, journal.incidents.values()
            self.guard.review(
                self._cases(tracker.down),
                [each for each in incidents if each.host not in tracker.hosts],
                observer.policy,
                journal.flags,
                now(),
                StillUp(
                    self._cases(tracker.suspect),
                    tracker.oldest_report,
                    bool(tracker.up),
                ),
            )
        except Exception:
            self.guard.decisions = {}
            raise

    def _take_down(self) -> Mapping[str, Taken]:
        journal, checker = self.journal, self.observer.checker
        tracker, moment, taken = self.observer.tracker, now(), {}
        impaired = checker.impaired(moment)
        if journal.leading:
            silent = checker.fallen_silent() if self.patrol.gone_off else {}
            dark = {
                host: silent[host]
                for host in self.patrol.gone_off & silent.keys()
                if not any(each.hears for each in checker.heard(host, moment))
            }
            signs = Signs(impaired, dark, self.supervisor.busy)
            known = tracker, journal.incidents, journal.flags
            taken = self._origins.review(*known, signs, moment)
        tracker.take_down({h: x.origin for h, x in taken.items()}, moment)
        return taken

    def _cases(self, hosts: Mapping[str, Tracked]) -> list[Case]:
        observer, incidents = self.observer, self.journal.incidents
        # With another method, an approval may be enough after all.
        only_power = observer.policy.fencing.only_power
        faults = self.patrol.faults if only_power else {}
        return [
            Case(
                hosts[host],
                verdict,
                observer.summaries.get(host),
                incidents.get(host) or Incident(0, host),
                faults.get(host, ""),
                self.patrol.reads_off.get(host),
            )
            for host, verdict in observer.verdicts.items()
            if host in hosts
        ]

    def _is_explained(self, host: str) -> bool:
        flags, observer = self.journal.flags, self.observer
        service = observer.tracker.hosts[host].service
        reserves = observer.policy.tasks.reserve_hosts
        return host not in self.journal.incidents and (
            is_waiting_reserve(service, reserves, flags)
            or flags.explain_down(host)
        )

    async def _act(self) -> None:
        observer, journal = self.observer, self.journal
        await self.supervisor.follow_lead()
        observer.gives_way &= journal.leading and observer.sees_nova
        if not journal.leading:
            return
        with contextlib.suppress(JournalError, IncidentClosed):
            await self._publish_settings()
            self._note_closed_incidents()
            if not observer.sees_nova:
                return
            if journal.incidents or self.guard.decisions:
                await self._follow_decisions()
            added = journal.flags.hosts(FlagKind.RESERVE)
            observer.membership.take_reserves(added)
            reserves = observer.policy.tasks.reserve_hosts
            for change in list(
                self._flag_expiry.changes(
                    journal.flags, observer.tracker, reserves, now(), utc_now
                )
            ):
                await journal.change_flag(*change)
            if now() >= self._notes_due:
                self._notes_due = now() + _NOTE_EVERY
                if observer.policy.check.hold_unheard:
                    await self._note_who_is_heard()
                await self._note_what_is_shown()

    async def _follow_decisions(self) -> None:
        journal = self.journal
        # An order may have come since the last check.
        self._take_down()
        if news := list(itertools.islice(self._news(), _ENTRIES_PER_TICK)):
            decisions = self.guard.decisions
            await journal.write(*news)
            timed = (x.host for x in news if "waits" in (x.data or ()))
            self._dues |= {host: decisions[host].due for host in timed}
        self.observer.gives_way = len(news) == _ENTRIES_PER_TICK
        for host, decision in self.guard.decisions.items():
            acts = decision.action in (Action.RECOVER, Action.RESUME)
            incident = journal.incidents.get(host)
            # The verdict goes into the journal before anything follows.
            if (
                acts
                and incident
                and (incident.fenced or incident.verdict != Kind.PENDING)
            ):
                self.supervisor.start(incident)
        for host in sorted(self._up_but_blocklisted()):
            if self.observer.policy.may_evacuate(host):
                self.supervisor.start(journal.incidents[host])

    def _up_but_blocklisted(self) -> set[str]:
        """Nova shows these up, but their VMs cannot reach their disks."""
        incidents = self.journal.incidents
        return {
            host
            for host in incidents.keys() & self.observer.tracker.up
            if incidents[host].blocklisted and incidents[host].moving
        }

    async def _note_who_is_heard(self) -> None:
        observer, journal = self.observer, self.journal
        changes = self._heard_flags.changes(
            journal.flags,
            observer.tracker,
            observer.checker.driver.readiness(now()).heard,
            2 * observer.policy.check.delay,
            now(),
        )
        if some := dict(itertools.islice(changes.items(), _ENTRIES_PER_TICK)):
            words = {host: "" if yes else None for host, yes in some.items()}
            await journal.set_flags(FlagKind.HEARD, words)

    async def _note_what_is_shown(self) -> None:
        """A successor must know it of a host that is empty or off by then."""
        shown, known = self.observer.membership.shown, self.journal.flags.shown
        new = (each for each in shown.items() if each[1] != known.get(each[0]))
        some = list(itertools.islice(new, _ENTRIES_PER_TICK))
        if some:
            stores = {host: each.store for host, each in some}
            machines = {host: " ".join(each.machine) for host, each in some}
            await self.journal.set_flags(FlagKind.STORE, stores)
            await self.journal.set_flags(FlagKind.MACHINE, machines)

    async def _publish_settings(self) -> None:
        if self._published_in != (epoch := self.journal.epoch):
            policy = self.observer.membership.configured
            settings = describe(policy, self._storages, self.patrol.devices)
            await self.journal.publish(settings)
            if policy is self.observer.membership.configured:
                self._published_in = epoch

    def _note_closed_incidents(self) -> None:
        """A poll from before `host restore` must not open a new incident."""
        if self._epoch != self.journal.epoch:
            self._epoch, self._led_since = self.journal.epoch, now()
            self._dues = {}
        still_open = set(self.journal.incidents)
        self._closed_at |= dict.fromkeys(self._open - still_open, now())
        self._open = still_open

    def _is_new(self, host: str) -> bool:
        closed_at = max(self._closed_at.get(host, 0), self._led_since)
        polled_since = self.observer.seen_at >= closed_at
        return polled_since and not self._is_explained(host)

    def _news(self) -> Iterator[Entry]:
        observer, incidents = self.observer, self.journal.incidents
        tracker, busy = observer.tracker, self.supervisor.busy
        policy = observer.policy
        returned = (incidents.keys() & tracker.up) - busy.keys()
        for host in sorted(returned and returned - self._up_but_blocklisted()):
            # It was up all along, and another machine may have been cut.
            found = incidents[host]
            if not (found.origin and found.state is State.HALTED):
                yield entries.of_return(found)
        for host in sorted((incidents.keys() & observer.ironic) - busy.keys()):
            yield entries.closing(host, "ironic", "it manages Ironic's nodes")
        for host, decision in self.guard.decisions.items():
            if host in busy or host not in tracker.down:
                continue
            if incident := incidents.get(host):
                verdict = observer.verdicts[host]
                told = self._dues.get(host)
                yield from entries.news(
                    incident, verdict, decision, policy, now(), told
                )
            elif self._is_new(host):
                yield self._opening(tracker.down[host])

    def _opening(self, tracked: Tracked) -> Entry:
        observer, host = self.observer, tracked.service.host
        ill = (
            observer.checker.impaired(now()).get(host)
            if tracked.taken
            else None
        )
        boot, ill_for = boot_heard(observer, host), ill and now() - ill.since
        return entries.opening(tracked, boot, observer.policy, ill_for)

    async def _repeat(
        self,
        subject: str,
        step: Callable[[], Awaitable[None]],
        pause: Callable[[float], float],
    ) -> None:
        fault = Fault(LOG, subject)
        self.passes[subject] = now()
        while True:
            began = now()
            with fault.catching():
                await step()
                self.passes[subject] = now()
            await asyncio.sleep(pause(now() - began))

    def _pause_after_acting(self, _spent: float) -> float:
        """Time spent waiting for the journal is no reason to rest."""
        many = len(self.guard.decisions) > _ENTRIES_PER_TICK
        return 1 if many and not self.observer.gives_way else TICK


def _pause_after_checking(spent: float) -> float:
    """With thousands of hosts down, leave the other threads their share."""
    return TICK if spent < TICK else min(2 * spent, 2)
