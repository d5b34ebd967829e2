"""The record witness: joins the storages' readers to the deciding code."""

import dataclasses
import logging
from collections.abc import Callable, Mapping, Sequence, Set

from oslo_config import cfg

from cloudmanager_avail.check.base import StorageHealth, Suspect, WitnessHealth
from cloudmanager_avail.check.host_check import HostCheck
from cloudmanager_avail.check.storage_patrol import StoragePatrol
from cloudmanager_avail.common.log import STORAGE_CAUSES, Fault
from cloudmanager_avail.conf import check, instance_tasks
from cloudmanager_avail.model.verdict import RECORD
from cloudmanager_avail.storage import sections
from cloudmanager_avail.storage.reader import Reader, Reads

LOG = logging.getLogger(__name__)
_PACE_FOR_CRASHES = 4


def open_reader(storage: sections.Storage) -> Reader:
    return Reader(storage.open())


class Records:
    def __init__(
        self, conf: cfg.ConfigOpts, reader: Callable[[sections.Storage], Reads]
    ) -> None:
        self._settings = check.read(conf)
        self._storages = sections.for_controller(conf)
        self._readers = {s.name: reader(s) for s in self._storages}
        self._faults = {
            name: Fault(LOG, f"Reading storage {name}", STORAGE_CAUSES)
            for name in self._readers
        }
        self.patrols = {
            s.name: StoragePatrol(self._settings) for s in self._storages
        }
        self._checks: dict[str, HostCheck] = {}
        self._up: Set[str] = frozenset()
        self._running_though_down: Set[str] = frozenset()
        self._hurried: set[str] = set()
        self.reconfigure(conf)

    def check(
        self, suspects: Sequence[Suspect], up: Set[str], now: float
    ) -> Mapping[str, HostCheck]:
        """Read what is due, and return each suspect's check."""
        self._checks = {each.host: self._check_of(each) for each in suspects}
        self._note_running(up, now)
        wanted: dict[str, list[str]] = {name: [] for name in self.patrols}
        asked: set[str] = set()
        for host, host_check in self._checks.items():
            asked.update(host_check.storages)
            for name in host_check.wanted(now):
                wanted[name].append(host)
        while self._hurried:
            for name in self.patrols_of(host := self._hurried.pop()):
                wanted[name].append(host)
        for name, patrol in self.patrols.items():
            wanted[name] += patrol.wanted(name in asked, now)
            for read in self._readers[name].exchange(wanted[name], now):
                patrol.add(read)
                if read.host in self._checks:
                    self._checks[read.host].add(name, read)
        return self._checks

    def patrols_of(self, host: str) -> dict[str, StoragePatrol]:
        return {
            each.name: self.patrols[each.name]
            for each in self._storages
            if host in each.hosts
        }

    def silence(self, host: str) -> str | None:
        """Return why an up host is heard on no storage, if it is not."""
        patrols = self.patrols_of(host)
        silences = {n: each.silence(host) for n, each in patrols.items()}
        if not all(silences.values()):
            return None
        reasons = (f"on {name} {why}" for name, why in silences.items())
        return "; ".join(reasons) or "it has no storage"

    def writers(self) -> set[str]:
        """Return the up hosts whose record advances."""
        return {
            host
            for patrol in self.patrols.values()
            for host in self._up
            if patrol.history(host).writing
        }

    def health(self, writers: Set[str]) -> WitnessHealth:
        silent = sum(
            bool(self.silence(h)) for h in self._up if h not in writers
        )
        works = bool(writers) or not silent
        return WitnessHealth(RECORD, works, len(writers), silent)

    def storage_health(self, now: float) -> list[StorageHealth]:
        self._log_faults()
        return [each.health(name, now) for name, each in self.patrols.items()]

    def crashed(self, up: Set[str]) -> dict[str, tuple[str, float]]:
        """By VM: its host, and a moment after which it was seen crashed."""
        found: dict[str, tuple[str, float]] = {}
        for patrol in self.patrols.values():
            for host, crashed in (patrol.crashed or {}).items():
                seen = patrol.history(host)
                if host in up and seen.writing and not seen.two_writers:
                    # The agent asked the hypervisor up to an interval before.
                    after = seen.written_after - seen.interval
                    found |= dict.fromkeys(crashed, (host, after))
        return found

    def hurry(self, host: str) -> None:
        """Read its records once, out of turn."""
        self._hurried.add(host)

    def reconfigure(self, conf: cfg.ConfigOpts) -> None:
        self._settings = patrolling = check.read(conf)
        if restarts := instance_tasks.read(conf).restart_crashed:
            pace = min(patrolling.patrol_interval, _PACE_FOR_CRASHES)
            patrolling = dataclasses.replace(patrolling, patrol_interval=pace)
        for patrol in self.patrols.values():
            patrol.settings = patrolling
            patrol.crashed = (patrol.crashed or {}) if restarts else None
        for host_check in self._checks.values():
            host_check.reconfigure(self._settings)

    def _log_faults(self) -> None:
        for name, patrol in self.patrols.items():
            if patrol.marker and patrol.marker.problem:
                self._faults[name].start(patrol.marker.detail)
            else:
                self._faults[name].end()

    def _check_of(self, suspect: Suspect) -> HostCheck:
        host_check = self._checks.get(suspect.host)
        if host_check is None or host_check.suspect.since != suspect.since:
            patrols = self.patrols_of(suspect.host)
            return HostCheck(suspect, patrols, self._settings)
        host_check.suspect = suspect
        return host_check

    def _note_running(self, up: Set[str], now: float) -> None:
        though_down = {h for h, w in self._checks.items() if w.running}
        if up is self._up and though_down == self._running_though_down:
            return
        self._up, self._running_though_down = up, though_down
        running = though_down.union(up)
        for each in self._storages:
            assigned = {host for host in running if host in each.hosts}
            self.patrols[each.name].expect(assigned, now)
