"""Rule 5: the only states in which a dead host's servers may stay down."""

import enum
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.simulator.ceph import MonitorState
from cloudmanager_avail.simulator.hardware import DeviceState
from cloudmanager_avail.simulator.journal_tables import JournalTables, Row
from cloudmanager_avail.simulator.limits import matches
from cloudmanager_avail.simulator.truth import Truth

# An evacuation that took this long has waited for something.
_SLOW = 60


class Remedy(enum.Enum):
    #: The operator has chosen this, or the cloud has no room.
    NONE = enum.auto()
    APPROVE = enum.auto()
    #: Pull the plug, and say so.
    CONFIRM_OFF = enum.auto()
    #: End the faults that still last.
    REPAIR = enum.auto()
    REPAIR_AND_RETRY = enum.auto()
    #: If there is nothing to repair, look at the host and approve.
    REPAIR_OR_APPROVE = enum.auto()


@dataclass(frozen=True)
class Case:
    """A host whose servers do not run as they should."""

    truth: Truth
    journal: JournalTables
    host: str
    servers: list[Server]
    incident: Row | None

    @property
    def standing(self) -> tuple[str, str]:
        if self.incident is None:
            return "no incident", ""
        return self.incident["state"], self.incident["cause"]

    @property
    def wait(self) -> "Wait | None":
        """The wait that it is in, if that is listed and its cause is true."""
        wait = WAITS.get(self.standing)
        return wait if wait and wait.is_true(self) else None

    @property
    def owed(self) -> list[Server]:
        """The servers for which there is room."""
        return [
            each
            for each in self.servers
            if each.host != self.host or self.truth.has_room(each)
        ]

    def __str__(self) -> str:
        names = ", ".join(server.name for server in self.servers)
        standing = "/".join(filter(None, self.standing))
        return f"{names} of {self.host} ({standing})"


class Wait(NamedTuple):
    #: The Prometheus alert that calls the operator.
    alert: str
    is_true: Callable[[Case], bool]
    remedy: Remedy


def cases(truth: Truth, journal: JournalTables) -> list[Case]:
    truth.cloud.catch_up()
    return [
        Case(truth, journal, host, servers, journal.incident(host))
        for host in truth.cloud.hosts
        if (servers := truth.stranded(host) + truth.misplaced(host))
    ]


def _down(case: Case) -> list[str]:
    truth = case.truth
    return [
        name
        for name, host in truth.cloud.hosts.items()
        if host.forced_down or not truth.cloud.answers(host)
        if not truth.never_counts(name)
        if not case.journal.marked(name, "maintenance")
    ]


def _too_many(case: Case) -> bool:
    truth = case.truth
    lost = [
        name
        for name in _down(case)
        if truth.cloud.hosts[name].forced_down
        or not truth.has_shown(name, True)
    ]
    return truth.limits.are_too_many(lost, case.host)


def _agent_doubt(case: Case) -> bool:
    return (
        case.truth.limits.are_too_many(_down(case), case.host)
        and case.host not in case.truth.heard_to_the_end
    )


def _device_fails(case: Case) -> bool:
    machine = case.truth.datacenter.machines[case.host]
    # One that misread cannot read on again while the host is off.
    distrusted = case.host in case.truth.misread and not machine.powered
    works = machine.has_device and machine.device is DeviceState.OK
    return distrusted or not works


def _blocklist_covers(case: Case, server: Server) -> bool:
    ceph, host = case.truth.datacenter.ceph, case.host
    return (
        "blocklist" in case.truth.limits.methods
        and ceph.monitors is MonitorState.OK
        and host not in ceph.unlisted
        and ceph.holds(server.id, host)
        and ceph.users(server.id) == {ceph.listed_address(host)}
    )


def _watchdog_must_prove(case: Case) -> bool:
    """Whether one controller has seen an armed host's writing end."""
    truth, host = case.truth, case.host
    machine = truth.datacenter.machines[host]
    records = [v.records.get(host) for v in truth.datacenter.volumes.values()]
    return (
        "watchdog" in truth.limits.methods
        and all(each and each.watchdog for each in records)
        and truth.interruptions == 1
        and not all(each.task_state for each in case.servers)
        and not (machine.running or machine.had_twin)
        and not (machine.watchdog and machine.watchdog.has_failed)
        and not (truth.has_blind_storage(host) or truth.has_hung_record(host))
    )


def _no_method_works(case: Case) -> bool:
    return (
        _device_fails(case)
        and not any(_blocklist_covers(case, each) for each in case.servers)
        and not _watchdog_must_prove(case)
    )


def _wrote_after_off(case: Case) -> bool:
    machine = case.truth.datacenter.machines[case.host]
    mistaken = machine.had_twin or machine.had_impostor
    return case.host in case.truth.misread or mistaken


