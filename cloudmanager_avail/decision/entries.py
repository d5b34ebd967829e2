"""Turning verdicts and decisions into journal entries, each only once."""

import logging
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from cloudmanager_avail.common.text import counted, one_line
from cloudmanager_avail.decision.eligibility import EXEMPTIONS
from cloudmanager_avail.decision.guard import Action, Decision
from cloudmanager_avail.decision.tracker import Tracked
from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.model.incident import (
    DOUBTS,
    ENDED,
    SKIPPED,
    Entry,
    Incident,
    Origin,
    State,
)
from cloudmanager_avail.model.move import (
    Move,
    Outcome,
    Verified,
    requests_warning,
)
from cloudmanager_avail.model.proof import WRONG_MACHINE
from cloudmanager_avail.model.settings import Policy
from cloudmanager_avail.model.verdict import Evidence, Kind, Verdict

_LEVELS = {Kind.LOST: logging.WARNING, Kind.UNKNOWN: logging.ERROR}
_OPENINGS = {
    None: "its reports to Nova have stopped",
    Origin.OFF: "it has lost its power",
    Origin.IMPAIRED: "Nova shows it up, but its VMs have lost their disks",
}
_RETURNS: Mapping[str, str] = {
    Origin.IMPAIRED: "its VMs are no longer seen to lack their disks",
    Origin.ORDERED: "the order to recover it has lapsed, and Nova shows it up",
}
RAN_TWICE = "ran_twice"
REBOOTED = "rebooted"
#: An operator's word is about the loss that they saw, not about a later one.
WITHDRAWN: dict[str, Any] = {"approved_by": None, "confirmed_off_by": None}
UNPROVED = {"fenced": False, "proof": "", "fence_device": None}


def opening(
    tracked: Tracked,
    boot: str | None,
    policy: Policy,
    impaired_for: float | None = None,
) -> Entry:
    service = tracked.service
    text = _OPENINGS[tracked.taken] if service.up else "Nova shows it down"
    data: dict[str, object] = {"last_report": service.updated_at}
    if impaired_for is not None and tracked.taken is Origin.IMPAIRED:
        data = {"heard_ago": round(impaired_for, 1)}
    changes = {
        "origin": tracked.taken or "",
        "detail": f"{text}; checking",
        "boot_id": boot,
        "segment": policy.segment(service.host).name or None,
    }
    level = logging.WARNING
    return Entry(service.host, "down", text, changes, data, level=level)


def of_return(incident: Incident) -> Entry:
    text = _RETURNS.get(incident.origin, "Nova shows it up again")
    return closing(incident.host, "returned", text)


def of_crash(
    server: Server, policy: Policy, booted_ago: float | None = None
) -> Entry:
    """`booted_ago` is given if the VM has ended with its host's last boot."""
    host, reason, data = server.host or "", "crashed", {}
    text = f"the VM of server {server.name} has crashed"
    if booted_ago is not None:
        text = f"the VM of server {server.name} was lost in a reboot"
        reason = REBOOTED
        data = {"heard_ago": booted_ago} if booted_ago < math.inf else {}
    changes = {
        "server_id": server.id,
        "segment": policy.segment(host).name or None,
        "verdict": Kind.ALIVE,
        "reason": reason,
        "detail": text,
    }
    return Entry(host, "crashed", text, changes, data, level=logging.WARNING)


def leaving_alone(server: Server, why: str) -> Entry:
    text = f"server {server.name} is not restarted: {why}"
    return closing(server.host or "", "left_alone", text)


def closing(host: str, cause: str, text: str) -> Entry:
    changes = {"state": State.CLOSED, "cause": cause, "detail": text}
    return Entry(host, "closed", f"closed: {text}", changes)


def of_ending(incident: Incident, moves: Sequence[Move]) -> Entry:
    counts = Counter(move.outcome for move in moves)
    totals = ", ".join(f"{counts[o]} {o}" for o in Outcome if counts[o])
    told = [f"recovery ended: {totals or 'no servers'}"]
    if warning := requests_warning(incident.host, moves):
        told.append(warning)
    if idle := [move for move in moves if move.verified == Verified.NO]:
        told.append(
            f"{counted(len(idle), 'server')} moved in vain, such as "
            f"{idle[0].name}: {idle[0].detail}"
        )
    if idle or counts[Outcome.LEFT] or counts[Outcome.FAILED]:
        told.append(f"See `incident show {incident.id}`")
        state, cause, level = State.INCOMPLETE, "servers_down", logging.ERROR
    else:
        told.append("Once it is repaired, run `host restore`")
        level = logging.WARNING if warning else logging.INFO
        passed_over = any(move.cause in EXEMPTIONS for move in moves)
        state, cause = State.RECOVERED, SKIPPED if passed_over else ""
    text = ". ".join(told)
    changes = {"state": state, "cause": cause, "detail": text}
    return Entry(incident.host, state, text, changes, level=level)


def of_purge(incident: Incident, moves: Sequence[Move], dropped: int) -> Entry:
    text = f"purged its queue on the bus of {counted(dropped, 'request')}"
    changes = {}
    alarm = incident.cause in (RAN_TWICE, WRONG_MACHINE)
    if incident.state in ENDED and not alarm:
        changes["detail"] = of_ending(incident, moves).text
    return Entry(incident.host, "nova", text, changes)


