"""A witness that asks hosts or VMs: whom it hears, and what that means."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from cloudmanager_avail.check.base import Hearing, Saw, Suspect, Testimony
from cloudmanager_avail.check.history import Answers, Roster, Rosters
from cloudmanager_avail.check.patrol import IMPAIRED_FOR, LOG, NEVER, Patrol
from cloudmanager_avail.check.pool import Pool
from cloudmanager_avail.check.questions import Asks, Purpose, Question, Reply
from cloudmanager_avail.check.share import Share
from cloudmanager_avail.common.log import Fault
from cloudmanager_avail.model.hearing import Impairment, Unheard
from cloudmanager_avail.model.move import (
    NO_SIGHT,
    NOT_RUNNING,
    NOT_WRITING,
    Sight,
    Verified,
)
from cloudmanager_avail.model.settings import CheckSettings
from cloudmanager_avail.storage.record import DomainState
from cloudmanager_avail.witness.base import Answer, Guest, Witness

# How many other hosts are asked, to show that the witness works.
_OTHERS = 3
_NO_ANSWER = Answer()


def witness_pool(witness: Witness) -> Asks[Answer]:
    def ask(question: Question) -> Answer:
        given = witness.ask(question.on or question.host, question.guests)
        # A malformed answer must fail here, and not in the check.
        return Answer(
            bool(given.host),
            dict(given.running),
            frozenset(given.silent),
            frozenset(given.stopped),
            dict(given.stores),
        )

    return Pool(ask, witness.deadline, witness.AT_ONCE)


class WitnessPatrol(Patrol[Answer]):
    def __init__(
        self,
        witness: Witness,
        pool: Asks[Answer],
        settings: CheckSettings,
        rosters: Rosters,
    ) -> None:
        super().__init__(witness.name, pool, settings)
        self.sees_guests, self.rosters = witness.SEES_GUESTS, rosters
        #: When the last question began that any host answered.
        self.answered_at = NEVER
        #: Why it failed, if it has heard nobody since.
        self.failure = ""
        self._witness = witness
        self.answers: dict[str, Answers] = defaultdict(Answers)
        self._fault = Fault(LOG, f"Witness {witness.name}")
        #: By evacuated VM: the question to put, and what the last one gave.
        self._sights_due: dict[str, Question] = {}
        self._sights: dict[str, Sight] = {}
        #: By host, since when some of its VMs are silent and none answers.
        self._frozen: dict[str, float] = {}

    def covers(self, host: str) -> bool:
        return self._witness.covers(host)

    def guests(self, host: str, all_of_them: bool) -> Sequence[Guest] | None:
        """Return the VMs to ask about, or None if there is nothing to ask."""
        if not self.sees_guests:
            return ()
        if not all_of_them and (sample := self.answers[host].sample):
            return (sample,)
        roster = self.rosters.of(host)
        return roster.guests if roster and roster.guests else None

    def has_no_guests(self, host: str) -> bool:
        roster = self.rosters.of(host)
        return self.sees_guests and roster is not None and not roster.guests

    def hears_nobody(self, now: float) -> bool:
        patience = 2 * (self.settings.answer_timeout + self.period)
        since = self._doubted_since
        return since is not None and self._vigil.since(since, now) > patience

    def relisted(self, host: str, roster: Roster) -> None:
        if self.sees_guests and self.covers(host):
            seen, listed = self.answers[host], {g.id for g in roster.guests}
            for guest in seen.processes.keys() - listed:
                del seen.processes[guest]
            for guest in seen.stores.keys() - listed:
                del seen.stores[guest]
            self.newly_shown.add(host)
            if not self._judge(host, roster.asked_at) and host in self.running:
                self.out_of_turn.append(host)

    def impaired(
        self, lives: Callable[[str, str], bool], now: float
    ) -> Iterator[tuple[str, Impairment]]:
        """`lives` says if a host's VM may still have a process."""
        if self._frozen and (self.hears_nobody(now) or self.recovering(now)):
            self._frozen.clear()
        for host, since in self._frozen.items():
            seen, roster = self.answers[host], self.rosters.of(host)
            if not (roster and seen.last and seen.last.answer):
                continue
            latest = seen.last.started, roster.asked_at, self.answered_at
            answer = seen.last.answer
            meant = {each.id for each in roster.guests if each.counts}
            frozen = [vm for vm in meant & answer.silent if lives(host, vm)]
            if frozen and min(latest) >= since + IMPAIRED_FOR:
                text = (
                    f"by {self.witness}, none of its VMs answers on its disk, "
                    "while other hosts' do"
                )
                others = len(meant - answer.silent - answer.stopped)
                heard = seen.heard_at > NEVER
                yield host, Impairment(since, text, others, heard)

    def stores(self, host: str) -> set[str]:
        return self.answers[host].own_stores(self.rosters.of(host))

    def sight(self, guest: Guest, host: str) -> Sight:
        if found := self._sights.pop(guest.id, None):
            return found
        asked = Question(guest.id, [guest], Purpose.SIGHT, host)
        self._sights_due[guest.id] = asked
        return Sight(Verified.PENDING)

    def hearing(self, host: str, now: float) -> Hearing:
        seen = self.answers[host]
        found = Hearing(self.witness, "", self.sees_guests)
        found.needs = self._witness.needs
        if seen.heard_at > NEVER:
            found.age = now - seen.heard_at
        if seen.last and (answer := seen.last.answer):
            found.domains = (
                {guest.id: "unknown" for guest in seen.last.question.guests}
                | dict.fromkeys(answer.stopped, DomainState.STOPPED)
                | dict.fromkeys(answer.silent, DomainState.OFF)
                | dict.fromkeys(answer.running, DomainState.RUNNING)
            )
        if seen.hears:
            found.hears = True
            found.could_condemn = self.sees_guests and (
                self._hears_another(host)
                or self.rosters.only_host_with_guests(host)
            )
        elif why := self._why_unheard(host):
            found.hears, (found.problem, found.detail) = False, why
        return found

    def trouble(self, host: str) -> tuple[str, str] | None:
        why = self._why_unheard(host)
        if why is None or why[0] == Unheard.NO_GUESTS:
            return None
        return why[0], f"{self.witness} {why[1]}"

    def _why_unheard(self, host: str) -> tuple[str, str] | None:
        seen = self.answers[host]
        if self.has_no_guests(host):
            return Unheard.NO_GUESTS, "has no VM to ask about"
        if seen.last is None or seen.hears:
            return None
        if (answer := seen.last.answer) is None:
            return Unheard.FAILS, f"fails: {seen.last.detail}"
        # Until then, only the one VM that it had chosen may be silent.
        lost = host in self.fallen_silent or seen.heard_at == NEVER
        if not lost or seen.awaits_listing(self.rosters.of(host)):
            return None
        if self.sees_guests and not (answer.silent or answer.stopped):
            return Unheard.CANNOT_TELL, "can ask none of its VMs"
        return Unheard.SILENT, "does not hear it"

    def _due(self, now: float) -> Iterator[tuple[str, Purpose]]:
        yield from super()._due(now)
        yield from ((vm, Purpose.SIGHT) for vm in list(self._sights_due))

    def _question(self, host: str, purpose: Purpose) -> Question | None:
        if purpose is Purpose.SIGHT:
            return self._sights_due.pop(host)
        guests = self.guests(host, all_of_them=False)
        return None if guests is None else Question(host, guests, purpose)

    def _asked_at(self, host: str) -> float:
        last = self.answers[host].last
        return last.started if last else NEVER

    def _others(self) -> list[str]:
        heard = (
            (each.hears, each.heard_at, host)
            for host, each in self.answers.items()
            if each.heard_at > NEVER
            if host in self.running or (host in self.lines and each.hears)
        )
        return [host for *_, host in heapq.nlargest(_OTHERS, heard)]

    def _add(self, reply: Reply[Answer]) -> None:
        host, answer, now = reply.question.host, reply.answer, reply.finished
        if reply.question.purpose is Purpose.SIGHT:
            self._sights[host] = _sight(host, answer or _NO_ANSWER)
            return
        seen = self.answers[host]
        self._take_stores(host, answer or _NO_ANSWER, now)
        seen.last, had_sample = reply, seen.sample is not None
        if not (answer and answer.silent) or answer.running:
            self._frozen.pop(host, None)
        else:
            since = self._frozen.setdefault(host, reply.started)
            roster = self.rosters.of(host)
            if roster and roster.asked_at < since + IMPAIRED_FOR:
                self.rosters.want(host, since + IMPAIRED_FOR)
        for guest, name in (answer or _NO_ANSWER).running.items():
            if seen.processes.get(guest, ("",))[0] != name:
                seen.processes[guest] = name, now
        if not self._judge(host, now) and answer:
            if had_sample and host in self.running:
                # That one VM may only have stopped, or moved.
                self.out_of_turn.append(host)
            elif seen.heard_at > NEVER:
                self.fallen_silent[host] = seen.heard_until
        if answer and (answer.host or answer.running):
            if self._doubted_since is not None and self.hears_nobody(now):
                self._outage_ended(now, self._doubted_since)
            self.answered_at = max(self.answered_at, reply.started)
            self._doubted_since, self.failure = None, ""
            self._fault.end()
            return
        self.failure = reply.detail
        self.doubt(now)
        why = self._why_unheard(host) if host in self.running else None
        missed = why and why[0] == Unheard.SILENT
        if self.hears_nobody(now) and (self.failure or missed):
            self._fault.start(self.failure or "it hears no host")

    def _take_stores(self, host: str, answer: Answer, now: float) -> None:
        known = self.answers[host].stores
        for guest, store in answer.stores.items():
            if known.get(guest, ("",))[0] != store:
                known[guest] = store, now
                self.newly_shown.add(host)
                self.rosters.want(host, now)

    def _judge(self, host: str, now: float) -> bool:
        """Return whether it is heard, and have it listed if that may help."""
        seen, roster = self.answers[host], self.rosters.of(host)
        if reply := seen.last:
            answer = reply.answer or _NO_ANSWER
            own = seen.own(answer, roster)
            seen.hears = answer.host or bool(own)
            seen.sample = own[0] if own else None
        if reply and seen.hears:
            seen.heard_at = reply.started
            seen.heard_until = reply.finished + self.settings.patrol_interval
            self.heard.add(host)
            self.fallen_silent.pop(host, None)
        elif reply:
            seen.heard_until = min(seen.heard_until, reply.finished)
            self.heard.discard(host)
        if self.sees_guests and seen.awaits_listing(roster):
            self.rosters.want(host, now)
        elif self.sees_guests and not seen.hears:
            self.rosters.want(host, now + Rosters.RELIST_AFTER)
        return seen.hears


