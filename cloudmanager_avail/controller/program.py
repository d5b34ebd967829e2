"""A controller from its configuration, on an event loop of its own."""

import asyncio
import contextlib
import gc
import logging
import os
import sys
import threading
from collections import deque
from collections.abc import Callable

from oslo_config import cfg

from cloudmanager_avail.check.runner import TICK, Unchecked, load_driver
from cloudmanager_avail.common.background import start_thread, together
from cloudmanager_avail.compute import bus
from cloudmanager_avail.compute.nova import Nova
from cloudmanager_avail.conf import (
    default,
    fencing,
    group,
    journal,
    metrics,
    notifications,
    nova,
    policy,
    signing,
)
from cloudmanager_avail.controller import drill, metrics_server
from cloudmanager_avail.controller.controller import Controller
from cloudmanager_avail.controller.metrics import Metrics
from cloudmanager_avail.controller.notifications import Bus, Sender
from cloudmanager_avail.controller.orders import OrderTaker
from cloudmanager_avail.controller.status import StatusWatch
from cloudmanager_avail.db.database import Database
from cloudmanager_avail.db.outbox import Outbox
from cloudmanager_avail.db.store import JournalStore
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.fencing.cluster import load_cluster
from cloudmanager_avail.fencing.dumps import DumpListener
from cloudmanager_avail.power.devices import Devices
from cloudmanager_avail.storage import sections

LOG = logging.getLogger(__name__)
# A slow database may hold a pass up for a lease, and a restart would not help.
_STUCK_LEASES = 4


def _fixed_at_start(conf: cfg.ConfigOpts) -> dict[str, object]:
    settings = policy.read(conf)
    return {
        "enabled": (settings.check.enabled, settings.tracker.enabled),
        "driver": settings.check.driver,
        "read_timeout": settings.check.read_timeout,
        "witnesses": settings.check.witnesses,
        "answer_timeout": settings.check.answer_timeout,
        "[ceph] or [probe:NAME]": {
            name: group.written(conf, name)
            for name in conf.list_all_sections()
            if name.partition(":")[0] in ("ceph", "probe")
        },
        "[storage:NAME]": sections.for_controller(conf),
        "[fencing]": settings.fencing,
        "[signing]": signing.read(conf),
        "[journal]": settings.journal,
        "[database]": journal.read_database(conf),
        "[metrics]": metrics.read(conf),
        "the notifications": (
            notifications.is_enabled(conf)
            and group.written(conf, notifications.BUS_GROUP),
        ),
        "[nova]": nova.read(conf) and dict(conf[nova.GROUP]),
    }


class ControllerProgram:
    def __init__(
        self, conf: cfg.ConfigOpts, devices: Devices | None = None
    ) -> None:
        settings = policy.read(conf)
        fencing.require_long_gate(conf, nova.read(conf).timeout)
        # Loaded even when disabled, so that a mistake shows before it matters.
        driver = load_driver(conf)
        devices = devices or Devices(conf)
        cloud = Nova(nova.read(conf))
        cluster, database = load_cluster(conf), Database(conf)
        if database.file:
            database.sync()
        host = group.value(conf, "DEFAULT", default.HOST)
        notifying = notifications.is_enabled(conf)
        self.controller = Controller(
            settings,
            cloud,
            driver if settings.check.enabled else Unchecked(conf),
            devices,
            JournalStore(database, f"{host}:{os.getpid()}", notifying),
            sections.for_controller(conf),
            cluster,
            DumpListener(settings.fencing)
            if settings.fencing.kdump_wait
            else None,
            bus.load(conf),
        )
        self._metrics = metrics.read(conf)
        self._status = StatusWatch(self.controller, cloud, cluster)
        self._stuck_after = _STUCK_LEASES * settings.journal.lease_time
        self._orders = OrderTaker(
            conf, database, self.controller.journal, cloud
        )
        self._database, self._sender = database, None
        if notifying:
            self._sender = Sender(
                Outbox(database),
                Bus(conf, f"cloudmanager-avail:{host}"),
                lambda: self.controller.journal.leading,
            )
        self._monitor = Metrics(
            self.controller,
            self._status,
            self._sender.delay if self._sender else float,
        )
        self._fixed = _fixed_at_start(conf)
        self._reloads: deque[Callable[[], None]] = deque()
        self._stopped = threading.Event()

    def run(self) -> None:
        settings = self.controller.observer.policy
        LOG.info(
            "Watching Nova; the check is %s, max_down_hosts is %d",
            "enabled" if settings.check.enabled else "DISABLED",
            settings.tracker.max_down_hosts,
        )
        if self._metrics.enabled:
            metrics_server.serve(
                self._metrics, self._monitor.registry, self.healthy
            )
        if self._sender:
            start_thread(self._sender.run)
        # A full collection stops everything, for 0.3 s with 10,000 hosts.
        gc.set_threshold(20_000)
        # The journal's thread gives the interpreter up at each step of SQLite,
        # and would wait 5 ms to get it back from a busy loop.
        sys.setswitchinterval(0.0005)
        asyncio.run(self._run())

    def stop(self) -> None:
        self._stopped.set()

    def healthy(self) -> bool:
        return self._monitor.loop_age() < self._stuck_after

    def reload(self, conf: cfg.ConfigOpts) -> None:
        """Take all the new settings, or none."""
        settings, devices = policy.read(conf), Devices(conf)
        for name, value in _fixed_at_start(conf).items():
            if value != self._fixed[name]:
                raise ConfigError(f"a change of {name} needs a restart")

        def apply() -> None:
            self.controller.observer.checker.driver.reconfigure(conf)
            self.controller.reconfigure(settings, devices)
            self._orders.conf = conf
            LOG.info("The configuration is reloaded")

        self._reloads.append(apply)

    async def _run(self) -> None:
        task = asyncio.create_task(self.controller.run())
        monitoring = asyncio.create_task(
            together(
                self._status.run(),
                self._orders.run(),
                drill.run_forever(self.controller.means, self._database),
            )
        )
        while not (self._stopped.is_set() or task.done()):
            while self._reloads:
                try:
                    self._reloads.popleft()()
                except Exception as error:
                    LOG.error("Keeping the old configuration: %s", error)
            await asyncio.sleep(TICK)
        monitoring.cancel()
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task
