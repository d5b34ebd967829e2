"""The record of one suspect: when to read it, and what the reads mean."""

import enum
import functools
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cloudmanager_avail.check.base import Reason, Saw, Suspect, Testimony
from cloudmanager_avail.check.history import History
from cloudmanager_avail.check.patrol import NEVER
from cloudmanager_avail.check.questions import Question, Reply
from cloudmanager_avail.check.share import knows_none, running_in, share
from cloudmanager_avail.check.storage_patrol import StoragePatrol
from cloudmanager_avail.model.verdict import RECORD, Evidence
from cloudmanager_avail.storage.record import Problem, Record

_EVIDENCE_PER_STORAGE = 12
_CALM_READS_A_SECOND = 500
_NO_STORAGE = Testimony(
    RECORD,
    Saw.NOTHING_TO_ASK,
    "no storage is assigned to it",
    reason=Reason.NO_STORAGE,
)
#: A record that cannot be used, and yet is no sign of death.
_LIVELY: Mapping[Problem | None, tuple[Reason, str]] = {
    Problem.NEWER_FORMAT: (
        Reason.NEWER_FORMAT,
        "its record on {} has a newer format: upgrade the controller",
    ),
    Problem.OUT_OF_DATE: (
        Reason.CLOCK_SKEW,
        "its signed record on {} keeps changing, but bears the wrong time: "
        "compare its clock with this one",
    ),
}


class Silence(enum.Enum):
    #: Its record is being read, or a storage's testimony is awaited.
    LISTENING = enum.auto()
    #: Nobody is seen to write, so its silence says nothing.
    BLIND = enum.auto()
    CONCLUDED = enum.auto()
    #: Concluded only because blind_grace ran out.
    CONCLUDED_BLIND = enum.auto()

    @property
    def blind(self) -> bool:
        return self in (Silence.BLIND, Silence.CONCLUDED_BLIND)

    @property
    def concluded(self) -> bool:
        return self in (Silence.CONCLUDED, Silence.CONCLUDED_BLIND)


@dataclass(slots=True)
class Signs:
    #: Whether some storage shows others writing; None while it is too early.
    testifies: bool | None
    #: Whether its silence counts only on a storage that testifies.
    needs_testimony: bool
    in_grace: bool
    #: Whether all attempts are made, and each record is stale or unreadable.
    reads_spent: bool
    stale: bool
    #: Whether a storage is back from an outage, but maybe not all its clients.
    recovering: bool = False


def advance(state: Silence, signs: Signs) -> Silence:
    """On leaving a blind state, the caller must begin its reads anew."""
    if state.blind and signs.testifies:
        return Silence.LISTENING
    # What was concluded before the outage needs no second thought.
    undecided = state is not Silence.CONCLUDED
    if signs.recovering and undecided and not signs.testifies:
        return Silence.BLIND
    patient = signs.needs_testimony or signs.in_grace
    blind = state.blind or (patient and signs.testifies is False)
    if blind and signs.needs_testimony:
        return Silence.BLIND
    # A record that was first read late is stale before any witness is in.
    too_early = signs.testifies is None and signs.stale
    enough = signs.testifies or state.concluded or not (patient or too_early)
    if signs.reads_spent and enough:
        return Silence.CONCLUDED_BLIND if blind else Silence.CONCLUDED
    return Silence.BLIND if blind else Silence.LISTENING


