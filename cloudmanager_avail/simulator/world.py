"""Real controllers and a real journal in the modelled data center."""

import asyncio
import contextlib
import enum
import functools
import logging
import math
from collections.abc import Callable, Coroutine
from typing import Any

from oslo_config import cfg

from cloudmanager_avail.check.runner import Unchecked
from cloudmanager_avail.check.storage import StorageCheck
from cloudmanager_avail.common.background import together
from cloudmanager_avail.conf import agent, check, group, host_tasks, policy
from cloudmanager_avail.controller.controller import Controller
from cloudmanager_avail.db.operator import OperatorJournal
from cloudmanager_avail.errors import (
    JournalError,
    NovaError,
    NovaRefused,
    PowerError,
)
from cloudmanager_avail.model.lease import BOOT_GATE
from cloudmanager_avail.model.settings import Policy, Segment
from cloudmanager_avail.power.base import PowerDriver
from cloudmanager_avail.power.devices import Devices
from cloudmanager_avail.simulator import databases, witnesses
from cloudmanager_avail.simulator.clock import VirtualLoop
from cloudmanager_avail.simulator.cluster import ModelledCluster, ModelledDumps
from cloudmanager_avail.simulator.datacenter import Datacenter
from cloudmanager_avail.simulator.figures import Figures
from cloudmanager_avail.simulator.hardware import DeviceState, VolumeReader
from cloudmanager_avail.simulator.journal_tables import JournalTables
from cloudmanager_avail.simulator.limits import Limits, Part, Patterns
from cloudmanager_avail.simulator.memory_database import MemoryStore
from cloudmanager_avail.simulator.nova.cloud import Cloud
from cloudmanager_avail.simulator.nova.records import CellState
from cloudmanager_avail.simulator.rules import Referee
from cloudmanager_avail.simulator.truth import Truth
from cloudmanager_avail.simulator.watchdog import Timers
from cloudmanager_avail.storage import sections

_SERVER_COMMANDS = ("evacuate", "put_in_state", "reset_to_error")
# Time moves in small steps for this long before and after anything happens.
_CALM = 11
_LOGGER = logging.getLogger("cloudmanager_avail")


class NovaState(enum.StrEnum):
    OK = "ok"
    ERRORS = "errors"
    HUNG = "hung"
    #: Evacuations take effect, but their callers get an error.
    LOSES_ANSWERS = "loses_answers"
    #: Evacuations get an error, and take no effect.
    LOSES_REQUESTS = "loses_requests"


def _patterns(hosts: object) -> Patterns:
    return tuple(str(hosts).replace(",", " ").split())


def _groups(groups: object) -> tuple[Patterns, ...]:
    return tuple(map(_patterns, str(groups).split("|")))


def _part(segment: Segment) -> Part:
    shared = segment.shared_disk_hosts
    return Part(
        segment.name,
        segment.availability_zones or (),
        segment.aggregates or (),
        _patterns(segment.hosts or ""),
        segment.max_down_hosts,
        segment.instance_rate,
        segment.allow_evacuate_host,
        None if shared is None else _groups(shared),
        _patterns(segment.reserve_hosts or ""),
        segment.recover_impaired,
    )


def _limits(conf: cfg.ConfigOpts, settings: Policy, cloud: Cloud) -> Limits:
    """A default that bears on safety is the manual's, not the product's."""
    tasks, written = settings.tasks, group.written(conf, check.GROUP)
    of_tasks = group.written(conf, host_tasks.GROUP)
    return Limits(
        bool(settings.check.enabled),
        "enabled" in written and not settings.check.enabled,
        "hold_unheard" not in written or settings.check.hold_unheard,
        settings.check.patrol_interval + 2 * settings.tracker.loop_time,
        bool(group.written(conf, "nova").get("bus_url")),
        settings.check.delay,
        settings.check.instance_rate,
        settings.tracker.max_down_hosts,
        tasks.allow_evacuate_host,
        _patterns(tasks.deny_evacuate),
        _patterns(tasks.reserve_hosts),
        _groups(tasks.shared_disk_hosts),
        tasks.disk_lock_time if tasks.evacuation_retries else 0,
        settings.check.witnesses if settings.check.enabled else (),
        settings.fencing.methods,
        tuple(map(_part, settings.segments)),
        lambda host: (cloud.hosts[host].zone, cloud.hosts[host].aggregates),
        bool(settings.tracker.down_after),
        "recover_impaired" in of_tasks and tasks.recover_impaired,
        tasks.impaired_after if "impaired_after" in of_tasks else 120,
    )


