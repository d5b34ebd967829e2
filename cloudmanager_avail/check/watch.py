"""The check of one down host: when to read, and what the reads mean."""

import marshal
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

from cloudmanager_avail.check.base import (
    PENDING,
    Evidence,
    Kind,
    Reason,
    Suspect,
    Verdict,
)
from cloudmanager_avail.check.share import of_another_machine, share
from cloudmanager_avail.check.survey import Survey
from cloudmanager_avail.check.trail import NEVER, Trail
from cloudmanager_avail.conf.check import CheckSettings
from cloudmanager_avail.storage.reader import Read
from cloudmanager_avail.storage.record import Problem, Record

_EVIDENCE_PER_STORAGE = 12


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


class _Line:
    """The reads of the host's record on one storage since it went down."""

    def __init__(self, name: str, survey: Survey) -> None:
        self.name = name
        self.survey = survey
        self.trail = Trail()
        self.reads = 0
        self.awaited = False
        self.fresh: _Fresh | None = None


class Watch:
    def __init__(
        self,
        suspect: Suspect,
        surveys: Mapping[str, Survey],
        settings: CheckSettings,
    ) -> None:
        self.suspect = suspect
        self.settings = settings
        #: Whether it has written since it went down, and is not lost since.
        self.running = False
        self._lines = {name: _Line(name, s) for name, s in surveys.items()}
        self._evidence: deque[Evidence] = deque(
            maxlen=_EVIDENCE_PER_STORAGE * len(surveys)
        )
        self._look_after = NEVER
        self._has_written = False
        self._blind = False
        self._silent_since: float | None = suspect.since
        self._heard_on = self._writing_on_patrol()
        self._verdict = PENDING
        self._testifying: list[str] = []
        # Thousands of watches are asked on every tick, mostly with no news.
        self._judged_for: Suspect | None = None

    @property
    def storages(self) -> Iterator[str]:
        return iter(self._lines)

    def reconfigure(self, settings: CheckSettings) -> None:
        self.settings, self._judged_for = settings, None

    def wanted(self, now: float) -> Iterator[str]:
        """Yield the storages to read now."""
        for line in self._lines.values():
            if not line.awaited and now >= self._due(line):
                line.awaited = True
                yield line.name

    def add(self, storage: str, read: Read) -> None:
        line = self._lines[storage]
        awaited, line.awaited = line.awaited, False
        # Reads made for a patrol are no attempts, and may predate the down.
        if not awaited or read.started < self.suspect.since:
            return
        known = line.trail.run is not None
        line.reads += 1
        advanced = line.trail.add(read)
        if read.record is None:
            result, detail = str(read.problem), read.detail
        else:
            result = "fresh" if advanced else "same" if known else "baseline"
            detail = f"write {read.record.sequence} of {read.record.time}"
        if advanced and read.record:
            line.fresh = _Fresh(read.record)
        elif not line.trail.writing:
            line.fresh = None
        after = round(read.started - self.suspect.since, 2)
        self._evidence.append(Evidence(after, storage, result, detail))
        self._judged_for = None

    def has_looked(self, since: float) -> bool:
        self._look_after = max(self._look_after, since)
        return all(x.trail.read_at >= since for x in self._lines.values())

    def writes_after(self, since: float) -> bool | None:
        trails = [line.trail for line in self._lines.values()]
        if any(trail.written_after >= since for trail in trails):
            return True
        if self.has_looked(since) and all(trail.settled for trail in trails):
            return False
        return None

    def verdict(self, now: float) -> Verdict:
        if not self._lines:
            return Verdict(
                Kind.LOST, Reason.NO_STORAGE, "no storage is assigned to it"
            )
        fresh = [line for line in self._lines.values() if line.fresh]
        if not fresh:
            self._verdict = self._judge_silence(now)
        elif self._judged_for is not self.suspect:
            self._verdict = self._judge_writer(fresh)
        self._judged_for = self.suspect
        return self._verdict

    def _due(self, line: _Line) -> float:
        trail = line.trail
        if trail.read_at < self._look_after:
            return NEVER
        due = trail.read_at + self.settings.delay
        in_haste = self._look_after > NEVER or (
            line.reads > self.settings.attempts and not trail.writing
        )
        if in_haste and trail.read_at < trail.stale_at:
            return min(due, trail.stale_at)
        return due

    def _judge_writer(self, fresh: list[_Line]) -> Verdict:
        self.running = self._has_written = True
        self._blind, self._silent_since = False, None
        self._heard_on = [line.name for line in fresh]
        line = max(fresh, key=lambda line: line.trail.written_before)
        assert line.fresh is not None
        domains, expected = line.fresh.domains, self.suspect.expected
        if of_another_machine(domains, expected) or any(
            trail.two_writers for trail in self._patrol_trails().values()
        ):
            return self._found(
                Kind.UNKNOWN,
                Reason.TWO_WRITERS,
                f"another machine's agent writes its record on {line.name} "
                "too: give each machine its own [DEFAULT] host",
                storage=line.name,
            )
        if not line.fresh.hypervisor_ok:
            return self._found(
                Kind.UNKNOWN,
                Reason.HYPERVISOR_SILENT,
                f"it writes to {line.name}, but its hypervisor is silent",
                storage=line.name,
            )
        found = share(domains, expected)
        rate = self.settings.instance_rate
        alive = found.reaches(rate)
        return self._found(
            Kind.ALIVE if alive else Kind.LOST,
            Reason.RUNNING if alive else Reason.BELOW_RATE,
            f"it writes to {line.name}, and {found.running} of "
            f"{found.expected} VMs run (threshold {float(rate):g}%)",
            running=found.running,
            expected=found.expected,
            storage=line.name,
        )

    def _judge_silence(self, now: float) -> Verdict:
        settings = self.settings
        if self._silent_since is None:
            self._silent_since = now
            for line in self._lines.values():
                line.reads = 1
        testimony = self._testimony(now)
        answers = set(testimony.values())
        testifies = True in answers or (None if None in answers else False)
        grace_ends = (
            self._silent_since
            + settings.attempts * settings.delay
            + settings.blind_grace
        )
        # Once a host has been seen to write, silence alone never condemns it.
        patient = self._has_written or (
            settings.blind_grace > 0 and now < grace_ends
        )
        if patient and testifies is False:
            self._blind = True
        elif self._blind and testifies:
            self._blind = False
            self._start_over()
        if self._blind and self._has_written:
            return self._found(
                Kind.UNKNOWN,
                Reason.STORAGE_BLIND,
                "it has stopped writing, but so has everyone else on "
                + ", ".join(self._heard_on),
            )
        if not all(
            line.reads > settings.attempts and line.trail.settled
            for line in self._lines.values()
        ):
            return PENDING
        # A record that was first read late is stale before any witness is in.
        patient |= testifies is None and any(
            line.trail.stale for line in self._lines.values()
        )
        if patient and not testifies and self._verdict.kind is not Kind.LOST:
            return PENDING
        return self._conclude([name for name in testimony if testimony[name]])

    def _start_over(self) -> None:
        """A storage has returned: give the host its full time to write."""
        for line in self._lines.values():
            line.reads = 0
            line.trail = Trail()

    def _testimony(self, now: float) -> dict[str, bool | None]:
        """A storage that the host was not writing to says nothing of it."""
        return {
            line.name: line.survey.testifies(
                self.suspect.host,
                line.trail.still_since + line.trail.interval,
                now,
            )
            for line in self._lines.values()
            if line.name in self._heard_on or not self._heard_on
        }

    def _conclude(self, testifying: list[str]) -> Verdict:
        self.running = False
        unchanged = self._judged_for and self._testifying == testifying
        if unchanged and self._verdict.kind is Kind.LOST:
            return self._verdict
        self._testifying = testifying
        lines = sorted(
            self._lines.values(), key=lambda line: line.name not in testifying
        )
        for line in lines:
            if line.trail.problem is Problem.NEWER_FORMAT:
                return self._found(
                    Kind.UNKNOWN,
                    Reason.NEWER_FORMAT,
                    f"its record on {line.name} has a newer format: upgrade "
                    "the controller",
                    storage=line.name,
                )
        for line in lines:
            if line.trail.stale:
                testified = line.name in testifying
                doubt = (
                    "" if testified else ", but that storage cannot testify"
                )
                return self._found(
                    Kind.LOST,
                    Reason.STALE,
                    f"its record on {line.name} has stopped{doubt}",
                    storage=line.name,
                    testified=testified,
                )
        problems = ", ".join(f"{x.name}: {x.trail.problem}" for x in lines)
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
        heard = max(t.heard_until for t in self._patrol_trails().values())
        return Verdict(
            kind,
            reason,
            detail,
            attempts=max(0, *(x.reads - 1 for x in self._lines.values())),
            evidence=tuple(self._evidence),
            heard_until=heard if heard > NEVER else None,
            **facts,
        )

    def _patrol_trails(self) -> dict[str, Trail]:
        return {
            line.name: line.survey.trails.get(self.suspect.host) or Trail()
            for line in self._lines.values()
        }

    def _writing_on_patrol(self) -> list[str]:
        """Return the storages on which the host was heard last."""
        trails = self._patrol_trails()
        last = max((t.written_before for t in trails.values()), default=NEVER)
        return [
            name
            for name, trail in trails.items()
            if last > NEVER and trail.heard_until >= last
        ]
