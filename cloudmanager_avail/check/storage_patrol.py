"""One storage as a whole: who writes to it, and whether it can testify."""

import heapq
from collections.abc import Iterator, Set

from cloudmanager_avail.check.base import StorageHealth
from cloudmanager_avail.check.outages import Outages
from cloudmanager_avail.check.record_history import NEVER, RecordHistory
from cloudmanager_avail.model.settings import CheckSettings
from cloudmanager_avail.storage.reader import MARKER, Read
from cloudmanager_avail.storage.record import (
    STILL_INTERVALS,
    DomainState,
    Record,
)

WITNESSES = 8
# Assumed until some witness's record gives its own.
_USUAL_INTERVAL = 2.0
_UNREAD = RecordHistory()


class StoragePatrol:
    """Patrols the running hosts slowly, and a few of them fast when asked."""

    def __init__(self, settings: CheckSettings) -> None:
        self.settings = settings
        self._histories: dict[str, RecordHistory] = {}
        self.marker: Read | None = None
        self._running: Set[str] = frozenset()
        self._patrol: list[tuple[float, str]] = []
        self._on_patrol: set[str] = set()
        self._witness_interval = _USUAL_INTERVAL
        self._witnesses_due = NEVER
        self._marker_due = NEVER
        self._asked_since: float | None = None
        self._written_after = NEVER
        self._advance_seen_at = NEVER
        self._first_read_at: float | None = None
        self._outages = Outages()
        #: It is back from an outage, but some of its clients may not be.
        self.recovering = False
        #: Hosts whose record has stopped, each with its `heard_until`.
        self.fallen_silent: dict[str, float] = {}
        #: If this is not None, it gets each host's VMs that have crashed.
        self.crashed: dict[str, list[str]] | None = None

    def expect(self, running: Set[str], now: float) -> None:
        """Set the assigned hosts that are known to be running."""
        self._running = running
        for host in sorted(running - self._on_patrol):
            self._on_patrol.add(host)
            heapq.heappush(self._patrol, (now, host))

    def wanted(self, asked: bool, now: float) -> Iterator[str]:
        """Yield what to read now. `asked`: some host needs testimony."""
        if not asked:
            self._asked_since = None
        elif self._asked_since is None:
            self._asked_since = now
        if asked and now >= self._witnesses_due:
            self._witnesses_due = now + self._witness_period
            self._marker_due = now
            yield from self._witnesses()
        if now >= self._marker_due:
            self._marker_due = now + self.settings.patrol_interval
            yield MARKER
        while self._patrol and self._patrol[0][0] <= now:
            _, host = heapq.heappop(self._patrol)
            if host in self._running:
                heapq.heappush(self._patrol, (now + self._pace(host), host))
                yield host
            else:
                self._on_patrol.remove(host)

    def add(self, read: Read) -> None:
        if self._first_read_at is None:
            self._first_read_at = read.started
        if read.host == MARKER:
            self.marker = read
            self._outages.marker_read(read)
        else:
            self._add_record(read)
        self.recovering = self._outages.aftermath(
            read.finished, self.settings.blind_grace
        )

    def history(self, host: str) -> RecordHistory:
        return self._histories.get(host) or _UNREAD

    def testifies(self, host: str, after: float, now: float) -> bool | None:
        """Could `host` have written here later than `after`?

        None while that is too early to tell.
        """
        since = self._asked_since
        if since is None or self.marker is None:
            return None
        if self.marker.finished < since:
            return None
        if self.marker.problem or self.recovering:
            return False
        if len(self._running) == (host in self._running):
            return True
        if self._witnesses_are_silent(now):
            return False
        return True if self._written_after >= max(after, since) else None

    def silence(self, host: str) -> str | None:
        """Return why the patrol does not hear the host, if it does not."""
        history = self.history(host)
        if history.settled:
            return f"its record is {history.problem or 'not advancing'}"
        if history.two_writers:
            return "two agents write its record"
        return None if history.hypervisor_ok else "its hypervisor is silent"

    def health(self, name: str, now: float) -> StorageHealth:
        seen = list(map(self.history, self._running))
        ages = (now - each.still_since for each in seen if each.run)
        return StorageHealth(
            name,
            mounted=not (self.marker and self.marker.problem),
            silent_hosts=sum(each.settled for each in seen),
            oldest_record_age=max(ages, default=0),
            slowest_read=max((each.took for each in seen), default=0),
        )

    @property
    def _witness_period(self) -> float:
        return min(self.settings.delay, 1.0)

    def _add_record(self, read: Read) -> None:
        seen = self._histories.setdefault(read.host, RecordHistory())
        if seen.add(read):
            now = read.finished
            self._outages.writer_advanced(now, self._unusual_gap(now))
            self._written_after = max(self._written_after, seen.written_after)
            self._advance_seen_at = now
            self.fallen_silent.pop(read.host, None)
            if self.crashed is not None and read.record:
                self._note_crashes(self.crashed, read.host, read.record)
        elif read.host in self._running and (seen.stale or seen.problem):
            self._outages.writer_stalled()
            if seen.heard_until > NEVER:
                self.fallen_silent[read.host] = seen.heard_until

    def _note_crashes(
        self, crashed: dict[str, list[str]], host: str, record: Record
    ) -> None:
        states = record.domains
        crashed.pop(host, None)
        if DomainState.CRASHED in states.values():
            crashed[host] = [
                d for d in states if states[d] == DomainState.CRASHED
            ]

    def _unusual_gap(self, now: float) -> float:
        """Return the time since the last advance, if one is overdue."""
        assert self._first_read_at is not None
        gap = now - max(self._advance_seen_at, self._first_read_at)
        missed_a_round = gap > 1.5 * max(
            self.settings.patrol_interval, self._patience
        )
        return gap if missed_a_round or self._witnesses_are_silent(now) else 0

    def _witnesses_are_silent(self, now: float) -> bool:
        since = self._asked_since
        return (
            since is not None
            and now - max(self._advance_seen_at, since) > self._patience
        )

    @property
    def _patience(self) -> float:
        return (
            STILL_INTERVALS * self._witness_interval + 2 * self._witness_period
        )

    def _pace(self, host: str) -> float:
        """The second read comes early, since only it can show an advance."""
        slow = self.settings.patrol_interval
        known = host in self._histories
        return slow if known else min(self.settings.delay, slow)

    def _witnesses(self) -> list[str]:
        """Choose the hosts that were last seen to write."""
        chosen = heapq.nlargest(
            WITNESSES,
            self._running,
            key=lambda host: (self.history(host).written_after, host),
        )
        intervals = (self.history(host).interval for host in chosen)
        self._witness_interval = max(intervals, default=0) or _USUAL_INTERVAL
        return chosen
