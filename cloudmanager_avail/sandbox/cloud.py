"""A model of Nova, with the calls of our adapter.

The integration tests hold it to the real one.
"""

import dataclasses
import functools
import heapq
import itertools
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from cloudmanager_avail.cloud import Migration, Server, Service
from cloudmanager_avail.errors import NovaRefused

_EPOCH = datetime(2030, 1, 1)


class Refusal(NovaRefused):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass
class Host:
    name: str
    capacity: int = 1000
    reporting: bool = True
    reported_at: float = 0
    enabled: bool = True
    disabled_reason: str = ""
    forced_down: bool = False
    #: Requests that wait on the bus for its nova-compute to return.
    queued: list["Evacuation"] = dataclasses.field(default_factory=list)

    @functools.cached_property
    def service_id(self) -> str:
        return str(uuid.uuid5(uuid.NAMESPACE_DNS, self.name))


@dataclass
class Evacuation:
    id: int
    server_id: str
    source: str
    status: str = "accepted"
    destination: str | None = None

    @property
    def migration(self) -> Migration:
        return Migration(self.id, self.status, self.destination)


class Cloud:
    """Not thread-safe. Time passes for it whenever it is asked something."""

    timeout = 30.0

    def __init__(
        self,
        clock: Callable[[], float],
        report_interval: float = 10,
        down_time: float = 60,
        rebuild_time: float = 5,
    ) -> None:
        self.hosts: dict[str, Host] = {}
        self.instances: dict[str, Server] = {}
        self.groups: dict[str, str] = {}
        self.evacuations: list[Evacuation] = []
        #: Every call that changed something: its name, and a host or server.
        self.changes: list[tuple[str, str]] = []
        #: Servers whose next rebuilds fail, and how many.
        self.failing: dict[str, int] = {}
        self.report_interval = report_interval
        self.down_time = down_time
        self.rebuild_time = rebuild_time
        self._clock = clock
        self._now = clock()
        self._agenda: list[tuple[float, int, Callable[[], None]]] = []
        self._numbers = itertools.count(1)

    def add_host(self, name: str, **facts: Any) -> None:
        self.hosts[name] = Host(name, reported_at=self._clock(), **facts)

    def add_server(self, host: str, name: str = "", **facts: Any) -> str:
        number = len(self.instances) + 1
        server_id = str(uuid.UUID(int=next(self._numbers)))
        name = name or f"vm-{number}"
        self.instances[server_id] = Server(server_id, name, host, **facts)
        return server_id

    def update(self, server_id: str, **facts: Any) -> None:
        if server := self.instances.get(server_id):
            self.instances[server_id] = dataclasses.replace(server, **facts)

    def set_reporting(self, name: str, reporting: bool) -> None:
        self.catch_up()
        host = self.hosts[name]
        self._report(host)
        if reporting and not host.reporting:
            host.reported_at = self._now
            for each in self.evacuations:
                if each.source == name and each.status == "done":
                    each.status = "completed"
        host.reporting = reporting
        while reporting and host.queued:
            self._claim(host.queued.pop(0), host)

    def catch_up(self) -> None:
        now = self._clock()
        while self._agenda and self._agenda[0][0] <= now:
            self._now, _, work = heapq.heappop(self._agenda)
            work()
        self._now = now

    def services(self) -> list[Service]:
        self.catch_up()
        return [self._service(host) for host in self.hosts.values()]

    def servers(self, host: str) -> list[Server]:
        self.catch_up()
        return [each for each in self.instances.values() if each.host == host]

    def server(self, server_id: str) -> Server | None:
        self.catch_up()
        return self.instances.get(server_id)

    def last_evacuation(self, server_id: str, source: str) -> Migration | None:
        self.catch_up()
        for each in reversed(self.evacuations):
            if (each.server_id, each.source) == (server_id, source):
                return each.migration
        return None

    def server_groups(self) -> dict[str, str]:
        return dict(self.groups)

    def force_down(self, service: Service, forced: bool = True) -> None:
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

    def evacuate(self, server_id: str) -> None:
        server = self._existing(server_id)
        if server.vm_state not in ("active", "stopped", "error"):
            raise Refusal(409, f"cannot evacuate while {server.vm_state}")
        source = self.hosts[server.host or ""]
        if self._service(source).up:
            raise Refusal(400, f"the service of {source.name} is still in use")
        self.changes.append(("evacuate", server_id))
        self.update(server_id, task_state="rebuilding")
        evacuation = Evacuation(next(self._numbers), server_id, source.name)
        self.evacuations.append(evacuation)
        self._later(self.rebuild_time / 20, lambda: self._schedule(evacuation))

    def reset_to_error(self, server_id: str) -> None:
        self._existing(server_id)
        self.changes.append(("reset", server_id))
        self.update(server_id, vm_state="error", task_state=None)

    def put_in_state(self, server_id: str, vm_state: str) -> None:
        server = self._existing(server_id)
        if server.vm_state != "active" or server.task_state:
            raise Refusal(409, f"cannot do that while {server.vm_state}")
        self.changes.append((vm_state, server_id))
        self.update(
            server_id, vm_state=vm_state, shut_down=vm_state == "stopped"
        )

    def _existing(self, server_id: str) -> Server:
        server = self.server(server_id)
        if server is None:
            raise Refusal(404, f"there is no server {server_id}")
        return server

    def _change_host(self, call: str, service: Service) -> Host:
        self.catch_up()
        self.changes.append((call, service.host))
        host = self.hosts[service.host]
        host.reported_at = self._now
        return host

    def _report(self, host: Host) -> None:
        if host.reporting:
            silence = self._now - host.reported_at
            host.reported_at += silence - silence % self.report_interval

    def _service(self, host: Host) -> Service:
        self._report(host)
        silent = self._now - host.reported_at > self.down_time
        return Service(
            host.service_id,
            host.name,
            not (silent or host.forced_down),
            host.enabled,
            host.disabled_reason,
            host.forced_down,
            (_EPOCH + timedelta(seconds=host.reported_at)).isoformat(),
        )

    def _later(self, delay: float, work: Callable[[], None]) -> None:
        entry = self._now + delay, next(self._numbers), work
        heapq.heappush(self._agenda, entry)

    def _occupants(self, host: str) -> set[str]:
        return {s.id for s in self.instances.values() if s.host == host} | {
            each.server_id
            for each in self.evacuations
            if each.destination == host and each.status == "pre-migrating"
        }

    def _schedule(self, evacuation: Evacuation) -> None:
        """Choose the emptiest host. All groups are for anti-affinity."""
        group = self.groups.get(evacuation.server_id, "no group")
        fitting = [
            (len(occupants), host.name)
            for host in self.hosts.values()
            if host.enabled and host.name != evacuation.source
            if self._service(host).up
            if len(occupants := self._occupants(host.name)) < host.capacity
            if group not in map(self.groups.get, occupants)
        ]
        if not fitting:
            self._fail(evacuation, "No valid host was found.")
        else:
            chosen = self.hosts[min(fitting)[1]]
            self._later(
                self.rebuild_time / 20, lambda: self._claim(evacuation, chosen)
            )

    def _claim(self, evacuation: Evacuation, host: Host) -> None:
        if not host.reporting:
            host.queued.append(evacuation)
        else:
            evacuation.status, evacuation.destination = (
                "pre-migrating",
                host.name,
            )
            self._later(
                self.rebuild_time, lambda: self._finish(evacuation, host)
            )

    def _finish(self, evacuation: Evacuation, host: Host) -> None:
        server = self.instances.get(evacuation.server_id)
        if not host.reporting:
            return
        if server is None or self.failing.get(server.id):
            if server:
                self.failing[server.id] -= 1
            self._fail(evacuation, "The disk is locked.")
            return
        evacuation.status = "done"
        stopped = server.vm_state == "stopped"
        self.update(
            server.id,
            host=host.name,
            vm_state="stopped" if stopped else "active",
            shut_down=stopped,
            task_state=None,
            fault="",
        )

    def _fail(self, evacuation: Evacuation, fault: str) -> None:
        evacuation.status = "error"
        self.update(
            evacuation.server_id,
            vm_state="error",
            task_state=None,
            fault=fault,
        )
