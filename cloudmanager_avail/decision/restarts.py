"""Whether a server whose VM has crashed may be restarted."""

from collections.abc import Sequence

from cloudmanager_avail.decision.eligibility import priority
from cloudmanager_avail.model.cloud import Server, ServerAction
from cloudmanager_avail.model.flags import FlagKind, HostFlags
from cloudmanager_avail.model.settings import Policy

_POWER_ACTIONS = ("stop", "start", "reboot")


def is_allowed_on(host: str, policy: Policy, flags: HostFlags) -> bool:
    return (
        policy.instances.restart_crashed
        and policy.may_evacuate(host)
        and host not in policy.unsure
        and host not in policy.tasks.deny_evacuate
        and not flags.by(FlagKind.MAINTENANCE, host)
        and not flags.paused_by(policy.segment(host).name)
    )


def is_wanted(server: Server, actions: Sequence[ServerAction]) -> bool:
    """`actions` are its own, the newest first."""
    if server.task_state or not priority(server):
        return False
    if server.vm_state == "stopped":
        # Nova stops a server by itself, soon after it finds the VM gone.
        last = next((a for a in actions if a.name in _POWER_ACTIONS), None)
        return last is not None and (last.name, last.by_user) == (
            "stop",
            False,
        )
    return server.vm_state == "active"
