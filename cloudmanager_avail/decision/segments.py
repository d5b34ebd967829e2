"""Which segment each host is in, and what follows for the policy."""

import dataclasses
from collections.abc import Collection, Iterable, Mapping, Sequence, Set

from cloudmanager_avail.decision import disks
from cloudmanager_avail.model.hosts import HostGroups, HostSet
from cloudmanager_avail.model.settings import Policy, Segment
from cloudmanager_avail.model.shown import Shown

#: By host, the names of its aggregates. None while Nova has never told.
Aggregates = Mapping[str, Set[str]] | None


def applied(
    policy: Policy,
    zones: Mapping[str, str],
    aggregates: Aggregates,
    added_reserves: Collection[str] = (),
) -> Policy:
    """Return the policy for these hosts, each given with its zone.

    Its disk groups and reserves then include those of the segments.
    """
    if not (policy.segments or added_reserves):
        return policy
    members, unsure = {}, set()
    for host, zone in zones.items():
        for segment in policy.segments:
            has = _has(segment, host, zone, aggregates)
            if has is None:
                unsure.add(host)
            elif has:
                members[host] = segment
            if has is not False:
                break
    common = HostSet([*policy.tasks.reserve_hosts.patterns, *added_reserves])
    own = (each.reserve_hosts or HostSet() for each in policy.segments)
    tasks = dataclasses.replace(
        policy.tasks,
        reserve_hosts=HostSet(p for s in (common, *own) for p in s.patterns),
    )
    if any(each.shared_disk_hosts is not None for each in policy.segments):
        groups = _disk_groups(policy, members, zones.keys() - unsure)
        tasks = dataclasses.replace(tasks, shared_disk_hosts=groups)
    return dataclasses.replace(
        policy,
        tasks=tasks,
        members=members,
        unsure=unsure,
        common_reserves=common,
    )


def as_shown(
    policy: Policy, hosts: Iterable[str], shown: Mapping[str, Shown]
) -> Policy:
    """Return an applied policy with the disk groups that really hold."""
    groups, refuted = disks.groups(
        policy.tasks.shared_disk_hosts, hosts, shown
    )
    tasks = dataclasses.replace(policy.tasks, shared_disk_hosts=groups)
    return dataclasses.replace(policy, tasks=tasks, misdeclared=refuted)


def needs_aggregates(segments: Sequence[Segment]) -> bool:
    return any(each.aggregates for each in segments)


def _has(
    segment: Segment, host: str, zone: str, aggregates: Aggregates
) -> bool | None:
    """Return None if Nova has not told enough."""
    zones, wanted = segment.availability_zones, segment.aggregates
    own = (aggregates or {}).get(host, ())
    if (
        (segment.hosts and host in segment.hosts)
        or zone.lower() in (zones or ())
        or any(name.lower() in (wanted or ()) for name in own)
    ):
        return True
    untold = (zones and not zone) or (wanted and aggregates is None)
    return None if untold else False


def _disk_groups(
    policy: Policy, members: Mapping[str, Segment], hosts: Iterable[str]
) -> HostGroups:
    groups: dict[tuple[str, HostSet], list[str]] = {}
    for host in sorted(hosts):
        owner, listed = "", policy.tasks.shared_disk_hosts
        segment = members.get(host)
        if segment and segment.shared_disk_hosts is not None:
            owner, listed = segment.name, segment.shared_disk_hosts
        if group := listed.of(host):
            groups.setdefault((owner, group), []).append(host)
    return HostGroups(tuple(map(HostSet, groups.values())))
