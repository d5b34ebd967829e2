"""If these hosts failed now, which servers would find no room?"""

import functools
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Self

from cloudmanager_avail.decision import destinations, eligibility
from cloudmanager_avail.decision.room import Crowd, Options, surely_left
from cloudmanager_avail.model import capacity
from cloudmanager_avail.model.capacity import Demand, Group, Outlook, Shape
from cloudmanager_avail.model.cloud import Server, Service
from cloudmanager_avail.model.flags import HostFlags
from cloudmanager_avail.model.hosts import HostGroups
from cloudmanager_avail.model.settings import Policy, TaskSettings

NOT_MODELLED = (
    "cells, NUMA, CPU pinning, huge pages, PCI and other devices, the "
    "properties of images, what ports and volumes require, and any further "
    "filters of your scheduler"
)
# Shared and dedicated CPUs together, since we cannot always tell which a
# server takes.
_CPUS = "cpus"
#: By kind of server, how many of them have each outlook.
Result = dict[Demand, Counter[Outlook]]
Specs = tuple[tuple[str, str], ...]
_METADATA = "aggregate_instance_extra_specs:"
_CPU_CLASSES = ("VCPU", "PCPU")
_UNMODELLED = (
    *("hw:numa_", "hw:mem_page_size", "hw:cpu_policy", "hw:mem_encryption"),
    *("hw:pmem", "pci_passthrough:", "accel:", "capabilities:"),
)


@dataclass(frozen=True, slots=True)
class Prospect:
    """What would become of a host's servers, if it alone died now."""

    servers: int
    #: Those that Nova shows active.
    running: int
    #: Those that would not be evacuated. The others may move.
    staying: Sequence[eligibility.Staying]
    #: Each names a server, and its metadata for us that cannot be read.
    unreadable: Sequence[str]
    #: How those that may move would fare.
    outlooks: Counter[Outlook] = field(default_factory=Counter)
    #: Those of them that no host may take, whatever its room.
    no_destination: int = 0

    @classmethod
    def of(cls, servers: Sequence[Server], tasks: TaskSettings) -> Self:
        """Return as much as can be told without the other hosts."""
        return cls(
            len(servers),
            sum(each.vm_state == "active" for each in servers),
            eligibility.staying(servers, tasks),
            [
                f"{text} of server {each.name}"
                for each in servers
                for text in eligibility.unreadable(each)
            ],
        )


def demand(
    server: Server, zone: str, shared: HostGroups, group: Group | None
) -> Demand:
    """`zone` is its host's, to which it is pinned if Nova does not say."""
    details, may_erase = server.details, eligibility.allows_rebuild(server)
    root = 0 if server.boots_from_volume else details.root_gb
    # A server that shows an image may boot from one of its volumes.
    least_root = min(root, 1) if details.volumes else root
    disks = root + details.other_gb, least_root + details.other_gb
    return Demand(
        *_of_flavor(server.vcpus, server.ram, *disks, details.specs),
        zone=zone if server.pinned_zone is None else server.pinned_zone,
        zone_known=server.pinned_zone is not None,
        disks=None if may_erase else destinations.disk_group(server, shared),
        group=group,
        project=details.project,
    )


@functools.lru_cache(4096)
def _of_flavor(
    vcpus: int, ram: int, disk: int, least_disk: int, specs: Specs
) -> tuple[Shape, Specs, bool, int]:
    """Return the first fields of a Demand."""
    given: dict[str, int] = {}
    # What any group of specs names, Nova does not take from the flavor's size.
    named: set[str] = set()
    traits, metadata, unmodelled = [], [], False
    for key, value in specs:
        kind, _, name = key.partition(":")
        if key.startswith("resources"):
            named.add(name)
        if kind == "resources" and value.isdecimal():
            given[name] = int(value)
        elif kind == "trait":
            if value in ("required", "forbidden"):
                traits.append(f"!{name}" if value == "forbidden" else name)
        elif key.startswith(_METADATA):
            metadata.append((name, value))
            # Nova also takes comparisons, such as `<in> ssd` or `>= 2`.
            unmodelled |= " " in value.strip()
        elif key.startswith(("resources", "trait", *_UNMODELLED)):
            unmodelled |= (key, value) != ("hw:cpu_policy", "shared")
    cpus = vcpus if named.isdisjoint(_CPU_CLASSES) else 0

    def asked(**sizes: int) -> tuple[tuple[str, int], ...]:
        found = {k: n for k, n in sizes.items() if k not in named} | given
        # Placement wants some resource, and every host has memory.
        found["MEMORY_MB"] = found.get("MEMORY_MB") or 1
        return tuple(sorted((k, n) for k, n in found.items() if n))

    shape = Shape(asked(MEMORY_MB=ram, DISK_GB=least_disk), tuple(traits))
    usual = asked(MEMORY_MB=ram, DISK_GB=disk, VCPU=cpus)
    if usual != shape.resources:
        shape = Shape(usual, shape.traits, least=shape)
    # Dedicated CPUs must also fit in one NUMA node.
    unmodelled |= bool(given.get("PCPU"))
    cpus += sum(given.get(name, 0) for name in _CPU_CLASSES)
    return shape, tuple(metadata), unmodelled, cpus


