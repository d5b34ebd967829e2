"""One witness on one down host: when to ask, and what the replies mean."""

from collections import Counter
from fractions import Fraction
from typing import NamedTuple

from cloudmanager_avail.check.record_history import NEVER
from cloudmanager_avail.check.rosters import Roster
from cloudmanager_avail.check.share import Share
from cloudmanager_avail.check.witness_patrol import WitnessPatrol
from cloudmanager_avail.model.verdict import Saw, Testimony
from cloudmanager_avail.witness.asker import Purpose, Question, Reply
from cloudmanager_avail.witness.base import Answer


class _Finding(NamedTuple):
    saw: Saw
    detail: str
    running: int | None = None
    expected: int | None = None


_LISTENING = _Finding(Saw.LISTENING, "it is being asked")
_NO_GUESTS = _Finding(Saw.NOTHING_TO_ASK, "Nova expects no VM to run there")


class WitnessCheck:
    def __init__(self, host: str, since: float, patrol: WitnessPatrol) -> None:
        self._host, self._since, self._patrol = host, since, patrol
        self._hearing = patrol.hearings[host]
        self._reply: Reply | None = None
        #: When each of the first unanswered questions in a row began.
        self._misses: list[float] = []
        #: By VM, its unanswered questions in a row.
        self._guest_misses: Counter[str] = Counter()
        self._look_after = NEVER
        #: Whether the last question left out VMs that matter now.
        self._incomplete = False
        self._deaf = False
        #: Its segment's instance_rate, if that has one.
        self._rate: Fraction | None = None
        #: While a fresh record lists the VMs, asking one of them is enough.
        self.thorough = True
        self._judged_from: object = None
        self._testimony = Testimony(patrol.witness.name, *_LISTENING)

    def set_rate(self, rate: Fraction | None) -> None:
        if rate is not self._rate:
            self._rate, self._judged_from = rate, None

    def wanted(self, now: float) -> Question | None:
        patrol, reply = self._patrol, None if self._incomplete else self._reply
        if reply and reply.started >= self._look_after:
            pace = patrol.settings.delay
            # Each question costs every VM that is asked some of its writes.
            calm = self._testimony.saw in (Saw.RUNNING, Saw.HOST_ANSWERS)
            if calm and self._hearing.sample:
                pace = max(pace, patrol.settings.patrol_interval)
            if now < reply.started + pace:
                return None
        if (guests := patrol.guests(self._host, self.thorough)) is None:
            return None
        if not self._hearing.hears:
            patrol.doubt(now)
        return Question(self._host, guests, Purpose.CHECK)

    def add(self, reply: Reply) -> None:
        mine = reply.question.purpose is Purpose.CHECK
        if not mine or reply.started < self._since:
            return
        self._reply, answer = reply, reply.answer
        self._incomplete = False
        if answer is None or self._hearing.hears:
            self._misses.clear()
        elif len(self._misses) <= self._patrol.settings.attempts:
            self._misses.append(reply.started)
        silent = answer.silent if answer else ()
        self._guest_misses = Counter(
            {guest: self._guest_misses[guest] + 1 for guest in silent}
        )

    def has_looked(self, since: float) -> bool:
        """A witness that hears nobody is asked, but not waited for."""
        self._look_after = max(self._look_after, since)
        if self._reply and self._reply.started >= since:
            return True
        return self._deaf or self._has_no_guests()

    def hears_after(self, since: float) -> bool | None:
        if self._hearing.heard_at >= since:
            return True
        unsure = self._hearing.awaits_listing(self._roster)
        return False if self.has_looked(since) and not unsure else None

    def testimony(self, now: float) -> Testimony:
        patrol, hearing, roster = self._patrol, self._hearing, self._roster
        settings = patrol.settings
        # The witness itself must work for a lone host's VMs to be silent.
        lone = bool(
            patrol.witness.SEES_GUESTS
            and self._misses
            and patrol.rosters.only_host_with_guests(self._host)
        )
        self._deaf = not lone and patrol.hears_nobody(now)
        recovering = patrol.recovering(now)
        if self._deaf or recovering:
            self._misses.clear()
            self._guest_misses.clear()
        misses = self._misses
        silent = len(misses) > settings.attempts and (
            lone
            or misses[settings.attempts] - patrol.period <= patrol.answered_at
        )
        doubt = ""
        if now >= self._since + settings.attempts * settings.delay:
            if self._deaf:
                doubt = patrol.failure or "it hears no other host either"
            elif recovering:
                doubt = "the host may not have reconnected since its outage"
        # Thousands of checks are asked on every tick, mostly with no news.
        grounds = hearing.last, roster, self.thorough, silent, doubt, settings
        if grounds != self._judged_from:
            self._judged_from = grounds
            self._testimony = Testimony(
                patrol.witness.name,
                *self._judge(silent, doubt),
                sees_guests=patrol.witness.SEES_GUESTS,
                heard_at=hearing.heard_at,
                heard_until=hearing.heard_until,
            )
        return self._testimony

    @property
    def _roster(self) -> Roster | None:
        return self._patrol.rosters.of(self._host)

    def _has_no_guests(self) -> bool:
        roster = self._roster
        sees_guests = self._patrol.witness.SEES_GUESTS
        return sees_guests and roster is not None and not roster.guests

    def _judge(self, silent: bool, doubt: str) -> _Finding:
        reply, roster = self._reply, self._roster
        if roster and self._has_no_guests():
            return _NO_GUESTS if roster.asked_at >= self._since else _LISTENING
        found = _Finding(Saw.SILENT, "the host does not answer")
        if not reply or not reply.answer:
            found = _LISTENING
            doubt = (reply and reply.failure) or doubt
        elif reply.answer.host and not self._patrol.witness.SEES_GUESTS:
            return _Finding(Saw.HOST_ANSWERS, "the host answers")
        elif roster and self._patrol.witness.SEES_GUESTS:
            found = self._judge_guests(reply, reply.answer, roster)
        if found.saw is Saw.NOTHING_TO_ASK:
            self._misses.clear()
        if found.saw not in (Saw.SILENT, Saw.LISTENING) or self._hearing.hears:
            return found
        if doubt:
            return _Finding(Saw.BLIND, doubt)
        return found if silent else _LISTENING

    def _judge_guests(
        self, reply: Reply, answer: Answer, roster: Roster
    ) -> _Finding:
        listed = {guest.id for guest in roster.guests}
        own = self._hearing.own(answer, roster)
        if not listed <= {guest.id for guest in reply.question.guests}:
            if own and not self.thorough:
                return _Finding(Saw.HOST_ANSWERS, "the one VM asked answers")
            self._incomplete = True
            return _LISTENING
        settings, fresh = self._patrol.settings, roster.asked_at >= self._since
        counted = {guest.id for guest in roster.guests if guest.counts}
        if not (own or counted):
            counted = listed
        running = sum(guest.counts for guest in own)
        quiet = counted & answer.silent
        expected = len(counted - answer.stopped)

        rate = settings.instance_rate if self._rate is None else self._rate

        def enough(dead: int) -> bool:
            """One that cannot be asked is never counted as dead."""
            share = Share(expected - dead, expected)
            return share.reaches(rate)

        if own:
            untold = expected - running - len(quiet)
            text = (
                f"{running} of {expected} VMs answer"
                + (f", and {untold} cannot be asked" if untold > 0 else "")
                + f" (threshold {float(rate):g}%)"
            )
            if enough(len(quiet)):
                return _Finding(Saw.RUNNING, text, running, expected)
            misses = self._guest_misses
            if fresh and not enough(
                sum(misses[each] > settings.attempts for each in quiet)
            ):
                return _Finding(Saw.BELOW_RATE, text, running, expected)
            return _LISTENING
        if answer.host:
            return _Finding(Saw.HOST_ANSWERS, "the host answers")
        if listed & answer.running.keys() or not fresh:
            return _LISTENING
        # A host that shuts down stops every guest in good order.
        if len(quiet) == expected:
            return _Finding(Saw.SILENT, "no VM answers", 0, len(counted))
        text = f"it cannot tell of {expected - len(quiet)} of {expected} VMs"
        if enough(len(quiet)):
            return _Finding(Saw.NOTHING_TO_ASK, text)
        return _Finding(Saw.SILENT, f"{text}, and the others do not answer")
