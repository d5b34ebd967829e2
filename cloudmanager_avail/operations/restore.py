"""Returning a repaired or drained host to service."""

import time
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass

from cloudmanager_avail.compute.listing import servers_on
from cloudmanager_avail.compute.nova import Nova
from cloudmanager_avail.db.jobs import DRAINS, DRILLS
from cloudmanager_avail.db.operator import (
    OperatorJournal,
    refuse_during_recovery,
)
from cloudmanager_avail.decision import coverage, restarts
from cloudmanager_avail.errors import Error, NovaRefused
from cloudmanager_avail.fencing.cluster import Cluster
from cloudmanager_avail.model.cloud import DRAINED, Server, Service
from cloudmanager_avail.model.flags import FlagKind
from cloudmanager_avail.model.hearing import Hearing
from cloudmanager_avail.model.incident import Incident
from cloudmanager_avail.model.move import Move, Outcome
from cloudmanager_avail.model.records import Drain

# For a report of a host that is on, and of one that has yet to boot.
_REPORTS_WITHIN, _BOOTS_WITHIN = 30, 600
_LOOK_EVERY = 0.5
_STOP_LOOKS = 60


@dataclass
class Return:
    """One host's way back. It can be taken again from any point."""

    journal: OperatorJournal
    nova: Nova
    host: str
    unblock: Callable[[list[Incident]], None]
    #: Gives the VMs that its record shows running now, if it has one.
    running: Callable[[], Set[str] | None]
    #: Switches it on, if a device says that it is off.
    switch_on: Callable[[], None]
    #: Told each step before it is taken. It raises if nobody waits any more.
    tell: Callable[[str], None]

    def __post_init__(self) -> None:
        #: Whether there was anything to undo.
        self.changed = False
        self.started: list[Server] = []
        #: Those that were on it, and may not run.
        self.not_running: list[Server] = []

    def take(self, wait: float | None, cleared: bool) -> None:
        journal, host = self.journal, self.host
        on_it = journal.incidents(closed_too=True, host=host)
        incidents = [each for each in on_it if not each.server_id]
        if incidents:
            refuse_during_recovery(incidents[0])
        ours = [x for x in incidents if x.forced_down or x.disabled]
        blocked = [each for each in incidents if each.blocklisted]
        fenced = [each for each in incidents if each.fenced]
        drained = self._drain(known=bool(ours or blocked or fenced))
        # First, since the word that no request waits also ends the watch.
        if cleared and not blocked:
            self._refuse_while_copies_run(self.running())
        journal.require_no_requests(host, cleared)
        self.changed = bool(ours or blocked or drained)
        service = self._service()
        if self.changed and not service.up:
            self.switch_on()
        # Its nova-compute may not start before it reaches Ceph.
        if blocked:
            self.unblock(blocked)
        if ours or (drained and not service.up):
            service = self._await_report(wait)
        # Its nova-compute may have carried out a request only just now.
        self._refuse_while_copies_run(runs := self.running())
        undone = ours or blocked or fenced[:1]
        moves = {x.id: journal.history(str(x.id))[2] for x in reversed(undone)}
        if self.changed:
            self.tell("returning it to service")
            if ours:
                undo_in_nova(journal, self.nova, ours, service)
            if drained and service.disabled_reason == DRAINED:
                self.nova.enable(service)
            left = [m for x in reversed(ours) for m in moves[x.id]]
            journal.note_way_back(host, drained, left)
        self._start_the_rest(moves, drained, runs, bool(undone))

    def _drain(self, known: bool) -> Drain | None:
        """Return the drain that is to be undone, if there is one."""
        run, host = self.journal.database.run, self.host
        found = run(lambda db: DRAINS.latest(db, host))
        drill = run(lambda db: DRILLS.latest(db, host))
        if not (found or known):
            raise Error(
                f"nothing to restore: no recovery or drain has changed {host}"
            )
        if drill and not drill["ended_at"]:
            raise Error(f"the drill of {host} must end first")
        if not found or found["kind"] != "drain":
            return None
        if not found["ended_at"]:
            raise Error(f"its drain still runs: `host drain {host} --stop`")
        return found

    def _service(self) -> Service:
        for each in self.nova.services():
            if each.host == self.host:
                return each
        raise Error(f"Nova no longer lists {self.host}")

    def _await_report(self, wait: float | None) -> Service:
        """A forced-down service shows down even while it reports."""
        if wait is None:
            flags = self.journal.flags()
            in_repair = flags.by(FlagKind.IN_REPAIR, self.host)
            booting = in_repair or flags.explain_down(self.host)
            wait = _BOOTS_WITHIN if booting else _REPORTS_WITHIN
        self.tell(f"waiting up to {wait:g} s for its nova-compute to report")
        first, deadline = self._service(), time.monotonic() + wait
        while (latest := self._service()).updated_at == first.updated_at:
            if time.monotonic() > deadline:
                raise Error(
                    f"nova-compute on {self.host} has not reported for "
                    f"{wait:g} s: see that the host is on, and try again when "
                    "it has started"
                )
            time.sleep(_LOOK_EVERY)
        return latest

    def _refuse_while_copies_run(self, running: Set[str] | None) -> None:
        nova, host = self.nova, self.host
        if not running:
            return
        for vm in sorted(running - {x.id for x in servers_on(nova, host)}):
            if (server := nova.server(vm)) and server.host != host:
                raise Error(
                    f"server {server.name} ({vm}) RUNS TWICE: Nova has it on "
                    f"{server.host}, and {host} runs a copy. Stop that copy "
                    f"(`virsh destroy {vm}` on {host}), and have its owner "
                    "check its disks"
                )

    def _start_the_rest(
        self,
        moves: dict[int, list[Move]],
        drained: Drain | None,
        runs: Set[str] | None,
        was_cut: bool,
    ) -> None:
        """Nova shows one that lost its power as active, until it looks."""
        owed = {
            move.server_id: (number, move)
            for number, own in moves.items()
            for move in own
            if restarts.is_owed(move)
        }
        stayed = {
            each["id"]
            for each in (drained["servers"] if drained else ())
            if (each["state"], each["outcome"]) == ("active", Outcome.LEFT)
        }
        for server in self._concerned(moves):
            here = server.host == self.host
            if here and server.id in (runs or ()):
                continue
            if (
                here
                and server.id in {*owed, *stayed}
                and self._start(server, runs)
            ):
                self.started.append(server)
                if server.id in owed:
                    self.journal.note_started(self.host, *owed[server.id])
            elif (
                server.vm_state != "active"
                or server.shut_down
                or (here and was_cut)
            ):
                self.not_running.append(server)

    def _concerned(self, moves: dict[int, list[Move]]) -> Iterator[Server]:
        own = {each.id: each for each in servers_on(self.nova, self.host)}
        yield from own.values()
        for vm in {
            m.server_id for x in moves.values() for m in x
        } - own.keys():
            yield from filter(None, [self.nova.server(vm)])

    def _start(self, listed: Server, runs: Set[str] | None) -> bool:
        nova, server = self.nova, self.nova.server(listed.id)
        # Nova stops a server by itself, when it finds the VM gone.
        for _ in range(_STOP_LOOKS):
            if server and server.task_state == "powering-off":
                time.sleep(_LOOK_EVERY)
                server = nova.server(listed.id)
        if not (server and server.host == self.host):
            return False
        moving = nova.last_evacuation(server.id, self.host)
        if (moving and moving.in_flight) or not restarts.may_start_again(
            nova.inspect(server), nova.actions(server.id), runs is not None
        ):
            return False
        self.tell(f"starting server {server.name}")
        try:
            nova.hard_reboot(server.id)
        except NovaRefused:
            return False
        return True


