"""Spare hosts that wait, disabled in Nova, until a recovery needs room."""

from collections.abc import Sequence
from typing import Any

from cloudmanager_avail.compute.listing import servers_on
from cloudmanager_avail.decision.protection import is_waiting_reserve
from cloudmanager_avail.errors import Error
from cloudmanager_avail.model.cloud import Service
from cloudmanager_avail.model.flags import FlagKind
from cloudmanager_avail.operations import region
from cloudmanager_avail.operations.site import Site

_REASON = "cloudmanager-avail: reserve"


def find(site: Site) -> list[dict[str, Any]]:
    policy, flags = region.current(site)
    reserves, found = policy.tasks.reserve_hosts, []
    for each in sorted(site.services, key=lambda service: service.host):
        if each.host in reserves:
            waits = is_waiting_reserve(each, reserves, flags, empty=True)
            segments = (
                s.name
                for s in policy.segments
                if each.host in (s.reserve_hosts or ())
            )
            common = policy.serves(each.host, "")
            found.append(
                {
                    "host": each.host,
                    "state": "waiting" if waits else "in_service",
                    "nova": "up" if each.up else "down",
                    "zone": each.zone,
                    "serves": "*" if common else ", ".join(segments),
                    "added_by": flags.by(FlagKind.RESERVE, each.host),
                }
            )
    return found


def add(site: Site, typed: Sequence[str]) -> list[tuple[str, bool]]:
    """Return each host, and whether that changed anything for it."""
    services, journal = _services(site, typed), site.journal
    policy, _ = region.current(site)
    for each in services:
        if each.forced_down:
            raise Error(f"{each.host} is forced down: `host restore` it first")
        if servers_on(site.nova, each.host):
            raise Error(f"{each.host} has servers: move them away first")
    done = []
    for each in services:
        # First, so that it is never a reserve on which servers still land.
        if changed := not each.disabled_by_hand:
            site.nova.disable(each, _REASON)
        if each.host not in policy.tasks.reserve_hosts:
            changed |= journal.set_flag(FlagKind.RESERVE, each.host, True)
        changed |= journal.set_flag(FlagKind.ENLISTED, each.host, False)
        done.append((each.host, changed))
    return done


def remove(site: Site, typed: Sequence[str]) -> list[tuple[str, bool]]:
    """Make them ordinary hosts. Only what `add` disabled is enabled."""
    services, journal = _services(site, typed), site.journal
    policy, done = region.running(site), []
    listed = [
        policy.tasks.reserve_hosts,
        *(s.reserve_hosts for s in policy.segments),
    ]
    for each in services:
        changed = journal.set_flag(FlagKind.RESERVE, each.host, False)
        if any(each.host in hosts for hosts in listed if hosts):
            changed |= journal.set_flag(FlagKind.ENLISTED, each.host, True)
        if ours := each.disabled_reason == _REASON:
            site.nova.enable(each)
        done.append((each.host, changed or ours))
    return done


def _services(site: Site, typed: Sequence[str]) -> list[Service]:
    hosts = dict.fromkeys(site.host(each, need_nova=True) for each in typed)
    by_name = {each.host: each for each in site.services}
    return [by_name[host] for host in hosts]
