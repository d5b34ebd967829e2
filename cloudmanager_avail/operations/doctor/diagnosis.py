"""From the facts to findings. It does no I/O.

What makes a host unprotected comes from its conditions. This adds what stands
in the way of finding them out, and what is merely worth knowing.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from cloudmanager_avail.check.share import running_in, share
from cloudmanager_avail.common.text import counted
from cloudmanager_avail.decision import conditions
from cloudmanager_avail.decision.conditions import Fault, HostFacts, Status
from cloudmanager_avail.errors import Error, NovaRefused
from cloudmanager_avail.model.cloud import Server, expected_to_run
from cloudmanager_avail.model.hearing import Hearing, StorageReport
from cloudmanager_avail.model.incident import Incident
from cloudmanager_avail.model.proof import WATCHDOG_MARGIN, ProofKind
from cloudmanager_avail.model.records import Finding, needs_decision
from cloudmanager_avail.model.shown import described, is_shown
from cloudmanager_avail.operations.doctor import finding, settings
from cloudmanager_avail.operations.doctor.finding import error, ok, warning

# For its requests to Ceph, which take about a second in the lab.
_BLOCKLIST_TAKES = 5
_NOT_WRITTEN = ("no_record", "record_stopped")
_NOT_COVERED = {
    "power": "a fault that takes its power device along",
    "blocklist": "old VMs that run on, and keep their IP addresses",
    "watchdog": "a host that still writes, or a storage that cannot be read",
}
#: By condition: the check and the text for when no host has a fault in it.
_ALL_WELL = {
    "acting": ("config", "recovery is switched on"),
    "heard": ("records", "each host is heard"),
    "fenceable": ("power", "each host can be fenced"),
    "movable": ("servers", "no server would be left behind"),
    "room": (
        "room",
        "each host's servers fit elsewhere, as far as `capacity` can tell",
    ),
}


@dataclass
class Facts:
    #: With the leader's policy or, with no leader, the file's.
    cloud: conditions.CloudFacts
    hosts: Mapping[str, HostFacts] = field(default_factory=dict)
    servers: Mapping[str, Sequence[Server]] = field(default_factory=dict)
    #: What could not be learnt, and why: by "nova", "journal" and so on.
    failures: dict[str, Error] = field(default_factory=dict)
    #: What was found in the configuration itself.
    of_file: list[Finding] = field(default_factory=list)
    leader: str | None = None
    endpoint: str = ""
    lacks_admin_role: bool = False
    ironic: Sequence[str] = ()
    storages: Sequence[StorageReport] = ()
    incidents: Sequence[Incident] = ()
    #: By host, the time-outs of its power devices together.
    power_time: dict[str, float] = field(default_factory=dict)


def diagnose(facts: Facts, now: datetime) -> list[Finding]:
    policy, hosts = facts.cloud.policy, facts.hosts
    heard = [each for host in hosts.values() for each in host.hearings]
    interval = max((each.interval for each in heard), default=0)
    timers = settings.of_timers(policy, interval, len(hosts))
    has = counted(len(hosts), "host")
    reached = f"Nova at {facts.endpoint} accepts us, and has {has}"
    found = [
        *_or_ok("journal", f"{facts.leader} leads", _of_journal(facts, now)),
        *_or_ok("nova", reached, _of_nova(facts)),
        *map(_finding, conditions.of_controller(facts.cloud)),
        *facts.of_file,
        *_of_storages(facts),
        *_or_ok("timers", "the timers agree with each other", timers),
    ]
    if hosts:
        found += settings.of_segments(policy)
        found += settings.of_skipped(policy, facts.servers.values())
        found += _of_hosts(facts)
    return finding.merged(found)


def _or_ok(check: str, text: str, found: Iterator[Finding]) -> list[Finding]:
    """Return the findings or, if there are none, that all is well."""
    return list(found) or [ok(check, text)]


def _finding(fault: Fault, *hosts: str) -> Finding:
    make = error if fault.status is Status.FALSE else warning
    return make(fault.cause, fault.detail, fault.remedy, *hosts)


def _of_journal(facts: Facts, now: datetime) -> Iterator[Finding]:
    if problem := facts.failures.get("journal"):
        remedy = "Nothing is recovered without it."
        yield error("journal", str(problem), remedy)
    elif not facts.leader:
        yield error(*conditions.NO_LEADER[:3])
    for each in filter(needs_decision, facts.incidents):
        text = f"incident {each.id} is {each.state}"
        if each.server_id:
            text = f"server {each.server_id} keeps crashing, and is given up"
        remedy = f"See `incident show {each.id}`."
        yield warning("incident", text, remedy, each.host)
    if hosts := facts.cloud.flags.overdue(now):
        text = "its maintenance should have ended, but it is not up"
        remedy = "Bring it up, or run `maintenance set` with a later end."
        yield warning("maintenance_overdue", text, remedy, *hosts)


def _of_nova(facts: Facts) -> Iterator[Finding]:
    rights = "Give the user in [nova] the admin role."
    if problem := facts.failures.get("nova"):
        forbidden = isinstance(problem, NovaRefused) and problem.status == 403
        remedy = rights if forbidden else "Correct [nova], or start Nova."
        yield error("nova", str(problem), remedy)
    elif problem := facts.failures.get("rights"):
        yield error("nova_rights", str(problem), rights)
    elif not facts.hosts:
        remedy = "Check [nova] region_name."
        yield error("nova", "Nova has no compute host", remedy)
    elif facts.lacks_admin_role:
        text = "without the admin role, Nova's default policy forbids us"
        yield warning("nova_rights", text, rights)


def _of_storages(facts: Facts) -> Iterator[Finding]:
    for found in facts.storages:
        name = found.name
        writers = [
            each.hears
            for host in facts.hosts.values()
            for each in host.hearings
            if each.storage == name
        ]
        if found.problem:
            yield warning(
                "storage_unreadable",
                f"storage {name} cannot be read: {found.problem}",
                f"{found.how_to_read} If it is new, run `storage init "
                f"{name}`.",
            )
        elif found.complaints:
            yield warning(
                "storage_unhealthy",
                f"storage {name}: {found.complaints}",
                "Repair the storage. Until then, hosts may go unheard.",
            )
        elif len(writers) > 1 and not any(writers):
            yield warning(
                "storage_unwritten",
                f"no record advances on storage {name}",
                "See that it is not full or read-only, and that the agents' "
                f"section names the same place. {found.how_to_write}",
            )


def _of_hosts(facts: Facts) -> Iterator[Finding]:
    told = set(conditions.of_controller(facts.cloud))
    faulty = {"acting"} if told else set()
    if facts.ironic:
        text = "left alone: it is Ironic's nova-compute"
        yield ok("exempt", text, *facts.ironic)
    for name, host in facts.hosts.items():
        found = conditions.assess(host, facts.cloud)
        if found.exemption:
            yield from _about(name, _of_exempt(facts, host, found.exemption))
            continue
        # If it is dead, its agent and its device are not to blame.
        for condition in ["watched"] if found.of("watched") else found.faults:
            for fault in found.faults[condition]:
                faulty.add(condition)
                if fault not in told:
                    yield _finding(_explained(facts, name, fault), name)
        if not found.of("watched"):
            yield from _about(name, _worth_knowing(facts, host))
    yield from (ok(*_ALL_WELL[c]) for c in _ALL_WELL if c not in faulty)


def _about(host: str, found: Iterator[Finding]) -> list[Finding]:
    return [each | {"hosts": [host]} for each in found]


def _of_exempt(facts: Facts, host: HostFacts, why: str) -> Iterator[Finding]:
    if why == conditions.LONG_DOWN:
        text = f"it is {why}, so it does not count toward max_down_hosts"
        remedy = "If it is gone for good, delete its service in Nova."
        yield warning("long_down", text, remedy)
    elif host.service.forced_down:
        remedy = "Once it is repaired, run `host restore`."
        yield warning("out_of_service", "it is out of service", remedy)
    else:
        yield ok("exempt", f"left alone: {why}")
    # A reserve that cannot be switched on is no reserve.
    if host.service.host in facts.cloud.policy.tasks.reserve_hosts:
        for fault in conditions.of_method(ProofKind.POWER, host, facts.cloud):
            yield warning(fault.cause, fault.detail, fault.remedy)
    if host.in_ceph and host.in_ceph.blocked:
        yield warning(*conditions.BLOCKLISTED[:3])


def _explained(facts: Facts, host: str, fault: Fault) -> Fault:
    """A record that is missing may lie there under another name."""
    short = host.lower().partition(".")[0]
    for each in facts.storages if fault.cause in _NOT_WRITTEN else ():
        if other := each.strangers.get(short):
            return Fault(
                "name_mismatch",
                f"its agent writes to {each.name} as {other}, which is not "
                "Nova's name for it",
                f"Set [DEFAULT] host = {host} for its agent.",
                fault.status,
            )
    return fault


def _worth_knowing(facts: Facts, host: HostFacts) -> Iterator[Finding]:
    heard = [each for each in host.hearings if each.hears]
    if by := ", ".join(dict.fromkeys(each.witness for each in heard)):
        text = (
            f"heard by {by}. The single failure that would make it look dead "
            f"while it is down in Nova: {single_failure(heard)}"
        )
        yield ok("witnesses", text)
    if by and set(host.power.values()) == {"off"} and not host.service.up:
        yield warning(
            "witness_wrong",
            f"it is heard by {by}, but it reads off",
            "Either the power device is another machine's, or something else "
            "answers for the host, such as a firewall that rejects.",
        )
    seeing = [x for x in heard if x.sees_guests and x.hypervisor_ok]
    if seeing:
        yield from _of_domains(facts, host.service.host, seeing[0])
    for each in heard:
        yield from _of_signature(each)
    if works := [each for each in ways(facts, host) if not each.problem]:
        times = (f"by {x.method} within {x.within:g} s" for x in works)
        text = f"it would be fenced {'; else '.join(times)}. Not covered: "
        yield ok("proof", text + works[-1].not_covered)
    yield from _of_resets(facts, host)
    if is_shown(host.store):
        yield ok(
            "disks", f"its servers' own disks are {described(host.store)}"
        )
    for name, found in host.wirings.items():
        if found.proof:
            text = f"power device {name} is its own, by {found.proof}"
            yield ok("wiring", text)
        elif not found.wrong:
            text = f"power device {name} is taken on trust, until a `drill`"
            yield ok("wiring", text)
    for text in host.prospect.unreadable if host.prospect else ():
        yield warning(
            "metadata",
            f"the metadata {text} cannot be read, and is ignored",
            "A priority is 0 (never) to 10; the others are true or false.",
        )


def single_failure(heard: Sequence[Hearing]) -> str:
    """Name what alone would make it look dead, once it is down in Nova."""
    storages = [each.storage for each in heard if each.storage]
    others = [each for each in heard if not each.storage]
    if not others:
        way = f", or its way to {storages[0]}" if len(storages) == 1 else ""
        return f"its agent{way}" if storages else ""
    if len(heard) == 1:
        return f"the loss of {others[0].needs}"
    if all(each.sees_guests for each in others):
        return "its storage network, if all of these witnesses use it"
    return "none, unless one network carries all of these witnesses"


def _of_domains(facts: Facts, host: str, heard: Hearing) -> Iterator[Finding]:
    servers = facts.servers[host]
    expected = expected_to_run(servers)
    if not heard.storage:
        told = {
            vm for vm, state in heard.domains.items() if state != "unknown"
        }
        expected = expected & told
    found = share(heard.domains, expected)
    if found.running < found.expected:
        fatal = not found.reaches(facts.cloud.policy.instance_rate(host))
        yield warning(
            "servers_differ",
            f"{heard.witness} shows {found.running} of Nova's "
            f"{found.expected} active servers running"
            + ": if it goes down in Nova, it is lost"
            * fatal,
            "Repair those servers, or point [agent] connection_uri at the "
            "libvirt that Nova uses.",
        )
    if strangers := running_in(heard.domains) - {each.id for each in servers}:
        yield warning(
            "unknown_domains",
            f"it runs {counted(len(strangers), 'domain')} that Nova does not "
            f"have there, such as {min(strangers)[:36]}",
            "A power-off would stop them, and nothing would start them again.",
        )


def _of_signature(heard: Hearing) -> Iterator[Finding]:
    if not (signed := heard.signature):
        return
    if signed.problem:
        cause = signed.problem
        text = "it would not be heard if it were in required_hosts"
        if signed.required:
            cause, text = "forged", "some of its records are refused"
        yield warning(
            "bad_signature",
            f"on {heard.storage} {text}: {signed.detail}",
            conditions.SIGNING_REMEDIES[cause],
        )
        return
    if not signed.required:
        yield warning(
            "signature_optional",
            "its signature is valid, but a forged record would count too",
            "Add it to [signing] required_hosts.",
        )
    if signed.key != signed.newest_key:
        yield warning(
            "old_key",
            f"it does not sign with the newest key, {signed.newest_key}",
            "Give it a new file from `key derive` before `key retire`.",
        )


def _of_resets(facts: Facts, host: HostFacts) -> Iterator[Finding]:
    arming = next((x.arming for x in host.hearings if x.arming), None)
    if not arming:
        return
    storages = " and ".join(arming.storages)
    text = f"it resets itself after {arming.lease:g} s without {storages}"
    if ProofKind.WATCHDOG not in facts.cloud.policy.fencing.methods:
        remedy = (
            "Add watchdog to [fencing] methods, or unset [agent] watchdog."
        )
        yield warning("resets", f"{text}, for no gain", remedy)
    elif len(arming.storages) < 2:
        remedy = "Give it a second storage, on another network."
        yield warning("resets", text, remedy)
    else:
        yield ok("resets", text)


class Way(NamedTuple):
    """What one method would do if the host were lost now."""

    method: str
    #: Why it would not let all the servers move.
    problem: str
    #: The longest time from the decision, if the earlier methods fail.
    within: float
    not_covered: str
    #: All of that, for people.
    outlook: str


def ways(facts: Facts, host: HostFacts) -> Iterator[Way]:
    within = 0.0
    for method in facts.cloud.policy.fencing.methods:
        if method == ProofKind.POWER:
            within += facts.power_time.get(host.service.host, 0)
        elif method == ProofKind.BLOCKLIST:
            within += _BLOCKLIST_TAKES
        else:
            armed = (x.arming for x in host.hearings if x.arming)
            resets = [x.resets_within(WATCHDOG_MARGIN) for x in armed]
            within = max([within, *resets])
        faults = conditions.of_method(method, host, facts.cloud)
        problems = (f.detail for f in faults if f.status is not Status.TRUE)
        problem, gap = next(problems, ""), _NOT_COVERED[method]
        outlook = problem or f"within {within:g} s; not covered: {gap}"
        yield Way(str(method), problem, within, gap, outlook)
