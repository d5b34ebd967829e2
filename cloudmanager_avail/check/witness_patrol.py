"""One witness as a whole: whom it hears, and whether it can testify."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence, Set

from cloudmanager_avail.check.base import WitnessHealth
from cloudmanager_avail.check.hearing import Hearing
from cloudmanager_avail.check.outages import Outages
from cloudmanager_avail.check.record_history import NEVER
from cloudmanager_avail.check.rosters import RELIST_AFTER, Roster, Rosters
from cloudmanager_avail.model.settings import CheckSettings
from cloudmanager_avail.witness.asker import Purpose, Question, Reply
from cloudmanager_avail.witness.base import Guest, Witness

#: How many other hosts are asked, to show that the witness works.
OTHERS = 3


class WitnessPatrol:
    """Asks each up host slowly, and a few at once when any is silent."""

    def __init__(
        self, witness: Witness, rosters: Rosters, settings: CheckSettings
    ) -> None:
        self.witness = witness
        self.rosters = rosters
        self.settings = settings
        self.hearings: defaultdict[str, Hearing] = defaultdict(Hearing)
        #: Hosts that it has ceased to hear, each with its `heard_until`.
        self.fallen_silent: dict[str, float] = {}
        #: When the last question began that any host answered.
        self.answered_at = NEVER
        #: Why it failed, if it has heard nobody since.
        self.failure = ""
        self._up: Set[str] = frozenset()
        self._patrol: list[tuple[float, str]] = []
        self._on_patrol: set[str] = set()
        self._at_once: list[str] = []
        self._doubted_since: float | None = None
        self._others_due = NEVER
        self._outages = Outages()

    @property
    def period(self) -> float:
        """How often others are asked while its silence is in doubt."""
        return min(self.settings.delay, 1.0)

    def expect(self, up: Set[str], now: float) -> None:
        self._up = {host for host in up if self.witness.covers(host)}
        for host in sorted(self._up - self._on_patrol):
            self._on_patrol.add(host)
            heapq.heappush(self._patrol, (now, host))

    def wanted(
        self, suspects: Collection[str], now: float
    ) -> Iterator[Question]:
        if self._doubted_since is not None and now >= self._others_due:
            self._others_due = now + self.period
            for host in self._others(suspects):
                yield from self._question(host, Purpose.TESTIMONY)
        while self._at_once:
            yield from self._question(self._at_once.pop(), Purpose.PATROL)
        while self._patrol and self._patrol[0][0] <= now:
            _, host = heapq.heappop(self._patrol)
            if host in self._up:
                due = now + self.settings.patrol_interval
                heapq.heappush(self._patrol, (due, host))
                yield from self._question(host, Purpose.PATROL)
            else:
                self._on_patrol.remove(host)

    def guests(self, host: str, all_of_them: bool) -> Sequence[Guest] | None:
        """Return the VMs to ask about, or None if there is nothing to ask."""
        if not self.witness.SEES_GUESTS:
            return ()
        if not all_of_them and (sample := self.hearings[host].sample):
            return (sample,)
        roster = self.rosters.of(host)
        return roster.guests if roster and roster.guests else None

    def add(self, reply: Reply) -> None:
        host, answer, now = reply.question.host, reply.answer, reply.finished
        hearing, roster = self.hearings[host], self.rosters.of(host)
        had_sample = hearing.sample is not None
        hearing.add(reply, roster, self.settings.patrol_interval)
        if answer and (answer.host or answer.running):
            self._note_answer(reply)
        else:
            self.failure = reply.failure
            self.doubt(now)
        if hearing.hears:
            self.fallen_silent.pop(host, None)
        elif answer and had_sample and host in self._up:
            # That one VM may only have stopped, or moved.
            self._at_once.append(host)
        elif answer and hearing.heard_at > NEVER:
            self.fallen_silent[host] = hearing.heard_until
        self._plan_listing(host, now)

    def relisted(self, host: str, roster: Roster) -> None:
        if self.witness.SEES_GUESTS and self.witness.covers(host):
            hearing = self.hearings[host]
            hearing.relisted(roster, self.settings.patrol_interval)
            if hearing.hears:
                self.fallen_silent.pop(host, None)
            elif host in self._up:
                self._at_once.append(host)
            self._plan_listing(host, roster.asked_at)

    def doubt(self, now: float) -> None:
        """Someone is silent, so see that the witness still hears others."""
        if self._doubted_since is None:
            self._doubted_since = now

    def hears_nobody(self, now: float) -> bool:
        patience = 2 * (self.settings.answer_timeout + self.period)
        since = self._doubted_since
        return since is not None and now - since > patience

    def recovering(self, now: float) -> bool:
        """It is back from an outage, but some of the hosts may not be."""
        return self._outages.aftermath(now, self.settings.blind_grace)

    def silence(self, host: str) -> str | None:
        """Return why it does not hear an up host, if that is a fault."""
        hearing, roster = self.hearings[host], self.rosters.of(host)
        if not self.witness.covers(host):
            return "does not cover it"
        idle = roster is not None and not roster.guests
        if hearing.last is None or hearing.hears or idle:
            return None
        if hearing.last.failure:
            return f"fails: {hearing.last.failure}"
        # Until then, only the one VM that it had chosen may be silent.
        lost = host in self.fallen_silent or hearing.heard_at == NEVER
        sure = lost and not hearing.awaits_listing(roster)
        return "does not hear it" if sure else None

    def health(self, now: float) -> WitnessHealth:
        heard = sum(self.hearings[host].hears for host in self._up)
        silent = sum(bool(self.silence(host)) for host in self._up)
        works = not (self.hears_nobody(now) and (silent or self.failure))
        return WitnessHealth(self.witness.name, works, heard, silent)

    def _note_answer(self, reply: Reply) -> None:
        now, since = reply.finished, self._doubted_since
        if since is not None and self.hears_nobody(now):
            self._outages.ended(now, now - since)
        self.answered_at = max(self.answered_at, reply.started)
        self._doubted_since, self.failure = None, ""

    def _plan_listing(self, host: str, now: float) -> None:
        if self.witness.SEES_GUESTS:
            hearing = self.hearings[host]
            if hearing.awaits_listing(self.rosters.of(host)):
                self.rosters.want(host, now)
            elif not hearing.hears:
                self.rosters.want(host, now + RELIST_AFTER)

    def _question(self, host: str, purpose: Purpose) -> Iterator[Question]:
        if (guests := self.guests(host, all_of_them=False)) is not None:
            yield Question(host, guests, purpose)

    def _others(self, suspects: Collection[str]) -> list[str]:
        """Choose the hosts that were heard last."""
        heard = (
            (each.hears, each.heard_at, host)
            for host, each in self.hearings.items()
            if each.heard_at > NEVER
            if host in self._up or (host in suspects and each.hears)
        )
        return [host for *_, host in heapq.nlargest(OTHERS, heard)]