class _Intercepted:
    """Stands for an object, and passes each call of it through `around`."""

    def __init__(self, target: object, around: Callable[..., Any]) -> None:
        self._target, self._around = target, around

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._target, name)
        if not callable(found):
            return found
        return functools.partial(self._around, name, found)


class Bus:
    """The message bus, as a controller that has its address sees it."""

    def __init__(self, truth: Truth) -> None:
        #: When, which host, and how many requests: each purge.
        self.purges: list[tuple[float, str, int]] = []
        self._truth, self._datacenter = truth, truth.datacenter

    def purge(self, host: str) -> int:
        cloud, loop = self._datacenter.cloud, self._datacenter.loop
        loop.spend(0.05)
        if not self._datacenter.bus_works:
            raise NovaError("the message bus does not answer")
        cloud.catch_up()
        count = len(cloud.hosts[host].requests) + len(cloud.hosts[host].queued)
        cloud.purge(host)
        self._truth.asked.discard(host)
        self.purges.append((loop.time(), host, count))
        return count


class Site:
    """A journal, and the devices of the controllers that share it."""

    def __init__(self, world: "World") -> None:
        self.database, self.sqlite = databases.take(world.conf)
        self.tables = JournalTables(self.sqlite)
        self.operator: Any = _Intercepted(
            OperatorJournal(self.database, "operator"), world.call_journal
        )
        self.devices = Devices(world.conf, world.power_driver(self.tables))
        #: When a leader last renewed its lease.
        self.renewed_at = -math.inf


class Process:
    """One run of a controller."""

    def __init__(self, world: "World", name: str, site: Site) -> None:
        self.reaches_journal = True
        self.site = site
        self._loop, conf = world.loop, world.conf

        def call_nova(*args: Any) -> Any:
            with world.referee.reading(site.tables):
                return world.call_nova(*args)

        nova: Any = _Intercepted(world.cloud, call_nova)
        store: Any = _Intercepted(
            MemoryStore(site.database, name), self._call_journal
        )
        bus: Any = world.bus if world.truth.limits.purges else None
        checking = world.policy.check
        asked = witnesses.modelled(
            checking.witnesses, world.datacenter, checking.answer_timeout
        )
        blocklists = "blocklist" in world.policy.fencing.methods
        self.nova = nova
        self.cluster = world.cluster if blocklists else None
        self.controller = Controller(
            world.policy,
            nova,
            StorageCheck(conf, world.reader, asked)
            if checking.enabled
            else Unchecked(conf),
            site.devices,
            store,
            cluster=self.cluster,
            dumps=ModelledDumps(world.datacenter),
            bus=bus,
        )
        work: Coroutine[Any, Any, object] = self.controller.run()
        if world.beside:
            work = together(work, world.beside(self))
        self.task = world.loop.create_task(work)

    def kill(self) -> None:
        self.reaches_journal = False
        self.task.cancel()

    def _call_journal(self, name: str, call: Any, *args: object) -> Any:
        if not self.reaches_journal:
            raise JournalError("the database does not answer")
        answer = call(*args)
        if answer and name in ("take", "renew"):
            self.site.renewed_at = self._loop.time()
        return answer


