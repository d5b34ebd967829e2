"""The scheduler: what each back end is asked, and when.

A back end is a storage, or any other witness. It is asked about each suspect
as that host's line wants, about each running host slowly, and about a few of
those quickly while somebody's silence is in doubt.
"""

import abc
import heapq
import logging
import math
from collections.abc import Iterable, Iterator, Set
from fractions import Fraction
from typing import Generic, Protocol, TypeVar

from cloudmanager_avail.check.base import Hearing, Suspect
from cloudmanager_avail.check.questions import Asks, Purpose, Question, Reply
from cloudmanager_avail.check.vigil import Vigil
from cloudmanager_avail.model.settings import CheckSettings

LOG = logging.getLogger(__name__)
T = TypeVar("T")
NEVER = -math.inf
#: VMs count as without their disks once two answers this far apart agree. By
#: then Nova has noticed one that has merely crashed.
IMPAIRED_FOR = 15


class Line(Protocol[T]):
    """One back end's questions about one suspect."""

    #: Its next question is due at once, if the last one began before this.
    look_after: float

    def question(self, now: float) -> Question | None: ...

    def add(self, reply: Reply[T]) -> None: ...

    def has_looked(self, since: float) -> bool: ...

    def hears_after(self, since: float) -> bool | None: ...


class Patrol(abc.ABC, Generic[T]):
    sees_guests = True

    def __init__(
        self, witness: str, pool: Asks[T], settings: CheckSettings
    ) -> None:
        self.witness, self.settings = witness, settings
        self.lines: dict[str, Line[T]] = {}
        #: The hosts that it covers, and that are known to run.
        self.running: Set[str] = frozenset()
        #: The hosts that it heard when it last asked.
        self.heard: set[str] = set()
        #: Those that it has ceased to hear, each with its `heard_until`.
        self.fallen_silent: dict[str, float] = {}
        self.out_of_turn: list[str] = []
        #: The hosts of which it may show something new. Its reader empties it.
        self.newly_shown: set[str] = set()
        self._pool, self._vigil = pool, Vigil()
        self._rota: list[tuple[float, str]] = []
        self._on_rota: set[str] = set()
        self._doubted_since: float | None = None
        self._others_due = NEVER
        #: The end and the length of each outage that may still matter.
        self._outages: list[tuple[float, float]] = []

    @property
    def period(self) -> float:
        """How often others are asked while a silence is in doubt."""
        return min(self.settings.delay, 1.0)

    def instance_rate(self, suspect: Suspect) -> Fraction:
        own = suspect.instance_rate
        return self.settings.instance_rate if own is None else own

    def expect(self, running: Set[str], now: float) -> None:
        self.running = set(filter(self.covers, running))
        for host in sorted(self.running - self._on_rota):
            self._on_rota.add(host)
            heapq.heappush(self._rota, (now, host))

    def look(self, host: str, since: float) -> None:
        if line := self.lines.get(host):
            line.look_after = max(line.look_after, since)
        elif self.covers(host) and self._asked_at(host) < since:
            self.out_of_turn.append(host)

    def step(self, now: float) -> None:
        """Put the questions that are due, and take the replies that came."""
        self._vigil.tick(now)
        questions = [each.question(now) for each in self.lines.values()]
        questions += (self._question(*due) for due in self._due(now))
        for reply in self._pool.exchange(filter(None, questions), now):
            self._add(reply)
            if line := self.lines.get(reply.question.host):
                line.add(reply)

    def doubt(self, now: float) -> None:
        """Someone is silent, so see that others are still heard."""
        if self._doubted_since is None:
            self._doubted_since = now

    def recovering(self, now: float) -> bool:
        """Whether it is back from an outage, but maybe not all its clients.

        Clients double their wait after each failed try. So the last of them
        can stay away for as long again, while the first is back already.
        """
        return bool(self._outages) and any(
            now < ended + min(lasted, self.settings.blind_grace)
            for ended, lasted in self._outages
        )

    def _outage_ended(self, now: float, began: float) -> None:
        if not self.recovering(now):
            self._outages.clear()
        self._outages.append((now, now - began))

    def _hears_another(self, host: str) -> bool:
        return any(
            each != host and each in self.running for each in self.heard
        )

    def _due(self, now: float) -> Iterator[tuple[str, Purpose]]:
        if self._doubted_since is not None and now >= self._others_due:
            self._others_due = now + self.period
            yield from ((host, Purpose.TESTIMONY) for host in self._others())
        while self.out_of_turn:
            yield self.out_of_turn.pop(), Purpose.PATROL
        while self._rota and self._rota[0][0] <= now:
            _, host = heapq.heappop(self._rota)
            if host in self.running:
                heapq.heappush(self._rota, (now + self._pace(host), host))
                yield host, Purpose.PATROL
            else:
                self._on_rota.remove(host)

    def _pace(self, host: str) -> float:
        return self.settings.patrol_interval

    @abc.abstractmethod
    def _question(self, host: str, purpose: Purpose) -> Question | None:
        """Return None if there is nothing to ask."""

    @abc.abstractmethod
    def _asked_at(self, host: str) -> float:
        """Return when the last question began that has had its reply."""

    @abc.abstractmethod
    def covers(self, host: str) -> bool: ...

    @abc.abstractmethod
    def hearing(self, host: str, now: float) -> Hearing: ...

    @abc.abstractmethod
    def trouble(self, host: str) -> tuple[str, str] | None:
        """Return why it gives no opinion on an up host: a word, a phrase."""

    @abc.abstractmethod
    def _others(self) -> Iterable[str]:
        """Choose the hosts whose answers would show that it works."""

    @abc.abstractmethod
    def _add(self, reply: Reply[T]) -> None: ...
