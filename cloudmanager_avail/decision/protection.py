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


def bar_to_drill(
    service: Service,
    policy: Policy,
    flags: HostFlags,
    has_device: bool,
    lost: int,
) -> str:
    """Say why the loss of this host, now, would prove nothing or do harm."""
    segment = policy.segment(service.host).name
    if found := standstill(policy, flags):
        return f"no recovery would start: {found[0]}"
    if flags.paused_by(segment):
        return f"segment {segment} is paused"
    if why := exemption(service, policy, flags):
        return f"it would be left alone: it is {why}"
    if policy.check.enabled is None:
        return unchecked(policy)
    if not service.up:
        return "it is down"
    if flags.explain_down(service.host):
        return "it has just been switched, so its loss would be ignored"
    if lost:
        return "another host counts as lost: restore it first"
    return "" if has_device else "it has no power device"


def unchecked(policy: Policy) -> str:
    """Say what follows if the check is not switched on."""
    if policy.check.enabled is None:
        return "the check is not enabled, so down hosts are held"
    if not policy.check.enabled:
        return "the check is disabled, so live hosts are powered off too"
    return ""