def undo_in_nova(
    journal: OperatorJournal,
    nova: Nova,
    ours: list[Incident],
    service: Service,
) -> None:
    host = service.host
    journal.note_restoring(host)
    if service.forced_down and any(each.forced_down for each in ours):
        try:
            nova.force_down(service, False)
        except NovaRefused as error:
            raise Error(
                f"{error}. Restart nova-compute on {host}, so that it cleans "
                "up after the evacuations"
            ) from None
    # Another reason means that an operator has disabled it since.
    if any(each.has_disabled(service) for each in ours):
        nova.enable(service)
    journal.note_restored(host)


def lift(
    journal: OperatorJournal,
    cluster: Cluster,
    incidents: Sequence[Incident],
    record: Hearing | None,
    vouched: bool,
) -> None:
    """`incidents` are one host's, the latest first; `record` advances now."""
    latest = incidents[0]
    if coverage.was_stopped(latest):
        why = "it has been off or reset since"
    elif vouched:
        why = "vouched that it has rebooted"
    elif doubt := _doubt(journal, incidents, record):
        raise Error(
            f"{latest.host} stays on Ceph's blocklist, since its old VMs may "
            f"still run: {doubt}. Reboot it; if you know that none of them "
            "is left, give --rebooted"
        )
    else:
        why = "its record shows a new boot"
    cluster.unblock({a for each in incidents for a in each.addresses})
    journal.note_unblocked(latest.host, why)


def _doubt(
    journal: OperatorJournal,
    incidents: Sequence[Incident],
    record: Hearing | None,
) -> str:
    if record is None:
        return "no record shows that it has rebooted"
    moves = (m for each in incidents for m in journal.history(str(each.id))[2])
    sent = {move.server_id for move in moves if move.tries}
    domains = record.domains if record.hypervisor_ok else None
    return coverage.doubt_of_reboot(incidents[0], record.boot, domains, sent)
