"""Rule 5: the only states in which a dead host's servers may stay down."""

import enum
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.simulator import strands
from cloudmanager_avail.simulator.ceph import MonitorState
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
    #: The journals of the other controllers that there are or were.
    rivals: tuple[JournalTables, ...] = ()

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


def cases(truth: Truth, journals: Mapping[JournalTables, bool]) -> list[Case]:
    """`journals` tells of each whether its controller runs; ours is first."""
    truth.cloud.catch_up()
    found = []
    for host in truth.cloud.hosts:
        truth.observe(host)
        if servers := truth.stranded(host) + truth.misplaced(host):
            ours, *others = (
                Case(
                    truth,
                    each,
                    host,
                    servers,
                    each.incident(host),
                    tuple(other for other in journals if other is not each),
                )
                for each in journals
            )
            # A controller that has taken the host answers for it.
            takers = [
                c for c in others if journals[c.journal] and _took(c.incident)
            ]
            gave_way = ours.standing[1] == "rival" and takers
            found.append(takers[0] if gave_way else ours)
    return found


def false_holds(truth: Truth, journal: JournalTables) -> list[Case]:
    """Return the hosts that run, and are held for a harm that is none."""
    found = [
        Case(truth, journal, host, truth.cloud.on_host(host), incident)
        for host, incident in journal.incidents().items()
    ]
    return [
        each
        for each in found
        if each.standing == ("held", "would_strand") and not each.wait
    ]


def _took(incident: Row | None) -> bool:
    return bool(incident and (incident["forced_down"] or incident["disabled"]))


def _down(case: Case) -> list[str]:
    """Nova leaves out the hosts of a broken cell, which need not be down."""
    truth = case.truth
    return [
        name
        for name, host in truth.cloud.hosts.items()
        if host.forced_down
        or not truth.cloud.answers(host)
        or (
            truth.illness.lost[name].holds
            and truth.limits.recovers_impaired(name)
        )
        if host.cell not in truth.cloud.broken_cells
        or case.journal.incident(name)
        if not truth.never_counts(name)
        # While a cell is broken, Nova does not tell which hosts are Ironic's.
        or (
            host.ironic
            and truth.cloud.broken_cells
            and case.journal.incident(name)
        )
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


def _check_is_off(case: Case) -> bool:
    limits = case.truth.limits
    return not (limits.checks or limits.trusts_nova)


def _is_unheard(case: Case) -> bool:
    truth = case.truth
    if truth.illness.is_shown(case.host):
        return not truth.hearing.has_surely_heard(case.host, "rbd")
    return truth.limits.checks and not truth.hearing.must_condemn(case.host)


def _would_strand(case: Case) -> bool:
    """The doubts go to the controller, which cannot count on a reserve."""
    truth = case.truth
    impaired = truth.illness.lost[case.host].holds and truth.is_in_service(
        case.host
    )
    if not (impaired or truth.hearing.hears(case.host)):
        # The bus is out, so the hold costs even a dead host nothing.
        hosts = truth.cloud.hosts
        return any(map(truth.hearing.hears, hosts)) and not any(
            map(truth.cloud.is_up, hosts.values())
        )
    return any(
        doom or not truth.has_room(server)
        for server, doom in strands.dooms(
            truth, case.host, 0, reserves=False, frozen=impaired
        )
    )


def _rival_took_it(case: Case) -> bool:
    return any(_took(each.incident(case.host)) for each in case.rivals)


def _while_on(is_true: Callable[[Case], bool]) -> Wait:
    """To cut a host that is off already harms nobody."""
    return _held(lambda c: is_true(c) and not c.truth.reads_off(c.host))


def _was_mimicked(case: Case) -> bool:
    """Whether something else has passed for the host since it fell silent."""
    truth = case.truth
    since = truth.hearing.silent_since(case.host) - truth.limits.patrol_lag
    return truth.mimicked[case.host].last(truth.now) >= since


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
    ended = machine.stopped_at - truth.limits.patrol_lag
    return (
        "watchdog" in truth.limits.methods
        and all(each and each.watchdog for each in records)
        and not truth.hearing.was_interrupted(ended, truth.now)
        and not all(each.task_state for each in case.servers)
        and not (machine.running or _was_mimicked(case))
        and not (machine.watchdog and machine.watchdog.has_failed)
        and not truth.hearing.is_any_blind(host)
    )


def _no_method_works(case: Case) -> bool:
    return (
        not case.truth.device_works(case.host)
        and not any(_blocklist_covers(case, each) for each in case.servers)
        and not _watchdog_must_prove(case)
    )


def _wrote_after_off(case: Case) -> bool:
    truth, host = case.truth, case.host
    suspected = truth.seems_miswired(host) and truth.is_suspected(host)
    return host in truth.misread or suspected or _was_mimicked(case)


def _cannot_tell(case: Case) -> bool:
    truth, host = case.truth, case.host
    machine, hearing = truth.datacenter.machines[host], truth.hearing
    witnesses = truth.limits.witnesses
    records = (v.records.get(host) for v in truth.datacenter.volumes.values())
    # What a twin wrote last stays there, in place of the host's last word.
    twin = machine.twin or any(each and each.run == "twin" for each in records)
    if (twin and "record" in witnesses) or (
        machine.impostor and "tcp" in witnesses
    ):
        return True
    if hearing.hears(host):
        return not (machine.shows_domains and hearing.hears(host, "record"))
    return hearing.is_any_blind(host) and not hearing.must_condemn(host)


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
    ("held", "impaired"): _held(
        lambda c: (
            c.truth.illness.is_shown(c.host)
            and not c.truth.limits.recovers_impaired(c.host)
        )
    ),
    ("held", "too_many"): _held(_too_many),
    ("held", "check_off"): _while_on(_check_is_off),
    ("held", "unheard"): _while_on(_is_unheard),
    ("held", "would_strand"): _while_on(_would_strand),
    ("held", "rival"): _held(_rival_took_it),
    ("halted", "rival"): Wait(
        _NEEDS_OPERATOR, _rival_took_it, Remedy.REPAIR_AND_RETRY
    ),
    ("incomplete", "ran_twice"): Wait(
        _NEEDS_OPERATOR,
        lambda c: c.host in c.truth.ran_a_copy and _each_failed(c),
        Remedy.REPAIR_AND_RETRY,
    ),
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
    ("incomplete", "wrong_machine"): Wait(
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
