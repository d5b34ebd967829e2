"""Real controllers and a real journal in the modelled data center."""

import asyncio
import contextlib
import enum
import functools
import logging
from collections.abc import Callable
from typing import Any

from oslo_config import cfg

from cloudmanager_avail.check.runner import Unchecked
from cloudmanager_avail.check.storage import StorageCheck
from cloudmanager_avail.conf import agent, policy
from cloudmanager_avail.controller.controller import Controller
from cloudmanager_avail.db.operator import OperatorJournal
from cloudmanager_avail.errors import (
    JournalError,
    NovaError,
    NovaRefused,
    PowerError,
)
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
from cloudmanager_avail.simulator.rules import Referee
from cloudmanager_avail.simulator.truth import Truth
from cloudmanager_avail.simulator.watchdog import Timers
from cloudmanager_avail.storage import sections

_SERVER_COMMANDS = ("evacuate", "put_in_state", "reset_to_error")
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
    )


def _limits(settings: Policy, cloud: Cloud) -> Limits:
    tasks = settings.tasks
    return Limits(
        settings.check.enabled,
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


class Process:
    """One run of a controller."""

    def __init__(self, world: "World", name: str) -> None:
        self.reaches_journal = True
        conf = world.conf
        nova: Any = _Intercepted(world.cloud, world.call_nova)
        store: Any = _Intercepted(
            MemoryStore(world.database, name), self._call_journal
        )
        check = world.policy.check
        asked = witnesses.modelled(
            check.witnesses, world.datacenter, check.answer_timeout
        )
        blocklists = "blocklist" in world.policy.fencing.methods
        self.controller = Controller(
            world.policy,
            nova,
            StorageCheck(conf, world.reader, asked)
            if check.enabled
            else Unchecked(conf),
            world.devices,
            store,
            cluster=world.cluster if blocklists else None,
            dumps=ModelledDumps(world.datacenter),
        )
        self.task = world.loop.create_task(self.controller.run())

    def kill(self) -> None:
        self.reaches_journal = False
        self.task.cancel()

    def _call_journal(self, name: str, call: Any, *args: object) -> Any:
        if not self.reaches_journal:
            raise JournalError("the database does not answer")
        return call(*args)


class World(logging.Handler):
    """Takes timers, thresholds and storages from `conf`; touches nothing."""

    def __init__(self, conf: cfg.ConfigOpts, resolution: float = 0.05) -> None:
        super().__init__(logging.INFO)
        self.conf = conf
        self.policy = policy.read(conf)
        self.loop = VirtualLoop(resolution)
        storages = sections.for_controller(conf)
        agents = agent.read(conf)
        timers = Timers(
            agents.lease, agents.watchdog_timeout, agents.boot_gate
        )
        self.datacenter = Datacenter(
            self.loop,
            {each.name: each.hosts for each in storages},
            agents.interval,
            timers if agents.watchdog else None,
        )
        self.cloud = self.datacenter.cloud
        self.nova = NovaState.OK
        self.cluster: Any = _Intercepted(
            ModelledCluster(self.datacenter, self.set_blocklist), self._cued
        )
        self.database, self.sqlite = databases.take(conf)
        self.operator = OperatorJournal(self.database, "operator")
        self.devices = Devices(conf, self._power_driver())
        self.truth = Truth(self.datacenter, _limits(self.policy, self.cloud))
        self.referee = Referee(self.truth, JournalTables(self.sqlite))
        self.figures = Figures(self.truth)
        self.datacenter.usual_disks = self.truth.limits.disk_group
        self.datacenter.on_change = self._observe
        self.datacenter.on_reset = self._reset
        #: The hosts that their own watchdog has reset.
        self.resets: list[str] = []
        #: Told `before` or `after`, and the name, of calls to Nova and Ceph.
        self.on_call: Callable[[tuple[str, str]], None] = lambda _cue: None
        #: The servers that a scenario put on each host.
        self.placed: dict[str, list[str]] = {}
        self.processes: list[Process] = []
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
        self.truth.interrupt()
        self.processes.append(Process(self, f"run-{len(self.processes) + 1}"))
        return self.processes[-1]

    def use_idle_step(self, seconds: float) -> None:
        """Let time move on by that much while no recovery is running."""
        usual = self.loop.resolution()

        def step() -> float:
            for each in self.processes:
                if each.controller.supervisor.busy:
                    return usual
            return seconds

        self.loop.resolution = step

    def observe(self) -> None:
        self.cloud.catch_up()
        for host in self.datacenter.machines:
            self._observe(host)

    def run(self, seconds: float) -> None:
        self.observe()
        self.loop.run_until_complete(asyncio.sleep(seconds))
        self.cloud.catch_up()

    def end(self) -> None:
        for process in self.processes:
            process.kill()
            with contextlib.suppress(asyncio.CancelledError):
                self.loop.run_until_complete(process.task)
        _LOGGER.removeHandler(self)
        _LOGGER.level, _LOGGER.propagate = self._logger_was
        if not self.loop.is_closed():
            self.loop.close()
            databases.give_back(self.database, self.sqlite)

    def emit(self, record: logging.LogRecord) -> None:
        self.timeline.append((self.loop.time(), record.getMessage()))
        if record.exc_info:
            self.tracebacks.append(self.format(record))

    def reader(self, storage: sections.Storage) -> VolumeReader:
        volume = self.datacenter.volumes[storage.name]
        timeout = storage.section.timeout
        return VolumeReader(volume, timeout, self.datacenter.catch_up)

    def set_blocklist(self, addresses: set[str]) -> None:
        ceph, referee = self.datacenter.ceph, self.referee
        for host in self.datacenter.machines:
            if ceph.address(host) in addresses - ceph.blocklist:
                referee.cut_off(host, "blocklisted")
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

    def call_nova(self, name: str, call: Any, *args: Any) -> Any:
        self.on_call(("before", name))
        try:
            return self._answer(name, call, *args)
        except NovaRefused:
            raise
        except NovaError:
            self.truth.interrupt()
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
        answer = call(*args)
        if name == "services":
            self.referee.listed((s.host for s in answer), self.loop.spent)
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

    def _observe(self, host: str) -> None:
        self.referee.observe(host)
        self.figures.observe(host)

    def _command(self, host: str, on: bool) -> None:
        self.power_calls.append((self.loop.time(), host, on))
        self.datacenter.catch_up()
        cuts = self.datacenter.obeys(host) and not on
        if on:
            self.referee.power_on_allowed(host)
        else:
            self.referee.power_off(host)
        if cuts:
            self.figures.cut(host, self.referee.is_approved(host))
        self.datacenter.command(host, on)
        if cuts:
            self.referee.fenced(host)

    def _power_driver(self) -> type[PowerDriver]:
        world, datacenter = self, self.datacenter

        class Outlet(PowerDriver):
            def is_off(self, timeout: float) -> bool:
                self._reach(timeout)
                off = datacenter.reads_off(self.target.host)
                world.referee.device_read(self.target.host, off)
                return off

            def switch(self, on: bool, timeout: float) -> None:
                self._reach(timeout)
                world._command(self.target.host, on)

            def _reach(self, timeout: float) -> None:
                state = datacenter.machines[self.target.host].device
                world.loop.spend(timeout if state is DeviceState.HUNG else 0.3)
                if state in (DeviceState.DEAD, DeviceState.HUNG):
                    raise PowerError("it does not answer")

        return Outlet
