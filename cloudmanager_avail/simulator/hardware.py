"""Modelled compute hosts and storages, in virtual time."""

import enum
import math
import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from cloudmanager_avail.check.questions import MARKER, Question, Reply
from cloudmanager_avail.model.hosts import HostSet
from cloudmanager_avail.simulator.watchdog import Watchdog
from cloudmanager_avail.storage.record import Problem, Record

DEVICE_TAKES = 0.3
_LONGEST_RETRY = 120


class DeviceState(enum.StrEnum):
    OK = "ok"
    DEAD = "dead"
    HUNG = "hung"
    #: Accepts the command, and leaves the power on.
    STUCK = "stuck"
    #: Says off, whatever the machine does, and obeys no command.
    LYING = "lying"
    #: Says off, whatever the machine does, but obeys.
    MISREADS = "misreads"
    #: Reads true until it is told off; then says off, and does nothing.
    PRETENDS = "pretends"
    #: Has never been anything but LYING, as an outlet that does not exist.
    ALWAYS_OFF = "always_off"


class StorageState(enum.StrEnum):
    OK = "ok"
    HUNG = "hung"
    FULL = "full"
    READ_ONLY = "read_only"
    UNMOUNTED = "unmounted"
    #: Takes writes, but shows the controller what it held before.
    OLD_DATA = "old_data"


class WitnessState(enum.StrEnum):
    """Of a witness on the controller, whatever the hosts do."""

    OK = "ok"
    FAILS = "fails"
    HANGS = "hangs"


@dataclass
class Machine:
    name: str
    number: int = 0
    powered: bool = True
    #: Whether its kernel runs: not when it has crashed, is frozen or boots.
    running: bool = True
    compute: bool = True
    agent: bool = True
    libvirt: bool = True
    #: Whether its agent asks the hypervisor that really has its guests.
    sees_domains: bool = True
    #: Whether it has been switched on, and nova-compute has yet to start.
    starting: bool = False
    #: When its last boot ended, or will.
    boots_at: float = -math.inf
    #: Its three networks. The storage network also leads to Ceph.
    reaches_management: bool = True
    reaches_storage: bool = True
    reaches_probe: bool = True
    #: If not, each guest that runs is paused with an I/O error.
    has_disks: bool = True
    #: Whether it is cut from the first storage alone.
    misses_first_storage: bool = False
    #: Whether its kernel runs and has a way to Ceph, and when that ended.
    reaches_ceph: bool = True
    left_ceph_at: float = -math.inf
    #: Until when its guests have not noticed that an outage of Ceph is over.
    away_from_ceph_until: float = -math.inf
    #: Whether something else answers at its probe's address.
    impostor: bool = False
    has_device: bool = True
    device: DeviceState = DeviceState.OK
    device_takes: float = DEVICE_TAKES
    #: The machine that its device really switches, if that is another.
    wired_to: str = ""
    #: Whether its agent and its device tell which machine they are of.
    has_identity: bool = True
    #: Whether its agent is of a release that shows only the VMs' states.
    old_agent: bool = False
    #: Whether a device that pretends has been told off.
    told_off: bool = False
    #: Whether another machine's agent writes under its name.
    twin: bool = False
    #: The state of each domain that has met with an accident.
    domains: dict[str, str] = field(default_factory=dict)
    boots: int = 0
    run: int = 1
    sequence: int = 0
    next_write: float = 0
    clock_offset: float = 0
    #: When it last stopped running.
    stopped_at: float = -math.inf
    #: When Ceph began to refuse it.
    refused_at: float = math.inf
    #: When it began the crash dump that it is writing.
    dumps_since: float | None = None
    watchdog: Watchdog | None = None

    @property
    def gated(self) -> bool:
        """Whether no guest has started since a boot, and none can yet."""
        return bool(self.watchdog and self.watchdog.gated)

    @property
    def serves(self) -> bool:
        """Whether it runs, and has come far enough to run guests."""
        return self.running and not (self.starting or self.gated)

    @property
    def shows_domains(self) -> bool:
        return self.libvirt and self.sees_domains


@dataclass
class Volume:
    """One shared storage."""

    hosts: HostSet
    first: bool = False
    #: Whether it is in Ceph, and so shares Ceph's outages and blocklist.
    in_ceph: bool = False
    state: StorageState = StorageState.OK
    records: dict[str, Record] = field(default_factory=dict)
    #: Until when each host's file hangs its readers.
    hung_until: dict[str, float] = field(default_factory=dict)
    #: Until when each host's client has not noticed that an outage is over.
    away_until: dict[str, float] = field(default_factory=dict)

    def read(
        self, host: str, started: float, now: float
    ) -> Reply[Record] | None:
        """Return None while the read hangs."""
        if self.state is StorageState.HUNG:
            return None
        if now < self.hung_until.get(host, -math.inf):
            return None
        if self.state is StorageState.UNMOUNTED:
            return Reply(
                Question(host),
                started,
                now,
                None,
                Problem.UNMOUNTED,
                "no marker",
            )
        if host == MARKER or host in self.records:
            return Reply(Question(host), started, now, self.records.get(host))
        return Reply(
            Question(host), started, now, None, Problem.MISSING, "no record"
        )


def next_retry(host: str, outage: float) -> float:
    """Return how long after an outage's end the host's client tries again.

    TCP doubles its wait each time, up to two minutes. Clients begin with
    slightly different waits, and so return at very different moments.
    """
    wait = random.Random(host).uniform(0.2, 0.4)
    tried = wait
    while tried < outage:
        wait = min(2 * wait, _LONGEST_RETRY)
        tried += wait
    return tried - outage


class VolumeReader:
    """Keeps to the deadlines of the real Pool."""

    def __init__(
        self, volume: Volume, timeout: float, catch_up: Callable[[], None]
    ) -> None:
        self._volume = volume
        self._timeout = timeout
        self._catch_up = catch_up
        self._running: dict[str, float] = {}
        self._abandoned: set[str] = set()

    def exchange(
        self, wanted: Iterable[Question], now: float
    ) -> list[Reply[Record]]:
        for question in wanted:
            self._running.setdefault(question.host, now)
        if self._running:
            self._catch_up()
        ended = []
        for host, started in list(self._running.items()):
            if read := self._volume.read(host, started, now):
                self._abandoned.discard(host)
            elif host in self._abandoned or now - started >= self._timeout:
                self._abandoned.add(host)
                read = Reply(
                    Question(host),
                    started,
                    now,
                    None,
                    Problem.HUNG,
                    "no answer",
                )
            else:
                continue
            del self._running[host]
            ended.append(read)
        return ended
