"""If this host died now, would its servers run again with no operator?

`assess` is the one place that judges this. The leader publishes its answers,
and `doctor` gives it facts of its own. A cause is also a finding's `check`.
"""

import enum
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from cloudmanager_avail.common.text import counted
from cloudmanager_avail.decision import protection
from cloudmanager_avail.decision.forecast import Prospect
from cloudmanager_avail.decision.wiring import Wiring
from cloudmanager_avail.model.capacity import Outlook
from cloudmanager_avail.model.cloud import Service
from cloudmanager_avail.model.flags import FlagKind, HostFlags
from cloudmanager_avail.model.hearing import Hearing, Unheard
from cloudmanager_avail.model.incident import Incident, Origin
from cloudmanager_avail.model.move import Outcome
from cloudmanager_avail.model.proof import ProofKind
from cloudmanager_avail.model.settings import Policy
from cloudmanager_avail.model.shown import MIXED, described, is_shown
from cloudmanager_avail.model.verdict import Kind

_GIVE_KEY = "Give its agent the file from `key derive` as [signing] key_file."
#: By the reason for which a signed record is refused.
SIGNING_REMEDIES = {
    "unsigned": _GIVE_KEY,
    "unknown_key": f"Compare `key list` on all controllers. {_GIVE_KEY}",
    "forged": "Find out who else writes to this storage.",
    "replayed": "Give the storage the same NAME on all machines, and find out "
    "who else writes to it.",
    "out_of_date": "Set its clock and this machine's. If they agree, find out "
    "who else writes to this storage.",
}
# Nova ends these by itself, as a rule, and the recovery then looks again.
_PASSING = ("migrating", "state")
# Not worth telling of a host that another method would fence.
_NEEDLESS = ("no_power", "not_asked")
LONG_DOWN = "long down, with no servers"


class Status(enum.StrEnum):
    """From the best to the worst."""

    TRUE = "true"
    UNKNOWN = "unknown"
    FALSE = "false"


def worst(statuses: Iterable[Status]) -> Status:
    found = set(statuses)
    if Status.FALSE in found:
        return Status.FALSE
    return Status.UNKNOWN if Status.UNKNOWN in found else Status.TRUE


class Fault(NamedTuple):
    cause: str
    detail: str
    remedy: str = ""
    #: What it makes of its condition: true, if something else makes up for it.
    status: Status = Status.FALSE

    def counting_as(self, status: Status) -> "Fault":
        return self._replace(status=status)


NO_LEADER = Fault(
    "no_leader",
    "no controller leads",
    "Start cloudmanager-avail-controller, with this same [database].",
    Status.UNKNOWN,
)
BLOCKLISTED = Fault(
    "blocklisted",
    "it is on Ceph's blocklist, so its VMs cannot write",
    "Reboot it, and then `host restore` it.",
)


class InCeph(NamedTuple):
    """What the blocklist would do for one host."""

    #: Why it would give no proof, and why it would leave each server behind.
    problem: str = ""
    gaps: Sequence[str] = ()
    blocked: bool = False


@dataclass(frozen=True)
class CloudFacts:
    policy: Policy
    flags: HostFlags = field(default_factory=HostFlags)
    sees_nova: bool = True
    #: The hosts that count as lost: by segment, and under "" in all.
    lost: Mapping[str, int] = field(default_factory=dict)
    #: Why the prospects' room is not known, if it is not.
    room_unknown: str = ""


@dataclass(frozen=True)
class HostFacts:
    service: Service
    incident: Incident | None = None
    long_down: bool = False
    hearings: Sequence[Hearing] = ()
    #: Why it is not heard, from a check driver that has no hearings.
    unheard: str = ""
    #: By device: "on", "off", what went wrong, or None until it is read.
    power: Mapping[str, str | None] = field(default_factory=dict)
    #: By device, another host for which it has the same outlet.
    shared_outlets: Mapping[str, str] = field(default_factory=dict)
    #: Why its watchdog would prove nothing.
    unarmed: str = ""
    #: These two are None until they are looked at.
    in_ceph: InCeph | None = None
    prospect: Prospect | None = None
    #: Where its servers' own disks are shown to be.
    store: str = ""
    #: By device.
    wirings: Mapping[str, Wiring] = field(default_factory=dict)


