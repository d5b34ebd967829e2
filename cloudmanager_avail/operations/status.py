"""Whether the cloud is protected, from the journal alone."""

from cloudmanager_avail.common.text import counted
from cloudmanager_avail.conf import policy as policy_options
from cloudmanager_avail.decision.protection import standstill
from cloudmanager_avail.model import records
from cloudmanager_avail.model.flags import FlagKind, HostFlags
from cloudmanager_avail.model.incident import Incident, State
from cloudmanager_avail.model.records import Record
from cloudmanager_avail.model.settings import Policy
from cloudmanager_avail.operations.leader import find_leader
from cloudmanager_avail.operations.site import Site

_LISTED = 50


def status(site: Site) -> Record:
    journal = site.journal
    leader = find_leader(journal)
    policy = policy_options.with_texts(
        policy_options.read(site.conf), leader.settings if leader else {}
    )
    flags, seen = journal.flags(), journal.leader_report() if leader else {}
    problems = _of_leader(bool(leader), seen) + _of_settings(policy, flags)
    waiting: list[Incident] = []
    others: list[Incident] = []
    for each in journal.incidents():
        needs_operator = each.is_held or each.state is State.INCOMPLETE
        (waiting if needs_operator else others).append(each)
    return {
        "protected": not problems,
        "problems": problems,
        "leader": leader and leader.name,
        "paused_by": flags.by(FlagKind.PAUSE),
        "paused_segments": sorted(flags.hosts(FlagKind.SEGMENT_PAUSE)),
        "hosts": seen.get("hosts"),
        "maintenance_hosts": len(flags.notes),
        "unprotected_hosts": seen.get("unprotected_hosts"),
        "unprotected": [
            {"host": host, "why": why}
            for host, why in seen.get("unprotected", {}).items()
        ],
        "waiting_incidents": len(waiting),
        "waiting": [records.of_incident(x) for x in waiting[:_LISTED]],
        "other_incidents": len(others),
        "others": [records.of_incident(x) for x in others[:_LISTED]],
    }


def _of_leader(leads: bool, seen: Record) -> list[str]:
    if not leads:
        return ["no controller leads"]
    if not seen:
        return ["the controller has not told yet what it sees"]
    if not seen["sees_nova"]:
        return ["the controller does not reach Nova"]
    if count := seen["unprotected_hosts"]:
        return [f"{counted(count, 'host')} cannot be heard or fenced"]
    return []


def _of_settings(policy: Policy, flags: HostFlags) -> list[str]:
    found = [
        f"segment {name} is paused by {flags.by(FlagKind.SEGMENT_PAUSE, name)}"
        for name in sorted(flags.hosts(FlagKind.SEGMENT_PAUSE))
    ]
    if reason := standstill(policy, flags):
        found.insert(0, f"no recovery starts: {reason[0]}")
    if not policy.check.enabled:
        found.append(
            "the check is disabled, so live hosts are powered off too"
        )
    return found
