"""All the witnesses' checks of one down host."""

from collections.abc import Iterable

from cloudmanager_avail.check.base import PENDING, Reason, Suspect, Verdict
from cloudmanager_avail.check.combine import combine
from cloudmanager_avail.check.host_check import HostCheck
from cloudmanager_avail.check.witness_check import WitnessCheck
from cloudmanager_avail.check.witness_patrol import WitnessPatrol
from cloudmanager_avail.model.verdict import Testimony

_LISTS_GUESTS = (Reason.RUNNING, Reason.BELOW_RATE)


class HostWitnesses:
    def __init__(
        self, suspect: Suspect, patrols: Iterable[WitnessPatrol]
    ) -> None:
        self.since = suspect.since
        self.checks = {
            patrol: WitnessCheck(suspect.host, suspect.since, patrol)
            for patrol in patrols
            if patrol.witness.covers(suspect.host)
        }
        self._record: HostCheck | None = None
        self._grounds: tuple[Verdict, list[Testimony]] | None = None
        self._verdict = PENDING

    def verdict(self, record: HostCheck | None, now: float) -> Verdict:
        self._record = record
        by_record, witnesses = PENDING, []
        if record:
            by_record = record.verdict(now)
            witnesses.append(record.testimony())
        for each in self.checks.values():
            each.thorough = by_record.reason not in _LISTS_GUESTS
            witnesses.append(each.testimony(now))
        if (by_record, witnesses) != self._grounds:
            self._grounds = by_record, witnesses
            self._verdict = combine(by_record, witnesses)
        return self._verdict

    def has_looked(self, since: float) -> bool:
        # A list, since asking is also what makes each of them look.
        looked = [each.has_looked(since) for each in self.checks.values()]
        if self._record:
            looked.append(self._record.has_looked(since))
        return all(looked)

    def hears_after(self, since: float) -> bool | None:
        answers = {each.hears_after(since) for each in self.checks.values()}
        if self._record:
            answers.add(self._record.writes_after(since))
        return True in answers or (None if None in answers else False)
