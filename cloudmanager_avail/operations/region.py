"""The segments, as the leading controller has them."""

import contextlib
from collections.abc import Iterable
from typing import TYPE_CHECKING

from cloudmanager_avail.common.text import suggestion
from cloudmanager_avail.conf import policy as policy_options
from cloudmanager_avail.decision import segments
from cloudmanager_avail.errors import NotFound, NovaError
from cloudmanager_avail.model import records, service
from cloudmanager_avail.model.cloud import Service
from cloudmanager_avail.model.flags import FlagKind, HostFlags
from cloudmanager_avail.model.settings import Policy, Segment
from cloudmanager_avail.operations.site import Site

if TYPE_CHECKING:
    from cloudmanager_avail.compute.nova import Nova


def running(site: Site) -> Policy:
    """Return the leader's settings or, if there is none, the file's."""
    in_file = policy_options.read(site.conf)
    return policy_options.with_texts(in_file, site.settings())


def applied(
    nova: "Nova", policy: Policy, services: Iterable[Service], flags: HostFlags
) -> Policy:
    aggregates = None
    if segments.needs_aggregates(policy.segments):
        with contextlib.suppress(NovaError):
            aggregates = nova.aggregates()
    zones = {each.host: each.zone for each in services}
    reserves = flags.hosts(FlagKind.RESERVE)
    return segments.applied(policy, zones, aggregates, reserves)


def current(site: Site) -> tuple[Policy, HostFlags]:
    flags = site.journal.flags()
    policy = applied(site.nova, running(site), site.services, flags)
    if policy.unsure:
        raise NovaError("Nova does not tell which segment each host is in")
    hosts = (each.host for each in site.services)
    return segments.as_shown(policy, hosts, flags.shown), flags


def named(policy: Policy, typed: str) -> Segment:
    known = {each.name: each for each in policy.segments}
    if found := known.get(name := typed.strip().lower()):
        return found
    raise NotFound(f"there is no segment {typed}{suggestion(name, known)}")


def hosts_of(policy: Policy, segment: Segment) -> list[str]:
    return sorted(h for h, own in policy.members.items() if own is segment)


def list_segments(
    site: Site, _asked: service.ListSegments
) -> list[records.Segment]:
    policy, flags = current(site)
    return [_described(site, policy, flags, each) for each in policy.segments]


def show_segment(site: Site, asked: service.ShowSegment) -> records.Segment:
    policy, flags = current(site)
    return _described(site, policy, flags, named(policy, asked.name))


def _described(
    site: Site, policy: Policy, flags: HostFlags, segment: Segment
) -> records.Segment:
    """Give each value as it holds for the segment's hosts."""
    hosts, cap = hosts_of(policy, segment), policy.tracker.max_down_hosts
    limit, rate = segment.max_down_hosts, segment.instance_rate
    down = {each.host for each in site.services if not each.up}
    return {
        "name": segment.name,
        "hosts": len(hosts),
        "down": len(down.intersection(hosts)),
        "max_down_hosts": cap if limit is None else min(limit, cap),
        "instance_rate": float(
            policy.check.instance_rate if rate is None else rate
        ),
        "allow_evacuate_host": policy.tasks.allow_evacuate_host
        and segment.allow_evacuate_host is not False,
        "recover_impaired": policy.tasks.recover_impaired
        if segment.recover_impaired is None
        else segment.recover_impaired,
        "paused_by": flags.paused_by(segment.name),
        "availability_zones": list(segment.availability_zones or ()),
        "aggregates": list(segment.aggregates or ()),
        "reserve_hosts": str(segment.reserve_hosts or ""),
        "members": hosts,
    }
