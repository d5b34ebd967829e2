"""Turning verdicts and decisions into journal entries, each only once."""

import logging
import math
from collections.abc import Iterator

from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.decision.guard import Action, Decision
from cloudmanager_avail.decision.tracker import Tracked
from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.model.incident import Entry, Incident, State
from cloudmanager_avail.model.settings import Policy
from cloudmanager_avail.model.verdict import Evidence, Kind, Verdict

_LEVELS = {Kind.LOST: logging.WARNING, Kind.UNKNOWN: logging.ERROR}
#: An operator's word is about the loss that they saw, not about a later one.
WITHDRAWN = {"approved_by": None, "confirmed_off_by": None}


def opening(tracked: Tracked, boot: str | None, policy: Policy) -> Entry:
    service = tracked.service
    text = (
        "its reports to Nova have stopped"
        if service.up
        else "Nova shows it down"
    )
    data = {"last_report": service.updated_at}
    changes = {
        "detail": f"{text}; checking",
        "boot_id": boot,
        "segment": policy.segment(service.host).name or None,
    }
    level = logging.WARNING
    return Entry(service.host, "down", text, changes, data, level=level)


def of_crash(server: Server, policy: Policy) -> Entry:
    host, text = (
        server.host or "",
        f"the VM of server {server.name} has crashed",
    )
    changes = {
        "server_id": server.id,
        "segment": policy.segment(host).name or None,
        "verdict": Kind.ALIVE,
        "reason": "crashed",
        "detail": text,
    }
    return Entry(host, "crashed", text, changes, level=logging.WARNING)


def closing(host: str, cause: str, text: str) -> Entry:
    changes = {"state": State.CLOSED, "cause": cause, "detail": text}
    return Entry(host, "closed", f"closed: {text}", changes)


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
) -> Iterator[Entry]:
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
    # The decision may be a moment older than the halt.
    if incident.state is State.HALTED:
        return
    told = incident.cause, incident.obstacles
    if not decision.cause or (decision.cause, decision.obstacles) == told:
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
    yield Entry(host, "guard", decision.text, changes, level=level)
