"""Which servers are down, and when that is over.

Neither is said without evidence. A host whose silence is in doubt has no
outage until it is fenced, or known to be off.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from cloudmanager_avail.decision.permit import Findings
from cloudmanager_avail.decision.restarts import last_power_action
from cloudmanager_avail.model.cloud import Server, ServerAction
from cloudmanager_avail.model.hearing import Hearing
from cloudmanager_avail.model.incident import Incident
from cloudmanager_avail.model.move import NO_SIGHT, Outcome, Sight, Verified
from cloudmanager_avail.model.outage import RUNS_IN, End, Outage
from cloudmanager_avail.model.verdict import Kind, Reason, Verdict

_FAILED = {"off", "crashed", "io_error"}
#: As a state or a task. Nova does none of them unasked.
_SET_ASIDE = ("paus", "suspend", "shelv")
_NOT_BY_WITNESSES = (Reason.UNCHECKED, Reason.ORDERED)


@dataclass(frozen=True, slots=True)
class Loss:
    """What is known of the VMs of a host that has an incident."""

    incident: Incident
    verdict: Verdict
    findings: Findings

    @property
    def is_whole(self) -> bool:
        verdict, found = self.verdict, self.findings
        if verdict.running or verdict.kind is Kind.ALIVE:
            return False
        doubted = found.unheard or verdict.reason in _NOT_BY_WITNESSES
        lost = found.verdict is Kind.LOST and (found.off or not doubted)
        return lost or self.incident.fenced

    @property
    def is_impaired(self) -> bool:
        return self.verdict.reason == Reason.IMPAIRED

    @property
    def has_any(self) -> bool:
        some = (self.verdict.running or 0) < (self.verdict.expected or 0)
        impaired = self.is_impaired and self.verdict.testified
        return self.is_whole or some or impaired

    def takes(self, server: Server, hearings: Sequence[Hearing]) -> bool:
        """Whether the server, which Nova has on that host, is down."""
        task = server.task_state or ""
        if server.vm_state not in RUNS_IN or not self.has_any:
            return False
        if self.is_whole:
            return not task or task.startswith(("reboot", "migrating"))
        states = self._states(server.id, hearings)
        runs = "running" in states and not self.is_impaired
        return not (task or runs) and bool(states & _FAILED)

    def ran_at(self, hearings: Sequence[Hearing]) -> float | None:
        """Return when they last ran, if a record that goes on shows that."""
        told = (x.more_ran_at for x in hearings if x.hears and x.more_ran_at)
        by_record = not self.is_impaired and self.verdict.running is not None
        return max(told, default=None) if by_record else None

    def _states(self, vm: str, hearings: Sequence[Hearing]) -> set[str]:
        """A record lists every VM, but shows a frozen one as running."""
        recorded = {
            each.domains.get(vm, "off")
            for each in hearings
            if each.storage and each.hears and each.hypervisor_ok
            if not each.two_writers
        }
        if recorded and not self.is_impaired:
            return recorded
        others = (each for each in hearings if not each.storage)
        return recorded | {each.domains.get(vm, "") for each in others}


def may_be_stopped(server: Server) -> bool:
    return server.vm_state == "stopped" or server.task_state == "powering-off"


def given_up(
    server: Server | None, actions: Sequence[ServerAction]
) -> End | None:
    """`actions` are needed if it `may_be_stopped`: Nova stops servers too."""
    if server is None or "delet" in f"{server.vm_state} {server.task_state}":
        return End.DELETED
    if (server.task_state or server.vm_state).startswith(_SET_ASIDE):
        return End.STOPPED
    last = last_power_action(actions)
    by_owner = last is not None and last.name == "stop" and last.by_user
    return End.STOPPED if by_owner and may_be_stopped(server) else None


def came_back(
    outage: Outage, server: Server | None, sight: Sight, host_is_up: bool
) -> End | None:
    """`server` is None if Nova does not tell. Its word is the last resort."""
    runs = sight.verified in (Verified.YES, Verified.UNKNOWN)
    if sight is NO_SIGHT:
        idle = server and not (server.task_state or server.shut_down)
        runs = bool(
            host_is_up and server and idle and server.vm_state in RUNS_IN
        )
    if not runs:
        return None
    host = server.host if server else outage.place
    if host != outage.host:
        return End.MOVED
    restarting = outage.outcome == Outcome.SENT
    return End.RESTARTED if restarting else End.RETURNED