@dataclass(frozen=True)
class Assessment:
    #: Why it is unprotected on purpose, if it is.
    exemption: str | None
    #: The faults of each condition. One that has none is true.
    faults: Mapping[str, Sequence[Fault]]
    #: Of each condition that can be taken on trust: shown, declared, unknown.
    sources: Mapping[str, str]

    def of(self, *conditions: str) -> list[Fault]:
        """Return what keeps these, or all, from being true; the sure first."""
        found = [
            fault
            for name in conditions or self.faults
            for fault in self.faults[name]
            if fault.status is not Status.TRUE
        ]
        return sorted(found, key=lambda f: f.status is Status.UNKNOWN)

    @property
    def protected(self) -> bool:
        return not self.of()


#: The conditions that many hosts share, and those that are a host's own.
SHARED = ("acting", "within_limit")
OWN = ("watched", "heard", "fenceable", "wiring", "disks", "movable", "room")
_MISWIRED = ("power_shared", "power_wrong")


def assess(host: HostFacts, cloud: CloudFacts) -> Assessment:
    name, exemption = host.service.host, _exemption(host, cloud)
    fences = _of_fences(host, cloud)
    return Assessment(
        exemption,
        {
            "acting": [*of_controller(cloud), *_of_pause(name, cloud)],
            "watched": [Fault("exempt", f"left alone: {exemption}")]
            if exemption
            else list(_of_watch(host, cloud)),
            "heard": _of_hearings(host) if cloud.policy.check.enabled else (),
            "fenceable": fences,
            "wiring": [each for each in fences if each.cause in _MISWIRED],
            "disks": list(_of_disks(host, cloud.policy)),
            "movable": list(_of_servers(host.prospect)),
            "room": list(_of_room(host.prospect, cloud)),
            "within_limit": list(_of_limits(name, cloud)),
        },
        _sources(host, cloud.policy),
    )


def _sources(host: HostFacts, policy: Policy) -> dict[str, str]:
    grouped = host.service.host in policy.tasks.shared_disk_hosts
    shown = all(each.wrong or each.proof for each in host.wirings.values())
    trusted = {True: "declared", False: "unknown"}
    return {
        "disks": "shown" if is_shown(host.store) else trusted[grouped],
        "wiring": "shown"
        if shown and host.wirings
        else trusted[bool(host.power)],
    }


def _of_disks(host: HostFacts, policy: Policy) -> Iterator[Fault]:
    name = host.service.host
    if host.store == MIXED:
        yield Fault(
            "disks_mixed",
            "its servers' own disks are in several places",
            "Keep them all where its nova.conf puts new ones.",
        )
    if name in policy.misdeclared:
        yield Fault(
            "disks_misdeclared",
            f"its disks are {described(host.store)}, and not all of its group "
            "in shared_disk_hosts share them, so that group is ignored",
            "Correct shared_disk_hosts, or delete it.",
            Status.TRUE,
        )
    elif name in policy.tasks.shared_disk_hosts and not is_shown(host.store):
        yield Fault(
            "disks_declared",
            "nothing shows where its disks are, so shared_disk_hosts is "
            "taken on trust",
            "Run `cloudmanager-avail-agent doctor` there, or `drill` it.",
            Status.TRUE,
        )


