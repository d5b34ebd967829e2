"""What the modelled Nova keeps in its databases, and its clock."""

import dataclasses
import enum
import functools
import heapq
import itertools
import uuid
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from cloudmanager_avail.errors import NovaRefused
from cloudmanager_avail.model.cloud import Migration, Server, ServerAction


class Refusal(NovaRefused):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{message} (HTTP {status})")
        self.status = status
        self.message = message


class CellState(enum.StrEnum):
    OK = "ok"
    #: Its database refuses connections.
    DOWN = "down"
    #: Its database takes connections, and never answers.
    HUNG = "hung"


@dataclass
class Evacuation:
    id: int
    server_id: str
    source: str
    status: str = "accepted"
    destination: str | None = None
    #: Whether the request said that the disk is shared.
    shared: bool = False
    #: What went wrong: no_host, full, no_answer, locked, not_shared, key or
    #: error.
    trouble: str = ""
    began_at: float = 0
    ended_at: float | None = None
    #: The status does not tell: a source that returns completes them all.
    succeeded: bool = False

    @property
    def migration(self) -> Migration:
        return Migration(self.id, self.status, self.destination)


@dataclass
class Host:
    name: str
    capacity: int = 1000
    reporting: bool = True
    reported_at: float = 0
    enabled: bool = True
    disabled_reason: str = ""
    forced_down: bool = False
    cell: str = "cell1"
    zone: str = "nova"
    aggregates: Collection[str] = ()
    #: Hosts with the same word see each other's disks. Empty is local disks.
    #: A word that begins with `rbd` is a Ceph pool, and any other a folder.
    disks: str = ""
    ironic: bool = False
    #: Nova's resume_guests_state_on_host_boot.
    resumes: bool = True
    #: What waits on the bus for its nova-compute to return: evacuations to
    #: it, and each server's id with an action such as `start`.
    queued: list[Evacuation] = field(default_factory=list)
    requests: list[tuple[str, str]] = field(default_factory=list)

    @functools.cached_property
    def service_id(self) -> str:
        return str(uuid.uuid5(uuid.NAMESPACE_DNS, self.name))

    def sees_disks_of(self, other: "Host") -> bool:
        return self is other or bool(self.disks and self.disks == other.disks)

    def claims_disks_of(self, other: "Host") -> bool:
        """What it tells Nova. A host on RBD says yes without looking."""
        return self.sees_disks_of(other) or self.disks.startswith("rbd")


@dataclass(frozen=True)
class Unlisted:
    """What holds for a server, though no listing shows it."""

    #: Its root device is a volume, although it shows an image.
    root_volume: bool = False
    #: What keeps it from being evacuated: vtpm, share, accelerator or key.
    refusal: str = ""
    #: The aggregate to which its flavor ties it.
    aggregate: str = ""


class Records:
    """Not thread-safe. Time passes for it whenever it is asked something."""

    def __init__(
        self,
        clock: Callable[[], float],
        report_interval: float,
        down_time: float,
    ) -> None:
        self.hosts: dict[str, Host] = {}
        self.instances: dict[str, Server] = {}
        self.unlisted: dict[str, Unlisted] = {}
        self.groups: dict[str, str] = {}
        self.evacuations: list[Evacuation] = []
        self.live_migrations: list[Evacuation] = []
        #: The servers whose guests a starting nova-compute has left off.
        self.found_off: set[str] = set()
        #: Each server's actions, oldest first.
        self.history: dict[str, list[ServerAction]] = {}
        #: The cells that do not work.
        self.broken_cells: dict[str, CellState] = {}
        self.report_interval = report_interval
        self.down_time = down_time
        self.now = clock()
        self.numbers = itertools.count(1)
        self._clock = clock
        self._agenda: list[tuple[float, int, Callable[[], None]]] = []

    def catch_up(self) -> None:
        now = self._clock()
        while self._agenda and self._agenda[0][0] <= now:
            self.now, _, work = heapq.heappop(self._agenda)
            work()
        self.now = now

    def later(self, delay: float, work: Callable[[], None]) -> None:
        entry = self.now + delay, next(self.numbers), work
        heapq.heappush(self._agenda, entry)

    def update(self, server_id: str, **facts: Any) -> None:
        """Change Nova's record. No guest notices."""
        if server := self.instances.get(server_id):
            self.instances[server_id] = dataclasses.replace(server, **facts)

    def note_action(
        self, server_id: str, name: str, by_user: bool = True
    ) -> None:
        action = ServerAction(name, f"req-{next(self.numbers)}", by_user)
        self.history.setdefault(server_id, []).append(action)

    def on_host(self, host: str) -> list[Server]:
        return [each for each in self.instances.values() if each.host == host]

    def count_on(self, host: str) -> int:
        return len(self.on_host(host))

    def has_own_disk(self, server: Server) -> bool:
        """Whether it keeps data outside volumes."""
        hidden = self.unlisted.get(server.id, Unlisted()).root_volume
        return server.ephemeral or not (server.boots_from_volume or hidden)

    def answers(self, host: Host) -> bool:
        """Whether its nova-compute reports, and takes requests."""
        return host.reporting and host.cell not in self.broken_cells

    def last_report(self, host: Host) -> float:
        if self.answers(host):
            silence = self.now - host.reported_at
            host.reported_at += silence - silence % self.report_interval
        return host.reported_at

    def is_up(self, host: Host, judged_after: float = 0) -> bool:
        silence = self.now + judged_after - self.last_report(host)
        return silence <= self.down_time and not host.forced_down
