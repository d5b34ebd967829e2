"""Which hosts may take a server, and when we must name one to Nova."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Set
from dataclasses import dataclass, field, replace

from cloudmanager_avail.decision import eligibility
from cloudmanager_avail.decision.eligibility import Obstacle, has_own_disk
from cloudmanager_avail.decision.protection import is_waiting_reserve
from cloudmanager_avail.decision.tracker import Tracker
from cloudmanager_avail.model.cloud import Server, Service
from cloudmanager_avail.model.flags import FlagKind, HostFlags
from cloudmanager_avail.model.hosts import HostGroups, HostSet
from cloudmanager_avail.model.move import Outcome
from cloudmanager_avail.model.settings import Policy


@dataclass(frozen=True, slots=True)
class Route:
    #: None leaves the choice to the scheduler.
    host: str | None = None
    #: Has Nova fail, and not rebuild, on a host that does not see the disk.
    shared: bool = False


def disk_group(server: Server, shared: HostGroups) -> HostSet | None:
    """Return the hosts that see its own disk, if it has one that is shared."""
    return shared.of(server.host or "") if has_own_disk(server) else None


def _keeps_disk(server: Server, host: str, shared: HostGroups) -> bool:
    if group := disk_group(server, shared):
        return shared.of(host) is group
    return not has_own_disk(server)


def _in_zone(service: Service, server: Server) -> bool:
    return (server.pinned_zone or service.zone) == service.zone


def may_take(service: Service, server: Server, shared: HostGroups) -> bool:
    """As far as we know: Nova's scheduler has the last word."""
    if service.host == server.host or not _in_zone(service, server):
        return False
    keeps = _keeps_disk(server, service.host, shared)
    return keeps or eligibility.allows_rebuild(server)


def distance(
    service: Service, source: Service, aggregates: Mapping[str, Set[str]]
) -> tuple[bool, int]:
    """Hosts like the dead one are likeliest to suit its servers."""
    own, others = (
        aggregates.get(each.host, frozenset()) for each in (service, source)
    )
    return service.zone != source.zone, len(own ^ others)


def reserves(
    services: Collection[Service], policy: Policy, flags: HostFlags
) -> list[Service]:
    """Return those that could be woken, taking any that is off for empty."""
    return [
        each
        for each in services
        if is_waiting_reserve(each, policy.tasks.reserve_hosts, flags, True)
        and not flags.by(FlagKind.MAINTENANCE, each.host)
    ]


def takers(
    lost: str, services: Collection[Service], policy: Policy, flags: HostFlags
) -> list[Service]:
    """Return the hosts that could take that host's servers, now or soon."""
    # While Nova shows nobody up, a reserve could not come up either.
    if not any(each.up for each in services):
        return []
    return [each for each in services if each.up and each.enabled] + [
        each
        for each in reserves(services, policy, flags)
        if policy.serves(each.host, lost)
    ]


@dataclass
class Destinations:
    tracker: Tracker
    source: Service
    #: Gives the disk groups as they are now: a reserve shows its own late.
    disk_groups: Callable[[], HostGroups]
    aggregates: Mapping[str, Set[str]]
    #: How often each host has been named.
    named: Counter[str] = field(default_factory=Counter)

    @property
    def shared_disks(self) -> HostGroups:
        return self.disk_groups()

    def suitable(
        self, server: Server, services: Iterable[Service]
    ) -> list[Service]:
        """Return those that may take the server, the likeliest first."""
        shared = self.shared_disks
        return sorted(
            (s for s in services if may_take(s, server, shared)),
            key=lambda s: (
                not _keeps_disk(server, s.host, shared),
                distance(s, self.source, self.aggregates),
                not s.up,
                self.named[s.host],
                s.host,
            ),
        )

    def obstacle(self, server: Server) -> Obstacle | None:
        """Return why no host could take it, even if all were up."""
        others = [s for s in self._services() if s.host != server.host]
        listed = self.source.host in self.tracker.hosts
        if not listed or self._any_takes(server, others):
            return None
        if not others:
            text = "the cloud has no other host"
        elif self._any_takes(replace(server, pinned_zone=""), others):
            text = (
                f"no other host in its zone {server.pinned_zone} may take it"
            )
        else:
            return eligibility.LOCAL_DISK
        return Obstacle(Outcome.LEFT, "no_room", text)

    def any_ready(self, server: Server, tried: Set[str] = frozenset()) -> bool:
        """Whether an untried host that may take it is up and enabled."""
        return self._any_takes(server, self._ready(tried))

    def is_up(self, host: str) -> bool:
        return host in self.tracker.up

    def must_wait(self, server: Server, unanswered: float | None) -> bool:
        """Whether only naming a host would keep it from a silent one.

        Nova checks that the disk is there only if no host is named, or if
        the scheduler is skipped. A minute is not worth a disk.
        """
        checked = self._is_checked(server)
        return checked and bool(self._silent(server, unanswered))

    def route(
        self, server: Server, tried: Set[str], unanswered: float | None
    ) -> Route | None:
        """Return None if it must wait, or each host was tried or is silent."""
        shared, silent = self.shared_disks, self._silent(server, unanswered)
        if self._is_checked(server):
            return None if silent else Route(shared=True)
        if not silent and self._scheduler_may_choose(server):
            return Route()
        for each in self.suitable(server, self._ready(silent)):
            if not silent and not _keeps_disk(server, each.host, shared):
                return Route()
            if each.host not in tried:
                self.named[each.host] += 1
                return Route(each.host)
        return None

    def for_migration(self, server: Server) -> list[str | None]:
        """Return the hosts to try in turn. None leaves it to the scheduler."""
        silent = self._silent(server, None)
        found = self.suitable(server, self._ready(silent))
        if found and not silent and self._scheduler_may_choose(server):
            return [None]
        return [each.host for each in found]

    def _scheduler_may_choose(self, server: Server) -> bool:
        """Whether no host that it could pick lacks a shared disk."""
        return not disk_group(server, self.shared_disks) or all(
            _keeps_disk(server, each.host, self.shared_disks)
            for each in self._services()
            if (each.up or each.enabled) and _in_zone(each, server)
        )

    def _is_checked(self, server: Server) -> bool:
        """Whether Nova can be told to fail rather than rebuild its disk."""
        return (
            disk_group(server, self.shared_disks) is not None
            and not eligibility.allows_rebuild(server)
            and self._scheduler_may_choose(server)
            # The scheduler would go on offering it, however long we waited.
            and not any(
                each.lives_though_taken and each.service.enabled
                for name, each in self.tracker.down.items()
                if name != self.source.host
            )
        )

    def _silent(self, server: Server, unanswered: float | None) -> set[str]:
        """Return the hosts that may be dead, though the scheduler has them.

        Such a host swallows a request. It is one that we suspect, or any
        that has not reported since the time of an `unanswered` request.
        """
        since = -math.inf if unanswered is None else unanswered
        return {
            name
            for name, each in self.tracker.hosts.items()
            if each.service.up and each.service.enabled
            if name != self.source.host and _in_zone(each.service, server)
            if name not in self.tracker.unsuspected
            or each.reported_at <= since
        }

    def _any_takes(self, server: Server, services: Iterable[Service]) -> bool:
        return any(may_take(s, server, self.shared_disks) for s in services)

    def _services(self) -> list[Service]:
        return [each.service for each in self.tracker.hosts.values()]

    def _ready(self, but: Set[str]) -> list[Service]:
        up = self.tracker.up - but
        return [s for s in self._services() if s.enabled and s.host in up]
