"""What harm a fenced host could do, if it were on."""

from collections.abc import Sequence, Set
from typing import NamedTuple

from cloudmanager_avail.decision.case import stranded
from cloudmanager_avail.decision.eligibility import ServerSummary
from cloudmanager_avail.decision.permit import Findings, Need, Orders
from cloudmanager_avail.decision.tracker import REPORTS_WITHIN, Tracked
from cloudmanager_avail.model.flags import FlagKind, HostFlags
from cloudmanager_avail.model.incident import Incident, State
from cloudmanager_avail.model.move import Move
from cloudmanager_avail.model.proof import ProofKind
from cloudmanager_avail.model.settings import Policy
from cloudmanager_avail.model.verdict import Kind, Reason, Verdict

# No machine boots and starts a VM in less.
_STILL_BOOTING = 30


class Danger(NamedTuple):
    need: Need
    why: str


MOVING = Danger(Need.KEEP_OFF, "its servers are being moved")


def need_of_recovery(incident: Incident, emptied: bool) -> Need:
    """`emptied` says that no server is left to move."""
    if not incident.fenced:
        return Need.RECOVERY
    return MOVING.need if incident.moving and not emptied else Need.NONE


def copies(moves: Sequence[Move], running: Set[str]) -> list[Move]:
    """Return the servers that it runs, though Nova has them elsewhere."""
    return [m for m in moves if m.destination and m.server_id in running]


def of(
    incident: Incident,
    moves: Sequence[Move],
    copied: Sequence[Move],
    boot: str | None,
    flags: HostFlags,
) -> Danger | None:
    """`boot` is the one in which its agent was last heard."""
    if not incident.was_fenced or incident.state is State.HALTED:
        return None
    if copied:
        return Danger(Need.END_COPY, f"it runs a copy of {copied[0].name}")
    if any(move.queued_request for move in moves):
        return Danger(Need.KEEP_OFF, "a request may wait for it on the bus")
    emptied = bool(moves) and all(move.ended for move in moves)
    if need_of_recovery(incident, emptied) is MOVING.need:
        return MOVING
    # `counted` ends an hour after the recovery; then it may be in repair.
    if (
        incident.proof == ProofKind.BLOCKLIST
        and incident.counted
        and boot in (None, incident.boot_id)
        and not incident.confirmed_off_by
        and not flags.by(FlagKind.IN_REPAIR, incident.host)
    ):
        return Danger(Need.KEEP_OFF, "its old VMs may hold their addresses")
    return None


def findings(
    verdict: Verdict,
    summary: ServerSummary | None,
    running: Set[str] | None,
    reports: bool,
    since_off: float,
) -> Findings:
    """Return what the permit goes by, for a host that has been fenced."""
    # The verdict leaves out the VMs that a failed evacuation has put in
    # error, though they may still run.
    lives = not verdict.running and (reports if running is None else running)
    empty = summary is not None and not summary.total
    return Findings(
        Kind.UNKNOWN if lives else verdict.kind,
        idle=since_off < _STILL_BOOTING or running == set() or empty,
        would_strand=stranded(verdict, summary),
    )


def may_retry(
    incident: Incident, verdict: Verdict, policy: Policy, flags: HostFlags
) -> bool:
    """Whether the servers that its recovery left may move with no order."""
    if (incident.state, incident.cause) != (State.INCOMPLETE, "servers_down"):
        return False
    orders = Orders.of(incident, policy, flags)
    return not (
        orders.observe
        or orders.paused
        or orders.maintenance
        or flags.by(FlagKind.IN_REPAIR, incident.host)
        or verdict.kind is Kind.PENDING
        or (verdict.running is not None and verdict.reason != Reason.SILENT)
    )


def may_still_report(tracked: Tracked | None, polled_at: float) -> bool:
    """Nova's word on a host that is forced or taken down does not tell."""
    if not tracked or not (
        tracked.service.forced_down or tracked.lives_though_taken
    ):
        return False
    quiet_since = max(tracked.alive_after, tracked.down_since or 0)
    return polled_at - quiet_since < REPORTS_WITHIN


def has_lived_since(
    moment: float, tracked: Tracked | None, verdict: Verdict
) -> bool:
    reported = tracked is not None and tracked.alive_after > moment
    return reported or any(w.heard_at > moment for w in verdict.witnesses)
