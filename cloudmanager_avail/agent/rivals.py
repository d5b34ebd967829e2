"""Whether another agent writes this host's record on one storage."""

import math

from cloudmanager_avail.storage.record import Record

# Long enough for the other machine to reboot and write again.
CONTESTED_FOR = 600


class Rivals:
    def __init__(self, run: str) -> None:
        self._run = run
        self._written = False
        #: What was there before this run wrote.
        self._inherited: Record | None = None
        self._seen_at = -math.inf

    def saw(self, found: Record, now: float) -> None:
        """Take the record that was there just before a write."""
        if found.run == self._run:
            return
        if self._inherited is None and not self._written:
            self._inherited = found
        old = self._inherited
        # The run before a restart may have had one write under way.
        if (
            not old
            or found.run != old.run
            or found.sequence > old.sequence + 1
        ):
            self._seen_at = now

    def wrote(self) -> None:
        self._written = True

    def contested(self, now: float) -> bool:
        return now - self._seen_at < CONTESTED_FOR