class World(logging.Handler):
    """Takes timers, thresholds and storages from `conf`; touches nothing."""

    def __init__(self, conf: cfg.ConfigOpts, resolution: float = 0.05) -> None:
        super().__init__(logging.INFO)
        self.conf = conf
        self.policy = policy.read(conf)
        self.loop = VirtualLoop(resolution)
        storages = sections.for_controller(conf)
        agents = agent.read(conf)
        timers = Timers(agents.lease, agents.watchdog_timeout, BOOT_GATE)
        self.datacenter = Datacenter(
            self.loop,
            {each.name: each.hosts for each in storages},
            agents.interval,
            timers if agents.watchdog else None,
        )
        self.cloud = self.datacenter.cloud
        self.nova = NovaState.OK
        self.cluster: Any = _Intercepted(
            ModelledCluster(self.datacenter, self._blocks, self.set_blocklist),
            self._cued,
        )
        self.site = site = Site(self)
        self.sites = [site]
        self.database, self.sqlite = site.database, site.sqlite
        self.operator, self.devices = site.operator, site.devices
        self.truth = Truth(
            self.datacenter, _limits(conf, self.policy, self.cloud)
        )
        self.referee = Referee(self.truth, site.tables)
        self.referee.is_led = lambda journal: self.journals()[journal]
        self.truth.is_suspected = lambda host: any(
            each.tables.marked(host, "miswired") for each in self.sites
        )
        self.figures = Figures(self.truth)
        self.bus = Bus(self.truth)
        #: When the next event is due, as far as that is known.
        self.next_event_at = math.inf
        self._changed_at = 0.0
        self.datacenter.usual_disks = self.truth.limits.disk_group
        self.datacenter.on_change = self._changed
        self.datacenter.on_reset = self._reset
        #: The hosts that their own watchdog has reset.
        self.resets: list[str] = []
        #: Told `before` or `after`, and the name, of calls to Nova and Ceph.
        self.on_call: Callable[[tuple[str, str]], None] = lambda _cue: None
        #: Gives what is to run beside each new controller.
        self.beside: Callable[[Process], Coroutine[Any, Any, None]] | None = (
            None
        )
        #: The servers that a scenario put on each host.
        self.placed: dict[str, list[str]] = {}
        self.processes: list[Process] = []
        #: Controllers that have a journal of their own.
        self.rivals: list[Process] = []
        #: When, and what: the controllers' log.
        self.timeline: list[tuple[float, str]] = []
        #: When, which host, and on or off: each power command.
        self.power_calls: list[tuple[float, str, bool]] = []
        #: Errors that reached the top of a loop, and so are faults of ours.
        self.tracebacks: list[str] = []
        self._logger_was = _LOGGER.level, _LOGGER.propagate
        _LOGGER.setLevel(logging.INFO)
        _LOGGER.propagate = False
        _LOGGER.addHandler(self)

    def start_controller(self) -> Process:
        self.truth.hearing.starts.append(self.loop.time())
        name = f"run-{len(self.processes) + 1}"
        self.processes.append(Process(self, name, self.site))
        return self.processes[-1]

    def start_rival(self) -> Process:
        name = f"rival-{len(self.rivals) + 1}"
        self.sites.append(Site(self))
        self.referee.late_journals[self.sites[-1].tables] = self.loop.time()
        self.rivals.append(Process(self, name, self.sites[-1]))
        return self.rivals[-1]

    def journals(self) -> dict[JournalTables, bool]:
        """Return each journal, and whether a controller can lead with it."""
        led = [
            each.site
            for each in (*self.processes, *self.rivals)
            if each.reaches_journal
        ]
        return {site.tables: site in led for site in self.sites}

    def use_longer_steps(self, idle: float, quiet: float) -> None:
        """`idle` is for when no recovery runs; `quiet`, for when all rests."""
        usual = self.loop.resolution()

        def step() -> float:
            if quiet and self._is_quiet():
                return quiet
            for each in (*self.processes, *self.rivals):
                if each.controller.supervisor.busy:
                    return usual
            return max(idle, usual)

        self.loop.resolution = step

    def _is_quiet(self) -> bool:
        now, cloud = self.loop.time(), self.cloud
        news_at = self.timeline[-1][0] if self.timeline else 0
        stirred_at = max(self._changed_at, news_at)
        return (
            stirred_at + _CALM < now < self.next_event_at - _CALM
            and not any(
                each.starting and each.boots_at < now + _CALM
                for each in self.datacenter.machines.values()
            )
            and not any(
                cloud.is_up(host) and not cloud.is_up(host, _CALM)
                for host in cloud.hosts.values()
            )
        )

    def observe(self) -> None:
        self.cloud.catch_up()
        now, hearing = self.loop.time(), self.truth.hearing
        runs = not all(each.task.cancelling() for each in self.processes)
        hearing.listening.set(now, runs)
        fails = self.nova in (NovaState.ERRORS, NovaState.HUNG)
        hung = CellState.HUNG in self.cloud.broken_cells.values()
        hearing.nova_fails.set(now, fails or hung)
        for host in self.datacenter.machines:
            self._observe(host)

    def run(self, seconds: float) -> None:
        self.observe()
        self.loop.run_until_complete(asyncio.sleep(seconds))
        self.cloud.catch_up()

    def end(self) -> None:
        for process in (*self.processes, *self.rivals):
            process.kill()
            with contextlib.suppress(asyncio.CancelledError):
                self.loop.run_until_complete(process.task)
        _LOGGER.removeHandler(self)
        _LOGGER.level, _LOGGER.propagate = self._logger_was
        if not self.loop.is_closed():
            self.loop.close()
            for site in self.sites:
                databases.give_back(site.database, site.sqlite)

    def emit(self, record: logging.LogRecord) -> None:
        self.timeline.append((self.loop.time(), record.getMessage()))
        if record.exc_info:
            self.tracebacks.append(self.format(record))

    def reader(self, storage: sections.Storage) -> VolumeReader:
        volume = self.datacenter.volumes[storage.name]
        timeout = storage.section.timeout
        return VolumeReader(volume, timeout, self.datacenter.catch_up)

    def _newly_refused(self, addresses: set[str]) -> list[str]:
        ceph = self.datacenter.ceph
        added = addresses - ceph.blocklist
        return [
            h for h in self.datacenter.machines if ceph.address(h) in added
        ]

    def _blocks(self, addresses: set[str]) -> None:
        """A command is judged when it is sent, however late it lands."""
        for host in self._newly_refused(addresses):
            self.referee.cut_off(host, "blocklisted")

    def set_blocklist(self, addresses: set[str]) -> None:
        referee = self.referee
        for host in self._newly_refused(addresses):
            referee.stops_vms(host, in_ceph_only=True)
            self.figures.blocklisted(host, referee.is_approved(host))
        self.datacenter.set_blocklist(addresses)
        referee.check_writers()

    def _reset(self, host: str) -> None:
        self.timeline.append((self.loop.time(), f">>> {host} resets itself"))
        self.resets.append(host)
        self.figures.reset(host)

    def _cued(self, name: str, call: Any, *args: Any) -> Any:
        self.on_call(("before", name))
        try:
            return call(*args)
        finally:
            self.on_call(("after", name))

    def call_journal(
        self, name: str, call: Any, *args: Any, **more: Any
    ) -> Any:
        """Make an operator's call, and tell the referee of it."""
        answer = call(*args, **more)
        name = "approve" if name == "recover" else name
        named = answer if name in ("approve", "confirm_off") else ()
        self.referee.ordered(name, [each.host for each, _ in named])
        return answer

    def call_nova(self, name: str, call: Any, *args: Any) -> Any:
        self.on_call(("before", name))
        try:
            answer = self._answer(name, call, *args)
            if name == "evacuate":
                self.truth.unanswered.discard(args[0])
            return answer
        except NovaRefused:
            raise
        except NovaError:
            if name in _SERVER_COMMANDS:
                self.truth.unanswered.add(args[0])
            raise
        finally:
            self.on_call(("after", name))

    def _answer(self, name: str, call: Any, *args: Any) -> Any:
        hung, evacuating = self.nova is NovaState.HUNG, name == "evacuate"
        self.loop.spend(self.cloud.timeout if hung else 0.05)
        if hung or self.nova is NovaState.ERRORS:
            raise NovaError("Nova does not answer")
        if evacuating and self.nova is NovaState.LOSES_REQUESTS:
            raise NovaError("Nova answered 503")
        self.cloud.catch_up()
        before = (
            self.cloud.instances.get(args[0])
            if name in _SERVER_COMMANDS
            else None
        )
        if name == "hard_reboot" and args[0] in self.cloud.instances:
            server = self.cloud.instances[args[0]]
            self.referee.boots.started(server, self.referee.journal)
        answer = call(*args)
        if name == "services":
            self.referee.listed((s.host for s in answer), self.loop.spent)
            down = (each.host for each in answer if not each.up)
            self.figures.shown_down(down, self.site.tables)
        elif name == "force_down" and args[1:] != (False,):
            self.referee.forced_down(args[0].host)
        elif name == "hard_reboot":
            self.datacenter.restart_guest(args[0])
        elif before and name == "reset_to_error":
            self.referee.reset(before)
        elif before and evacuating:
            self.referee.evacuated(before)
            if self.nova is NovaState.LOSES_ANSWERS:
                raise NovaError("Nova answered 504")
        return answer

    def _changed(self, host: str) -> None:
        self._changed_at = self.loop.time()
        self._observe(host)

    def _observe(self, host: str) -> None:
        self.referee.observe(host)
        self.figures.observe(host)

    def _command(self, host: str, on: bool) -> None:
        self.power_calls.append((self.loop.time(), host, on))
        self.datacenter.catch_up()
        cuts = self.datacenter.obeys(host) and not on
        if other := self.datacenter.machines[host].wired_to:
            self.referee.misdirected(host, other)
            if cuts:
                self.figures.cut(other, approved=True)
            cuts = False
        if on:
            self.referee.power_on_allowed(host)
        else:
            self.referee.power_off(host)
        if cuts:
            self.referee.stops_vms(host)
            early = self.cloud.is_up(self.cloud.hosts[host])
            incident = self.referee.journal.incident(host)
            as_off = bool(early and incident and incident["origin"] == "off")
            self.figures.cut(host, self.referee.is_approved(host), as_off)
        self.datacenter.command(host, on)
        if cuts:
            self.referee.fenced(host)

    def power_driver(self, journal: JournalTables) -> type[PowerDriver]:
        world, datacenter = self, self.datacenter

        class Outlet(PowerDriver):
            def is_off(self, timeout: float) -> bool:
                self._reach(timeout)
                off = datacenter.reads_off(self.target.host)
                with world.referee.reading(journal):
                    world.referee.device_read(self.target.host, off)
                return off

            def identity(self, timeout: float) -> tuple[str, ...]:
                host = self.target.host
                switched = datacenter.machines[host].wired_to or host
                return datacenter.identity(switched)

            def switch(self, on: bool, timeout: float) -> None:
                self._reach(timeout)
                with world.referee.reading(journal):
                    world._command(self.target.host, on)

            def _reach(self, timeout: float) -> None:
                machine = datacenter.machines[self.target.host]
                state, takes = machine.device, machine.device_takes
                world.loop.spend(
                    timeout if state is DeviceState.HUNG else takes
                )
                if state in (DeviceState.DEAD, DeviceState.HUNG):
                    raise PowerError("it does not answer")

        return Outlet
