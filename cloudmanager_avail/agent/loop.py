"""The agent: a thread that asks the hypervisor, and one for each storage."""

import contextlib
import itertools
import logging
import math
import threading
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime

from oslo_config import cfg

from cloudmanager_avail.agent.evidence import Evidence
from cloudmanager_avail.agent.gate import boot_id
from cloudmanager_avail.agent.hypervisor import Hypervisor, HypervisorError
from cloudmanager_avail.agent.watchdog import Watchdog
from cloudmanager_avail.common import drivers
from cloudmanager_avail.common.background import start_thread
from cloudmanager_avail.common.log import STORAGE_CAUSES, Fault
from cloudmanager_avail.common.redaction import hide, texts_in, without_text
from cloudmanager_avail.conf import agent
from cloudmanager_avail.errors import ConfigError, Error
from cloudmanager_avail.model.lease import Arming
from cloudmanager_avail.model.settings import MAX_INTERVAL
from cloudmanager_avail.storage import record, sections
from cloudmanager_avail.storage.base import StorageDriver
from cloudmanager_avail.storage.record import DomainState, Record, Unreadable

Domains = Mapping[str, DomainState]
# Long enough for the other machine to reboot and write again.
CONTESTED_FOR = 600
# libvirt may have to probe each QEMU before it tells of its machine.
_LOOK_MAY_TAKE = 60
LOG = logging.getLogger(__name__)


class Memory:
    """What is known of the domains, between the hypervisor's answers."""

    def __init__(self, interval: float) -> None:
        self._keeps = record.STILL_INTERVALS * interval
        self._domains: Domains = {}
        self._answered_at = -math.inf

    def learn(self, domains: Domains, now: float) -> None:
        """A restarted libvirtd forgets why a domain is off; we do not."""
        before = self._domains
        self._domains = {
            uuid: before[uuid]
            if state is DomainState.OFF
            and before.get(uuid) in record.ON_PURPOSE
            else state
            for uuid, state in domains.items()
        }
        self._answered_at = now

    def current(self, now: float) -> Domains | None:
        """Return None once the last answer is too old to vouch for."""
        if now - self._answered_at > self._keeps:
            return None
        return self._domains


class Rivals:
    """Whether another agent writes this host's record on one storage."""

    def __init__(self, run: str) -> None:
        self._run = run
        self._written = False
        #: What was there before this run wrote.
        self._inherited: Record | None = None
        self._seen_at = -math.inf

    def saw(self, found: Record, now: float) -> None:
        """Take the record that was there just before a write."""
        if found.run == self._run:
            return
        if self._inherited is None and not self._written:
            self._inherited = found
        old = self._inherited
        # The run before a restart may have had one write under way.
        if (
            not old
            or found.run != old.run
            or found.sequence > old.sequence + 1
        ):
            self._seen_at = now

    def wrote(self) -> None:
        self._written = True

    def contested(self, now: float) -> bool:
        return now - self._seen_at < CONTESTED_FOR


class _Lane:
    """Repeats one call that may hang, on a thread of its own."""

    def __init__(
        self,
        fault: Fault,
        work: Callable[[], None],
        secrets: Sequence[str] = (),
    ) -> None:
        self._fault, self._work, self._secrets = fault, work, secrets
        self._busy_since = math.inf
        self.tried = threading.Event()

    def run(self, interval: float, stopped: threading.Event) -> None:
        while not stopped.is_set():
            started = self._busy_since = time.monotonic()
            self._try()
            self._busy_since = math.inf
            self.tried.set()
            stopped.wait(started + interval - time.monotonic())

    def _try(self) -> None:
        try:
            self._work()
        except (Error, Unreadable, OSError) as error:
            cause = hide(str(error), self._secrets)
        except Exception as error:
            cause = without_text(error)
        else:
            return self._fault.end()
        # Within `except`, oslo.log would append the exception's text.
        return self._fault.start(cause)

    def report_if_hung(self, limit: float) -> None:
        if time.monotonic() - self._busy_since > limit:
            self._fault.start(f"no answer within {limit:g} s")


