"""The built-in check driver: asks every witness, and draws one verdict."""

import dataclasses
from collections.abc import Callable, Collection, Mapping, Sequence, Set
from typing import Any

from oslo_config import cfg

from cloudmanager_avail.check import base, history
from cloudmanager_avail.check.base import Guest, Hearing, Saw, Suspect, Verdict
from cloudmanager_avail.check.patrol import Line, Patrol
from cloudmanager_avail.check.questions import Asks
from cloudmanager_avail.check.record_inquiry import RecordInquiry
from cloudmanager_avail.check.runner import survey
from cloudmanager_avail.check.storage_patrol import StoragePatrol, storage_pool
from cloudmanager_avail.check.witness_patrol import (
    WitnessInquiry,
    WitnessPatrol,
    witness_pool,
)
from cloudmanager_avail.common import drivers
from cloudmanager_avail.common.background import EXECUTOR
from cloudmanager_avail.conf import check, instance_tasks
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.model.hearing import (
    Impairment,
    Reboot,
    Standing,
    StorageReport,
    Unheard,
)
from cloudmanager_avail.model.move import (
    NO_SIGHT,
    NOT_RUNNING,
    Sight,
    Verified,
)
from cloudmanager_avail.model.shown import Shown, agreed
from cloudmanager_avail.model.verdict import PENDING, RECORD, combine
from cloudmanager_avail.storage import sections
from cloudmanager_avail.storage.record import DomainState, Record
from cloudmanager_avail.witness.base import Answer, Witness

_PACE_FOR_CRASHES = 4
_SIGHT_KEEPS = 1
_HAVE_A_PROCESS = (DomainState.RUNNING, DomainState.IO_ERROR)


def _open(storage: sections.Storage) -> Asks[Record]:
    return storage_pool(storage.open())


def load_witnesses(conf: cfg.ConfigOpts) -> list[Witness]:
    """Return the configured witnesses, apart from the record."""
    settings, option = check.read(conf), f"[{check.GROUP}] witnesses"
    found: list[Witness] = []
    for name in settings.witnesses:
        if name != RECORD:
            kind: type[Witness] = drivers.load(drivers.WITNESS, name, option)
            found += kind.configured(conf, settings.answer_timeout)
    if not (RECORD in settings.witnesses or any(w.SEES_GUESTS for w in found)):
        raise ConfigError(
            f"{option}: {', '.join(settings.witnesses)} can only stop a "
            "power-off; add record or rbd"
        )
    return found


@dataclasses.dataclass(slots=True)
class _Case:
    """All the witnesses' inquiries about one suspect."""

    since: float
    record: RecordInquiry | None
    others: list[WitnessInquiry]
    _told: list[base.Testimony] | None = None
    _verdict: Verdict = PENDING

    def verdict(self, suspect: Suspect, now: float) -> Verdict:
        told = [self.record.testimony(suspect, now)] if self.record else []
        listed = told and told[0].saw in (Saw.RUNNING, Saw.BELOW_RATE)
        for each in self.others:
            each.thorough = not listed
            told.append(each.testimony(suspect, now))
        if told != self._told:
            self._told, self._verdict = told, combine(told)
        return self._verdict


