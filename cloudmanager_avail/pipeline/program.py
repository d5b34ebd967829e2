"""A controller from its configuration, on an event loop of its own."""

import asyncio
import contextlib
import logging
import os
import threading

from oslo_config import cfg

from cloudmanager_avail.check.runner import Unchecked, load_driver
from cloudmanager_avail.conf import default, group, nova, policy
from cloudmanager_avail.db.database import Database
from cloudmanager_avail.db.journal import Journal
from cloudmanager_avail.nova import Nova
from cloudmanager_avail.pipeline.controller import Controller
from cloudmanager_avail.pipeline.observer import TICK
from cloudmanager_avail.power.devices import Devices

LOG = logging.getLogger(__name__)


class ControllerProgram:
    def __init__(
        self, conf: cfg.ConfigOpts, devices: Devices | None = None
    ) -> None:
        settings = policy.read(conf)
        # Loaded even when disabled, so that a mistake shows before it matters.
        driver = load_driver(conf)
        devices = devices or Devices(conf)
        cloud = Nova(nova.read(conf))
        database = Database(conf)
        if database.file:
            database.sync()
        name = f"{group.value(conf, 'DEFAULT', default.HOST)}:{os.getpid()}"
        self.controller = Controller(
            settings,
            cloud,
            driver if settings.check.enabled else Unchecked(conf),
            devices,
            Journal(database, name),
        )
        self._stopped = threading.Event()

    def run(self) -> None:
        settings = self.controller.observer.policy
        LOG.info(
            "Watching Nova; the check is %s, max_down_hosts is %d",
            "enabled" if settings.check.enabled else "DISABLED",
            settings.tracker.max_down_hosts,
        )
        asyncio.run(self._run())

    def stop(self) -> None:
        self._stopped.set()

    async def _run(self) -> None:
        task = asyncio.create_task(self.controller.run())
        while not (self._stopped.is_set() or task.done()):
            await asyncio.sleep(TICK)
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task