class _Reads:
    """The line to one storage: its reads since the check began."""

    def __init__(
        self, suspect: Suspect, patrol: StoragePatrol, log: deque[Evidence]
    ) -> None:
        self.name, self.patrol = patrol.name, patrol
        self.history = History()
        self.count = 0
        self.has_record = False
        self.look_after = NEVER
        self._host, self._since, self._log = suspect.host, suspect.since, log
        self._awaited = False
        patrol.lines[suspect.host] = self

    @property
    def on_patrol(self) -> History:
        """All its reads, also those from before the check."""
        return self.patrol.history(self._host)

    @property
    def domains(self) -> Mapping[str, str]:
        return self.patrol.domains(self._host) if self.has_record else {}

    def question(self, now: float) -> Question | None:
        if self._awaited or now < self._due():
            return None
        self._awaited = True
        return Question(self._host)

    def add(self, reply: Reply[Record]) -> None:
        awaited, self._awaited = self._awaited, False
        # Reads made for the patrol are no attempts, and may predate the down.
        if not awaited or reply.started < self._since:
            return
        self.count += 1
        known, advanced = self.history.known, self.history.add(reply)
        result, detail = str(reply.problem), reply.detail
        if record := reply.answer:
            self.has_record = True
            result = "fresh" if advanced else "same" if known else "baseline"
            detail = f"write {record.sequence} of {record.time}"
        after = round(reply.started - self._since, 2)
        self._log.append(Evidence(after, self.name, result, detail))

    def has_looked(self, since: float) -> bool:
        return self.history.read_at >= since

    def hears_after(self, since: float) -> bool | None:
        seen = self.history
        if seen.written_after >= since:
            return True
        # The patrol may have seen it stand still before the check began.
        stale = self.on_patrol.stale and not self.patrol.awaits_clients
        settled = stale or seen.settled
        settled &= seen.problem is not Problem.OUT_OF_DATE
        return False if settled and self.has_looked(since) else None

    def hangs(self, now: float) -> bool:
        """A record that hangs may wait for a dead reader, as its writer does.

        Or it waits for its dead writer. Either wait ends by itself.
        """
        since = self.on_patrol.hung_since
        grace = self.patrol.settings.blind_grace
        return since is not None and now < since + grace

    def fails_at_the_record(self, now: float) -> bool:
        if self.history.problem is Problem.UNREACHABLE:
            return True
        hung = self.on_patrol.hung_since is not None
        return hung and (self.patrol.settings.hold_unheard or self.hangs(now))

    def testifies(self, now: float) -> bool | None:
        missed = self.history.still_since + self.history.record.interval
        return not self.fails_at_the_record(now) and self.patrol.testifies(
            self._host, missed, now
        )

    def _due(self) -> float:
        seen, settings = self.history, self.patrol.settings
        if seen.read_at < self.look_after:
            return NEVER
        spent = self.count > settings.attempts
        due = seen.read_at + settings.delay
        in_haste = self.look_after > NEVER or (spent and not seen.writing)
        if in_haste and seen.read_at < seen.stale_at:
            return min(due, seen.stale_at)
        if seen.writing or (spent and seen.settled):
            # Its record has told all; thousands of those take turns.
            turn = len(self.patrol.lines) / _CALM_READS_A_SECOND
            return max(due, seen.read_at + min(turn, settings.patrol_interval))
        return due


