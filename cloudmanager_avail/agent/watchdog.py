"""Carrying out the lease's steps on the device, and in the state file."""

import contextlib
import logging
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from cloudmanager_avail.agent import gate
from cloudmanager_avail.agent.device import Device, why_unfit
from cloudmanager_avail.agent.gate import boot_id, uptime
from cloudmanager_avail.agent.lease import LATE_WRITES, Lease, Step
from cloudmanager_avail.common.log import Fault
from cloudmanager_avail.conf.agent import AgentSettings, arming, timer_conflict
from cloudmanager_avail.errors import Error
from cloudmanager_avail.model.lease import Arming

LOG = logging.getLogger(__name__)
_STEP_EVERY = 0.5
_START_AGAIN_AFTER = 60
_DISARM_WITHIN = LATE_WRITES + 15


class Watchdog:
    """With no watchdog configured or left behind, it touches nothing."""

    def __init__(self, settings: AgentSettings, storages: list[str]) -> None:
        self._settings = settings
        self._wanted = wanted = arming(settings, storages)
        self._boot = boot_id() or ""
        self._saved = saved = gate.load(settings.state_dir)
        gate_open = bool(self._boot) and saved.boot == self._boot
        self._lease = Lease(wanted, gate_open, saved.promise)
        self._lock = threading.Lock()
        self._device: Device | None = None
        self._start_after = 0.0
        self._starved = Fault(LOG, "Feeding the watchdog")
        self._ended = threading.Event()
        if not (wanted or saved.promise):
            self._ended.set()

    @contextlib.contextmanager
    def writing(self, storage: str) -> Iterator[Arming | None]:
        """Give what the record must say. The block is one synced write."""
        with self._lock:
            write = self._lease.begin(storage, uptime())
        try:
            yield write.arming
        except BaseException:
            with self._lock:
                self._lease.failed(write)
            raise
        with self._lock:
            self._lease.succeeded(write, uptime())

    def run(self) -> None:
        fault = Fault(LOG, "The watchdog")
        while not self._ended.is_set():
            with self._lock:
                step = self._lease.step(uptime())
            try:
                self._take(step)
            except (Error, OSError) as error:
                fault.start(error)
            else:
                if self._device:
                    fault.end()
            if self._lease.stopping and self._lease.may_exit:
                self._ended.set()
            else:
                time.sleep(_STEP_EVERY)

    def disarm(self) -> None:
        """Block while that is written, and the device released."""
        with self._lock:
            self._lease.stop()
        if not self._ended.wait(_DISARM_WITHIN):
            LOG.critical(
                "No storage takes the word that the watchdog is disarmed, so "
                "it WILL RESET this host unless an agent can write again"
            )

    def _take(self, step: Step) -> None:
        match step:
            case Step.FEED:
                assert self._device
                self._device.feed()
                self._starved.end()
            case Step.WAIT if self._device:
                self._starved.start(
                    "no storage takes a write, so this host is about to RESET"
                )
            case Step.OPEN_GATE:
                self._save(None)
                with self._lock:
                    self._lease.gate_opened()
                LOG.info("The gate is open")
            case Step.START if uptime() >= self._start_after:
                self._start_after = uptime() + _START_AGAIN_AFTER
                self._start()
            case Step.ADOPT:
                self._device = Device(Path(self._saved.device))
                with self._lock:
                    self._lease.adopted()
                LOG.info("Feeding the watchdog that the last run left armed")
            case Step.RELEASE:
                self._release()

    def _start(self) -> None:
        settings, path = self._settings, self._settings.watchdog
        assert path
        if why := why_unfit(path):
            raise Error(why)
        # First, so that the next run feeds the device if this one dies.
        self._save(self._wanted, path)
        try:
            self._device = Device(path)
            timeout = self._device.set_timeout(settings.watchdog_timeout)
            if conflict := timer_conflict(settings, timeout):
                raise Error(f"{path} reports {timeout} s back, and {conflict}")
        except (Error, OSError):
            self._release()
            raise
        with self._lock:
            self._lease.started(timeout)
        self._save(self._lease.promise, path)
        LOG.info("The watchdog is armed, with a time-out of %d s", timeout)

    def _release(self) -> None:
        if self._device:
            self._device.release()
            self._device = None
            LOG.info("The watchdog is released")
        with self._lock:
            self._lease.released()
        self._save(None)

    def _save(self, promise: Arming | None, path: Path | None = None) -> None:
        self._saved = gate.State(self._boot, promise, str(path or ""))
        gate.save(self._settings.state_dir, self._saved)
