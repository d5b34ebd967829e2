"""The built-in check driver: asks every witness, and draws one verdict."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence, Set

from oslo_config import cfg

from cloudmanager_avail.check import leases
from cloudmanager_avail.check.base import (
    CheckDriver,
    Guest,
    Readiness,
    Suspect,
    Verdict,
)
from cloudmanager_avail.check.host_witnesses import HostWitnesses
from cloudmanager_avail.check.records import Records, open_reader
from cloudmanager_avail.check.rosters import Roster, Rosters
from cloudmanager_avail.check.witness_patrol import WitnessPatrol
from cloudmanager_avail.common.log import Fault
from cloudmanager_avail.conf import check
from cloudmanager_avail.model.verdict import RECORD
from cloudmanager_avail.storage import sections
from cloudmanager_avail.storage.reader import Reads
from cloudmanager_avail.witness import loading
from cloudmanager_avail.witness.asker import Asker, Asks
from cloudmanager_avail.witness.base import Witness

LOG = logging.getLogger(__name__)


class StorageCheck(CheckDriver):
    def __init__(
        self,
        conf: cfg.ConfigOpts,
        reader: Callable[[sections.Storage], Reads] = open_reader,
        witnesses: Sequence[tuple[Witness, Asks]] | None = None,
    ) -> None:
        """The simulator gives `reader` and `witnesses` of its own."""
        super().__init__(conf)
        settings = check.read(conf)
        if witnesses is None:
            witnesses = [(each, Asker(each)) for each in loading.load(conf)]
        self.records = None
        if RECORD in settings.witnesses:
            self.records = Records(conf, reader)
        self._rosters = Rosters()
        self._needs_rosters = any(each.SEES_GUESTS for each, _ in witnesses)
        self._askers = {
            WitnessPatrol(each, self._rosters, settings): asker
            for each, asker in witnesses
        }
        self._faults = {
            each: Fault(LOG, f"Witness {each.witness.name}")
            for each in self._askers
        }
        self._cases: dict[str, HostWitnesses] = {}
        self._up: Set[str] = frozenset()

    def check(
        self, suspects: Sequence[Suspect], up: Set[str], now: float
    ) -> Mapping[str, Verdict]:
        cases = {each.host: self._case_of(each) for each in suspects}
        if up is not self._up or cases.keys() != self._cases.keys():
            for patrol in self._askers:
                patrol.expect(up, now)
            if self._needs_rosters:
                self._rosters.expect({*up, *cases}, now)
        self._cases, self._up = cases, up
        records = self.records.check(suspects, up, now) if self.records else {}
        for patrol, asker in self._askers.items():
            self._ask(patrol, asker, now)
        return {h: c.verdict(records.get(h), now) for h, c in cases.items()}

    def has_looked(self, host: str, since: float) -> bool:
        case = self._cases.get(host)
        return case is not None and case.has_looked(since)

    def writes_after(self, host: str, since: float) -> bool | None:
        case = self._cases.get(host)
        return None if case is None else case.hears_after(since)

    def lease(self, host: str, margin: float, now: float) -> leases.Standing:
        """Return what the reads so far show of the host's watchdog."""
        patrols = self.records.patrols_of(host) if self.records else {}
        return leases.standing(
            {name: each.history(host) for name, each in patrols.items()},
            margin,
            lambda name, after: patrols[name].testifies(host, after, now),
        )

    def fallen_silent(self) -> Mapping[str, float]:
        patrols = self.records.patrols.values() if self.records else ()
        found: dict[str, float] = {}
        for each in (*patrols, *self._askers):
            for host, until in each.fallen_silent.items():
                found[host] = max(until, found.get(host, until))
        return found

    def wants_listed(self, now: float) -> str | None:
        return self._rosters.next_to_list(self._cases, now)

    def take_guests(
        self, host: str, guests: Sequence[Guest], asked_at: float
    ) -> None:
        if self._needs_rosters:
            roster = Roster(guests, asked_at)
            self._rosters.take(host, roster)
            if self._rosters.of(host) is roster:
                for patrol in self._askers:
                    patrol.relisted(host, roster)

    def readiness(self, now: float) -> Readiness:
        unheard = {}
        for host in self._up:
            if all(silences := list(self._silences(host))):
                unheard[host] = "; ".join(filter(None, silences))
        heard = {
            host
            for patrol in self._askers
            for host in self._up
            if patrol.hearings[host].hears
        }
        health = [patrol.health(now) for patrol in self._askers]
        for (patrol, fault), each in zip(
            self._faults.items(), health, strict=True
        ):
            if each.works:
                fault.end()
            else:
                fault.start(patrol.failure or "it hears no host")
        if self.records is None:
            return Readiness(unheard, (), heard, health)
        writers = self.records.writers()
        return Readiness(
            unheard,
            self.records.storage_health(now),
            heard | writers,
            [self.records.health(writers), *health],
        )

    def reconfigure(self, conf: cfg.ConfigOpts) -> None:
        settings = check.read(conf)
        for patrol in self._askers:
            patrol.settings = settings
        if self.records:
            self.records.reconfigure(conf)

    def _case_of(self, suspect: Suspect) -> HostWitnesses:
        case = self._cases.get(suspect.host)
        if case is None or case.since != suspect.since:
            case = HostWitnesses(suspect, self._askers)
        for each in case.checks.values():
            each.set_rate(suspect.instance_rate)
        return case

    def _ask(self, patrol: WitnessPatrol, asker: Asks, now: float) -> None:
        checks = {
            host: case.checks[patrol]
            for host, case in self._cases.items()
            if patrol in case.checks
        }
        wanted = [q for each in checks.values() if (q := each.wanted(now))]
        wanted += patrol.wanted(checks, now)
        for reply in asker.exchange(wanted, now):
            patrol.add(reply)
            if own := checks.get(reply.question.host):
                own.add(reply)

    def _silences(self, host: str) -> Iterator[str | None]:
        """Yield why each witness of the host's VMs does not hear it."""
        if self.records:
            yield self.records.silence(host)
        for patrol in self._askers:
            if patrol.witness.SEES_GUESTS:
                why = patrol.silence(host)
                yield why and f"{patrol.witness.name} {why}"
