"""One storage as a whole: who writes to it, and whether it can testify."""

import heapq
import marshal
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Set

from cloudmanager_avail.check.base import Hearing, StorageHealth
from cloudmanager_avail.check.history import Boots, Copies, History
from cloudmanager_avail.check.patrol import IMPAIRED_FOR, LOG, NEVER, Patrol
from cloudmanager_avail.check.pool import Pool
from cloudmanager_avail.check.questions import (
    MARKER,
    Asks,
    Purpose,
    Question,
    Reply,
)
from cloudmanager_avail.check.share import running_in
from cloudmanager_avail.common.log import STORAGE_CAUSES, Fault
from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.model.hearing import Impairment, StorageReport, Unheard
from cloudmanager_avail.model.move import (
    NO_SIGHT,
    NOT_RUNNING,
    NOT_WRITING,
    Sight,
    Verified,
)
from cloudmanager_avail.model.settings import CheckSettings
from cloudmanager_avail.model.verdict import RECORD
from cloudmanager_avail.storage import deadline, record
from cloudmanager_avail.storage.base import StorageDriver, Unreadable
from cloudmanager_avail.storage.record import DomainState, Record
from cloudmanager_avail.storage.sections import Storage

# How many other hosts are read, to show that the storage works.
_OTHERS = 8
# Assumed until their records give their own.
_USUAL_INTERVAL = 2.0
_UNREAD = History()


def storage_pool(driver: StorageDriver) -> Asks[Record]:
    def read(question: Question) -> Record | None:
        if question.host != MARKER:
            return record.fetch(driver.read, question.host)
        driver.check_marker()
        return None

    limits = driver.deadline, driver.READS_AT_ONCE, driver.NO_ANSWER
    return Pool(read, *limits, has_marker=True)


