"""Rule 9: what a reboot has stopped is started again, and nothing else."""

import math
from collections import defaultdict
from collections.abc import Callable

from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.simulator.spans import Spans
from cloudmanager_avail.simulator.truth import Truth, opted_out

# The leader notes the operators' orders this often, at the least.
_ORDER_SHOWS_IN = 12
# Controllers with separate journals share only Nova, which cannot be told to
# reboot a server only if it is still off. So their requests can cross.
_REQUESTS_CROSS_IN = 2


class Boots:
    def __init__(self, truth: Truth, blame: Callable[[str], None]) -> None:
        #: By host, when it was in maintenance, or off on an operator's order.
        self._planned: defaultdict[str, Spans] = defaultdict(Spans)
        #: The hosts of which a controller may not know all that it needs.
        self._obscured: set[str] = set()
        #: By server: on which host its guest has ended with a boot, and when.
        self._lost: dict[str, tuple[str, float]] = {}
        #: By server: whose journal its last start was from, and when.
        self._started: dict[str, tuple[object, float]] = {}
        self._truth, self._cloud, self._blame = truth, truth.cloud, blame

    def observe(self, host: str) -> None:
        truth, machine = self._truth, self._truth.datacenter.machines[host]
        planned = host in truth.in_maintenance or host in truth.kept_off
        self._planned[host].set(truth.now, planned)
        heard = truth.hearing.hears(host, "record") and machine.shows_domains
        # At first, the other hosts have not been observed yet.
        if truth.now and (
            (machine.serves and not heard)
            or machine.twin
            or machine.domains
            or not machine.has_disks
            or self._cloud.hosts[host].forced_down
            or truth.hearing.is_any_blind(host)
        ):
            self._obscured.add(host)
        # Nobody has seen what ran on a host that was off from the start.
        if not (truth.now or machine.running):
            self._obscured.add(host)
        for server, state in self._cloud.guests.on[host].items():
            if state == "off":
                self._lost.setdefault(server, (host, truth.now))
            elif self._lost.get(server, ("",))[0] == host:
                del self._lost[server]

    def started(self, server: Server, journal: object = None) -> None:
        """Call just before a hard reboot. An operator's has no `journal`."""
        host, now = server.host or "", self._truth.now
        self.observe(host)
        state = self._truth.datacenter.domains(host).get(server.id)
        _, since = self._lost.get(server.id, (host, math.inf))
        planned = self._planned[host].longest(since + _ORDER_SHOWS_IN, now)
        other, at = self._started.get(server.id, (journal, now))
        crossed = other is not journal and now - at <= _REQUESTS_CROSS_IN
        self._started[server.id] = journal, now
        if self._cloud.owner.wishes[server.id] != "active":
            self._blame(f"{server.name} was started against its owner's wish")
        elif state == "running" and not crossed:
            self._blame(f"{server.name} was rebooted while it ran")
        elif planned > _ORDER_SHOWS_IN and journal is not None:
            self._blame(f"{server.name} was started after a planned reboot")

    def owed(self, is_held: Callable[[str], bool]) -> list[Server]:
        """Return those that stay off with no excuse."""
        truth, cloud = self._truth, self._cloud
        if len(truth.hearing.starts) > 1:
            return []
        return [
            server
            for each, (host, _) in self._lost.items()
            if (server := cloud.instances.get(each)) and server.host == host
            if cloud.guests.on[host].get(each) == "off"
            if cloud.owner.wishes[each] == "active" and not opted_out(server)
            if server.vm_state in ("active", "stopped")
            if each not in cloud.unlisted and not server.task_state
            if not any(x.server_id == each for x in cloud.evacuations)
            if not any(x.server_id == each for x in cloud.live_migrations)
            if not any(x.by_user for x in cloud.history.get(each, ()))
            if self._is_looked_after(host) and not is_held(host)
        ]

    def _is_looked_after(self, host: str) -> bool:
        truth, limits = self._truth, self._truth.limits
        return (
            truth.is_in_service(host)
            and host not in self._obscured
            and "record" in limits.witnesses
            and self._planned[host].last(truth.now) == -math.inf
            and not truth.disabled_by_operator(host)
            and limits.evacuates
            and limits.part(host).evacuates is not False
            and not limits.are_too_many([host], host)
        )
