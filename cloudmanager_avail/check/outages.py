"""When a path was out, and so for how long its clients may stay away."""

from cloudmanager_avail.storage.reader import Read


class Outages:
    """Clients double their wait after each failed try.

    So after an outage the last of them can stay away for as long again, while
    the first is writing already.
    """

    def __init__(self) -> None:
        #: The end and the length of each outage that may still matter.
        self._recent: list[tuple[float, float]] = []
        self._marker_failed_at: float | None = None
        self._stalled = False

    def aftermath(self, now: float, longest: float) -> bool:
        """Whether one has ended so lately that a client may still be away."""
        self._recent = self._recent and [
            (ended, lasted)
            for ended, lasted in self._recent
            if now < ended + min(lasted, longest)
        ]
        return bool(self._recent)

    def ended(self, now: float, lasted: float) -> None:
        self._recent.append((now, lasted))

    def marker_read(self, read: Read) -> None:
        failed_at = self._marker_failed_at
        if read.problem and failed_at is None:
            self._marker_failed_at = read.started
        elif not read.problem and failed_at is not None:
            self._marker_failed_at = None
            self.ended(read.finished, read.finished - failed_at)

    def writer_stalled(self) -> None:
        self._stalled = True

    def writer_advanced(self, now: float, gap: float) -> None:
        """`gap`: for how long none did, or 0 if no longer than is usual.

        With no stall, a gap only means that the controller was not reading.
        """
        if self._stalled and gap:
            self.ended(now, gap)
        self._stalled = False
