"""Collecting what a forecast of capacity needs. Every call blocks."""

from collections import Counter
from collections.abc import Iterable, Mapping

from cloudmanager_avail.compute.nova import Nova
from cloudmanager_avail.decision.demands import demand
from cloudmanager_avail.decision.eligibility import obstacle
from cloudmanager_avail.decision.forecast import Forecast
from cloudmanager_avail.model.capacity import Demand
from cloudmanager_avail.model.cloud import Server, Service
from cloudmanager_avail.model.flags import HostFlags
from cloudmanager_avail.model.settings import Policy


class Census:
    """It keeps no server, since a cloud may have a million."""

    def __init__(self, nova: Nova, policy: Policy) -> None:
        #: By host, its servers that may move.
        self.demands: dict[str, Counter[Demand]] = {}
        self._nova, self._policy = nova, policy
        self._groups = nova.hard_groups()
        self._members: Counter[tuple[str, str]] = Counter()
        self._known: dict[Demand, Demand] = {}

    def add(self, service: Service, servers: Iterable[Server]) -> None:
        own = self.demands[service.host] = Counter()
        for server in servers:
            if group := self._groups.get(server.id):
                self._members[group.id, service.host] += 1
            if found := self.demand(service, server):
                own[self._known.setdefault(found, found)] += 1

    def demand(self, service: Service, server: Server) -> Demand | None:
        """Return None for a server that would not be moved."""
        shared = self._policy.tasks.shared_disk_hosts
        if obstacle(server, shared):
            return None
        return demand(
            server, service.zone, shared, self._groups.get(server.id)
        )

    def of(self, hosts: Iterable[str]) -> Mapping[Demand, int]:
        together: Counter[Demand] = Counter()
        for host in hosts:
            together.update(self.demands[host])
        return together

    def forecast(
        self, services: Iterable[Service], flags: HostFlags
    ) -> Forecast:
        supply = self._nova.supply({each.shape for each in self._known})
        return Forecast(services, supply, self._members, self._policy, flags)
