"""Why a host, or the whole cloud, is deliberately not protected."""

from cloudmanager_avail.model.cloud import Service
from cloudmanager_avail.model.flags import FlagKind, HostFlags
from cloudmanager_avail.model.hosts import HostSet
from cloudmanager_avail.model.settings import Policy


def is_waiting_reserve(
    service: Service, reserves: HostSet, flags: HostFlags, empty: bool = False
) -> bool:
    """A reserve waits disabled, or switched off with no servers on it."""
    return (
        service.host in reserves
        and not flags.by(FlagKind.ENLISTED, service.host)
        and not service.forced_down
        and (service.disabled_by_hand or (empty and not service.up))
    )


def exemption(
    service: Service, policy: Policy, flags: HostFlags
) -> str | None:
    if flags.by(FlagKind.MAINTENANCE, service.host):
        return "in maintenance"
    if service.host in policy.tasks.deny_evacuate:
        return "in deny_evacuate"
    if is_waiting_reserve(service, policy.tasks.reserve_hosts, flags):
        return "a waiting reserve"
    if service.disabled_by_hand:
        return "disabled in Nova"
    segment = policy.segment(service.host)
    if segment.allow_evacuate_host is False or segment.max_down_hosts == 0:
        return f"in segment {segment.name}, which only reports"
    return None


def standstill(policy: Policy, flags: HostFlags) -> tuple[str, str] | None:
    """Return why no recovery starts by itself, and how to change that."""
    if not policy.tracker.enabled:
        return "the tracker is disabled", "Set [node_tracker] enabled = True."
    if not policy.tasks.allow_evacuate_host:
        return "observe mode", "Set [host_tasks] allow_evacuate_host = True."
    if not policy.tracker.max_down_hosts:
        return "observe mode", "Set max_down_hosts to 1 or more."
    if actor := flags.by(FlagKind.PAUSE):
        return f"paused by {actor}", "Run `cloudmanager-avail resume`."
    return None