class StorageCheck(base.CheckDriver):
    def __init__(
        self,
        conf: cfg.ConfigOpts,
        pool_of: Callable[[sections.Storage], Asks[Record]] = _open,
        witnesses: Sequence[tuple[Witness, Asks[Answer]]] | None = None,
        storages: Sequence[sections.Storage] | None = None,
    ) -> None:
        """The simulator and `watch` give back ends of their own."""
        super().__init__(conf)
        settings = check.read(conf)
        if witnesses is None:
            witnesses = [(w, witness_pool(w)) for w in load_witnesses(conf)]
        if storages is None and RECORD in settings.witnesses:
            storages = sections.for_controller(conf)
        self._has_record = storages is not None
        self._copies, self._rosters = history.Copies(), history.Rosters()
        self._boots = history.Boots()
        self._storages = [
            StoragePatrol(
                each, pool_of(each), settings, self._copies, self._boots
            )
            for each in storages or ()
        ]
        self._others = [
            WitnessPatrol(*each, settings, self._rosters) for each in witnesses
        ]
        self._patrols: list[Patrol[Any]] = [*self._storages, *self._others]
        self._needs_rosters = any(each.sees_guests for each in self._others)
        self._cases: dict[str, _Case] = {}
        self._up: Set[str] = frozenset()
        self._writing_though_down: Set[str] = frozenset()
        self.reconfigure(conf)

    def check(
        self, suspects: Sequence[Suspect], up: Set[str], now: float
    ) -> Mapping[str, Verdict]:
        self._expect({s.host: self._case_of(s) for s in suspects}, up, now)
        for patrol in self._patrols:
            patrol.step(now)
        return {s.host: self._cases[s.host].verdict(s, now) for s in suspects}

    def look(self, host: str, since: float) -> None:
        for each in self._patrols:
            each.look(host, since)

    def has_looked(self, host: str, since: float) -> bool:
        lines = self._lines(host)
        return host in self._cases and all(x.has_looked(since) for x in lines)

    def writes_after(self, host: str, since: float) -> bool | None:
        answers = {each.hears_after(since) for each in self._lines(host)}
        unsure = None in answers or host not in self._cases
        return True in answers or (None if unsure else False)

    def fallen_silent(self) -> Mapping[str, float]:
        found: dict[str, float] = {}
        for each in self._patrols:
            for host, until in each.fallen_silent.items():
                found[host] = max(until, found.get(host, until))
        return found

    def wants_listed(self, now: float) -> str | None:
        return self._rosters.next_to_list(self._cases, now)

    def take_guests(
        self, host: str, guests: Sequence[Guest], asked_at: float
    ) -> None:
        roster = history.Roster(guests, asked_at)
        if self._needs_rosters and self._rosters.take(host, roster):
            for each in self._others:
                each.relisted(host, roster)

    def heard(self, host: str, now: float) -> Sequence[Hearing]:
        return [x.hearing(host, now) for x in self._patrols if x.covers(host)]

    def lease(self, host: str, margin: float, now: float) -> Standing:
        patrols = {x.name: x for x in self._storages if x.covers(host)}
        return history.standing(
            {name: each.history(host) for name, each in patrols.items()},
            margin,
            lambda name, after: patrols[name].testifies(host, after, now),
        )

    def running_on(self, host: str) -> Set[str] | None:
        case = self._cases.get(host)
        return case.record.running_vms() if case and case.record else None

    def crashed(self, up: Set[str]) -> Mapping[str, tuple[str, float]]:
        found: dict[str, tuple[str, float]] = {}
        for each in self._storages if self._tells_crashes else ():
            for host, crashed in each.crashed.items():
                seen = each.history(host)
                if host in up and seen.writing and not seen.two_writers:
                    found |= dict.fromkeys(crashed, (host, seen.asked_after))
        return found

    def impaired(self, now: float) -> Mapping[str, Impairment]:
        found = dict(x for each in self._storages for x in each.impaired())
        for other in self._others:
            found |= other.impaired(self._may_live, now)
        # A VM that is paused by an I/O error still answers on its disk.
        if found and any(each.failing for each in self._storages):
            working = (
                h for x in self._storages for h in x.heard & x.working.keys()
            )
            return found if set(working) - found.keys() else {}
        return found

    def reboots(self) -> Mapping[str, Reboot]:
        return self._boots.reboots

    def last_host(self, vm: str) -> str | None:
        return self._copies.last_host(vm)

    def take_copies(self) -> Mapping[str, tuple[str, str]]:
        found, self._copies.twice = self._copies.twice, {}
        return found

    def take_shown(self) -> Mapping[str, Shown]:
        hosts = set[str]().union(*(x.newly_shown for x in self._patrols))
        for each in self._patrols:
            each.newly_shown.clear()
        return {host: self._shown(host) for host in hosts}

    def sight(self, guest: Guest, host: str, now: float) -> Sight:
        for storage in self._storages:
            storage.look(host, now - _SIGHT_KEEPS)
        found = [each.sight(guest.id, host) for each in self._freshest(host)]
        # Only a record tells on which host it runs.
        if not (found and found[0].cause == NOT_RUNNING):
            others = (x for x in self._others if x.sees_guests)
            found += [x.sight(guest, host) for x in others if x.covers(host)]
        rank = list(Verified).index
        return min(found, key=lambda x: rank(x.verified), default=NO_SIGHT)

    def examine(self, hosts: Set[str]) -> Sequence[StorageReport]:
        asked = {host.lower() for host in hosts}
        return list(EXECUTOR.map(lambda x: x.report(asked), self._storages))

    def readiness(self, now: float) -> base.Readiness:
        of_guests = [each for each in self._patrols if each.sees_guests]
        unheard = {}
        for host in self._up:
            troubles = [
                x.trouble(host) for x in of_guests if host in x.running
            ]
            if all(troubles):
                reasons = "; ".join(each[1] for each in troubles if each)
                unheard[host] = reasons or "it has no storage"
        names = dict.fromkeys(each.witness for each in self._patrols)
        return base.Readiness(
            unheard,
            [each.health(now) for each in self._storages],
            {host for x in self._patrols for host in x.heard & self._up},
            list(map(self._health, names)),
        )

    def reconfigure(self, conf: cfg.ConfigOpts) -> None:
        settings = reading = check.read(conf)
        self._tells_crashes = instance_tasks.read(conf).restart_crashed
        if self._tells_crashes:
            pace = min(settings.patrol_interval, _PACE_FOR_CRASHES)
            reading = dataclasses.replace(settings, patrol_interval=pace)
        for each in self._patrols:
            each.settings = reading if each.witness == RECORD else settings

    def _case_of(self, suspect: Suspect) -> _Case:
        host, case = suspect.host, self._cases.get(suspect.host)
        if case and case.since == suspect.since:
            return case
        storages = [each for each in self._storages if each.covers(host)]
        record = RecordInquiry(suspect, storages) if self._has_record else None
        others = [each for each in self._others if each.covers(host)]
        inquiries = [WitnessInquiry(suspect, each) for each in others]
        return _Case(suspect.since, record, inquiries)

    def _expect(
        self, cases: dict[str, _Case], up: Set[str], now: float
    ) -> None:
        """A down host that writes can still show that its storage works."""
        writing = {
            h for h, x in cases.items() if x.record and x.record.running
        }
        if up is not self._up or writing != self._writing_though_down:
            for storage in self._storages:
                storage.expect(writing.union(up), now)
        if up is not self._up or cases.keys() != self._cases.keys():
            for host in self._cases.keys() - cases.keys():
                for each in self._patrols:
                    each.lines.pop(host, None)
            for other in self._others:
                other.expect(up, now)
            if self._needs_rosters:
                self._rosters.expect({*up, *cases}, now)
        self._cases, self._up, self._writing_though_down = cases, up, writing

    def _freshest(self, host: str) -> list[StoragePatrol]:
        """Return the storage with the host's newest record, if it has any."""

        def freshness(patrol: StoragePatrol) -> tuple[bool, str]:
            seen = patrol.history(host)
            return not seen.settled, seen.record.time

        own = (each for each in self._storages if each.covers(host))
        return sorted(own, key=freshness)[-1:]

    def _may_live(self, host: str, vm: str) -> bool:
        """Only a record tells a VM that has crashed from a frozen one."""
        return all(
            each.domains(host).get(vm) in _HAVE_A_PROCESS
            for each in self._freshest(host)
            if each.history(host).writing and not each.trouble(host)
        )

    def _shown(self, host: str) -> Shown:
        told = [each.history(host).shown for each in self._freshest(host)]
        stores = [s for each in self._others for s in each.stores(host)]
        store = agreed([*stores, *(each.store for each in told)])
        return Shown(store, told[0].machine if told else ())

    def _lines(self, host: str) -> list[Line[Any]]:
        return [x.lines[host] for x in self._patrols if host in x.lines]

    def _health(self, witness: str) -> base.WitnessHealth:
        patrols = [each for each in self._patrols if each.witness == witness]
        heard = {host for each in patrols for host in each.heard & self._up}
        silent = 0
        for host in self._up - heard:
            troubles = [x.trouble(host) for x in patrols if host in x.running]
            silent += bool(troubles) and all(
                each and each[0] != Unheard.CANNOT_TELL for each in troubles
            )
        works = bool(heard) or not silent
        return base.WitnessHealth(witness, works, len(heard), silent)


def watch(
    conf: cfg.ConfigOpts,
    storage: sections.Storage,
    hosts: Collection[str],
    thorough: bool = False,
) -> dict[str, Hearing]:
    """Survey only the records on that storage, which may be an agent's."""
    driver = StorageCheck(conf, witnesses=(), storages=[storage])
    found = survey(driver, dict.fromkeys(hosts, ()), thorough)
    return {host: each for host, own in found.items() for each in own}