class StoragePatrol(Patrol[Record]):
    def __init__(
        self,
        storage: Storage,
        pool: Asks[Record],
        settings: CheckSettings,
        copies: Copies,
        boots: Boots,
    ) -> None:
        super().__init__(RECORD, pool, settings)
        self.name, self._storage, self._copies = storage.name, storage, copies
        #: By host, its VMs that have crashed.
        self.crashed: dict[str, list[str]] = {}
        self._boots = boots
        #: By host, since when all its VMs have I/O errors; or some run, and
        #: none has.
        self.failing: dict[str, float] = {}
        self.working: dict[str, float] = {}
        self._histories: dict[str, History] = defaultdict(History)
        self._more_ran_at: dict[str, float] = {}
        # Packed, since a cloud may have a million VMs.
        self._domains: dict[str, bytes] = {}
        self._marker: Reply[Record] | None = None
        self._marker_due = NEVER
        self._marker_failed_at: float | None = None
        subject = f"Reading storage {self.name}"
        self._fault = Fault(LOG, subject, STORAGE_CAUSES)
        self._interval = _USUAL_INTERVAL
        #: Of the latest write of any host: a moment before it, and when it was
        #: seen. And whether some host's record has stood still since.
        self._written_after = self._advance_seen_at = NEVER
        self._stalled = False
        self._first_read_at = self._last_read_at = NEVER

    @property
    def mounted(self) -> bool:
        return not (self._marker and self._marker.problem)

    @property
    def awaits_clients(self) -> bool:
        """Whether it was recovering from an outage at the last read."""
        return self.recovering(self._last_read_at)

    def covers(self, host: str) -> bool:
        return host in self._storage.hosts

    def history(self, host: str) -> History:
        return self._histories.get(host) or _UNREAD

    def domains(self, host: str) -> Mapping[str, str]:
        packed = self._domains.get(host)
        return marshal.loads(packed) if packed else {}

    def step(self, now: float) -> None:
        if self.lines:
            self.doubt(now)
        else:
            self._doubted_since = None
        super().step(now)

    def testifies(self, host: str, after: float, now: float) -> bool | None:
        """Could `host` have written here later than `after`?

        None while that is too early to tell.
        """
        since, marker = self._doubted_since, self._marker
        if since is None or marker is None or marker.finished < since:
            return None
        if marker.problem or self.awaits_clients:
            return False
        if self._has_no_other(host):
            return True
        if self._others_are_silent(now):
            return False
        return True if self._written_after >= max(after, since) else None

    def hearing(self, host: str, now: float) -> Hearing:
        seen = self.history(host)
        found = Hearing(
            RECORD,
            self.name,
            needs=f"its agent, and its way to {self.name}",
            age=now - seen.still_since if seen.known else None,
            domains=self.domains(host),
            more_ran_at=self._more_ran_at.get(host),
            written=seen.record.time,
            boot=seen.record.boot,
            interval=seen.record.interval,
            hypervisor_ok=seen.record.hypervisor_ok,
            two_writers=seen.two_writers,
            arming=seen.record.watchdog,
            signature=self._storage.signatures.get(host.lower()),
        )
        if seen.writing:
            found.hears = True
            found.could_condemn = self.mounted and (
                self._has_no_other(host) or self._hears_another(host)
            )
        elif seen.settled:
            found.hears, found.problem = False, seen.problem or Unheard.STOPPED
            found.detail = seen.detail or "its record has stopped"
        return found

    def impaired(self) -> Iterator[tuple[str, Impairment]]:
        works_since: dict[str, float] = {}
        for host in self.heard & self.working.keys() if self.failing else ():
            store, since = self.history(host).shown.store, self.working[host]
            works_since[store] = min(since, works_since.get(store, since))
        text = "all its VMs have I/O errors, while another host's have none"
        for host, since in self.failing.items():
            seen = self.history(host)
            both = max(since, works_since.get(seen.shown.store, math.inf))
            sure = seen.writing and not seen.two_writers
            if sure and seen.seen_at >= both + IMPAIRED_FOR:
                yield host, Impairment(since, text)

    def sight(self, vm: str, host: str) -> Sight:
        seen = self.history(host)
        if self.trouble(host):
            return NO_SIGHT
        if not seen.writing:
            return Sight(Verified.PENDING)
        if (state := self.domains(host).get(vm)) != DomainState.RUNNING:
            text = f"its VM is {one_line(state or 'missing', 20)} on {host}"
            return Sight(Verified.NO, text, NOT_RUNNING)
        if seen.record.unwritten is None:
            text = "it runs, but the agent does not tell whether it writes"
            return Sight(Verified.UNKNOWN, text)
        if vm in seen.record.unwritten:
            text = "it runs, but has not written to its disk"
            return Sight(Verified.NO, text, NOT_WRITING)
        return Sight(Verified.YES, "it runs, and has written to its disk")

    def trouble(self, host: str) -> tuple[str, str] | None:
        seen = self.history(host)
        if seen.settled:
            why = f"its record is {seen.problem or 'not advancing'}"
        elif seen.two_writers:
            why = "two agents write its record"
        elif not seen.record.hypervisor_ok:
            why = "its hypervisor is silent"
        else:
            return None
        return Unheard.SILENT, f"on {self.name} {why}"

    def health(self, now: float) -> StorageHealth:
        seen = list(map(self.history, self.running))
        ages = (now - each.still_since for each in seen if each.known)
        return StorageHealth(
            self.name,
            mounted=self.mounted,
            silent_hosts=sum(each.settled for each in seen),
            oldest_record_age=max(ages, default=0),
            slowest_read=max((each.took for each in seen), default=0),
        )

    def report(self, hosts: Set[str]) -> StorageReport:
        """It blocks. `hosts` are in lower case."""
        driver = self._storage.open_without_keys()
        advice = self.name, driver.how_to_read, driver.how_to_write
        try:
            names = set(deadline.within(driver, driver.hosts))
            complaints = deadline.within(driver, driver.complaints)
        except Unreadable as error:
            return StorageReport(*advice, str(error))
        strangers = {n.partition(".")[0]: n for n in sorted(names - hosts)}
        return StorageReport(*advice, "", complaints, strangers)

    def _due(self, now: float) -> Iterator[tuple[str, Purpose]]:
        in_doubt = self._doubted_since is not None and now >= self._others_due
        if in_doubt or now >= self._marker_due:
            self._marker_due = now + self.settings.patrol_interval
            yield MARKER, Purpose.TESTIMONY
        yield from super()._due(now)

    def _pace(self, host: str) -> float:
        """The second read comes early, since only it can show an advance."""
        slow, known = self.settings.patrol_interval, host in self._histories
        return slow if known else min(self.settings.delay, slow)

    def _question(self, host: str, purpose: Purpose) -> Question | None:
        on_its_line = purpose is Purpose.PATROL and host in self.lines
        return None if on_its_line else Question(host, (), purpose)

    def _asked_at(self, host: str) -> float:
        return self.history(host).read_at

    def _others(self) -> list[str]:
        chosen = heapq.nlargest(
            _OTHERS,
            self.running,
            key=lambda host: (self.history(host).written_after, host),
        )
        intervals = (self.history(host).record.interval for host in chosen)
        self._interval = max(intervals, default=0) or _USUAL_INTERVAL
        return chosen

    def _add(self, reply: Reply[Record]) -> None:
        if self._first_read_at == NEVER:
            self._first_read_at = reply.started
        self._last_read_at = reply.finished
        if (host := reply.question.host) == MARKER:
            self._add_marker(reply)
            return
        seen = self._histories[host]
        before, last_at = seen.shown, seen.still_since
        advanced = seen.add(reply)
        if seen.shown != before:
            self.newly_shown.add(host)
        if reply.answer and not seen.behind:
            self._take_domains(host, reply.answer.domains, advanced, last_at)
        (self.heard.add if seen.writing else self.heard.discard)(host)
        if advanced:
            self._note_advance(reply.finished)
            self._written_after = max(self._written_after, seen.written_after)
            self.fallen_silent.pop(host, None)
        elif host in self.running and (seen.stale or seen.problem):
            self._stalled = True
            if seen.heard_until > NEVER:
                self.fallen_silent[host] = seen.heard_until

    def _add_marker(self, read: Reply[Record]) -> None:
        self._marker, failed_at = read, self._marker_failed_at
        if read.problem:
            self._fault.start(read.detail)
            if failed_at is None:
                self._marker_failed_at = read.started
        elif failed_at is not None:
            self._fault.end()
            self._marker_failed_at = None
            self._outage_ended(read.finished, failed_at)

    def _take_domains(
        self,
        host: str,
        domains: Mapping[str, str],
        advanced: bool,
        last_at: float,
    ) -> None:
        """`last_at` is when the record before this one was first seen."""
        seen, packed = self.history(host), marshal.dumps(dict(domains))
        if packed != self._domains.get(host):
            old = self.domains(host)
            self._copies.changed(host, old.keys() - domains)
            if running_in(old) - running_in(domains):
                self._more_ran_at[host] = last_at
            self._domains[host] = packed
            self._take_states(host, domains, seen.seen_at)
        self._boots.note(host, seen, self._domains[host], advanced)
        if advanced and not seen.two_writers and self._copies.wants(host):
            running = running_in(domains)
            self._copies.note(
                host, running, seen.asked_after, seen.still_since
            )

    def _take_states(
        self, host: str, domains: Mapping[str, str], now: float
    ) -> None:
        states = set(domains.values())
        self.crashed.pop(host, None)
        if DomainState.CRASHED in states:
            self.crashed[host] = [
                vm for vm in domains if domains[vm] == DomainState.CRASHED
            ]
        fails, runs = (
            DomainState.IO_ERROR in states,
            DomainState.RUNNING in states,
        )
        for since, holds in (
            (self.failing, fails and not runs),
            (self.working, runs and not fails),
        ):
            if holds:
                since.setdefault(host, now)
            else:
                since.pop(host, None)

    def _note_advance(self, now: float) -> None:
        """With no stall, a gap only means that nobody was reading."""
        last = max(self._advance_seen_at, self._first_read_at)
        usual = max(self.settings.patrol_interval, self._patience)
        overdue = now - last > 1.5 * usual or self._others_are_silent(now)
        if self._stalled and overdue:
            self._outage_ended(now, last)
        self._advance_seen_at, self._stalled = now, False

    def _has_no_other(self, host: str) -> bool:
        return len(self.running) == (host in self.running)

    def _others_are_silent(self, now: float) -> bool:
        if self._doubted_since is None:
            return False
        since = max(self._advance_seen_at, self._doubted_since)
        return self._vigil.since(since, now) > self._patience

    @property
    def _patience(self) -> float:
        return record.STILL_INTERVALS * self._interval + 2 * self.period
