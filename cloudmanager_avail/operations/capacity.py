"""The room for the servers of hosts that fail, and the reserves."""

from collections import Counter
from collections.abc import Iterator, Sequence

from cloudmanager_avail.compute.listing import servers_on
from cloudmanager_avail.decision.eligibility import obstacle
from cloudmanager_avail.decision.forecast import Result, totals, worst
from cloudmanager_avail.decision.protection import is_waiting_reserve
from cloudmanager_avail.errors import Error
from cloudmanager_avail.model import records, service
from cloudmanager_avail.model.capacity import Outlook
from cloudmanager_avail.model.cloud import Service
from cloudmanager_avail.model.flags import FlagKind
from cloudmanager_avail.observation.census import Census
from cloudmanager_avail.operations import region
from cloudmanager_avail.operations.site import Site

_NOVA_AT_ONCE = 8
_REASON = "cloudmanager-avail: reserve"


class _Survey:
    """Lists every host, since any may hold a member of a server's group."""

    def __init__(self, site: Site) -> None:
        self.policy, flags = region.current(site)
        ironic = site.nova.ironic_hosts()
        self.hosts = {s.host: s for s in site.services if s.host not in ironic}
        self._census = Census(site.nova, self.policy)
        self._servers = self._census.take_all(list(self.hosts.values()))
        self._forecast = self._census.forecast(site.services, flags)

    def in_all(
        self, kind: str, name: str, lost: Sequence[str]
    ) -> records.Capacity:
        counts = totals(self._result(lost))
        return records.fill(
            records.Capacity,
            None,
            kind=kind,
            name=name,
            outlook=worst(counts),
            servers=counts.total(),
            **{str(each): counts[each] for each in Outlook},
        )

    def of_each(self, lost: Sequence[str]) -> Iterator[records.ServerOutlook]:
        result = self._result(lost)
        for host in filter(self.hosts.get, dict.fromkeys(lost)):
            for server in sorted(self._servers[host], key=lambda s: s.name):
                demand = self._census.demand(self.hosts[host], server)
                # Of servers that are alike, any may be the one that is left.
                counts = result.get(demand, Counter()) if demand else Counter()
                outlook = worst(+counts) if +counts else Outlook.UNKNOWN
                counts[outlook] -= 1
                stays = obstacle(server, self.policy.tasks)
                yield {
                    "host": host,
                    "id": server.id,
                    "name": server.name,
                    "project": server.details.project,
                    "outlook": "stays" if stays else str(outlook),
                    "detail": stays.text if stays else "",
                }

    def _result(self, lost: Sequence[str]) -> Result:
        known = self.hosts.keys() & lost
        return self._forecast.of(known, self._census.of(known))


def list_capacity(
    site: Site, _asked: service.ListCapacity
) -> list[records.Capacity]:
    survey = _Survey(site)
    return [survey.in_all("host", x, [x]) for x in sorted(survey.hosts)] + [
        survey.in_all("segment", x.name, region.hosts_of(survey.policy, x))
        for x in survey.policy.segments
    ]


def forecast_loss(
    site: Site, asked: service.ForecastLoss
) -> list[records.ServerOutlook]:
    lost = [site.host(each, need_nova=True) for each in asked.host]
    policy = (survey := _Survey(site)).policy
    for each in asked.segment:
        lost += region.hosts_of(policy, region.named(policy, each))
    return list(survey.of_each(lost))


def list_reserves(
    site: Site, _asked: service.ListReserves
) -> list[records.Reserve]:
    policy, flags = region.current(site)
    reserves = policy.tasks.reserve_hosts

    def row(each: Service) -> records.Reserve:
        waits = is_waiting_reserve(each, reserves, flags, empty=True)
        own = (
            s.name
            for s in policy.segments
            if each.host in (s.reserve_hosts or ())
        )
        return {
            "host": each.host,
            "state": "waiting" if waits else "in_service",
            "nova": "up" if each.up else "down",
            "zone": each.zone,
            "serves": "*" if policy.serves(each.host, "") else ", ".join(own),
            "added_by": flags.by(FlagKind.RESERVE, each.host),
        }

    services = sorted(site.services, key=lambda each: each.host)
    return [row(each) for each in services if each.host in reserves]


def add_reserves(
    site: Site, asked: service.AddReserves
) -> list[records.HostChange]:
    services, journal = _services(site, asked.hosts), site.journal
    policy, _ = region.current(site)
    for each in services:
        if each.forced_down:
            raise Error(f"{each.host} is forced down: `host restore` it first")
        if servers_on(site.nova, each.host):
            raise Error(f"{each.host} has servers: move them away first")
    done: list[records.HostChange] = []
    for each in services:
        site.confirm()
        # First, so that it is never a reserve on which servers still land.
        if changed := not each.disabled_by_hand:
            site.nova.disable(each, _REASON)
        if each.host not in policy.tasks.reserve_hosts:
            changed |= journal.set_flag(FlagKind.RESERVE, each.host, True)
        changed |= journal.set_flag(FlagKind.ENLISTED, each.host, False)
        done.append({"host": each.host, "changed": changed})
    return done


def remove_reserves(
    site: Site, asked: service.RemoveReserves
) -> list[records.HostChange]:
    services, journal = _services(site, asked.hosts), site.journal
    policy = region.running(site)
    listed = [x.reserve_hosts for x in policy.segments]
    listed.append(policy.tasks.reserve_hosts)
    done: list[records.HostChange] = []
    for each in services:
        site.confirm()
        changed = journal.set_flag(FlagKind.RESERVE, each.host, False)
        if any(each.host in hosts for hosts in listed if hosts):
            changed |= journal.set_flag(FlagKind.ENLISTED, each.host, True)
        if ours := each.disabled_reason == _REASON:
            site.nova.enable(each)
        done.append({"host": each.host, "changed": changed or ours})
    return done


def _services(site: Site, typed: Sequence[str]) -> list[Service]:
    hosts = dict.fromkeys(site.host(each, need_nova=True) for each in typed)
    by_name = {each.host: each for each in site.services}
    return [by_name[host] for host in hosts]
