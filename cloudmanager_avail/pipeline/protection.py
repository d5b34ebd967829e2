"""Why a host, or the whole cloud, is deliberately not protected."""

from cloudmanager_avail.cloud import Service
from cloudmanager_avail.conf.policy import Policy
from cloudmanager_avail.incident import MarkKind, Marks


def exemption(service: Service, policy: Policy, marks: Marks) -> str | None:
    if marks.by(MarkKind.MAINTENANCE, service.host):
        return "in maintenance"
    if service.host in policy.tasks.deny_evacuate:
        return "in deny_evacuate"
    if not service.disabled_by_hand:
        return None
    if service.host in policy.tasks.reserve_hosts and not marks.by(
        MarkKind.ENLISTED, service.host
    ):
        return "a waiting reserve"
    return "disabled in Nova"


def standstill(policy: Policy, marks: Marks) -> tuple[str, str] | None:
    """Return why no recovery starts by itself, and how to change that."""
    if not policy.tracker.enabled:
        return "the tracker is disabled", "Set [node_tracker] enabled = True."
    if not policy.tasks.allow_evacuate_host:
        return "observe mode", "Set [host_tasks] allow_evacuate_host = True."
    if not policy.tracker.max_down_hosts:
        return "observe mode", "Set max_down_hosts to 1 or more."
    if actor := marks.by(MarkKind.PAUSE):
        return f"paused by {actor}", "Run `cloudmanager-avail resume`."
    return None
