"""Returning a repaired host to service."""

import time
from collections.abc import Callable

from cloudmanager_avail.compute.listing import servers_on
from cloudmanager_avail.compute.nova import Nova
from cloudmanager_avail.db.operator import (
    OperatorJournal,
    refuse_during_recovery,
)
from cloudmanager_avail.errors import Error, NovaRefused
from cloudmanager_avail.model.cloud import Server, Service
from cloudmanager_avail.model.incident import Incident


def undo_recovery(
    journal: OperatorJournal,
    nova: Nova,
    host: str,
    wait: float,
    cleared: bool,
    unblock: Callable[[list[Incident]], None],
) -> list[Server]:
    """Undo what we did in Nova; return the servers that may not run.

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
    journal.require_no_requests(host, cleared)
    # First, since its nova-compute may not start before it reaches Ceph.
    if blocked:
        unblock(blocked)
    if ours:
        _undo(journal, nova, ours, wait)
    servers = {server.id: server for server in servers_on(nova, host)}
    incident = (ours or fenced or blocked)[0]
    moves = journal.history(str(incident.id))[2]
    cut = {m.server_id for m in moves if incident.fenced} & servers.keys()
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


def _undo(
    journal: OperatorJournal, nova: Nova, ours: list[Incident], wait: float
) -> None:
    host = ours[0].host
    service = _await_report(nova, host, wait)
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
    if service.disabled_reason in (each.disable_reason for each in ours):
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