class RecordInquiry:
    def __init__(
        self, suspect: Suspect, patrols: Sequence[StoragePatrol]
    ) -> None:
        #: Whether it has written since it went down, and is not lost since.
        self.running = False
        self._suspect = suspect
        self._log: deque[Evidence] = deque(
            maxlen=_EVIDENCE_PER_STORAGE * len(patrols)
        )
        self._lines = [_Reads(suspect, each, self._log) for each in patrols]
        self._has_written = False
        self._silence = Silence.LISTENING
        self._silent_since: float | None = suspect.since
        self._down_at = suspect.since
        last = max(
            (x.on_patrol.written_before for x in self._lines), default=NEVER
        )
        #: A storage that the host was not writing to says nothing of it.
        self._heard_on = [
            x for x in self._lines if x.on_patrol.heard_until >= last > NEVER
        ]
        self._told = _NO_STORAGE
        self._grounds: object = None

    def running_vms(self) -> set[str] | None:
        """Return what its fresh records show, if it has any."""
        fresh = [line for line in self._lines if line.history.writing]
        if not fresh or self._has_two_writers():
            return None
        return {vm for line in fresh for vm in running_in(line.domains)}

    def testimony(self, suspect: Suspect, now: float) -> Testimony:
        if not self._lines:
            return _NO_STORAGE
        self._suspect = suspect
        if suspect.early:
            self._down_at = now
        # Thousands are asked on every tick, mostly with no news.
        news = self._log[-1] if self._log else None
        grounds: list[object] = [news, suspect, self._lines[0].patrol.settings]
        if grounds == self._grounds:
            return self._told
        if fresh := [line for line in self._lines if line.history.writing]:
            self.running = self._has_written = True
            self._silence, self._silent_since = Silence.LISTENING, None
            self._heard_on = fresh
            self._told = self._of_writer()
        else:
            # A silence also changes with time, and with what others write.
            words = self._weigh_silence(now)
            grounds += words.func, words.args
            if grounds != self._grounds:
                self._told = words()
        self._grounds = grounds
        return self._told

    def _of_writer(self) -> Testimony:
        line = max(self._heard_on, key=lambda x: x.history.written_before)
        domains, expected = line.domains, self._suspect.expected
        if self._has_two_writers() or self._is_another_machines(domains):
            return self._of_two_writers(line)
        answers = line.history.record.hypervisor_ok
        if not answers or knows_none(domains, expected):
            fault = "is silent"
            if answers:
                fault = "knows none of its servers: see [agent] connection_uri"
            text = f"it writes to {line.name}, but its hypervisor {fault}"
            reason = Reason.HYPERVISOR_SILENT
            return self._say(Saw.HOST_ANSWERS, text, reason, line.name)
        found = share(domains, expected)
        rate = line.patrol.instance_rate(self._suspect)
        return self._say(
            Saw.RUNNING if found.reaches(rate) else Saw.BELOW_RATE,
            f"it writes to {line.name}, and {found.running} of "
            f"{found.expected} VMs run (threshold {float(rate):g}%)",
            storage=line.name,
            running=found.running,
            expected=found.expected,
        )

    def _weigh_silence(self, now: float) -> functools.partial[Testimony]:
        """Advance the state, and return what puts it into words."""
        lines, settings = self._lines, self._lines[0].patrol.settings
        if self._silent_since is None:
            self._silent_since = now
            for line in lines:
                line.count = 1
        asked = {line: line.testifies(now) for line in self._heard_on or lines}
        answers = set(asked.values())
        if settings.hold_unheard and not self._heard_on and False in answers:
            # It may have been writing to just the one that cannot testify.
            answers = {False}
        began = max(self._silent_since, self._down_at)
        rounds_end = began + settings.attempts * settings.delay
        grace, hung = settings.blind_grace, [x for x in lines if x.hangs(now)]
        signs = Signs(
            True in answers or (None if None in answers else False),
            # Once it has been seen to write, silence alone never condemns it.
            self._has_written or settings.hold_unheard,
            in_grace=bool(hung) or (grace > 0 and now < rounds_end + grace),
            reads_spent=all(
                x.count > settings.attempts and x.history.settled
                for x in lines
            ),
            stale=any(line.history.stale for line in lines),
            recovering=any(line.patrol.awaits_clients for line in asked),
        )
        before, self._silence = self._silence, advance(self._silence, signs)
        if before.blind and not self._silence.blind:
            # A storage has returned: give the host its full time to write.
            for line in lines:
                line.count, line.history = 0, History()
        if self._silence.concluded:
            self.running = False
            testifying = [line for line, yes in asked.items() if yes]
            return functools.partial(self._conclude, testifying)
        if not self._silence.blind:
            text = "its record is being read"
            return functools.partial(self._say, Saw.LISTENING, text)
        # A dead writer's own file often hangs for a while, which is no news.
        waits = any(line.patrol.mounted for line in hung)
        overdue = now >= rounds_end and signs.testifies is False and not waits
        if not (self._has_written or (settings.hold_unheard and overdue)):
            text = "its record hangs, or no storage can testify"
            return functools.partial(self._say, Saw.BLIND, text)
        doubt = "neither is any other host on"
        if signs.recovering:
            doubt = "it may not have reconnected since the outage of"
        elif not all(line.patrol.mounted for line in asked):
            doubt = "this machine cannot read"
        elif any(line.fails_at_the_record(now) for line in lines):
            doubt = "its record does not answer on"
        names = ", ".join(line.name for line in asked)
        text = f"it is not seen to write, but {doubt} {names}"
        return functools.partial(
            self._say, Saw.BLIND, text, Reason.STORAGE_BLIND
        )

    def _conclude(self, testifying: list[_Reads]) -> Testimony:
        lines = sorted(self._lines, key=lambda line: line not in testifying)
        for line in lines:
            if lively := _LIVELY.get(line.history.problem):
                reason, text = lively[0], lively[1].format(line.name)
                return self._say(Saw.HOST_ANSWERS, text, reason, line.name)
            if self._is_another_machines(line.domains):
                return self._of_two_writers(line)
        if stale := [line for line in lines if line.history.stale]:
            name, sure = stale[0].name, stale[0] in testifying
            doubt = "" if sure else ", but that storage cannot testify"
            text = f"its record on {name} has stopped{doubt}"
            saw = Saw.SILENT if sure else Saw.BLIND
            return self._say(saw, text, Reason.STALE, name, testified=sure)
        problems = ", ".join(f"{x.name}: {x.history.problem}" for x in lines)
        doubt = "" if testifying else ", and no storage can testify"
        text = f"no valid record was read ({problems}){doubt}"
        return self._say(
            Saw.BLIND, text, Reason.UNREADABLE, testified=bool(testifying)
        )

    def _has_two_writers(self) -> bool:
        return any(line.on_patrol.two_writers for line in self._lines)

    def _is_another_machines(self, domains: Mapping[str, str]) -> bool:
        foreign = knows_none(domains, self._suspect.expected)
        return foreign and bool(running_in(domains))

    def _of_two_writers(self, line: _Reads) -> Testimony:
        text = (
            f"another machine's agent writes its record on {line.name} too: "
            "give each machine its own [DEFAULT] host"
        )
        return self._say(Saw.HOST_ANSWERS, text, Reason.TWO_WRITERS, line.name)

    def _say(
        self,
        saw: Saw,
        detail: str,
        reason: str = "",
        storage: str | None = None,
        **facts: Any,
    ) -> Testimony:
        seen = [line.on_patrol for line in self._lines]
        return Testimony(
            RECORD,
            saw,
            detail,
            heard_at=max(each.written_after for each in seen),
            heard_until=max(each.heard_until for each in seen),
            written=max(each.record.time for each in seen),
            reason=reason,
            storage=storage,
            attempts=max(0, *(line.count - 1 for line in self._lines)),
            evidence=tuple(self._log),
            **facts,
        )
