"""One storage as a whole: who writes to it, and whether it can testify."""

import heapq
from collections.abc import Iterator, Set

from cloudmanager_avail.check.base import StorageHealth
from cloudmanager_avail.check.trail import NEVER, Trail
from cloudmanager_avail.conf.check import CheckSettings
from cloudmanager_avail.storage.reader import MARKER, Read
from cloudmanager_avail.storage.record import STILL_INTERVALS

WITNESSES = 8
# Assumed until some witness's record gives its own.
_USUAL_INTERVAL = 2.0


class Survey:
    """Patrols the running hosts slowly, and a few of them fast when asked."""

    def __init__(self, settings: CheckSettings) -> None:
        self.settings = settings
        self.trails: dict[str, Trail] = {}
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
        if read.host == MARKER:
            self.marker = read
            return
        trail = self.trails.setdefault(read.host, Trail())
        if trail.add(read):
            self._written_after = max(self._written_after, trail.written_after)
            self._advance_seen_at = read.finished

    def testifies(self, host: str, after: float, now: float) -> bool | None:
        """Could `host` have written here later than `after`?

        None while that is too early to tell.
        """
        since = self._asked_since
        if since is None or self.marker is None:
            return None
        if self.marker.finished < since:
            return None
        if self.marker.problem:
            return False
        if len(self._running) == (host in self._running):
            return True
        patience = (
            STILL_INTERVALS * self._witness_interval + 2 * self._witness_period
        )
        if now - max(self._advance_seen_at, since) > patience:
            return False
        return True if self._written_after >= max(after, since) else None

    def silence(self, host: str) -> str | None:
        """Return why the patrol does not hear the host, if it does not."""
        trail = self.trails.get(host) or Trail()
        if trail.settled:
            return f"its record is {trail.problem or 'not advancing'}"
        if trail.two_writers:
            return "two agents write its record"
        return None if trail.hypervisor_ok else "its hypervisor is silent"

    def health(self, name: str, now: float) -> StorageHealth:
        trails = [self.trails[h] for h in self._running if h in self.trails]
        return StorageHealth(
            name,
            mounted=not (self.marker and self.marker.problem),
            silent_hosts=sum(trail.settled for trail in trails),
            oldest_record_age=max(
                (now - t.still_since for t in trails if t.run), default=0
            ),
            slowest_read=max((trail.took for trail in trails), default=0),
        )

    @property
    def _witness_period(self) -> float:
        return min(self.settings.delay, 1.0)

    def _pace(self, host: str) -> float:
        """The second read comes early, since only it can show an advance."""
        slow = self.settings.patrol_interval
        return slow if host in self.trails else min(self.settings.delay, slow)

    def _witnesses(self) -> list[str]:
        """Choose the hosts that were last seen to write."""
        unread = Trail()
        chosen = heapq.nlargest(
            WITNESSES,
            self._running,
            key=lambda host: (
                self.trails.get(host, unread).written_after,
                host,
            ),
        )
        intervals = (self.trails.get(host, unread).interval for host in chosen)
        self._witness_interval = max(intervals, default=0) or _USUAL_INTERVAL
        return chosen