def of_controller(cloud: CloudFacts) -> Iterator[Fault]:
    """Yield what holds for every host alike."""
    policy = cloud.policy
    if reason := protection.standstill(policy, cloud.flags):
        why, remedy = reason
        yield Fault("standstill", f"no recovery starts: {why}", remedy)
    if not policy.check.enabled:
        yield Fault(
            "check_disabled",
            "the check is not enabled, so down hosts are held"
            if policy.check.enabled is None
            else "the check is disabled, so live hosts are powered off too",
            "Set [extra_availability_check] enabled = True.",
        )
    if not cloud.sees_nova:
        text = "the controller does not reach Nova"
        yield Fault("nova", text, "See to Nova's API.", Status.UNKNOWN)


def _of_pause(host: str, cloud: CloudFacts) -> Iterator[Fault]:
    segment = cloud.policy.segment(host).name
    if actor := cloud.flags.by(FlagKind.SEGMENT_PAUSE, segment):
        yield Fault(
            "standstill",
            f"segment {segment} is paused by {actor}",
            f"Run `cloudmanager-avail resume --segment {segment}`.",
        )


def _exemption(host: HostFacts, cloud: CloudFacts) -> str | None:
    if host.service.forced_down:
        return "out of service, until `host restore`"
    if host.long_down and host.prospect and not host.prospect.servers:
        return LONG_DOWN
    return protection.exemption(host.service, cloud.policy, cloud.flags)


def _of_watch(host: HostFacts, cloud: CloudFacts) -> Iterator[Fault]:
    service, incident = host.service, host.incident
    if service.host in cloud.policy.unsure:
        text = "Nova has not told which segment it is in"
        yield Fault("segment_unknown", text, "See to Nova's aggregates.")
    if service.up and not incident:
        return
    if incident and incident.origin == Origin.IMPAIRED and service.up:
        text = "Nova shows it up, but its VMs have lost their disks"
        remedy = "Mend its way to the storage, or `host recover` it."
        yield Fault("impaired", text, remedy)
        return
    verdict = incident.verdict if incident else Kind.PENDING
    heard = any(each.hears and each.sees_guests for each in host.hearings)
    if verdict == Kind.ALIVE or (heard and verdict == Kind.PENDING):
        yield Fault(
            "compute_down",
            "it is heard, but its nova-compute does not report, so nobody can "
            "manage its servers",
            "Start its nova-compute, or mend its way to the message bus. If "
            "that cannot be done, `host recover` it.",
            Status.TRUE,
        )
        return
    text, remedy = (
        "it is down, and not seen to be alive",
        "See `incident list`.",
    )
    if not {"on", "off", None} & set(host.power.values()):
        remedy += (
            " No power device answers for it: once you know that it is off, "
            "`incident confirm-off` it."
        )
    yield Fault("host_down", text, remedy)


def _of_hearings(host: HostFacts) -> list[Fault]:
    """One witness of its VMs is enough, unless the record is in doubt."""
    if not (host.hearings or host.unheard):
        return []
    of_guests = [each for each in host.hearings if each.sees_guests]
    status = Status.FALSE
    if any(
        x.could_condemn or x.problem == Unheard.NO_GUESTS for x in of_guests
    ):
        status = Status.TRUE
    elif any(each.hears is None for each in of_guests):
        status = Status.UNKNOWN
    faults: list[Fault] = []
    for each in host.hearings:
        faults += _of_record(each)
        if fault := _of_silence(each):
            needed = each.sees_guests
            faults.append(fault.counting_as(status if needed else Status.TRUE))
    if status is Status.UNKNOWN:
        text = "it has not been asked about yet"
        faults.append(Fault("not_asked", text, status=status))
    elif status is Status.FALSE and all(f.status != status for f in faults):
        text = host.unheard or "no witness can see its VMs"
        remedy = "Add it to `hosts` of a [storage:NAME] section."
        faults.append(Fault("no_storage", text, remedy))
    return faults