class Forecast:
    """It is asked about many losses, so it sorts each choice of hosts once."""

    def __init__(
        self,
        services: Collection[Service],
        supply: capacity.Supply,
        members: Mapping[str, Mapping[str, int]],
        policy: Policy,
        flags: HostFlags,
    ) -> None:
        """`members` counts the servers by host and group."""
        self._supply, self._members, self._policy = supply, members, policy
        self._free = {
            host: {**each, _CPUS: each.get("VCPU", 0) + each.get("PCPU", 0)}
            for host, each in supply.free.items()
        }
        waiting = destinations.reserves(services, policy, flags)
        self._reserves = {each.host for each in waiting}
        #: By reserve or not, zone and shared disks, the emptiest first.
        self._places: defaultdict[object, list[str]] = defaultdict(list)
        for service in sorted(services, key=self._emptiest_first):
            host, disks = service.host, policy.tasks.shared_disk_hosts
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
        """`fits` heeds all that may bind, `no_room` only what surely does."""
        crowd = Crowd(servers, self._supply.free)
        usual, with_reserves = self._options(lost), self._options(lost, True)
        result: Result = {}
        doubtful: dict[Demand, Outlook] = {}
        for demand, count in servers.items():
            if demand.unmodelled or demand.shape in self._supply.inexact:
                doubtful[demand] = Outlook.UNKNOWN
            elif crowd.surely_fits(demand, usual):
                result[demand] = Counter({Outlook.FITS: count})
            elif crowd.surely_fits(demand, with_reserves):
                result[demand] = Counter({Outlook.RESERVE: count})
            else:
                doubtful[demand] = Outlook.TIGHT
        if not doubtful:
            return result
        homeless = crowd.homeless(with_reserves)
        order = sorted(servers, key=lambda d: (d in result, -homeless[d]))
        left = surely_left(
            {demand: servers[demand] for demand in order},
            {demand: _least_needs(demand) for demand in order},
            self._free,
            self._options(lost, True, hopeful=True),
        )
        for demand, outlook in doubtful.items():
            unplaced = max(homeless[demand], left[demand])
            counts = Counter({outlook: servers[demand] - unplaced})
            counts[Outlook.UNKNOWN] += unplaced - left[demand]
            counts[Outlook.NO_ROOM] += left[demand]
            result[demand] = +counts
        return result

    def has_destination(self, lost: str, demand: Demand) -> bool:
        """Whether any host may take it. This needs nothing of Placement."""
        place = demand.zone if demand.zone_known else "", demand.disks
        return any(h != lost for h in self._places[False, *place]) or any(
            host != lost and self._policy.serves(host, lost)
            for host in self._places[True, *place]
        )

    def reserves_for(
        self, lost: str, servers: Mapping[Demand, int]
    ) -> list[str]:
        """If a reserve is sure to be needed, return those that would do."""
        known = {d: n for d, n in servers.items() if not d.unmodelled}
        needs = {demand: dict(demand.shape.resources) for demand in known}
        left = surely_left(known, needs, self._free, self._options({lost}))
        for demand in left:
            options = self._options({lost}, True)(demand)
            if found := [h for h, _ in options if h in self._reserves]:
                return found
        return []

    def _emptiest_first(self, service: Service) -> tuple[int, str]:
        free = self._free.get(service.host, {})
        return -free.get("MEMORY_MB", 0), service.host

    def _options(
        self, lost: Set[str], reserves: bool = False, hopeful: bool = False
    ) -> Options:
        """With `hopeful`, each doubt is settled in the server's favour."""
        suited = self._possible_for if hopeful else self._suited_to
        for_lost, serves = any if hopeful else all, self._policy.serves

        def options(demand: Demand) -> Iterator[tuple[str, float]]:
            spares = suited(demand, True) if reserves else []
            own = (h for h in spares if for_lost(serves(h, x) for x in lost))
            for host in itertools.chain(suited(demand, False), own):
                places = self._places_for(demand.group, host)
                if places > 0 and host not in lost:
                    yield host, places

        return options

    def _places_for(self, group: Group | None, host: str) -> float:
        if group is None:
            return math.inf
        there = self._members.get(host, {}).get(group.id, 0)
        if group.policy == "affinity":
            # Its group is on the dead host, as a rule.
            return math.inf if there else 0
        return group.most_per_host - there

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

    def _possible_for(self, demand: Demand, reserve: bool) -> list[str]:
        place = reserve, demand.zone if demand.zone_known else "", demand.disks
        shape, candidates = demand.shape, self._supply.candidates
        key = place, shape, demand.cpus
        if key not in self._suited:
            offered = candidates.get(shape.least or shape, candidates[shape])
            self._suited[key] = [
                host
                for host in self._places[place]
                if host in offered and self._free[host][_CPUS] >= demand.cpus
            ]
        return self._suited[key]


def _least_needs(demand: Demand) -> dict[str, int]:
    needs = dict((demand.shape.least or demand.shape).resources)
    return needs | ({_CPUS: demand.cpus} if demand.cpus else {})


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
