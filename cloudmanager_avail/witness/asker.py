"""Putting many questions to one witness, on a few threads of its own."""

import enum
import threading
import time
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from cloudmanager_avail.common.background import start_thread
from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.errors import Error
from cloudmanager_avail.witness.base import Answer, Guest, Witness


class Purpose(enum.IntEnum):
    """The lowest is asked first."""

    #: To show that the witness still hears others.
    TESTIMONY = 0
    CHECK = 1
    PATROL = 2


@dataclass(frozen=True, slots=True)
class Question:
    host: str
    guests: Sequence[Guest]
    purpose: Purpose


@dataclass(frozen=True, slots=True, eq=False)
class Reply:
    """Its times are on the monotonic clock."""

    question: Question
    started: float
    finished: float
    #: None if the witness failed, and then `failure` says how.
    answer: Answer | None
    failure: str = ""


class Asks(Protocol):
    def exchange(
        self, questions: Iterable[Question], now: float
    ) -> list[Reply]:
        """Start the questions, and return the replies that came since.

        A host has one question at a time. Another one is dropped, unless it
        is more urgent than one that still waits.
        """


class Asker:
    """Never blocks its caller, whatever the witness does."""

    def __init__(self, witness: Witness) -> None:
        self._witness = witness
        self._lock = threading.Lock()
        self._queues: list[OrderedDict[str, Question]] = [
            OrderedDict() for _ in Purpose
        ]
        self._running: dict[str, tuple[Question, float]] = {}
        self._hung: set[str] = set()
        self._ended: dict[str, Reply] = {}
        self._threads = 0

    def exchange(
        self, questions: Iterable[Question], now: float
    ) -> list[Reply]:
        with self._lock:
            for question in questions:
                self._queue(question, now)
            self._expire(now)
            room = self._witness.AT_ONCE - self._threads
            for _ in range(min(room, sum(map(len, self._queues)))):
                start_thread(self._work)
                self._threads += 1
            ended, self._ended = self._ended, {}
        return list(ended.values())

    def _queue(self, question: Question, now: float) -> None:
        host, purpose = question.host, question.purpose
        if host in self._hung:
            self._give_up(question, now, now)
        elif not (
            host in self._running
            or host in self._ended
            or any(host in queue for queue in self._queues[:purpose])
        ):
            for queue in self._queues[purpose + 1 :]:
                queue.pop(host, None)
            self._queues[purpose][host] = question

    def _expire(self, now: float) -> None:
        for host, (question, started) in self._running.items():
            late = now - started > self._witness.deadline
            if late and host not in self._hung:
                self._hung.add(host)
                self._give_up(question, started, now)
        if len(self._hung) >= self._witness.AT_ONCE:
            while waiting := self._next():
                self._give_up(waiting, now, now)

    def _give_up(self, question: Question, started: float, now: float) -> None:
        text = f"it has hung for over {self._witness.deadline:g} s"
        self._ended[question.host] = Reply(question, started, now, None, text)

    def _next(self) -> Question | None:
        for queue in filter(None, self._queues):
            return queue.popitem(last=False)[1]
        return None

    def _work(self) -> None:
        while True:
            with self._lock:
                if not (question := self._next()):
                    self._threads -= 1
                    return
                host, started = question.host, time.monotonic()
                self._running[host] = question, started
            reply = self._ask(question, started)
            with self._lock:
                del self._running[host]
                if host in self._hung:
                    self._hung.remove(host)
                else:
                    self._ended[host] = reply

    def _ask(self, question: Question, started: float) -> Reply:
        answer, failure = None, ""
        try:
            given = self._witness.ask(question.host, question.guests)
            # A malformed answer must fail here, and not in the check.
            answer = Answer(
                bool(given.host),
                dict(given.running),
                frozenset(given.silent),
                frozenset(given.stopped),
            )
        except Exception as error:
            foreseen = isinstance(error, Error)
            failure = one_line(error if foreseen else repr(error))
        return Reply(question, started, time.monotonic(), answer, failure)
