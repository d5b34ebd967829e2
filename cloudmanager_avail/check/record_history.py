"""What successive reads of one record on one storage have shown."""

import math
from dataclasses import dataclass

from cloudmanager_avail.model.lease import Arming
from cloudmanager_avail.storage.reader import Read
from cloudmanager_avail.storage.record import STILL_INTERVALS, Problem

NEVER = -math.inf
# Two agents that write almost in step are seldom both seen.
_TWO_WRITERS_FOR = 600


@dataclass(slots=True)
class RecordHistory:
    """All times are the reader's own: no clocks are compared."""

    #: When the last read began, and what was wrong with it.
    read_at: float = NEVER
    problem: Problem | None = None
    failures: int = 0
    took: float = 0
    #: When the first of the latest hung reads in a row began.
    hung_since: float | None = None
    #: Of the newest valid record.
    run: str | None = None
    sequence: int = 0
    interval: float = 0
    hypervisor_ok: bool = True
    boot: str | None = None
    watchdog: Arming | None = None
    #: Whether the last read gave an older record than that.
    behind: bool = False
    #: When that record was first seen, and when a read last began to see it.
    still_since: float = NEVER
    seen_at: float = NEVER
    #: It was written between these two moments; NEVER if it was not seen to
    #: replace another.
    written_after: float = NEVER
    written_before: float = NEVER
    #: The run before this one, and when one was last seen to come back. A
    #: restart changes the run once; only a second agent changes it back.
    earlier_run: str | None = None
    run_returned_at: float = NEVER
    #: Whether the agent itself says that another writes its record.
    contested: bool = False

    def add(self, read: Read) -> bool:
        """Return whether the read showed the record advance."""
        self.read_at, self.problem = read.started, read.problem
        self.took = read.finished - read.started
        if read.problem is not Problem.HUNG:
            self.hung_since = None
        elif self.hung_since is None:
            self.hung_since = read.started
        record = read.record
        if record is None:
            self.failures += 1
            return False
        self.failures = 0
        same_run = record.run == self.run
        # A lower number is old data served again, not a write.
        changed = not same_run or record.sequence > self.sequence
        self.behind = same_run and record.sequence < self.sequence
        advanced = changed and self.run is not None
        if advanced:
            self.written_after = self.seen_at
            self.written_before = read.finished
            if same_run:
                writes = record.sequence - self.sequence
                by_count = self.still_since + (writes + 1) * record.interval
                self.written_before = min(
                    read.finished, max(by_count, self.seen_at)
                )
        if not same_run:
            if record.run == self.earlier_run:
                self.run_returned_at = read.finished
            self.earlier_run = self.run
        if changed:
            self.run, self.sequence = record.run, record.sequence
            self.contested = record.contested
            self.boot, self.watchdog = record.boot, record.watchdog
            self.hypervisor_ok = record.hypervisor_ok
            self.interval, self.still_since = record.interval, read.finished
        self.seen_at = read.started
        return advanced

    @property
    def stale_at(self) -> float:
        """When the record will have stood still for long enough."""
        return self.still_since + STILL_INTERVALS * self.interval

    @property
    def writing(self) -> bool:
        return self.written_after > NEVER and self.read_at < self.stale_at

    @property
    def stale(self) -> bool:
        return self.run is not None and self.seen_at >= self.stale_at

    @property
    def settled(self) -> bool:
        """Stale, or unreadable; one bad read decides nothing."""
        return self.stale or (self.failures >= 2 and not self.writing)

    @property
    def two_writers(self) -> bool:
        recently = self.read_at < self.run_returned_at + _TWO_WRITERS_FOR
        return self.contested or recently

    @property
    def heard_until(self) -> float:
        return self.written_before + STILL_INTERVALS * self.interval
