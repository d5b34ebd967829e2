"""The record of one down host: when to read, and what the reads mean."""

import marshal
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

from cloudmanager_avail.check.base import (
    PENDING,
    Evidence,
    Kind,
    Reason,
    Saw,
    Suspect,
    Testimony,
    Verdict,
)
from cloudmanager_avail.check.record_history import NEVER, RecordHistory
from cloudmanager_avail.check.share import of_another_machine, share
from cloudmanager_avail.check.silence import Signs, Silence, advance
from cloudmanager_avail.check.storage_patrol import StoragePatrol
from cloudmanager_avail.model.settings import CheckSettings
from cloudmanager_avail.model.verdict import RECORD
from cloudmanager_avail.storage.reader import Read
from cloudmanager_avail.storage.record import Problem, Record

_EVIDENCE_PER_STORAGE = 12
_SAW: Mapping[str, Saw] = {
    Reason.RUNNING: Saw.RUNNING,
    Reason.BELOW_RATE: Saw.BELOW_RATE,
    Reason.NO_STORAGE: Saw.NOTHING_TO_ASK,
    Reason.HYPERVISOR_SILENT: Saw.HOST_ANSWERS,
    Reason.TWO_WRITERS: Saw.HOST_ANSWERS,
    Reason.NEWER_FORMAT: Saw.HOST_ANSWERS,
}
_NO_STORAGE = Verdict(
    Kind.LOST, Reason.NO_STORAGE, "no storage is assigned to it"
)


class _Fresh:
    """A fresh record, packed: in a bus outage every host's is kept."""

    __slots__ = ("_domains", "hypervisor_ok")

    def __init__(self, record: Record) -> None:
        self.hypervisor_ok = record.hypervisor_ok
        self._domains = marshal.dumps(dict(record.domains))

    @property
    def domains(self) -> Mapping[str, str]:
        domains: Mapping[str, str] = marshal.loads(self._domains)
        return domains


class _StorageReads:
    """The reads of the host's record on one storage since it went down."""

    def __init__(self, name: str, patrol: StoragePatrol) -> None:
        self.name = name
        self.patrol = patrol
        self.history = RecordHistory()
        self.count = 0
        self.awaited = False
        self.fresh: _Fresh | None = None


