"""Asking Ceph beforehand what its blocklist would do for a host."""

from collections.abc import Collection, Sequence

from cloudmanager_avail.decision import coverage
from cloudmanager_avail.decision.conditions import InCeph
from cloudmanager_avail.decision.eligibility import obstacle
from cloudmanager_avail.errors import Error
from cloudmanager_avail.fencing.cluster import Cluster
from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.model.settings import TaskSettings


def in_ceph(
    cluster: Cluster,
    host: str,
    all_hosts: Collection[str],
    servers: Sequence[Server],
    tasks: TaskSettings,
) -> InCeph:
    """Block until Ceph has answered. The servers must have been inspected."""
    try:
        addresses = set(cluster.addresses(host, all_hosts))
        disks = [cluster.disks(s) for s in servers if not obstacle(s, tasks)]
        blocked = bool(addresses & cluster.blocked())
    except Error as error:
        return InCeph(str(error))
    gaps = [gap for each in disks if (gap := coverage.gap(each, addresses))]
    if disks and not any(coverage.shows_address(x, addresses) for x in disks):
        problem = gaps[0] if gaps else "no disk is in use from its address"
        return InCeph(problem, blocked=blocked)
    return InCeph("", gaps, blocked)