def of_copy(incident: Incident, move: Move) -> Entry:
    text = (
        f"server {move.name} ({move.server_id}) RUNS TWICE: it has left "
        f"{incident.host}, which runs it again. Have its owner check its disks"
    )
    changes: dict[str, object] = {}
    if incident.state in ENDED:
        changes = {"state": State.INCOMPLETE, "cause": RAN_TWICE}
        changes["detail"] = text
    return Entry(incident.host, "guard", text, changes, level=logging.CRITICAL)


def of_wrong_device(incident: Incident, why: str) -> Entry:
    """A recovery that still runs halts by itself."""
    text = (
        f"ANOTHER MACHINE may have been switched off: {why}. So "
        f"{incident.host} may still run, and its servers may run twice. Make "
        "sure that it is off, and correct power device "
        f"{incident.fence_device}"
    )
    changes: dict[str, object] = {}
    if incident.state in ENDED:
        changes = {"state": State.INCOMPLETE, "cause": WRONG_MACHINE}
        changes |= {"detail": text, **UNPROVED}
    return Entry(incident.host, "power", text, changes, level=logging.CRITICAL)


def of_verdict(
    host: str,
    verdict: Verdict,
    policy: Policy,
    now: float,
    last_look: bool = False,
) -> Entry:
    """The look just before a power-off repeats what was already told."""
    reason = one_line(verdict.reason, 64)
    changes: dict[str, object] = {"verdict": verdict.kind, "reason": reason}
    if verdict.kind is Kind.PENDING:
        return Entry(host, "verdict", "checking it again", changes)
    data = {name: getattr(verdict, name) for name in Verdict.__slots__}
    data["threshold"] = float(policy.instance_rate(host))
    heard_at = max((w.heard_at for w in verdict.witnesses), default=-math.inf)
    if heard_at > -math.inf:
        data["heard_ago"] = round(now - heard_at, 1)
    # A moment on this process's clock means nothing in the journal.
    data["was_heard"] = data.pop("heard_until") is not None
    data["evidence"] = [
        {name: getattr(each, name) for name in Evidence.__slots__}
        for each in verdict.evidence[-200:]
    ]
    data["witnesses"] = [each.as_record() for each in verdict.witnesses]
    text = f"{verdict.kind} ({reason}): {one_line(verdict.detail, 1000)}"
    level = _LEVELS.get(verdict.kind, logging.INFO)
    if last_look:
        data["last_look"], level = True, logging.DEBUG
    elif verdict.kind is Kind.UNKNOWN:
        changes |= WITHDRAWN
    return Entry(host, "verdict", text, changes, data, level=level)


def news(
    incident: Incident,
    verdict: Verdict,
    decision: Decision,
    policy: Policy,
    now: float,
    told_due: float | None = None,
) -> Iterator[Entry]:
    """`told_due` is the end of its hold, as this leader has journalled it."""
    host = incident.host
    if decision.action is Action.STOP_COUNTING:
        yield Entry(host, "guard", decision.text, {"counted": False})
    if incident.fenced:
        return
    segment = policy.segment(host).name or None
    if segment != incident.segment and host not in policy.unsure:
        text = (
            f"it is in segment {segment}" if segment else "it has no segment"
        )
        yield Entry(host, "guard", text, {"segment": segment})
    found = verdict.kind, one_line(verdict.reason, 64)
    if found != (incident.verdict, incident.reason):
        yield of_verdict(host, verdict, policy, now)
        if verdict.kind is Kind.UNKNOWN:
            yield from _of_lapses(incident)
            incident = replace(incident, **WITHDRAWN)
    # The decision may be a moment older than the halt.
    if incident.state is State.HALTED:
        return
    told = incident.cause, incident.obstacles
    # A doubt can have several grounds, each with its own remedy.
    same = decision.cause not in DOUBTS or decision.text == incident.detail
    same &= (decision.cause, decision.obstacles) == told
    # A new leader counts a wait anew.
    same &= decision.due == told_due if decision.due else not incident.due_at
    if same or not decision.cause:
        return
    changes: dict[str, object] = {
        "detail": decision.text,
        "obstacles": decision.obstacles,
    }
    level = logging.INFO
    if decision.action is Action.HOLD:
        changes["state"], level = State.HELD, logging.ERROR
    elif decision.action is Action.SPARE:
        changes |= {"state": State.WATCHING, **WITHDRAWN}
        level = logging.ERROR if decision.cause == "unmovable" else level
    elif incident.state is not State.WATCHING:
        return
    changes["cause"] = decision.cause
    data = {"waits": round(decision.due - now, 1)} if decision.due else None
    yield Entry(host, "guard", decision.text, changes, data, level=level)
    if decision.action is Action.SPARE:
        yield from _of_lapses(incident)


def _of_lapses(incident: Incident) -> Iterator[Entry]:
    for actor, order in (
        (incident.approved_by, "the approval by {}"),
        (incident.confirmed_off_by, "the word of {} that it is off"),
    ):
        if actor:
            text = f"{order.format(actor)} has lapsed"
            yield Entry(incident.host, "guard", text, level=logging.WARNING)
