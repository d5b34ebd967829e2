"""Choosing where one host's servers go, when Nova's scheduler must not."""

from collections import Counter
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field

from cloudmanager_avail.decision import eligibility, placement
from cloudmanager_avail.decision.eligibility import Obstacle
from cloudmanager_avail.decision.tracker import Tracker
from cloudmanager_avail.model.cloud import Server, Service
from cloudmanager_avail.model.hosts import HostGroups


@dataclass(frozen=True, slots=True)
class Route:
    #: None leaves the choice to the scheduler.
    host: str | None = None
    #: Has Nova fail, and not rebuild, on a host that does not see the disk.
    shared: bool = False


@dataclass
class Destinations:
    tracker: Tracker
    source: Service
    shared_disks: HostGroups
    aggregates: Mapping[str, Set[str]]
    #: How often each host has been named.
    named: Counter[str] = field(default_factory=Counter)

    def suitable(
        self, server: Server, services: Iterable[Service]
    ) -> list[Service]:
        """Return those that may take the server, the likeliest first."""
        shared = self.shared_disks
        return sorted(
            (s for s in services if placement.may_take(s, server, shared)),
            key=lambda s: (
                not placement.keeps_disk(server, s.host, shared),
                placement.distance(s, self.source, self.aggregates),
                not s.up,
                self.named[s.host],
                s.host,
            ),
        )

    def obstacle(self, server: Server) -> Obstacle | None:
        """Return why no host could take it, even if all were up."""
        shared, services = self.shared_disks, self._services()
        if self.source.host not in self.tracker.hosts or any(
            placement.may_take(each, server, shared) for each in services
        ):
            return None
        return placement.no_host_for(server, services, shared)

    def any_ready(self, server: Server, tried: Set[str] = frozenset()) -> bool:
        """Whether an untried host that may take it is up and enabled."""
        return any(
            placement.may_take(each, server, self.shared_disks)
            for each in self._ready()
            if each.host not in tried
        )

    def is_up(self, host: str) -> bool:
        return host in self.tracker.up

    def route(
        self, server: Server, tried: Set[str], unanswered_since: float | None
    ) -> Route | None:
        """Return None if every host that may take it was tried, or is silent.

        A dead host that Nova still shows up swallows the requests that the
        scheduler gives it. So one that the witnesses have lost is avoided,
        and after an unanswered request, all that have not reported since.
        """
        shared, ready = self.shared_disks, self._ready()
        heard = [
            each
            for each in ready
            if each.host not in self.tracker.early
            if unanswered_since is None
            or self.tracker.hosts[each.host].reported_at > unanswered_since
        ]
        all_heard = len(heard) == len(ready)
        may_erase = eligibility.allows_rebuild(server)
        if all_heard and placement.scheduler_may_choose(
            server, self._services(), shared
        ):
            has_group = placement.disk_group(server, shared) is not None
            return Route(shared=has_group and not may_erase)
        for each in self.suitable(server, heard):
            if all_heard and not placement.keeps_disk(
                server, each.host, shared
            ):
                return Route()
            if each.host not in tried:
                self.named[each.host] += 1
                return Route(each.host)
        return None

    def _services(self) -> list[Service]:
        return [each.service for each in self.tracker.hosts.values()]

    def _ready(self) -> list[Service]:
        up = self.tracker.up
        return [s for s in self._services() if s.enabled and s.host in up]
