"""From the facts to findings. It does no I/O."""

import dataclasses
from collections import Counter
from collections.abc import Iterator, Mapping

from cloudmanager_avail.common.text import counted, one_line
from cloudmanager_avail.decision import protection, tracker
from cloudmanager_avail.decision.eligibility import obstacle
from cloudmanager_avail.errors import NovaRefused
from cloudmanager_avail.model.capacity import Outlook
from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.model.incident import State
from cloudmanager_avail.model.move import Outcome
from cloudmanager_avail.model.verdict import RECORD
from cloudmanager_avail.operations.doctor import (
    fences,
    power,
    records,
    segments,
    settings,
    witnesses,
)
from cloudmanager_avail.operations.doctor.facts import Facts
from cloudmanager_avail.operations.doctor.finding import (
    Finding,
    Level,
    error,
    merged,
    or_ok,
    warning,
)

_NEEDS_OPERATOR = (State.HELD, State.WAITING, State.HALTED, State.INCOMPLETE)
_RECORDS_ARE_WELL = "each host's record advances, and agrees with Nova"


def diagnose(facts: Facts) -> list[Finding]:
    hosts = counted(len(facts.services), "host")
    found = [
        *or_ok("config", "recovery is switched on", _of_switches(facts)),
        *_of_file(facts),
        *or_ok("journal", f"{facts.leader} leads", _of_journal(facts)),
        *or_ok("nova", f"Nova accepts us, and has {hosts}", _of_nova(facts)),
    ]
    samples = (each for s in facts.storages for each in s.hosts.values())
    interval = max((each.history.interval for each in samples), default=0)
    timers = settings.of_timers(facts.policy, interval, len(facts.services))
    found += or_ok("timers", "the timers agree with each other", timers)
    found += records.of_storages(facts)
    found += fences.of_cloud(facts)
    found += segments.of_cloud(facts)
    for each in facts.crashes:
        if each.state is State.INCOMPLETE:
            text = f"server {each.server_id} keeps crashing, and is given up"
            remedy = f"See `incident show {each.id}`."
            found.append(warning("incident", text, remedy, each.host))
    if "nova" not in facts.failures and facts.services:
        found += _of_hosts(facts)
    return merged(found)


def _of_switches(facts: Facts) -> Iterator[Finding]:
    if reason := protection.standstill(facts.policy, facts.flags):
        why, remedy = reason
        yield error("standstill", f"no recovery starts: {why}", remedy)
    if not facts.policy.check.enabled:
        yield error(
            "check_disabled",
            "the check is disabled, so live hosts are powered off too",
            "Set [extra_availability_check] enabled = True.",
        )


def _of_file(facts: Facts) -> Iterator[Finding]:
    for name, (in_file, running) in facts.not_loaded.items():
        if name.startswith("[power:"):
            text = f"{name} differs between this file and the leader"
        else:
            text = (
                f"{name} is {one_line(in_file or 'not set', 80)} in this "
                f"file, but {one_line(running or 'not set', 80)} on the leader"
            )
        # What is found about these holds for the file, not for the leader.
        of_file = name.startswith(("[power:", "[storage:"))
        yield (error if of_file else warning)(
            "not_loaded",
            text,
            f"Give {facts.leader} the same file, and send it SIGHUP or "
            "restart it.",
        )
    for option, patterns in facts.unmatched.items():
        yield warning(
            "unmatched_hosts",
            f"{option}: no host of Nova's matches {', '.join(patterns[:10])}",
            "Write host names whole, as `openstack compute service list` "
            "shows them.",
        )
    for text, remedy in facts.cautions:
        yield warning("power_caution", text, remedy)


def _of_journal(facts: Facts) -> Iterator[Finding]:
    if problem := facts.failures.get("journal"):
        yield error(
            "journal", str(problem), "Nothing is recovered without it."
        )
    elif not facts.leader:
        yield error(
            "no_leader",
            "no controller leads",
            "Start cloudmanager-avail-controller, with this same [database].",
        )


def _of_nova(facts: Facts) -> Iterator[Finding]:
    rights = "Give the user in [nova] the admin role."
    if problem := facts.failures.get("nova"):
        forbidden = isinstance(problem, NovaRefused) and problem.status == 403
        remedy = rights if forbidden else "Correct [nova], or start Nova."
        yield error("nova", str(problem), remedy)
    elif problem := facts.failures.get("rights"):
        yield error("nova_rights", str(problem), rights)
    elif not facts.services:
        yield error(
            "nova", "Nova has no compute host", "Check [nova] region_name."
        )
    elif facts.lacks_admin_role:
        text = "without the admin role, Nova's default policy forbids us"
        yield warning("nova_rights", text, rights)
    if problem := facts.failures.get("groups"):
        remedy = "Until it can, members of one group may be placed together."
        yield warning("server_groups", str(problem), remedy)