def _of_record(heard: Hearing) -> Iterator[Fault]:
    if heard.two_writers:
        yield Fault(
            "two_agents",
            "two agents write its record",
            "Give each machine its own [DEFAULT] host, as in Nova, and run "
            "one agent on each. Then restart the one that remains.",
        )
    elif heard.hears and not heard.hypervisor_ok:
        yield Fault(
            "hypervisor_silent",
            "its agent cannot read the hypervisor",
            "See that its libvirt runs, and that its [agent] connection_uri "
            "is right.",
        )


def _of_silence(heard: Hearing) -> Fault | None:
    storage, problem = heard.storage, heard.problem
    if heard.hears and heard.sees_guests and not heard.could_condemn:
        return Fault(
            "lone_host",
            f"{storage or heard.witness} hears no other host, so it could not "
            "tell this one's death from its own failure",
            "Let it hear a second host.",
        )
    if heard.hears is not False or problem in (
        Unheard.NO_GUESTS,
        Unheard.CANNOT_TELL,
    ):
        return None
    if not storage:
        return Fault(
            "witness_fails" if problem == Unheard.FAILS else "witness_silent",
            f"witness {heard.witness} {heard.detail}",
            f"It needs {heard.needs}.",
        )
    if problem in SIGNING_REMEDIES:
        return Fault(
            "record_refused",
            f"it is not heard on {storage}: {heard.detail}",
            f"{SIGNING_REMEDIES[problem]} Until then, keep it out of "
            "[signing] required_hosts.",
        )
    if problem == Unheard.STOPPED:
        return Fault(
            "record_stopped",
            f"its agent has stopped writing its record on {storage}",
            "Start its cloudmanager-avail-agent. If that runs, its log says "
            "why it cannot write, and its VMs may have lost their disks too.",
        )
    return Fault(
        "no_record",
        f"no valid record on {storage}: {heard.detail}",
        "Install the agent on it, and run `cloudmanager-avail-agent doctor` "
        "there.",
    )


def _of_fences(host: HostFacts, cloud: CloudFacts) -> list[Fault]:
    """One method is enough, but another machine's device is never harmless."""
    ways = [
        of_method(each, host, cloud) for each in cloud.policy.fencing.methods
    ]
    statuses = {worst(each.status for each in way) for way in ways}
    best = next(each for each in Status if each in statuses)
    faults = [
        fault
        if fault.cause in _MISWIRED or fault.status is Status.TRUE
        else fault.counting_as(best)
        for way in ways
        for fault in way
        if not (best is Status.TRUE and fault.cause in _NEEDLESS)
    ]
    if host.in_ceph and host.in_ceph.blocked:
        faults.append(BLOCKLISTED)
    return faults


def of_method(method: str, host: HostFacts, cloud: CloudFacts) -> list[Fault]:
    """Return why it would not let all the host's servers move."""
    if method == ProofKind.POWER:
        return list(_of_devices(host, cloud.flags))
    if method == ProofKind.WATCHDOG:
        text = f"the watchdog would prove nothing: {host.unarmed}"
        remedy = "See [agent] watchdog on it, and the log of its agent."
        return [Fault(method, text, remedy)] if host.unarmed else []
    if (seen := host.in_ceph) is None:
        text = "Ceph has not been asked about it yet"
        return [Fault("not_asked", text, status=Status.UNKNOWN)]
    if seen.problem:
        text = f"the blocklist would prove nothing: {seen.problem}"
        return [Fault(method, text, "Correct its address in [ceph].")]
    if seen.gaps:
        servers = counted(len(seen.gaps), "server")
        text = f"the blocklist would not cover {servers} ({seen.gaps[0]})"
        return [Fault(method, text, "Give the host a power device too.")]
    return []


