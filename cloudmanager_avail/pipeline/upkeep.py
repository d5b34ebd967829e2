"""Marks that end by themselves: one power operation explains one down."""

from collections.abc import Iterator

from cloudmanager_avail.hosts import HostSet
from cloudmanager_avail.incident import MarkKind, Marks
from cloudmanager_avail.pipeline.tracker import Tracker

# Nova shows a host down within a minute or two of its power-off.
DOWN_EXPECTED_WITHIN = 600

Change = tuple[str, MarkKind, MarkKind | None]


class Upkeep:
    def __init__(self) -> None:
        self._expected_since: dict[str, float] = {}

    def changes(
        self, marks: Marks, tracker: Tracker, reserves: HostSet, now: float
    ) -> Iterator[Change]:
        """Yield a host, a mark of it that ends, and the mark that follows."""
        expected, explained = MarkKind.DOWN_EXPECTED, MarkKind.DOWN_EXPLAINED
        self._expected_since = {
            host: self._expected_since.get(host, now)
            for host in marks.hosts(expected)
        }
        if self._expected_since:
            down = {host.lower() for host in tracker.down}
            for host, since in self._expected_since.items():
                if host in down:
                    yield host, expected, explained
                elif now - since > DOWN_EXPECTED_WITHIN:
                    yield host, expected, None
        if hosts := marks.hosts(explained):
            up = {host.lower() for host in tracker.up}
            yield from (
                (host, explained, None) for host in hosts if host in up
            )
        for host in marks.hosts(MarkKind.ENLISTED):
            if host not in reserves:
                yield host, MarkKind.ENLISTED, None
