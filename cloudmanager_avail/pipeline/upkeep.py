"""Marks that end by themselves: one power operation explains one down."""

from collections.abc import Iterator

from cloudmanager_avail.hosts import HostSet
from cloudmanager_avail.incident import MarkKind, Marks
from cloudmanager_avail.pipeline.tracker import Tracker

# By then Nova shows a host down after its power-off, or up after its power-on.
LAPSES_AFTER = 600

Change = tuple[str, MarkKind, MarkKind | None]


class Upkeep:
    def __init__(self) -> None:
        self._since: dict[tuple[str, MarkKind], float] = {}

    def changes(
        self, marks: Marks, tracker: Tracker, reserves: HostSet, now: float
    ) -> Iterator[Change]:
        """Yield a host, a mark of it that ends, and the mark that follows."""
        expected, explained = MarkKind.DOWN_EXPECTED, MarkKind.DOWN_EXPLAINED
        self._since = {
            (host, kind): self._since.get((host, kind), now)
            for kind in (expected, MarkKind.BOOTING)
            for host in marks.hosts(kind)
        }
        if self._since:
            down = {host.lower() for host in tracker.down}
            for (host, kind), since in self._since.items():
                if kind is expected and host in down:
                    yield host, expected, explained
                elif now - since > LAPSES_AFTER:
                    yield host, kind, None
        if hosts := marks.hosts(explained):
            up = {host.lower() for host in tracker.up}
            yield from (
                (host, explained, None) for host in hosts if host in up
            )
        for host in marks.hosts(MarkKind.ENLISTED):
            if host not in reserves:
                yield host, MarkKind.ENLISTED, None
