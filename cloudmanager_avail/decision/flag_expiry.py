"""The flags of hosts that the leader sets and ends by itself."""

from collections.abc import Callable, Iterator, Set
from datetime import datetime

from cloudmanager_avail.decision.tracker import Tracker
from cloudmanager_avail.model.flags import FlagKind, HostFlags
from cloudmanager_avail.model.hosts import HostSet

# By then Nova shows a host down after its power-off, or up after its power-on.
LAPSES_AFTER = 600

Change = tuple[str, FlagKind, FlagKind | None]


class FlagExpiry:
    """One power operation explains one down."""

    def __init__(self) -> None:
        self._since: dict[tuple[str, FlagKind], float] = {}

    def changes(
        self,
        flags: HostFlags,
        tracker: Tracker,
        reserves: HostSet,
        now: float,
        time_of_day: Callable[[], datetime],
    ) -> Iterator[Change]:
        """Yield a host, a flag of it that ends, and the flag that follows."""
        if not flags.actors:
            self._since = {}
            return
        expected, explained = FlagKind.DOWN_EXPECTED, FlagKind.DOWN_EXPLAINED
        self._since = {
            (host, kind): self._since.get((host, kind), now)
            for kind in (expected, FlagKind.BOOTING)
            for host in flags.hosts(kind)
        }
        if self._since:
            down = {h.lower() for h, x in tracker.down.items() if not x.taken}
            for (host, kind), since in self._since.items():
                if kind is expected and host in down:
                    yield host, expected, explained
                elif now - since > LAPSES_AFTER:
                    yield host, kind, None
        # A maintenance goes on while the host is down: it may be in repair.
        for kind, hosts in (
            (explained, flags.hosts(explained)),
            (FlagKind.IN_REPAIR, flags.hosts(FlagKind.IN_REPAIR)),
            (FlagKind.MAINTENANCE, flags.overdue(time_of_day())),
        ):
            up = {host.lower() for host in tracker.up} if hosts else set()
            yield from ((host, kind, None) for host in hosts if host in up)
        for host in flags.hosts(FlagKind.ENLISTED):
            if host not in reserves:
                yield host, FlagKind.ENLISTED, None


class HeardFlags:
    """Keeps in the journal who is heard, so that a successor knows it."""

    def __init__(self) -> None:
        self._unheard_since: dict[str, float] = {}

    def changes(
        self,
        flags: HostFlags,
        tracker: Tracker,
        heard: Set[str],
        patience: float,
        now: float,
    ) -> dict[str, bool]:
        """Return, by host, whether its flag is to be set or removed.

        A host that has died keeps its flag: only one that goes on reporting
        to Nova, unheard for more than `patience`, loses it.
        """
        self._unheard_since = {
            host: self._unheard_since.get(host, now)
            for host in tracker.up - heard
        }
        return {h: True for h in heard if not flags.was_heard(h)} | {
            host: False
            for host, since in self._unheard_since.items()
            if flags.was_heard(host)
            and tracker.hosts[host].reported_after > since + patience
        }
