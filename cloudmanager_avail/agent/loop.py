"""The agent: a thread that asks the hypervisor, and one for each storage."""

import contextlib
import itertools
import logging
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from cloudmanager_avail.agent.boot import boot_id
from cloudmanager_avail.agent.hypervisor import Hypervisor
from cloudmanager_avail.agent.memory import Memory
from cloudmanager_avail.agent.rivals import Rivals
from cloudmanager_avail.agent.watchdog import Watchdog
from cloudmanager_avail.common.background import start_thread
from cloudmanager_avail.common.log import STORAGE_CAUSES, Fault
from cloudmanager_avail.conf.agent import AgentSettings, arming
from cloudmanager_avail.errors import Error
from cloudmanager_avail.model.lease import Arming
from cloudmanager_avail.model.settings import MAX_INTERVAL
from cloudmanager_avail.storage.base import StorageDriver
from cloudmanager_avail.storage.record import (
    STILL_INTERVALS,
    Record,
    Unreadable,
    encode,
    fetch,
)
from cloudmanager_avail.storage.sections import Storage

LOG = logging.getLogger(__name__)


class _Lane:
    """Repeats one call that may hang, on a thread of its own."""

    def __init__(self, fault: Fault, work: Callable[[], None]) -> None:
        self._work = work
        self._fault = fault
        self._busy_since: float | None = None
        self.tried = threading.Event()

    def run(self, interval: float, stopped: threading.Event) -> None:
        while not stopped.is_set():
            started = self._busy_since = time.monotonic()
            self._try()
            self._busy_since = None
            self.tried.set()
            stopped.wait(started + interval - time.monotonic())

    def _try(self) -> None:
        try:
            self._work()
        except (Error, Unreadable, OSError) as error:
            cause = str(error)
        except Exception as error:
            return self._fault.start(error, traceback=True)
        else:
            return self._fault.end()
        # Within `except`, oslo.log would append the same words again.
        return self._fault.start(cause)

    def report_if_hung(self, limit: float) -> None:
        since = self._busy_since
        if since is not None and time.monotonic() - since > limit:
            self._fault.start(f"no answer within {limit:g} s")


class Agent:
    def __init__(
        self,
        settings: AgentSettings,
        storages: Sequence[Storage],
        hypervisor: Hypervisor,
    ) -> None:
        self._settings = settings
        self._storages = {each.name: each.open() for each in storages}
        self._hypervisor = hypervisor
        self._memory = Memory(settings.interval)
        self._run = uuid.uuid4().hex
        self._boot = boot_id()
        self._watchdog = Watchdog(
            settings, arming(settings, [*self._storages])
        )
        self._rivals = {each.name: Rivals(self._run) for each in storages}
        self._stopped = threading.Event()
        self._supervised_at = time.monotonic()

    def run(self) -> None:
        """Write until `stop` is called."""
        interval = self._settings.interval
        LOG.info(
            "Writing the record of %s to %s every %g s",
            self._settings.host,
            ", ".join(self._storages),
            interval,
        )
        start_thread(self._watchdog.run)
        asking = _Lane(Fault(LOG, "Reading the hypervisor"), self._ask)
        start_thread(asking.run, interval, self._stopped)
        # So that the first record need not call the hypervisor silent.
        asking.tried.wait(interval)
        writing = [self._writer(*each) for each in self._storages.items()]
        for lane in writing:
            start_thread(lane.run, interval, self._stopped)
        while not self._stopped.wait(interval):
            self._supervised_at = time.monotonic()
            for lane in (asking, *writing):
                lane.report_if_hung(STILL_INTERVALS * interval)

    def stop(self) -> None:
        self._watchdog.disarm()
        self._stopped.set()

    def reload(self, conf: object) -> None:
        LOG.info("The agent has no thresholds: restart it to reconfigure it")

    def healthy(self) -> bool:
        """A hung storage is no ill health: a restart would not mend it."""
        silence = time.monotonic() - self._supervised_at
        return silence < STILL_INTERVALS * MAX_INTERVAL

    def _ask(self) -> None:
        self._memory.learn(self._hypervisor.domains(), time.monotonic())

    def _writer(self, name: str, driver: StorageDriver) -> _Lane:
        sequence, host = itertools.count(1), self._settings.host
        rivals = self._rivals[name]
        contest = Fault(LOG, f"Sole use of the name {host} on {name}")

        def write() -> None:
            # A record that cannot be read is still to be overwritten.
            with contextlib.suppress(Unreadable):
                rivals.saw(fetch(driver.read, host), time.monotonic())
            if rivals.contested(time.monotonic()):
                contest.start(
                    "another agent writes this record too; give each machine "
                    "its own [DEFAULT] host, and run one agent on it"
                )
            else:
                contest.end()
            with self._watchdog.writing(name) as promise:
                record = self._record(next(sequence), promise)
                driver.write(host, encode(record))
            rivals.wrote()

        subject = f"Writing to storage {name}"
        return _Lane(Fault(LOG, subject, STORAGE_CAUSES), write)

    def _record(self, sequence: int, promise: Arming | None) -> Record:
        now = time.monotonic()
        domains = self._memory.current(now)
        return Record(
            host=self._settings.host,
            run=self._run,
            sequence=sequence,
            interval=self._settings.interval,
            time=datetime.now(UTC).isoformat(timespec="seconds"),
            hypervisor_ok=domains is not None,
            domains=domains or {},
            contested=any(r.contested(now) for r in self._rivals.values()),
            boot=self._boot,
            watchdog=promise,
        )
