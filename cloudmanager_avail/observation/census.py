"""Counting each host's servers, to tell what would become of them."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from cloudmanager_avail.common.text import counted
from cloudmanager_avail.compute.listing import servers_on
from cloudmanager_avail.compute.nova import Nova
from cloudmanager_avail.decision import destinations, eligibility, forecast
from cloudmanager_avail.decision.forecast import Forecast, Prospect
from cloudmanager_avail.errors import NovaError
from cloudmanager_avail.model.capacity import Demand, Group, Outlook, Supply
from cloudmanager_avail.model.cloud import Server, Service
from cloudmanager_avail.model.flags import HostFlags
from cloudmanager_avail.model.settings import Policy

_HOSTS_AT_ONCE = 8


class Census:
    """It keeps no server, since a cloud may have a million.

    Making one blocks. So does each method but `add`, `demand` and `of`.
    """

    def __init__(self, nova: Nova, policy: Policy) -> None:
        #: By host, its servers that may move.
        self.demands: dict[str, Counter[Demand]] = {}
        #: Why the last `prospects` could not tell the room.
        self.failure: NovaError | None = None
        self._nova, self._policy = nova, policy
        #: By host, the part of its prospect that no other host changes.
        self._own: dict[str, Prospect] = {}
        #: By host and group, how many members are there.
        self._members = defaultdict[str, Counter[str]](Counter)
        self._known: dict[Demand, Demand] = {}
        self._groups: dict[str, Group] = {}
        self._without_groups: NovaError | None = None
        try:
            self._groups = nova.hard_groups()
        except NovaError as error:
            self._without_groups = error

    def take(
        self, service: Service, listed: list[Server] | None = None
    ) -> list[Server]:
        """List, inspect and add one host, and return its servers."""
        if listed is None:
            listed = servers_on(self._nova, service.host)
        for place, server in enumerate(listed):
            # Inspection can find a root volume or a refusal, and nothing else.
            found = eligibility.obstacle(server, self._policy.tasks)
            if found in (None, eligibility.LOCAL_DISK):
                listed[place] = self._nova.inspect(server)
        self.add(service, listed)
        return listed

    def take_all(
        self, services: Collection[Service]
    ) -> dict[str, list[Server]]:
        """The same for many, from the far cheaper pages of the whole cloud.

        A cell can be missing from any one page, so a host that counts another
        number of servers is listed again by itself.
        """
        found = defaultdict[str | None, list[Server]](list)
        counts = {}
        with contextlib.suppress(NovaError):
            for server in self._nova.all_servers():
                found[server.host].append(server)
            counts = self._nova.server_counts()

        def take(service: Service) -> list[Server]:
            listed = found[service.host]
            whole = len(listed) == counts.get(service.host)
            return self.take(service, listed if whole else None)

        with ThreadPoolExecutor(_HOSTS_AT_ONCE) as pool:
            hosts = (each.host for each in services)
            return dict(zip(hosts, pool.map(take, services), strict=True))

    def add(self, service: Service, servers: Sequence[Server]) -> None:
        """This replaces what was known of the host."""
        demands = filter(None, (self.demand(service, s) for s in servers))
        self.demands[service.host] = Counter(
            self._known.setdefault(each, each) for each in demands
        )
        self._members[service.host] = Counter(
            group.id for s in servers if (group := self._groups.get(s.id))
        )
        self._own[service.host] = Prospect.of(servers, self._policy.tasks)

    def judge_anew(
        self,
        policy: Policy,
        services: Iterable[Service],
        servers: Mapping[str, Sequence[Server]],
    ) -> None:
        """The disk groups have become known since the servers were taken."""
        if policy != self._policy:
            self._policy = policy
            for each in services:
                self.add(each, servers[each.host])

    def add_siblings(self, servers: Sequence[Server]) -> None:
        """Count the others in their groups, where no other host is added."""
        own = {each.id for each in servers}
        groups = {self._groups.get(each) for each in own}
        for member, group in self._groups.items():
            if group in groups and member not in own:
                found = self._nova.server(member)
                if found and found.host:
                    self._members[found.host][group.id] += 1

    def demand(self, service: Service, server: Server) -> Demand | None:
        """Return None for a server that would not be moved."""
        tasks, group = self._policy.tasks, self._groups.get(server.id)
        if eligibility.obstacle(server, tasks):
            return None
        shared = tasks.shared_disk_hosts
        return forecast.demand(server, service.zone, shared, group)

    def of(self, hosts: Iterable[str]) -> Mapping[Demand, int]:
        together: Counter[Demand] = Counter()
        for host in hosts:
            together.update(self.demands[host])
        return together

    def forecast(
        self, services: Collection[Service], flags: HostFlags
    ) -> Forecast:
        """Ask Placement, or raise NovaError."""
        if self._without_groups:
            raise self._without_groups
        supply = self._nova.supply({each.shape for each in self._known})
        return Forecast(services, supply, self._members, self._policy, flags)

    def prospects(
        self, services: Collection[Service], flags: HostFlags
    ) -> dict[str, Prospect]:
        """After a `failure`, the outlooks are unknown and the rest holds."""
        try:
            ahead, self.failure = self.forecast(services, flags), None
        except NovaError as error:
            self.failure = error
            ahead = Forecast(services, Supply({}, {}), {}, self._policy, flags)
        found = {}
        for host, own in self.demands.items():
            if self.failure:
                outlooks = +Counter({Outlook.UNKNOWN: own.total()})
            else:
                outlooks = forecast.totals(ahead.of({host}, own))
            nowhere = sum(
                n for d, n in own.items() if not ahead.has_destination(host, d)
            )
            found[host] = replace(
                self._own[host], outlooks=outlooks, no_destination=nowhere
            )
        return found


def stranded(
    nova: Nova,
    policy: Policy,
    flags: HostFlags,
    services: Sequence[Service],
    host: str,
    servers: Sequence[Server],
    running: Sequence[Server],
) -> str:
    """Say why one of the host's `running` servers would not run again."""
    takers = destinations.takers(host, services, policy, flags)
    # Inspecting is dear, so it waits for the end of a bus outage.
    if takers:
        running = [nova.inspect(each) for each in running]
    shared = policy.tasks.shared_disk_hosts
    for server in running:
        if found := eligibility.obstacle(server, policy.tasks):
            # Its owner has given that one up.
            if found.cause != "deleting":
                return f"server {server.name} runs, but {found.text}"
        elif not any(destinations.may_take(s, server, shared) for s in takers):
            return (
                f"server {server.name} runs, but no host that may take it is "
                "up and enabled"
            )
    source = next((each for each in services if each.host == host), None)
    if source is None:
        raise NovaError(f"it no longer lists {host}")
    census, inspected = Census(nova, policy), {s.id: s for s in running}
    census.add(source, [inspected.get(each.id, each) for each in servers])
    census.add_siblings(servers)
    outlooks = census.forecast(services, flags).of({host}, census.of([host]))
    kinds = {census.demand(source, each) for each in running}
    counts = forecast.totals({kind: outlooks[kind] for kind in kinds if kind})
    if (
        unsure := counts.total()
        - counts[Outlook.FITS]
        - counts[Outlook.RESERVE]
    ):
        return (
            f"some of its VMs run, and {counted(unsure, 'server')} may find "
            "no room elsewhere; see `capacity`"
        )
    return ""
