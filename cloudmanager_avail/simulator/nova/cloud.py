"""A model of Nova, with the calls of our adapter.

The integration tests hold it to the real one.
"""

import dataclasses
import functools
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any

from cloudmanager_avail.errors import NovaError
from cloudmanager_avail.model.capacity import Group, Shape, Supply
from cloudmanager_avail.model.cloud import (
    Migration,
    Server,
    ServerAction,
    Service,
)
from cloudmanager_avail.simulator.nova import migrations
from cloudmanager_avail.simulator.nova.computes import Computes, guest_state
from cloudmanager_avail.simulator.nova.guests import Guests
from cloudmanager_avail.simulator.nova.owner import Owner
from cloudmanager_avail.simulator.nova.rebuilds import Rebuilds
from cloudmanager_avail.simulator.nova.records import (
    CellState,
    Evacuation,
    Host,
    Records,
    Refusal,
    Unlisted,
)

_EPOCH = datetime(2030, 1, 1)
_ACTION_FOR = {
    "active": "start",
    "stopped": "stop",
    "paused": "pause",
    "suspended": "suspend",
}
#: Why a server cannot be evacuated, and the API's status if it refuses.
REFUSALS = {
    "vtpm": ("it has a vTPM", 400),
    "share": ("it has a Manila share", 409),
    "accelerator": ("it has an accelerator port", 400),
    "key": ("the key of its encrypted volume cannot be read", None),
}
# Most polls see what the last one saw, and a frozen value is slow to build.
_service = functools.lru_cache(maxsize=256)(Service)


@functools.lru_cache(maxsize=256)
def _timestamp(seconds: float) -> str:
    return (_EPOCH + timedelta(seconds=seconds)).isoformat()


