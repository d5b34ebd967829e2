"""If these hosts failed now, which servers would find no room?"""

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from cloudmanager_avail.compute.listing import servers_on
from cloudmanager_avail.decision.eligibility import LOCAL_DISK, obstacle
from cloudmanager_avail.decision.forecast import Result, totals, worst
from cloudmanager_avail.model.capacity import Outlook
from cloudmanager_avail.model.cloud import Server, Service
from cloudmanager_avail.observation.census import Census
from cloudmanager_avail.operations import region
from cloudmanager_avail.operations.site import Site

_NOVA_AT_ONCE = 8


class Survey:
    """Lists every host, since any may hold a member of a server's group."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self.policy, flags = region.current(site)
        ironic = site.nova.ironic_hosts()
        self._services = {
            s.host: s for s in site.services if s.host not in ironic
        }
        self._census = Census(site.nova, self.policy)
        with ThreadPoolExecutor(_NOVA_AT_ONCE) as pool:
            services = self._services.values()
            listed = pool.map(self._list, services)
            for service, servers in zip(services, listed, strict=True):
                self._census.add(service, servers)
        self._forecast = self._census.forecast(site.services, flags)

    def of_each(self) -> Iterator[dict[str, Any]]:
        """Yield a row for the loss of each host, and of each segment."""
        for host in sorted(self._services):
            yield self._row("host", host, [host])
        for each in self.policy.segments:
            yield self._row(
                "segment", each.name, region.hosts_of(self.policy, each)
            )

    def of_servers(self, hosts: Sequence[str]) -> Iterator[dict[str, Any]]:
        """Yield a row for each server of hosts that are lost together."""
        hosts = [
            each for each in dict.fromkeys(hosts) if each in self._services
        ]
        result = self._result(hosts)
        shared = self.policy.tasks.shared_disk_hosts
        for service in map(self._services.__getitem__, hosts):
            for server in sorted(self._list(service), key=lambda s: s.name):
                demand = self._census.demand(service, server)
                # Of servers that are alike, any may be the one that is left.
                counts = result.get(demand, Counter()) if demand else Counter()
                outlook = worst(+counts) if +counts else Outlook.UNKNOWN
                counts[outlook] -= 1
                stays = obstacle(server, shared)
                yield {
                    "host": service.host,
                    "id": server.id,
                    "name": server.name,
                    "project": server.details.project,
                    "outlook": "stays" if stays else str(outlook),
                    "detail": stays.text if stays else "",
                }

    def _result(self, hosts: Sequence[str]) -> Result:
        known = set(hosts) & self._services.keys()
        return self._forecast.of(known, self._census.of(known))

    def _row(
        self, kind: str, name: str, hosts: Sequence[str]
    ) -> dict[str, Any]:
        counts = totals(self._result(hosts))
        return {
            "kind": kind,
            "name": name,
            "outlook": str(worst(counts)),
            "servers": counts.total(),
            **{str(each): counts[each] for each in Outlook},
        }

    def _list(self, service: Service) -> list[Server]:
        nova, shared = self._site.nova, self.policy.tasks.shared_disk_hosts
        return [
            nova.inspect(each)
            if obstacle(each, shared) is LOCAL_DISK
            else each
            for each in servers_on(nova, service.host)
        ]


def of_each(site: Site) -> list[dict[str, Any]]:
    return list(Survey(site).of_each())


def of_loss(
    site: Site, hosts: Sequence[str], segments: Sequence[str]
) -> list[dict[str, Any]]:
    lost = [site.host(each, need_nova=True) for each in hosts]
    survey = Survey(site)
    for each in segments:
        lost += region.hosts_of(
            survey.policy, region.named(survey.policy, each)
        )
    return list(survey.of_servers(lost))
