"""Whether a signed record is news, or was kept by someone and put back."""

import math

from cloudmanager_avail.storage.record import Problem, Unreadable
from cloudmanager_avail.storage.signature import SERIALS_PER_SECOND, Stamp


class Succession:
    """The validly signed records of one host on one storage, as read.

    A change is taken for a write since the last read, so the new record must
    have been signed since then. Either the wall clocks show that, or the
    serial does, which runs on evenly when one of those clocks is set.
    """

    def __init__(self, tolerance: float) -> None:
        self._tolerance = tolerance
        #: Of the newest record, and when a read last began to see it.
        self._serial = -1
        self._seen_at: float | None = None
        self._timely = False
        self._refusal = ""
        #: The latest wall time of any record that was timely by it.
        self._latest = -1
        #: When the serial was 0, on the reader's monotonic clock.
        self._origin = math.inf

    def take(
        self, stamp: Stamp, started: float, now: float, wall: float
    ) -> bool:
        """Return whether the record is timely, or raise Unreadable.

        The first one may be of any age, since that is what a dead host leaves.
        `started` and `now` are monotonic, and `wall` is the time of day now.
        """
        if stamp.serial != self._serial:
            self._take_new(stamp, started, now, wall)
        self._seen_at = started
        if self._refusal:
            raise Unreadable(Problem.OUT_OF_DATE, self._refusal)
        return self._timely

    def _take_new(
        self, stamp: Stamp, started: float, now: float, wall: float
    ) -> None:
        since = started if self._seen_at is None else self._seen_at
        earliest, latest = since - self._tolerance, now + self._tolerance
        age, count = wall - stamp.at, stamp.serial / SERIALS_PER_SECOND
        by_clock = earliest <= now - age <= latest
        by_count = earliest <= self._origin + count <= latest
        # A host that has lost count is still known by its clock.
        later = by_clock and stamp.at > self._latest
        if stamp.serial < self._serial and not later:
            raise Unreadable(
                Problem.REPLAYED, "the record is older than one read before"
            )
        if later:
            self._latest = stamp.at
        if by_clock and not by_count:
            self._origin = now - age - count
        self._serial, self._timely = stamp.serial, by_clock or by_count
        self._refusal = ""
        if not self._timely and self._seen_at is not None:
            side = "behind" if age > 0 else "ahead of"
            self._refusal = (
                f"the record has changed, but its time is {abs(age):.0f} s "
                f"{side} this machine's"
            )