def _exempt(why: str, *hosts: str) -> Finding:
    return Finding(Level.OK, "exempt", f"left alone: {why}", "", hosts)


def _of_hosts(facts: Facts) -> Iterator[Finding]:
    watched = []
    long_ago = tracker.long_before_newest_report(facts.services.values())
    if facts.ironic:
        yield _exempt("it is Ironic's nova-compute", *facts.ironic)
    for host in facts.power:
        if host in facts.ironic:
            continue
        service, incident = facts.services[host], facts.incidents.get(host)
        if incident and incident.state in _NEEDS_OPERATOR:
            text = f"incident {incident.id} is {incident.state}"
            yield warning(
                "incident", text, f"See `incident show {incident.id}`.", host
            )
        if why := protection.exemption(service, facts.policy, facts.flags):
            yield _exempt(why, host)
            if host in facts.policy.tasks.reserve_hosts:
                # A reserve that cannot be switched on is no reserve.
                for each in power.of_host(facts, host):
                    yield dataclasses.replace(each, level=Level.WARNING)
        elif service.up:
            watched.append(host)
        elif names := witnesses.heard_by(facts, host):
            watched.append(host)
            sign = "its record advances" if RECORD in names else "it is heard"
            text = f"Nova shows it down, though {sign}"
            yield warning("host_down", text, "See to its nova-compute.", host)
        elif (
            tracker.is_long_down(service, long_ago) and not facts.servers[host]
        ):
            yield warning(
                "long_down",
                "it has long been down, and has no servers, so it does not "
                "count toward max_down_hosts",
                "If it is gone for good, delete its service in Nova.",
                host,
            )
        else:
            yield _of_silent_host(facts, host)
    built_in = facts.policy.check.driver == "storage"
    for host in watched if built_in else ():
        yield from witnesses.of_host(facts, host)
    yield from fences.of_hosts(facts, watched)
    for check, examine, all_is_well in (
        ("records", records.of_host, _RECORDS_ARE_WELL),
        ("servers", _of_servers, "no server would be left behind"),
    ):
        if check != "records" or (built_in and facts.reads_records):
            found = (each for host in watched for each in examine(facts, host))
            yield from or_ok(check, all_is_well, found)
    if problem := facts.failures.get("room"):
        yield warning(
            "room", str(problem), "Check the other hosts' capacity yourself."
        )
    elif facts.room is not None and watched:
        yield from or_ok(
            "room",
            "each host's servers fit elsewhere, as far as `capacity` can tell",
            _of_room(facts.room, watched),
        )


def _of_silent_host(facts: Facts, host: str) -> Finding:
    """If it is dead, its agent and its device are not to blame."""
    states = facts.power[host].values()
    sign = "its record does not advance"
    if facts.witnesses:
        sign = "no witness hears it"
    text = f"Nova shows it down, and {sign}"
    remedy = "See `incident list`."
    if None not in states and not {"on", "off"} & set(states):
        text += ", and no power device answers for it"
        remedy += " Once you know that it is off, `incident confirm-off` it."
    return error("host_down", text, remedy, host)


def _movable(facts: Facts, host: str) -> list[Server]:
    shared = facts.policy.tasks.shared_disk_hosts
    return [s for s in facts.servers[host] if not obstacle(s, shared)]


def _of_servers(facts: Facts, host: str) -> Iterator[Finding]:
    left: dict[str, list[str]] = {}
    for server in facts.servers[host]:
        found = obstacle(server, facts.policy.tasks.shared_disk_hosts)
        if found and found.outcome is Outcome.LEFT:
            left.setdefault(found.text, []).append(server.name)
    for why, names in left.items():
        yield (warning if _movable(facts, host) else error)(
            "left_behind",
            f"{counted(len(names), 'server')} would be left behind: "
            + ", ".join(names[:10])
            + (" and others; see `host show`" if names[10:] else ""),
            f"For each, {why}.",
            host,
        )


def _of_room(
    room: Mapping[str, Counter[Outlook]], watched: list[str]
) -> Iterator[Finding]:
    remedy = (
        "See `capacity --lose HOST`; enable or add hosts, or add a reserve."
    )
    for host in watched:
        if count := room[host][Outlook.NO_ROOM]:
            text = f"no host would have room for {count} of its servers"
            yield error("room", text, remedy, host)
        elif room[host][Outlook.TIGHT]:
            text = "its servers fit elsewhere only in a lucky order"
            yield warning("room", text, remedy, host)