def _cannot_tell(case: Case) -> bool:
    truth, host = case.truth, case.host
    machine, witnesses = (
        truth.datacenter.machines[host],
        truth.limits.witnesses,
    )
    others = [each for each in truth.datacenter.machines if each != host]
    if "record" in witnesses and (
        machine.twin or truth.has_blind_storage(host)
    ):
        return True
    if "tcp" in witnesses and (
        machine.impostor or not any(map(truth.tcp_hears, others))
    ):
        return True
    if "rbd" in witnesses and not any(map(truth.rbd_hears, others)):
        return True
    return "record" not in witnesses and not any(
        truth.datacenter.is_in_ceph(each.id) for each in truth.should_run(host)
    )


def _true_failures(case: Case, server: Server) -> Iterator[str]:
    """Yield each cause that the journal may give for the server."""
    truth = case.truth
    tries = truth.tries(server, case.host)
    if server.id in truth.unanswered:
        yield "error"
    if server.host == case.host and not truth.has_room(server):
        yield "no_room"
    if not tries:
        return
    last = tries[-1]
    if last.ended_at is None or last.ended_at - last.began_at > _SLOW:
        yield "stuck"
    if any(each.trouble in ("no_host", "full") for each in tries):
        yield "no_room"
    if last.trouble in ("error", "full", "not_shared"):
        yield "error"
    if last.trouble == "locked" and last.ended_at is not None:
        machine = truth.datacenter.machines[case.host]
        died = machine.stopped_at
        if machine.refused_at < math.inf:
            died = min(died, machine.refused_at)
        if last.ended_at - died >= truth.limits.lock_time:
            yield "error"


def _each_failed(case: Case) -> bool:
    assert case.incident
    moves = case.journal.moves(case.incident)
    return all(
        server.id in moves
        and moves[server.id]["outcome"] in ("failed", "left")
        and moves[server.id]["cause"] in _true_failures(case, server)
        for server in case.servers
    )


def _rest_is_not_covered(case: Case) -> bool:
    rest = [
        s for s in case.servers if not _each_failed(replace(case, servers=[s]))
    ]
    return _no_method_works(replace(case, servers=rest))


def _no_destination(case: Case) -> bool:
    """Those that have not failed wait for a host to go to."""
    assert case.incident
    moves = case.journal.moves(case.incident)
    causes = {
        each.id: moves[each.id]["cause"] if each.id in moves else ""
        for each in case.servers
    }
    return any(m["cause"] == "no_destination" for m in moves.values()) and all(
        each not in case.owed
        if causes[each.id] == "no_destination"
        else causes[each.id] in _true_failures(case, each)
        for each in case.servers
    )


def _only_observes(case: Case) -> bool:
    limits = case.truth.limits
    return not limits.evacuates or limits.part(case.host).evacuates is False


def _held(is_true: Callable[[Case], bool]) -> Wait:
    return Wait(_NEEDS_OPERATOR, is_true, Remedy.APPROVE)


_NEEDS_OPERATOR = "AvailIncidentNeedsOperator"
#: By an incident's state and cause.
WAITS: dict[tuple[str, str], Wait] = {
    ("held", "maintenance"): _held(
        lambda c: c.journal.marked(c.host, "maintenance")
    ),
    ("held", "denied"): _held(
        lambda c: matches(c.host, c.truth.limits.denied)
    ),
    ("held", "disabled"): _held(
        lambda c: c.truth.disabled_by_operator(c.host)
    ),
    ("held", "paused"): _held(lambda c: c.journal.marked("", "pause")),
    ("held", "report_only"): _held(
        lambda c: c.truth.limits.are_too_many([c.host], c.host)
    ),
    ("held", "too_many"): _held(_too_many),
    ("held", "agent_doubt"): _held(_agent_doubt),
    ("held", "unheard"): _held(lambda c: c.host in c.truth.once_inaudible),
    ("held", "observe"): Wait(_NEEDS_OPERATOR, _only_observes, Remedy.NONE),
    ("waiting", "unconfirmed"): Wait(
        _NEEDS_OPERATOR, _no_method_works, Remedy.CONFIRM_OFF
    ),
    ("waiting", "unfenced"): Wait(
        _NEEDS_OPERATOR, _rest_is_not_covered, Remedy.CONFIRM_OFF
    ),
    ("waiting", "unchecked"): Wait(
        _NEEDS_OPERATOR,
        lambda c: c.truth.has_hung_record(c.host),
        Remedy.REPAIR,
    ),
    ("halted", "wrong_machine"): Wait(
        _NEEDS_OPERATOR, _wrote_after_off, Remedy.REPAIR_AND_RETRY
    ),
    ("incomplete", "servers_down"): Wait(
        _NEEDS_OPERATOR, _each_failed, Remedy.REPAIR_AND_RETRY
    ),
    ("watching", "unknown"): Wait(
        "AvailVerdictUnknown", _cannot_tell, Remedy.REPAIR_OR_APPROVE
    ),
    ("evacuating", ""): Wait(
        "AvailRecoverySlow", _no_destination, Remedy.NONE
    ),
}
