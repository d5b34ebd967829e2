"""Real controllers and a real journal in the modelled estate."""

import asyncio
import contextlib
import enum
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from oslo_config import cfg

from cloudmanager_avail.check.runner import Unchecked
from cloudmanager_avail.check.storage import StorageCheck
from cloudmanager_avail.conf import agent, journal, policy, storage
from cloudmanager_avail.db.database import Database
from cloudmanager_avail.db.desk import Desk
from cloudmanager_avail.db.journal import Journal
from cloudmanager_avail.errors import JournalError, NovaError, PowerError
from cloudmanager_avail.hosts import HostSet
from cloudmanager_avail.incident import Lease
from cloudmanager_avail.pipeline.controller import Controller
from cloudmanager_avail.power.base import PowerDriver
from cloudmanager_avail.power.devices import Devices
from cloudmanager_avail.simulator.clock import VirtualLoop
from cloudmanager_avail.simulator.estate import Estate
from cloudmanager_avail.simulator.hardware import DeviceState, VolumeReader
from cloudmanager_avail.simulator.rules import Referee

_RENEW = """UPDATE lease SET beat = beat + 1 WHERE epoch = ?
RETURNING holder, epoch, beat, duration, revision"""
_LOGGER = logging.getLogger("cloudmanager_avail")


class NovaState(enum.StrEnum):
    OK = "ok"
    ERRORS = "errors"
    HUNG = "hung"
    #: Evacuations take effect, but their callers get an error.
    LOSES_ANSWERS = "loses_answers"
    #: Evacuations get an error, and take no effect.
    LOSES_REQUESTS = "loses_requests"


class _Intercepted:
    """Stands for an object, and passes each call of it through `around`."""

    def __init__(self, target: object, around: Callable[..., Any]) -> None:
        self._target, self._around = target, around

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._target, name)
        if not callable(found):
            return found
        return lambda *args: self._around(name, found, *args)


class Process:
    """One run of a controller."""

    def __init__(self, world: "World", name: str) -> None:
        self.reaches_journal = True
        self._sqlite = world.sqlite
        conf = world.conf
        nova: Any = _Intercepted(world.cloud, world.call_nova)
        store: Any = _Intercepted(
            Journal(world.database, name), self._call_journal
        )
        checking = world.policy.check.enabled
        self.controller = Controller(
            world.policy,
            nova,
            StorageCheck(conf, world.reader) if checking else Unchecked(conf),
            world.devices,
            store,
        )
        self.task = world.loop.create_task(self.controller.run())

    def kill(self) -> None:
        self.reaches_journal = False
        self.task.cancel()

    def _call_journal(self, name: str, call: Any, *args: object) -> Any:
        if not self.reaches_journal:
            raise JournalError("the database does not answer")
        if name == "renew":
            # Each second's renewal would be most of a simulation's cost.
            for row in self._sqlite.execute(_RENEW, args).fetchall():
                return Lease(*row)
        return call(*args)


class World(logging.Handler):
    """Takes timers, thresholds and storages from `conf`; touches nothing."""

    def __init__(self, conf: cfg.ConfigOpts, resolution: float = 0.05) -> None:
        super().__init__(logging.INFO)
        self.conf = conf
        self.policy = policy.read(conf)
        self.loop = VirtualLoop(resolution)
        storages = storage.for_controller(conf)
        self._names = {each.path: each.name for each in storages}
        self.estate = Estate(
            self.loop,
            {each.name: each.hosts for each in storages},
            agent.read(conf).interval,
        )
        self.cloud = self.estate.cloud
        groups = str(self.policy.tasks.shared_disk_hosts).split("|")
        self.estate.usual_disks = lambda host: next(
            (
                g
                for g in groups
                if host in HostSet(g.replace(",", " ").split())
            ),
            "",
        )
        self.nova = NovaState.OK
        journal.read_database(conf)
        conf.set_override("connection", "sqlite://", "database")
        self.database = Database(conf)
        with self.database.engine.connect() as connection:
            self.sqlite: Any = connection.connection.driver_connection
        self.database.sync()
        self.desk = Desk(self.database, "operator")
        self.devices = Devices(conf, self._power_driver())
        self.referee = Referee(self.estate, self.desk, self.policy)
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
        self.processes.append(Process(self, f"run-{len(self.processes) + 1}"))
        return self.processes[-1]

    def run(self, seconds: float) -> None:
        self.referee.observe()
        self.loop.run_until_complete(asyncio.sleep(seconds))

    def end(self) -> None:
        for process in self.processes:
            process.kill()
            with contextlib.suppress(asyncio.CancelledError):
                self.loop.run_until_complete(process.task)
        _LOGGER.removeHandler(self)
        _LOGGER.level, _LOGGER.propagate = self._logger_was
        self.loop.close()
        self.database.engine.dispose()

    def emit(self, record: logging.LogRecord) -> None:
        self.timeline.append((self.loop.time(), record.getMessage()))
        if record.exc_info:
            self.tracebacks.append(self.format(record))

    def reader(self, path: Path, timeout: float) -> VolumeReader:
        volume = self.estate.volumes[self._names[path]]
        return VolumeReader(volume, timeout, self.estate.catch_up)

    def call_nova(self, name: str, call: Any, *args: Any) -> Any:
        hung, evacuating = self.nova is NovaState.HUNG, name == "evacuate"
        self.loop.spend(self.cloud.timeout if hung else 0.05)
        if hung or self.nova is NovaState.ERRORS:
            raise NovaError("Nova does not answer")
        if evacuating and self.nova is NovaState.LOSES_REQUESTS:
            raise NovaError("Nova answered 503")
        if name == "force_down":
            self.referee.confirmed_off(args[0].host)
        if evacuating:
            self.referee.evacuate(args[0])
        answer = call(*args)
        if evacuating and self.nova is NovaState.LOSES_ANSWERS:
            raise NovaError("Nova answered 504")
        return answer

    def _power_driver(self) -> type[PowerDriver]:
        world, estate = self, self.estate

        class Outlet(PowerDriver):
            def is_off(self, timeout: float) -> bool:
                host = self.target.host
                self._reach(timeout)
                if estate.reads_off(host):
                    world.referee.read_as_off.add(host)
                    return True
                world.referee.read_as_off.discard(host)
                return False

            def switch(self, on: bool, timeout: float) -> None:
                host, state = self.target.host, self._reach(timeout)
                world.power_calls.append((world.loop.time(), host, on))
                if state is DeviceState.OK and not on:
                    world.referee.power_off(host)
                estate.command(host, on)
                world.referee.observe()

            def _reach(self, timeout: float) -> DeviceState:
                state = estate.machines[self.target.host].device
                world.loop.spend(timeout if state is DeviceState.HUNG else 0.3)
                if state in (DeviceState.DEAD, DeviceState.HUNG):
                    raise PowerError("it does not answer")
                return state

        return Outlet
