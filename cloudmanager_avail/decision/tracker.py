"""Which hosts are down, from successive polls of Nova."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from cloudmanager_avail.model.cloud import Service

# Nova judges up or down after it has waited for a cell that hangs, so a
# slower poll can show healthy hosts down.
_SLOW_POLL = 10
_LONG_DOWN = timedelta(hours=1)


@dataclass(slots=True)
class Tracked:
    service: Service
    #: When the poll began that first showed its latest report to Nova.
    reported_at: float
    #: How many times we have seen it report.
    reports: int = 0
    #: When we first saw it down, or silent for down_after; None if it is not.
    down_since: float | None = None
    polls_down: int = 0
    #: Whether its last report is far older than those of the others.
    long_down: bool = False


class Tracker:
    def __init__(self) -> None:
        self.hosts: dict[str, Tracked] = {}
        self.down: dict[str, Tracked] = {}
        self.up: frozenset[str] = frozenset()

    def observe(
        self,
        services: Sequence[Service],
        began: float,
        ended: float,
        down_after: float = 0,
        regular: bool = True,
    ) -> None:
        """Take in a poll. One made out of turn does not count for mutex."""
        hosts, slow = {}, ended - began > _SLOW_POLL
        long_ago = long_before_newest_report(services)
        for service in services:
            host = self.hosts.get(service.host) or Tracked(service, began)
            if service.updated_at != host.service.updated_at:
                host.reported_at, host.reports = began, host.reports + 1
                if slow and not service.forced_down:
                    service = dataclasses.replace(service, up=True)
            host.service = service
            host.long_down = is_long_down(service, long_ago)
            silent = (
                host.reports and 0 < down_after <= began - host.reported_at
            )
            if service.up and not silent:
                host.down_since, host.polls_down = None, 0
            else:
                host.polls_down += regular
                if host.down_since is None:
                    host.down_since = ended
            hosts[service.host] = host
        self.hosts = hosts
        self.down = {
            n: h for n, h in hosts.items() if h.down_since is not None
        }
        up = frozenset(hosts.keys() - self.down.keys())
        # The same object lets a driver see at once that nothing changed.
        self.up = self.up if up == self.up else up

    def miss(self) -> None:
        """A poll failed, so the next ones are not in a row with the last."""
        for host in self.down.values():
            host.polls_down = 0


def long_before_newest_report(services: Iterable[Service]) -> str:
    """Return a time on Nova's clock, in the form of its `updated_at`."""
    newest = max((each.updated_at or "" for each in services), default="")
    try:
        return (datetime.fromisoformat(newest) - _LONG_DOWN).isoformat()
    except ValueError:
        return ""


def is_long_down(service: Service, long_ago: str) -> bool:
    return not service.up and (service.updated_at or "") < long_ago