def _of_devices(host: HostFacts, flags: HostFlags) -> Iterator[Fault]:
    states, service = host.power, host.service
    if not states:
        remedy = "Add it to a [power:NAME] section."
        yield Fault("no_power", "it has no power device", remedy)
    status = Status.UNKNOWN if None in states.values() else Status.FALSE
    if {"on", "off"} & set(states.values()):
        status = Status.TRUE
    for name, state in states.items():
        distrusted = state != "on" and name in flags.distrusted(service.host)
        if other := host.shared_outlets.get(name):
            yield Fault(
                "power_shared",
                f"power device {name} has the same address for {other}",
                f"Give each host its own address or plug in [power:{name}].",
            )
        elif why := host.wirings.get(name, Wiring()).wrong:
            yield Fault(
                "power_wrong",
                f"power device {name} is another machine's: {why}",
                f"Correct its address in [power:{name}], and `drill` it.",
            )
        elif distrusted or (state == "off" and service.up):
            yield Fault(
                "power_wrong",
                f"power device {name} reads off while Nova hears the host",
                f"It is another machine's: correct its address in "
                f"[power:{name}].",
            )
        elif state is None and status is Status.UNKNOWN:
            text = f"power device {name} has not been read yet"
            yield Fault("not_asked", text, status=status)
        elif state not in ("on", "off", None):
            yield Fault(
                "power_fails",
                f"power device {name} fails: {state}",
                f"Repair the device, or the way to it in [power:{name}].",
                status,
            )


def _of_servers(prospect: Prospect | None) -> Iterator[Fault]:
    if prospect is None:
        text = "its servers have not been listed yet"
        yield Fault("not_asked", text, status=Status.UNKNOWN)
        return
    for each in prospect.staying:
        if each.obstacle.outcome is Outcome.LEFT:
            passes = each.obstacle.cause in _PASSING
            yield Fault(
                "left_behind",
                f"{counted(each.servers, 'server')} would be left behind: "
                + ", ".join(each.names[:10])
                + (" and others; see `host show`" * (each.servers > 10)),
                f"For each, {each.obstacle.text}.",
                Status.UNKNOWN if passes else Status.FALSE,
            )


def _of_room(prospect: Prospect | None, cloud: CloudFacts) -> Iterator[Fault]:
    more = "See `capacity --lose HOST`; enable or add hosts, or add a reserve."
    if prospect is None:
        yield from _of_servers(None)
    elif not prospect.outlooks:
        return
    elif prospect.no_destination:
        yield Fault(
            "room",
            f"no host that is up may take {prospect.no_destination} of its "
            "servers",
            "Bring up or enable a host of the same zone and group of disks.",
        )
    elif cloud.room_unknown:
        text = f"the room is not known: {cloud.room_unknown}"
        yield Fault("room", text, status=Status.UNKNOWN)
    elif count := prospect.outlooks[Outlook.NO_ROOM]:
        text = f"no host would have room for {count} of its servers"
        yield Fault("room", text, more)
    elif prospect.outlooks[Outlook.TIGHT]:
        text = "its servers fit elsewhere only in a lucky order"
        yield Fault("room", text, more, Status.UNKNOWN)
    elif prospect.outlooks[Outlook.UNKNOWN]:
        text = "it is not known whether all its servers fit elsewhere"
        remedy = "See what `capacity` does not model, and check that yourself."
        yield Fault("room", text, remedy, Status.UNKNOWN)


def _of_limits(host: str, cloud: CloudFacts) -> Iterator[Fault]:
    segment = cloud.policy.segment(host)
    limits = {segment.name: segment.max_down_hosts}
    limits[""] = cloud.policy.tracker.max_down_hosts
    for name, limit in limits.items():
        # At 0, the host is in observe mode, which is told elsewhere.
        if limit and (lost := cloud.lost.get(name, 0)) >= limit:
            where = f" in segment {name}" if name else ""
            yield Fault(
                "too_many",
                f"the next death{where} will be held: {counted(lost, 'host')} "
                f"lost, max_down_hosts is {limit}",
                "Restore the lost hosts, or put them in maintenance. A "
                "recovered one stops counting after an hour.",
            )
