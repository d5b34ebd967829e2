"""Which hosts may take a server, and which of them to try first."""

import dataclasses
from collections.abc import Iterable, Mapping, Set

from cloudmanager_avail.decision.eligibility import (
    LOCAL_DISK,
    Obstacle,
    allows_rebuild,
    has_own_disk,
)
from cloudmanager_avail.model.cloud import Server, Service
from cloudmanager_avail.model.hosts import HostGroups, HostSet
from cloudmanager_avail.model.move import Outcome


def disk_group(server: Server, shared_disks: HostGroups) -> HostSet | None:
    """Return the hosts that see its own disk, if it has one that is shared."""
    return shared_disks.of(server.host or "") if has_own_disk(server) else None


def keeps_disk(server: Server, host: str, shared_disks: HostGroups) -> bool:
    if not has_own_disk(server):
        return True
    group = disk_group(server, shared_disks)
    return group is not None and shared_disks.of(host) is group


def may_take(service: Service, server: Server, shared: HostGroups) -> bool:
    """As far as we know: Nova's scheduler has the last word."""
    return (
        service.host != server.host
        and (server.pinned_zone or service.zone) == service.zone
        and (
            keeps_disk(server, service.host, shared) or allows_rebuild(server)
        )
    )


def scheduler_may_choose(
    server: Server, services: Iterable[Service], shared_disks: HostGroups
) -> bool:
    """Whether no host that the scheduler could pick lacks a shared disk."""
    return disk_group(server, shared_disks) is None or all(
        keeps_disk(server, each.host, shared_disks)
        for each in services
        if each.up or each.enabled
    )


def distance(
    service: Service, source: Service, aggregates: Mapping[str, Set[str]]
) -> tuple[bool, int]:
    """Hosts like the dead one are likeliest to suit its servers."""
    own, others = (
        aggregates.get(each.host, frozenset()) for each in (service, source)
    )
    return service.zone != source.zone, len(own ^ others)


def no_host_for(
    server: Server, services: Iterable[Service], shared_disks: HostGroups
) -> Obstacle:
    """Say why none of these hosts may take it."""
    unpinned = dataclasses.replace(server, pinned_zone="")
    others = [each for each in services if each.host != server.host]
    if any(may_take(each, unpinned, shared_disks) for each in others):
        text = f"no other host in its zone {server.pinned_zone} may take it"
    elif others:
        return LOCAL_DISK
    else:
        text = "the cloud has no other host"
    return Obstacle(Outcome.LEFT, "no_room", text)
