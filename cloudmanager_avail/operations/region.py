"""The segments, as the leading controller has them."""

import contextlib
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from cloudmanager_avail.common.text import suggestion
from cloudmanager_avail.conf import policy as policy_options
from cloudmanager_avail.decision import segments
from cloudmanager_avail.errors import NotFound, NovaError
from cloudmanager_avail.model.cloud import Service
from cloudmanager_avail.model.flags import FlagKind, HostFlags
from cloudmanager_avail.model.settings import Policy, Segment
from cloudmanager_avail.operations.leader import find_leader
from cloudmanager_avail.operations.site import Site

if TYPE_CHECKING:
    from cloudmanager_avail.compute.nova import Nova


def running(site: Site) -> Policy:
    """Return the leader's settings or, if there is none, the file's."""
    in_file, leader = policy_options.read(site.conf), find_leader(site.journal)
    return policy_options.with_texts(
        in_file, leader.settings if leader else {}
    )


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
    return policy, flags


def named(policy: Policy, typed: str) -> Segment:
    known = {each.name: each for each in policy.segments}
    if found := known.get(name := typed.strip().lower()):
        return found
    raise NotFound(f"there is no segment {typed}{suggestion(name, known)}")


def hosts_of(policy: Policy, segment: Segment) -> list[str]:
    return sorted(h for h, own in policy.members.items() if own is segment)


def describe(site: Site, typed: str | None = None) -> list[dict[str, Any]]:
    """Give each value as it holds for the segment's hosts."""
    policy, flags = current(site)
    down = {each.host for each in site.services if not each.up}
    found = []
    for each in [named(policy, typed)] if typed else policy.segments:
        hosts, cap = hosts_of(policy, each), policy.tracker.max_down_hosts
        limit, rate = each.max_down_hosts, each.instance_rate
        found.append(
            {
                "name": each.name,
                "hosts": len(hosts),
                "down": len(down.intersection(hosts)),
                "max_down_hosts": cap if limit is None else min(limit, cap),
                "instance_rate": float(
                    policy.check.instance_rate if rate is None else rate
                ),
                "allow_evacuate_host": policy.tasks.allow_evacuate_host
                and each.allow_evacuate_host is not False,
                "paused_by": flags.paused_by(each.name),
                "availability_zones": list(each.availability_zones or ()),
                "aggregates": list(each.aggregates or ()),
                "reserve_hosts": str(each.reserve_hosts or ""),
                "members": hosts,
            }
        )
    return found


def pause(
    site: Site, typed: Sequence[str], wanted: bool
) -> list[tuple[str, bool]]:
    """Return each segment, and whether that changed anything for it."""
    journal, kind = site.journal, FlagKind.SEGMENT_PAUSE
    # A segment that is paused may have left the configuration since.
    paused, policy = journal.flags().hosts(kind), running(site)
    names = [
        x.lower() if x.lower() in paused else named(policy, x).name
        for x in typed
    ]
    return [(name, journal.set_flag(kind, name, wanted)) for name in names]
