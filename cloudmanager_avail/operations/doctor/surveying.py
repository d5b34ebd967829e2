"""Asking Ceph what its blocklist would do for each host."""

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from cloudmanager_avail.errors import Error
from cloudmanager_avail.fencing.cluster import Cluster
from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.model.proof import Disk

_HOSTS_AT_ONCE = 8


@dataclass
class HostInCeph:
    #: Why it cannot be blocklisted.
    problem: str = ""
    addresses: frozenset[str] = frozenset()
    #: By server id.
    disks: dict[str, list[Disk]] = field(default_factory=dict)


@dataclass
class CephSample:
    blocked: set[str]
    hosts: dict[str, HostInCeph]


def survey(
    cluster: Cluster,
    servers: Mapping[str, Sequence[Server]],
    all_hosts: Collection[str],
) -> CephSample:
    def look_at(host: str) -> HostInCeph:
        try:
            addresses = frozenset(cluster.addresses(host, all_hosts))
            disks = {each.id: cluster.disks(each) for each in servers[host]}
        except Error as error:
            return HostInCeph(str(error))
        return HostInCeph("", addresses, disks)

    blocked = cluster.blocked()
    with ThreadPoolExecutor(_HOSTS_AT_ONCE) as pool:
        found = pool.map(look_at, servers)
        return CephSample(blocked, dict(zip(servers, found, strict=True)))