class Cloud(Records):
    timeout = 30.0
    #: How long Nova waits for a cell that hangs.
    cell_timeout = 60.0

    def __init__(
        self,
        clock: Callable[[], float],
        report_interval: float = 10,
        down_time: float = 60,
        rebuild_time: float = 5,
    ) -> None:
        super().__init__(clock, report_interval, down_time)
        self.guests = Guests()
        self.rebuilds = Rebuilds(self, self.guests, rebuild_time)
        self._computes = Computes(self, self.guests)
        self.owner = Owner(self, self._computes)
        self.failing = self.rebuilds.failing
        #: Every call that changed something: its name, and a host or server.
        self.changes: list[tuple[str, str]] = []
        #: An older Nova does not evacuate a server that has a task state.
        self.older = False
        #: Told how much later the present call's answer comes.
        self.spend: Callable[[float], None] = lambda _seconds: None

    def add_host(self, name: str, **facts: Any) -> None:
        facts.setdefault("reported_at", self._clock())
        self.hosts[name] = Host(name, **facts)

    def add_server(self, host: str, name: str = "", **facts: Any) -> str:
        """`facts` are fields of Server and of Unlisted."""
        server_id = str(uuid.UUID(int=next(self.numbers)))
        name = name or f"vm-{len(self.instances) + 1}"
        if unlisted := facts.keys() & Unlisted.__annotations__:
            self.unlisted[server_id] = Unlisted(
                **{key: facts.pop(key) for key in unlisted}
            )
        server = Server(server_id, name, host, **facts)
        self.instances[server_id] = server
        self.guests.put(server_id, host, guest_state(server.vm_state))
        self.owner.adopt(server)
        return server_id

    def set_reporting(self, name: str, reporting: bool) -> None:
        self.catch_up()
        host = self.hosts[name]
        self.last_report(host)
        was_reporting, host.reporting = host.reporting, reporting
        if not was_reporting:
            self._reconnect(host)

    def set_cell(self, cell: str, state: str) -> None:
        self.catch_up()
        hosts = [host for host in self.hosts.values() if host.cell == cell]
        for host in hosts:
            self.last_report(host)
        if state != CellState.OK:
            self.broken_cells[cell] = CellState(state)
        elif self.broken_cells.pop(cell, None):
            for host in hosts:
                self._reconnect(host)

    def purge(self, host: str) -> None:
        """Drop all that waits on the bus for the host."""
        self.catch_up()
        self.hosts[host].requests.clear()
        self.hosts[host].queued.clear()

    def lock_disks(self, host: str, seconds: float) -> None:
        """Keep other hosts from opening the disks of its servers."""
        self.catch_up()
        for server in self.on_host(host):
            self.guests.locked_until[server.id] = self.now + seconds

    def services(self) -> list[Service]:
        waited = self._ask_all_cells()
        return [
            self.service_of(host, waited)
            for host in self.hosts.values()
            if host.cell not in self.broken_cells
        ]

    def service_of(self, host: Host, judged_after: float = 0) -> Service:
        return _service(
            host.service_id,
            host.name,
            self.is_up(host, judged_after),
            host.enabled,
            host.disabled_reason,
            host.forced_down,
            _timestamp(host.reported_at),
            host.zone,
        )

    def servers(self, host: str) -> list[Server]:
        self._list_in_all_cells()
        return [] if self._cell_fault(host) else self.on_host(host)

    def servers_after(self, marker: str) -> Iterable[Server]:
        """List the whole cloud by id, but for the cells that are down."""
        self._list_in_all_cells()
        return [
            each
            for each in self.instances.values()
            if each.id > marker and not self._cell_fault(each.host)
        ]

    def all_servers(self) -> list[Server]:
        return list(self.servers_after(""))

    def servers_of(self, project: str) -> list[Server]:
        return [s for s in self.all_servers() if s.details.project == project]

    def set_metadata(self, server_id: str, items: Mapping[str, str]) -> None:
        server = self._existing(server_id)
        if server.task_state or server.vm_state not in _ACTION_FOR:
            raise Refusal(409, "cannot update its metadata in this state")
        self.update(server_id, metadata={**server.metadata, **items})

    def server_counts(self) -> dict[str, int]:
        return {h.name: self.count_on(h.name) for h in self.hypervisors()}

    def in_broken_cells(self) -> list[Server]:
        return [s for s in self.instances.values() if self._cell_fault(s.host)]

    def has_servers(self, host: str) -> bool:
        self._ask_cell_of(host)
        if host not in self.hosts:
            raise Refusal(404, f"there is no host {host}")
        return any(s.vm_state != "soft-delete" for s in self.on_host(host))

    def server(self, server_id: str) -> Server | None:
        self.catch_up()
        if server := self.instances.get(server_id):
            self._ask_cell_of(server.host)
        return server

    def actions(self, server_id: str) -> list[ServerAction]:
        self._existing(server_id)
        return self.history.get(server_id, [])[::-1]

    def inspect(self, server: Server) -> Server:
        if not server.boots_from_volume:
            self._ask_cell_of(server.host)
        unlisted = self.unlisted.get(server.id, Unlisted())
        return dataclasses.replace(
            server,
            boots_from_volume=server.boots_from_volume or unlisted.root_volume,
            refusal=unlisted.refusal and REFUSALS[unlisted.refusal][0],
        )

    def unbound_port(self, server: Server) -> str:
        """The model has no Neutron."""
        return ""

    def last_evacuation(
        self, server_id: str, source: str, kind: str = "evacuation"
    ) -> Migration | None:
        for each in self.evacuations_from(source, kind):
            if each.server_id == server_id:
                return each.migration
        return None

    def evacuations_from(self, source: str, kind: str) -> list[Evacuation]:
        """Return them newest first."""
        self._list_in_all_cells()
        if self._cell_fault(source):
            return []
        every = (
            self.evacuations if kind == "evacuation" else self.live_migrations
        )
        return [each for each in reversed(every) if each.source == source]

    def server_groups(self) -> dict[str, str]:
        for server_id in self.groups:
            self.server(server_id)
        return dict(self.groups)

    def hard_groups(self) -> dict[str, Group]:
        groups = self.server_groups().items()
        return {id_: Group(name, "anti-affinity") for id_, name in groups}

    def supply(self, shapes: Iterable[Shape]) -> Supply:
        """Each modelled server takes one unit of memory, and nothing else."""
        used = Counter(each.host for each in self.instances.values())
        free = {
            host.name: {"MEMORY_MB": host.capacity - used[host.name]}
            for host in self.hypervisors()
        }
        roomy = {host for host, each in free.items() if each["MEMORY_MB"] > 0}
        return Supply(dict.fromkeys(shapes, roomy), free)

    def ironic_hosts(self) -> set[str]:
        return {host.name for host in self.hypervisors() if host.ironic}

    def hypervisors(self) -> list[Host]:
        for name in self.hosts:
            self._ask_cell_of(name)
        return list(self.hosts.values())

    def aggregates(self) -> dict[str, frozenset[str]]:
        return {
            host.name: frozenset(host.aggregates)
            for host in self.hosts.values()
            if host.aggregates
        }

    def force_down(self, service: Service, forced: bool = True) -> None:
        self.catch_up()
        if not forced and any(
            each.source == service.host and each.status == "done"
            for each in self.evacuations
        ):
            raise Refusal(400, "the host has evacuations in status done")
        self._change_host("force_down", service).forced_down = forced

    def disable(self, service: Service, reason: str) -> None:
        host = self._change_host("disable", service)
        host.enabled, host.disabled_reason = False, reason

    def enable(self, service: Service) -> None:
        host = self._change_host("enable", service)
        host.enabled, host.disabled_reason = True, ""

    def evacuate(
        self, server_id: str, host: str | None = None, shared: bool = False
    ) -> None:
        if host and shared:
            raise ValueError("a request is either named or shared")
        server = self._existing(server_id)
        self._refuse_to_evacuate(server, host)
        self.changes.append(("evacuate", server_id))
        self.note_action(server_id, "evacuate")
        self.update(server_id, task_state="rebuilding")
        evacuation = Evacuation(
            next(self.numbers),
            server_id,
            server.host or "",
            destination=host,
            shared=shared,
            began_at=self.now,
        )
        self.evacuations.append(evacuation)
        self.rebuilds.begin(evacuation)

    def live_migrate(
        self, server_id: str, host: str | None, shared: bool
    ) -> None:
        server = self._existing(server_id)
        migrations.begin(self, self.guests, server, host, shared)
        self.changes.append(("migrate", server_id))

    def reset_to_error(self, server_id: str) -> None:
        self._existing(server_id)
        self.changes.append(("reset", server_id))
        self.note_action(server_id, "resetState")
        self.update(server_id, vm_state="error", task_state=None)

    def put_in_state(self, server_id: str, vm_state: str) -> None:
        server = self._existing(server_id)
        self._computes.request(server, _ACTION_FOR[vm_state])
        self.changes.append((vm_state, server_id))

    def hard_reboot(self, server_id: str) -> None:
        self._computes.request(self._existing(server_id), "reboot")
        self.changes.append(("reboot", server_id))

    def _refuse_to_evacuate(self, server: Server, host: str | None) -> None:
        if host and host not in self.hosts:
            raise Refusal(404, f"there is no host {host}")
        if (
            host
            and self.hosts[host].cell != self.hosts[server.host or ""].cell
        ):
            raise NovaError(
                "Nova answered 500: the source is not in that cell"
            )
        if host == server.host:
            raise Refusal(400, "the target host cannot be the same one")
        if refusal := self.unlisted.get(server.id, Unlisted()).refusal:
            why, status = REFUSALS[refusal]
            if status:
                raise Refusal(status, f"cannot evacuate it, since {why}")
        if server.vm_state not in ("active", "stopped", "error"):
            raise Refusal(409, f"cannot evacuate while {server.vm_state}")
        if self.older and server.task_state:
            raise Refusal(409, f"cannot evacuate while {server.task_state}")
        if self.is_up(self.hosts[server.host or ""]):
            raise Refusal(400, f"the service of {server.host} is still in use")

    def _reconnect(self, host: Host) -> None:
        if self.answers(host):
            host.reported_at = self.now
            self._computes.come_back(host)
            while host.queued:
                self.rebuilds.claim(host.queued.pop(0), host)

    def _existing(self, server_id: str) -> Server:
        server = self.server(server_id)
        if server is None:
            raise Refusal(404, f"there is no server {server_id}")
        return server

    def _change_host(self, call: str, service: Service) -> Host:
        self._ask_cell_of(service.host)
        self.changes.append((call, service.host))
        host = self.hosts[service.host]
        host.reported_at = self.now
        return host

    def _cell_fault(self, host: str | None) -> CellState | None:
        found = self.hosts.get(host or "")
        return self.broken_cells.get(found.cell) if found else None

    def _ask_cell_of(self, host: str | None) -> None:
        self.catch_up()
        if fault := self._cell_fault(host):
            if fault is CellState.HUNG:
                self.spend(self.timeout)
            raise NovaError("Nova answered 500: a cell does not answer")

    def _ask_all_cells(self) -> float:
        """Return how long Nova waited before it left the broken ones out."""
        self.catch_up()
        if CellState.HUNG not in self.broken_cells.values():
            return 0
        self.spend(self.cell_timeout)
        return self.cell_timeout

    def _list_in_all_cells(self) -> None:
        """Servers and migrations wait for a hung cell without a limit."""
        if self._ask_all_cells():
            self.spend(self.timeout)
            raise NovaError("Nova does not answer")
