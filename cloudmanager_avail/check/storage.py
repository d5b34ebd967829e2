"""The storage check driver: joins the readers to the deciding code."""

from collections.abc import Callable, Mapping, Sequence, Set
from pathlib import Path

from oslo_config import cfg

from cloudmanager_avail.check.base import (
    CheckDriver,
    Readiness,
    Suspect,
    Verdict,
)
from cloudmanager_avail.check.survey import Survey
from cloudmanager_avail.check.watch import Watch
from cloudmanager_avail.conf import check, storage
from cloudmanager_avail.storage.reader import Reader, Reads


class StorageCheck(CheckDriver):
    def __init__(
        self,
        conf: cfg.ConfigOpts,
        reader: Callable[[Path, float], Reads] = Reader,
    ) -> None:
        super().__init__(conf)
        self._settings = check.read(conf)
        self._storages = storage.for_controller(conf)
        timeout = self._settings.read_timeout
        self._readers = {
            s.name: reader(s.path, timeout) for s in self._storages
        }
        self.surveys = {s.name: Survey(self._settings) for s in self._storages}
        self._watches: dict[str, Watch] = {}
        self._up: Set[str] = frozenset()
        self._running_though_down: Set[str] = frozenset()

    def check(
        self, suspects: Sequence[Suspect], up: Set[str], now: float
    ) -> Mapping[str, Verdict]:
        self._watches = {each.host: self._watch(each) for each in suspects}
        self._note_running(up, now)
        wanted: dict[str, list[str]] = {name: [] for name in self.surveys}
        asked: set[str] = set()
        for host, watch in self._watches.items():
            asked.update(watch.storages)
            for name in watch.wanted(now):
                wanted[name].append(host)
        for name, survey in self.surveys.items():
            wanted[name] += survey.wanted(name in asked, now)
            for read in self._readers[name].exchange(wanted[name], now):
                survey.add(read)
                if read.host in self._watches:
                    self._watches[read.host].add(name, read)
        return {host: w.verdict(now) for host, w in self._watches.items()}

    def has_looked(self, host: str, since: float) -> bool:
        watch = self._watches.get(host)
        return watch is not None and watch.has_looked(since)

    def writes_after(self, host: str, since: float) -> bool | None:
        watch = self._watches.get(host)
        return None if watch is None else watch.writes_after(since)

    def readiness(self, now: float) -> Readiness:
        unheard = {}
        for host in self._up:
            silences = {
                each.name: self.surveys[each.name].silence(host)
                for each in self._storages
                if host in each.hosts
            }
            if all(silences.values()):
                reasons = (
                    f"on {name} {why}" for name, why in silences.items()
                )
                unheard[host] = "; ".join(reasons) or "it has no storage"
        health = [
            each.health(name, now) for name, each in self.surveys.items()
        ]
        return Readiness(unheard, health)

    def reconfigure(self, conf: cfg.ConfigOpts) -> None:
        self._settings = check.read(conf)
        for survey in self.surveys.values():
            survey.settings = self._settings
        for watch in self._watches.values():
            watch.reconfigure(self._settings)

    def _watch(self, suspect: Suspect) -> Watch:
        watch = self._watches.get(suspect.host)
        if watch is None or watch.suspect.since != suspect.since:
            surveys = {
                each.name: self.surveys[each.name]
                for each in self._storages
                if suspect.host in each.hosts
            }
            return Watch(suspect, surveys, self._settings)
        watch.suspect = suspect
        return watch

    def _note_running(self, up: Set[str], now: float) -> None:
        though_down = {h for h, w in self._watches.items() if w.running}
        if up is self._up and though_down == self._running_though_down:
            return
        self._up, self._running_though_down = up, though_down
        running = though_down.union(up)
        for each in self._storages:
            assigned = {host for host in running if host in each.hosts}
            self.surveys[each.name].expect(assigned, now)
