"""An evacuation in the modelled Nova, from its acceptance to its end."""

import math
from collections.abc import Callable

from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.simulator.nova import scheduler
from cloudmanager_avail.simulator.nova.guests import Guests
from cloudmanager_avail.simulator.nova.records import (
    Evacuation,
    Host,
    Records,
    Unlisted,
)

_FAULTS = {
    "no_host": "No valid host was found.",
    "not_shared": "Invalid state of instance files on shared storage",
    "key": "The key of an encrypted volume cannot be read.",
    "locked": "The disk is locked.",
    "error": "The disk is locked.",
}


class Rebuilds:
    def __init__(
        self, records: Records, guests: Guests, duration: float
    ) -> None:
        self.duration = duration
        #: Servers whose next rebuilds fail, and how many.
        self.failing: dict[str, int] = {}
        #: Servers whose next evacuation never reaches the scheduler.
        self.sticking: set[str] = set()
        self._records = records
        self._guests = guests

    def begin(self, evacuation: Evacuation) -> None:
        if evacuation.server_id in self.sticking:
            self.sticking.remove(evacuation.server_id)
            evacuation.trouble = "no_answer"
        else:
            self._after(0.05, evacuation, lambda: self._schedule(evacuation))

    def claim(self, evacuation: Evacuation, host: Host) -> None:
        if not host.reporting:
            evacuation.trouble = "no_answer"
            host.queued.append(evacuation)
            return
        evacuation.destination = host.name
        server = self._records.instances.get(evacuation.server_id)
        if server and not scheduler.has_place(self._records, server, host):
            self._fail(evacuation, "full")
            return
        evacuation.status = "pre-migrating"
        self._records.update(
            evacuation.server_id, task_state="rebuild_spawning"
        )
        self._after(1, evacuation, lambda: self._finish(evacuation, host))

    def abandon(self, evacuation: Evacuation) -> None:
        """Make sure that it never goes on. Its record stays as it is."""
        evacuation.ended_at = self._records.now
        for host in self._records.hosts.values():
            host.queued = [e for e in host.queued if e is not evacuation]

    def _after(
        self, share: float, evacuation: Evacuation, work: Callable[[], None]
    ) -> None:
        """Nothing goes on in a cell while its database is away."""
        records = self._records

        def attempt() -> None:
            if records.hosts[evacuation.source].cell in records.broken_cells:
                self._after(0.2, evacuation, work)
            elif evacuation.ended_at is None:
                work()

        records.later(share * self.duration, attempt)

    def _schedule(self, evacuation: Evacuation) -> None:
        server = self._records.instances.get(evacuation.server_id)
        if server is None or server.host is None:
            self._fail(evacuation, "error")
        elif host := scheduler.choose(
            self._records, server, evacuation.destination
        ):
            self._after(0.05, evacuation, lambda: self.claim(evacuation, host))
        else:
            self._fail(evacuation, "no_host")

    def _finish(self, evacuation: Evacuation, host: Host) -> None:
        records = self._records
        server = records.instances.get(evacuation.server_id)
        if not host.reporting:
            evacuation.trouble = "no_answer"
            return
        if server is None:
            self._fail(evacuation, "error")
            return
        source = records.hosts[evacuation.source]
        claimed = host.claims_disks_of(source)
        if trouble := self._trouble(server, evacuation.shared, claimed):
            self._fail(evacuation, trouble)
            return
        if records.has_own_disk(server) and not host.sees_disks_of(source):
            self._guests.erase(server.id, evacuation.source, host.name)
        evacuation.status, evacuation.ended_at = "done", records.now
        evacuation.succeeded = True
        stopped = server.vm_state == "stopped"
        records.update(
            server.id,
            host=host.name,
            vm_state="stopped" if stopped else "active",
            shut_down=stopped,
            task_state=None,
            fault="",
        )
        # Even a stopped server is started, and then stopped again.
        self._guests.put(server.id, host.name, "running")
        if stopped:
            self._guests.put(server.id, host.name, "stopped")

    def _trouble(self, server: Server, shared: bool, claimed: bool) -> str:
        records = self._records
        if shared and not claimed:
            return "not_shared"
        if records.unlisted.get(server.id, Unlisted()).refusal == "key":
            return "key"
        if self.failing.get(server.id):
            self.failing[server.id] -= 1
            return "error"
        if records.now < self._guests.locked_until.get(server.id, -math.inf):
            return "locked"
        return ""

    def _fail(self, evacuation: Evacuation, trouble: str) -> None:
        evacuation.status = "error" if trouble == "no_host" else "failed"
        evacuation.trouble, evacuation.ended_at = trouble, self._records.now
        self._records.update(evacuation.server_id, task_state=None)
        # A claim that fails leaves the server in the state that it had.
        if trouble != "full":
            self._records.update(
                evacuation.server_id, vm_state="error", fault=_FAULTS[trouble]
            )
