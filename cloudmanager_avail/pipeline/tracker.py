"""Which hosts are down, from successive polls of Nova."""

from collections.abc import Iterable
from dataclasses import dataclass

from cloudmanager_avail.cloud import Service


@dataclass(slots=True)
class Tracked:
    service: Service
    #: When we first saw its latest report to Nova.
    reported_at: float
    #: Whether we have seen it report at all.
    seen_reporting: bool = False
    #: When we first saw it down, or silent for down_after; None if it is not.
    down_since: float | None = None
    polls_down: int = 0


class Tracker:
    def __init__(self) -> None:
        self.hosts: dict[str, Tracked] = {}
        self.down: dict[str, Tracked] = {}
        self.up: frozenset[str] = frozenset()

    def observe(
        self,
        services: Iterable[Service],
        now: float,
        down_after: float = 0,
        regular: bool = True,
    ) -> None:
        """Take in a poll. One made out of turn does not count for mutex."""
        hosts = {}
        for service in services:
            host = self.hosts.get(service.host) or Tracked(service, now)
            if service.updated_at != host.service.updated_at:
                host.reported_at, host.seen_reporting = now, True
            host.service = service
            silent = host.seen_reporting and (
                0 < down_after <= now - host.reported_at
            )
            if service.up and not silent:
                host.down_since, host.polls_down = None, 0
            else:
                host.polls_down += regular
                if host.down_since is None:
                    host.down_since = now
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

    def has_destination(self) -> bool:
        return any(self.hosts[name].service.enabled for name in self.up)
