"""If these hosts failed now, which servers would find no room?"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Set

from cloudmanager_avail.decision.protection import is_waiting_reserve
from cloudmanager_avail.decision.room import Crowd, Options
from cloudmanager_avail.model.capacity import Demand, Outlook, Supply
from cloudmanager_avail.model.cloud import Service
from cloudmanager_avail.model.flags import FlagKind, HostFlags
from cloudmanager_avail.model.settings import Policy

NOT_MODELLED = (
    "cells, NUMA, CPU pinning, huge pages, PCI and other devices, the "
    "properties of images, what ports and volumes require, and any further "
    "filters of your scheduler"
)
#: By kind of server, how many of them have each outlook.
Result = dict[Demand, Counter[Outlook]]


class Forecast:
    """It is asked about many losses, so it sorts each choice of hosts once."""

    def __init__(
        self,
        services: Iterable[Service],
        supply: Supply,
        members: Mapping[tuple[str, str], int],
        policy: Policy,
        flags: HostFlags,
    ) -> None:
        """`members` counts the servers by group and host."""
        self._supply, self._members, self._policy = supply, members, policy
        self._services = {each.host: each for each in services}
        self._reserves = {
            host
            for host, each in self._services.items()
            if is_waiting_reserve(
                each, policy.tasks.reserve_hosts, flags, True
            )
            and not flags.by(FlagKind.MAINTENANCE, host)
        }
        self._places: defaultdict[object, list[str]] = defaultdict(list)
        emptiest = sorted(
            self._services.keys() & supply.free.keys(),
            key=lambda host: (-supply.free[host].get("MEMORY_MB", 0), host),
        )
        for host in emptiest:
            service, disks = (
                self._services[host],
                policy.tasks.shared_disk_hosts,
            )
            reserve = host in self._reserves
            if reserve or (service.up and service.enabled):
                for zone in {"", service.zone}:
                    for group in {None, disks.of(host)}:
                        self._places[reserve, zone, group].append(host)
        self._suited: dict[object, list[str]] = {}
        self._asks_projects = any(
            key.startswith("filter_tenant_id")
            for each in supply.metadata.values()
            for key in each
        )

    def of(self, lost: Set[str], servers: Mapping[Demand, int]) -> Result:
        crowd = Crowd(servers, self._supply.free)
        usual, with_reserves = self._options(lost), self._options(lost, True)
        result: Result = {}
        homeless = None
        for demand, count in servers.items():
            if crowd.surely_fits(demand, usual):
                outlook = Outlook.FITS
            elif crowd.surely_fits(demand, with_reserves):
                outlook = Outlook.RESERVE
            else:
                outlook = Outlook.TIGHT
                if homeless is None:
                    homeless = crowd.homeless(with_reserves)
            left = (
                homeless[demand]
                if homeless and outlook is Outlook.TIGHT
                else 0
            )
            if demand.unmodelled:
                outlook = Outlook.UNKNOWN
            result[demand] = +Counter(
                {outlook: count - left, Outlook.NO_ROOM: left}
            )
        return result

    def reserves_for(
        self, lost: str, servers: Mapping[Demand, int]
    ) -> list[str]:
        """If a reserve is sure to be needed, return those that would do."""
        crowd = Crowd(servers, self._supply.free)
        for demand in crowd.shortages(self._options({lost})):
            options = self._options({lost}, True)(demand)
            if found := [h for h, _ in options if h in self._reserves]:
                return found
        return []

    def _options(
        self, lost: Collection[str], reserves: bool = False
    ) -> Options:
        def options(demand: Demand) -> Iterator[tuple[str, float]]:
            group = demand.group
            # Nova keeps such a server with its group, on the dead host.
            if group and group.policy == "affinity":
                return
            hosts = [self._suited_to(demand, False)]
            if reserves:
                hosts.append(
                    [
                        host
                        for host in self._suited_to(demand, True)
                        if all(self._policy.serves(host, x) for x in lost)
                    ]
                )
            for host in (each for some in hosts for each in some):
                places = math.inf
                if group:
                    there = self._members.get((group.id, host), 0)
                    places = group.most_per_host - there
                if places > 0 and host not in lost:
                    yield host, places

        return options

    def _suited_to(self, demand: Demand, reserve: bool) -> list[str]:
        place = reserve, demand.zone, demand.disks
        project = demand.project if self._asks_projects else ""
        key = place, demand.shape, demand.metadata, project
        if key not in self._suited:
            large_enough = self._supply.candidates[demand.shape]
            self._suited[key] = [
                host
                for host in self._places[place]
                if host in large_enough
                and _admits(self._supply.metadata.get(host, {}), demand)
            ]
        return self._suited[key]


def _admits(metadata: Mapping[str, Set[str]], demand: Demand) -> bool:
    """As if the scheduler had all three of its filters for aggregates on."""
    projects = set[str]()
    for key, values in metadata.items():
        kind, _, name = key.partition(":")
        if key.startswith("filter_tenant_id"):
            projects |= values
        isolated = kind == "trait" and "required" in values
        if isolated and name not in demand.shape.traits:
            return False
    return (not projects or demand.project in projects) and all(
        value in metadata.get(key, ()) for key, value in demand.metadata
    )


def totals(result: Result) -> Counter[Outlook]:
    return sum(result.values(), Counter[Outlook]())


def worst(counts: Mapping[Outlook, int]) -> Outlook:
    return max(counts, key=list(Outlook).index, default=Outlook.FITS)