class Agent:
    def __init__(
        self,
        settings: agent.AgentSettings,
        storages: Sequence[sections.Storage],
        hypervisor: Hypervisor,
    ) -> None:
        self._settings = settings
        self._storages = {each.name: each.open() for each in storages}
        self._secrets = [
            text
            for each in storages
            for opt in each.driver_class.OPTS
            if opt.secret
            for text in texts_in(each.section.options[opt.dest])
        ]
        self._hypervisor = hypervisor
        self._memory = Memory(settings.interval)
        self._evidence = Evidence(hypervisor)
        self._run = uuid.uuid4().hex
        self._boot = boot_id()
        self._watchdog = Watchdog(settings, list(self._storages))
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
        looking = _Lane(Fault(LOG, "Looking at the disks"), self._gather)
        for lane in (looking, *writing):
            start_thread(lane.run, interval, self._stopped)
        while not self._stopped.wait(interval):
            self._supervised_at = time.monotonic()
            for lane in (asking, *writing):
                lane.report_if_hung(record.STILL_INTERVALS * interval)
            looking.report_if_hung(_LOOK_MAY_TAKE)

    def stop(self) -> None:
        self._watchdog.disarm()
        self._stopped.set()

    def reload(self, conf: object) -> None:
        LOG.info("The agent has no thresholds: restart it to reconfigure it")

    def healthy(self) -> bool:
        """A hung storage is no ill health: a restart would not mend it."""
        silence = time.monotonic() - self._supervised_at
        return silence < record.STILL_INTERVALS * MAX_INTERVAL

    def _ask(self) -> None:
        self._memory.learn(self._hypervisor.domains(), time.monotonic())

    def _gather(self) -> None:
        now = time.monotonic()
        if (domains := self._memory.current(now)) is not None:
            # If that lasts, the thread that asks for the domains says so.
            with contextlib.suppress(HypervisorError):
                self._evidence.gather(domains, now)

    def _writer(self, name: str, driver: StorageDriver) -> _Lane:
        sequence, host = itertools.count(1), self._settings.host
        rivals = self._rivals[name]
        contest = Fault(LOG, f"Sole use of the name {host} on {name}")

        def write() -> None:
            # A record that cannot be read is still to be overwritten.
            with contextlib.suppress(Unreadable):
                rivals.saw(record.fetch(driver.read, host), time.monotonic())
            if rivals.contested(time.monotonic()):
                contest.start(
                    "another agent writes this record too; give each machine "
                    "its own [DEFAULT] host, and run one agent on it"
                )
            else:
                contest.end()
            with self._watchdog.writing(name) as promise:
                latest = self._record(next(sequence), promise)
                driver.write(host, record.encode(latest))
            rivals.wrote()

        fault = Fault(LOG, f"Writing to storage {name}", STORAGE_CAUSES)
        return _Lane(fault, write, self._secrets)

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
            shown=self._evidence.shown,
            unwritten=self._evidence.unwritten(domains or {}),
        )


def build(conf: cfg.ConfigOpts, hypervisor: Hypervisor | None = None) -> Agent:
    settings = agent.read(conf)
    storages = sections.for_agent(conf, settings.host)
    if not storages:
        raise ConfigError(
            f"no [storage:NAME] section has {settings.host} in its hosts"
        )
    return Agent(settings, storages, hypervisor or load_hypervisor(conf))


def load_hypervisor(conf: cfg.ConfigOpts) -> Hypervisor:
    name, option = agent.read(conf).hypervisor, f"[{agent.GROUP}] hypervisor"
    driver: type[Hypervisor] = drivers.load(drivers.HYPERVISOR, name, option)
    try:
        return driver(conf)
    except Error:
        raise
    except Exception as error:
        raise ConfigError(f"{option}: {without_text(error)}") from None