class HostCheck:
    def __init__(
        self,
        suspect: Suspect,
        patrols: Mapping[str, StoragePatrol],
        settings: CheckSettings,
    ) -> None:
        self.suspect = suspect
        self.settings = settings
        #: Whether it has written since it went down, and is not lost since.
        self.running = False
        self._storages = {
            name: _StorageReads(name, s) for name, s in patrols.items()
        }
        self._evidence: deque[Evidence] = deque(
            maxlen=_EVIDENCE_PER_STORAGE * len(patrols)
        )
        self._look_after = NEVER
        self._has_written = False
        self._silence = Silence.LISTENING
        self._silent_since: float | None = suspect.since
        self._heard_on = self._writing_on_patrol()
        self._verdict = PENDING
        self._testifying: list[str] = []
        # Thousands of checks are asked on every tick, mostly with no news.
        self._judged_for: Suspect | None = None
        self._down_at = suspect.since
        self._told: tuple[Verdict, Silence, Testimony] | None = None

    @property
    def storages(self) -> Iterator[str]:
        return iter(self._storages)

    def reconfigure(self, settings: CheckSettings) -> None:
        self.settings, self._judged_for = settings, None

    def wanted(self, now: float) -> Iterator[str]:
        """Yield the storages to read now."""
        for reads in self._storages.values():
            if not reads.awaited and now >= self._due(reads):
                reads.awaited = True
                yield reads.name

    def add(self, storage: str, read: Read) -> None:
        reads = self._storages[storage]
        awaited, reads.awaited = reads.awaited, False
        # Reads made for a patrol are no attempts, and may predate the down.
        if not awaited or read.started < self.suspect.since:
            return
        known = reads.history.run is not None
        reads.count += 1
        advanced = reads.history.add(read)
        if read.record is None:
            result, detail = str(read.problem), read.detail
        else:
            result = "fresh" if advanced else "same" if known else "baseline"
            detail = f"write {read.record.sequence} of {read.record.time}"
        if advanced and read.record:
            reads.fresh = _Fresh(read.record)
        elif not reads.history.writing:
            reads.fresh = None
        after = round(read.started - self.suspect.since, 2)
        self._evidence.append(Evidence(after, storage, result, detail))
        self._judged_for = None

    def has_looked(self, since: float) -> bool:
        self._look_after = max(self._look_after, since)
        return all(x.history.read_at >= since for x in self._storages.values())

    def writes_after(self, since: float) -> bool | None:
        histories = [reads.history for reads in self._storages.values()]
        if any(history.written_after >= since for history in histories):
            return True
        settled = all(history.settled for history in histories)
        return False if self.has_looked(since) and settled else None

    def verdict(self, now: float) -> Verdict:
        if self.suspect.early:
            self._down_at = now
        fresh = [reads for reads in self._storages.values() if reads.fresh]
        if not self._storages:
            self._verdict = _NO_STORAGE
        elif not fresh:
            self._verdict = self._judge_silence(now)
        elif self._judged_for is not self.suspect:
            self._verdict = self._judge_writer(fresh)
        self._judged_for = self.suspect
        return self._verdict

    def testimony(self) -> Testimony:
        """Return the last verdict as one witness's word among others."""
        verdict, silence = self._verdict, self._silence
        if self._told and self._told[:2] == (verdict, silence):
            return self._told[2]
        saw, detail = _SAW.get(verdict.reason, Saw.BLIND), verdict.detail
        if verdict.reason == Reason.STALE and verdict.testified:
            saw = Saw.SILENT
        elif verdict.kind is Kind.PENDING and silence.blind:
            detail = "its record hangs, or no storage can testify"
        elif verdict.kind is Kind.PENDING:
            saw, detail = Saw.LISTENING, "its record is being read"
        seen = self._on_patrol().values()
        told = Testimony(
            RECORD,
            saw,
            detail,
            verdict.running,
            verdict.expected,
            heard_at=max((x.written_after for x in seen), default=NEVER),
            heard_until=max((x.heard_until for x in seen), default=NEVER),
        )
        self._told = verdict, silence, told
        return told

    def _due(self, reads: _StorageReads) -> float:
        history = reads.history
        if history.read_at < self._look_after:
            return NEVER
        due = history.read_at + self.settings.delay
        in_haste = self._look_after > NEVER or (
            reads.count > self.settings.attempts and not history.writing
        )
        if in_haste and history.read_at < history.stale_at:
            return min(due, history.stale_at)
        return due

    def _judge_writer(self, fresh: list[_StorageReads]) -> Verdict:
        self.running = self._has_written = True
        self._silence, self._silent_since = Silence.LISTENING, None
        self._heard_on = [reads.name for reads in fresh]
        reads = max(fresh, key=lambda reads: reads.history.written_before)
        assert reads.fresh is not None
        domains, expected = reads.fresh.domains, self.suspect.expected
        two_writers = any(x.two_writers for x in self._on_patrol().values())
        if two_writers or of_another_machine(domains, expected):
            return self._found(
                Kind.UNKNOWN,
                Reason.TWO_WRITERS,
                f"another machine's agent writes its record on {reads.name} "
                "too: give each machine its own [DEFAULT] host",
                storage=reads.name,
            )
        if not reads.fresh.hypervisor_ok:
            return self._found(
                Kind.UNKNOWN,
                Reason.HYPERVISOR_SILENT,
                f"it writes to {reads.name}, but its hypervisor is silent",
                storage=reads.name,
            )
        found = share(domains, expected)
        rate = self.suspect.instance_rate
        if rate is None:
            rate = self.settings.instance_rate
        alive = found.reaches(rate)
        return self._found(
            Kind.ALIVE if alive else Kind.LOST,
            Reason.RUNNING if alive else Reason.BELOW_RATE,
            f"it writes to {reads.name}, and {found.running} of "
            f"{found.expected} VMs run (threshold {float(rate):g}%)",
            running=found.running,
            expected=found.expected,
            storage=reads.name,
        )

    def _judge_silence(self, now: float) -> Verdict:
        settings, all_reads = self.settings, self._storages.values()
        if self._silent_since is None:
            self._silent_since = now
            for reads in all_reads:
                reads.count = 1
        testimony = self._who_testifies(now)
        answers = set(testimony.values())
        began = max(self._silent_since, self._down_at)
        rounds_end = began + settings.attempts * settings.delay
        grace = settings.blind_grace
        signs = Signs(
            True in answers or (None if None in answers else False),
            self._has_written,
            in_grace=(grace > 0 and now < rounds_end + grace)
            or any(self._hangs(each, now) for each in all_reads),
            reads_spent=all(
                each.count > settings.attempts and each.history.settled
                for each in all_reads
            ),
            stale=any(each.history.stale for each in all_reads),
            recovering=any(
                self._storages[name].patrol.recovering for name in testimony
            ),
        )
        before, self._silence = self._silence, advance(self._silence, signs)
        if before.blind and not self._silence.blind:
            # A storage has returned: give the host its full time to write.
            for reads in all_reads:
                reads.count, reads.history = 0, RecordHistory()
        if self._silence.concluded:
            return self._conclude([n for n, yes in testimony.items() if yes])
        if self._silence.blind and self._has_written:
            doubt = "so has everyone else on"
            if signs.recovering:
                doubt = "it may not have reconnected since the outage of"
            elif any(self._fails_at_the_record(x, now) for x in all_reads):
                doubt = "its record does not answer on"
            return self._found(
                Kind.UNKNOWN,
                Reason.STORAGE_BLIND,
                f"it has stopped writing, but {doubt} "
                + ", ".join(self._heard_on),
            )
        return PENDING

    def _who_testifies(self, now: float) -> dict[str, bool | None]:
        """A storage that the host was not writing to says nothing of it.

        Nor does one that has failed just where the host's record lies.
        """
        return {
            reads.name: not self._fails_at_the_record(reads, now)
            and reads.patrol.testifies(
                self.suspect.host,
                reads.history.still_since + reads.history.interval,
                now,
            )
            for reads in self._storages.values()
            if reads.name in self._heard_on or not self._heard_on
        }

    def _fails_at_the_record(self, reads: _StorageReads, now: float) -> bool:
        unreachable = reads.history.problem is Problem.UNREACHABLE
        return unreachable or self._hangs(reads, now)

    def _hangs(self, reads: _StorageReads, now: float) -> bool:
        """A record that hangs may wait for a dead reader, as its writer does.

        Or it waits for its dead writer. Either wait ends by itself.
        """
        since = reads.patrol.history(self.suspect.host).hung_since
        return since is not None and now < since + self.settings.hang_grace

    def _conclude(self, testifying: list[str]) -> Verdict:
        self.running = False
        unchanged = self._judged_for and self._testifying == testifying
        if unchanged and self._verdict.kind is Kind.LOST:
            return self._verdict
        self._testifying = testifying
        storages = sorted(
            self._storages.values(),
            key=lambda reads: reads.name not in testifying,
        )
        for reads in storages:
            if reads.history.problem is Problem.NEWER_FORMAT:
                return self._found(
                    Kind.UNKNOWN,
                    Reason.NEWER_FORMAT,
                    f"its record on {reads.name} has a newer format: upgrade "
                    "the controller",
                    storage=reads.name,
                )
        for reads in storages:
            if reads.history.stale:
                testified = reads.name in testifying
                doubt = ", but that storage cannot testify"
                return self._found(
                    Kind.LOST,
                    Reason.STALE,
                    f"its record on {reads.name} has stopped"
                    + ("" if testified else doubt),
                    storage=reads.name,
                    testified=testified,
                )
        problems = ", ".join(
            f"{x.name}: {x.history.problem}" for x in storages
        )
        doubt = "" if testifying else ", and no storage can testify"
        return self._found(
            Kind.LOST,
            Reason.UNREADABLE,
            f"no valid record was read ({problems}){doubt}",
            testified=bool(testifying),
        )

    def _found(
        self, kind: Kind, reason: Reason, detail: str, **facts: Any
    ) -> Verdict:
        return Verdict(
            kind,
            reason,
            detail,
            attempts=max(0, *(x.count - 1 for x in self._storages.values())),
            evidence=tuple(self._evidence),
            **facts,
        )

    def _on_patrol(self) -> dict[str, RecordHistory]:
        host, storages = self.suspect.host, self._storages.values()
        return {each.name: each.patrol.history(host) for each in storages}

    def _writing_on_patrol(self) -> list[str]:
        """Return the storages on which the host was heard last."""
        seen = self._on_patrol()
        last = max((x.written_before for x in seen.values()), default=NEVER)
        return [n for n, x in seen.items() if x.heard_until >= last > NEVER]
