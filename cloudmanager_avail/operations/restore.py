"""Returning a repaired host to service."""

import time
from collections.abc import Callable, Sequence, Set

from cloudmanager_avail.compute.listing import servers_on
from cloudmanager_avail.compute.nova import Nova
from cloudmanager_avail.db.operator import (
    OperatorJournal,
    refuse_during_recovery,
)
from cloudmanager_avail.decision import coverage
from cloudmanager_avail.errors import Error, NovaRefused
from cloudmanager_avail.fencing.cluster import Cluster
from cloudmanager_avail.model.cloud import Server, Service
from cloudmanager_avail.model.hearing import Hearing
from cloudmanager_avail.model.incident import Incident


def undo_recovery(
    journal: OperatorJournal,
    nova: Nova,
    host: str,
    wait: float,
    cleared: bool,
    unblock: Callable[[list[Incident]], None],
    running: Callable[[], Set[str]] = frozenset,
    confirm: Callable[[], None] = lambda: None,
) -> list[Server]:
    """Undo what we did in Nova; return the servers that may not run.

    `running` gives the VMs that the host's record shows running now, and
    `confirm` raises if the order is no longer wanted.

    One that still shows as running was left on the host when it lost power.
    Nova corrects that only at its next power sync, after the host's return.
    """
    on_it = journal.incidents(closed_too=True, host=host)
    incidents = [each for each in on_it if not each.server_id]
    if incidents:
        refuse_during_recovery(incidents[0])
    ours = [each for each in incidents if each.forced_down or each.disabled]
    blocked = [each for each in incidents if each.blocklisted]
    fenced = [each for each in incidents if each.fenced]
    if not (ours or fenced or blocked):
        raise Error(f"nothing to restore: no recovery has changed {host}")
    # First, since the word that no request waits also ends the watch.
    if cleared and not blocked:
        _refuse_while_copies_run(nova, host, running())
    journal.require_no_requests(host, cleared)
    # Its nova-compute may not start before it reaches Ceph.
    if blocked:
        unblock(blocked)
    service = _await_report(nova, host, wait) if ours else None
    # Its nova-compute may have carried out a request only just now.
    runs = running()
    _refuse_while_copies_run(nova, host, runs)
    if service:
        confirm()
        undo_in_nova(journal, nova, ours, service)
    servers = {server.id: server for server in servers_on(nova, host)}
    incident = (ours or fenced or blocked)[0]
    moves = journal.history(str(incident.id))[2]
    cut = servers.keys() - runs
    for move in moves:
        if move.server_id not in servers and (
            found := nova.server(move.server_id)
        ):
            servers[found.id] = found
    return [
        s
        for s in servers.values()
        if s.vm_state != "active" or s.shut_down or s.id in cut
    ]


def _refuse_while_copies_run(nova: Nova, host: str, running: Set[str]) -> None:
    own = {each.id for each in servers_on(nova, host)} if running else set()
    for vm in sorted(running - own):
        if (server := nova.server(vm)) and server.host != host:
            raise Error(
                f"server {server.name} ({vm}) RUNS TWICE: Nova has it on "
                f"{server.host}, and {host} runs a copy. Stop that copy "
                f"(`virsh destroy {vm}` on {host}), and have its owner check "
                "its disks"
            )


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


def _await_report(nova: Nova, host: str, wait: float) -> Service:
    """A forced-down service shows down even while it reports."""

    def service() -> Service:
        for each in nova.services():
            if each.host == host:
                return each
        raise Error(f"Nova no longer lists {host}")

    first, deadline = service(), time.monotonic() + wait
    while (latest := service()).updated_at == first.updated_at:
        if time.monotonic() > deadline:
            raise Error(
                f"nova-compute on {host} has not reported for {wait:g} s: "
                "power the host on, and wait until it has started"
            )
        time.sleep(0.5)
    return latest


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