def _sight(vm: str, answer: Answer) -> Sight:
    if vm in answer.running:
        return Sight(Verified.YES, "it runs, and holds its disk")
    if vm in answer.silent:
        return Sight(Verified.NO, "it has not taken its disk", NOT_WRITING)
    if vm in answer.stopped:
        return Sight(Verified.NO, "nothing has its disk open", NOT_RUNNING)
    return NO_SIGHT


class _Finding(NamedTuple):
    saw: Saw
    detail: str
    running: int | None = None
    expected: int | None = None


_LISTENING = _Finding(Saw.LISTENING, "it is being asked")
_NO_GUESTS = _Finding(Saw.NOTHING_TO_ASK, "Nova expects no VM to run there")


class WitnessInquiry:
    """One witness on one suspect. It is its own line."""

    def __init__(self, suspect: Suspect, patrol: WitnessPatrol) -> None:
        self._host, self._since = suspect.host, suspect.since
        self._patrol, self._seen = patrol, patrol.answers[suspect.host]
        patrol.lines[suspect.host] = self
        self._reply: Reply[Answer] | None = None
        #: When each of the first unanswered questions in a row began.
        self._misses: list[float] = []
        #: By VM, its unanswered questions in a row.
        self._guest_misses: Counter[str] = Counter()
        self.look_after = NEVER
        #: Whether the last question left out VMs that matter now.
        self._incomplete = False
        self._deaf = False
        #: While a fresh record lists the VMs, asking one of them is enough.
        self.thorough = True
        self._judged_from: object = None
        self._testimony = Testimony(patrol.witness, *_LISTENING)

    def question(self, now: float) -> Question | None:
        patrol, reply = self._patrol, None if self._incomplete else self._reply
        if reply and reply.started >= self.look_after:
            pace = patrol.settings.delay
            # Each question costs every VM that is asked some of its writes.
            calm = self._testimony.saw in (Saw.RUNNING, Saw.HOST_ANSWERS)
            if calm and self._seen.sample:
                pace = max(pace, patrol.settings.patrol_interval)
            if now < reply.started + pace:
                return None
        if (guests := patrol.guests(self._host, self.thorough)) is None:
            return None
        if not self._seen.hears:
            patrol.doubt(now)
        return Question(self._host, guests)

    def add(self, reply: Reply[Answer]) -> None:
        mine = reply.question.purpose is Purpose.CHECK
        if not mine or reply.started < self._since:
            return
        self._reply, answer = reply, reply.answer
        self._incomplete = False
        if answer is None or self._seen.hears:
            self._misses.clear()
        elif len(self._misses) <= self._patrol.settings.attempts:
            self._misses.append(reply.started)
        silent = answer.silent if answer else ()
        self._guest_misses = Counter(
            {guest: self._guest_misses[guest] + 1 for guest in silent}
        )

    def has_looked(self, since: float) -> bool:
        """A witness that hears nobody is asked, but not waited for."""
        if self._reply and self._reply.started >= since:
            return True
        return self._deaf or self._patrol.has_no_guests(self._host)

    def hears_after(self, since: float) -> bool | None:
        if self._seen.heard_at >= since:
            return True
        unsure = self._seen.awaits_listing(self._patrol.rosters.of(self._host))
        return False if self.has_looked(since) and not unsure else None

    def testimony(self, suspect: Suspect, now: float) -> Testimony:
        patrol, seen = self._patrol, self._seen
        settings, roster = patrol.settings, patrol.rosters.of(self._host)
        # The witness itself must work for a lone host's VMs to be silent.
        lone = bool(
            patrol.sees_guests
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
        facts = roster, silent, doubt, patrol.instance_rate(suspect)
        grounds = facts, seen.last, self.thorough, settings
        if grounds != self._judged_from:
            self._judged_from = grounds
            found = self._judge(*facts)
            self._testimony = Testimony(
                patrol.witness,
                *found,
                sees_guests=patrol.sees_guests,
                heard_at=seen.heard_at,
                heard_until=seen.heard_until,
                # A VM that it cannot ask about may still run.
                testified=found.saw is Saw.SILENT and found.running == 0,
            )
        return self._testimony

    def _judge(
        self, roster: Roster | None, silent: bool, doubt: str, rate: Fraction
    ) -> _Finding:
        reply = self._reply
        if roster and self._patrol.has_no_guests(self._host):
            return _NO_GUESTS if roster.asked_at >= self._since else _LISTENING
        found = _Finding(Saw.SILENT, "the host does not answer")
        if not reply or not reply.answer:
            found = _LISTENING
            doubt = (reply and reply.detail) or doubt
        elif reply.answer.host and not self._patrol.sees_guests:
            return _Finding(Saw.HOST_ANSWERS, "the host answers")
        elif roster and self._patrol.sees_guests:
            asked, answer = reply.question, reply.answer
            found = self._judge_guests(asked, answer, roster, rate)
        if found.saw is Saw.NOTHING_TO_ASK:
            self._misses.clear()
        if found.saw not in (Saw.SILENT, Saw.LISTENING) or self._seen.hears:
            return found
        if doubt:
            return _Finding(Saw.BLIND, doubt)
        return found if silent else _LISTENING

    def _judge_guests(
        self, asked: Question, answer: Answer, roster: Roster, rate: Fraction
    ) -> _Finding:
        listed = {guest.id for guest in roster.guests}
        own = self._seen.own(answer, roster)
        if not listed <= {guest.id for guest in asked.guests}:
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

        def enough(dead: int) -> bool:
            """One that cannot be asked is never counted as dead."""
            return Share(expected - dead, expected).reaches(rate)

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
