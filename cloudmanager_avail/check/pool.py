"""Putting many questions to one back end, on a few threads of its own."""

import statistics
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from cloudmanager_avail.check.questions import MARKER, Purpose, Question, Reply
from cloudmanager_avail.check.vigil import Vigil
from cloudmanager_avail.common.background import start_thread
from cloudmanager_avail.common.redaction import without_text
from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.errors import Error
from cloudmanager_avail.storage.record import Problem, Unreadable

T = TypeVar("T")
MAX_THREADS = 48
#: Asking waits while this many replies lie uncollected, to bound memory.
BACKLOG = 2000
_STALLED_AFTER = 0.1
# For quicker calls, a second thread would only compete for the interpreter.
_SLOW = 0.0005


def told(error: Exception) -> str:
    """The text of a driver's unforeseen error may quote a secret."""
    return one_line(error if isinstance(error, Error) else without_text(error))


class Pool(Generic[T]):
    """Never blocks its caller, and holds at most one thread for each host.

    One record can hang on a healthy storage, and must delay no other, so
    threads are added for stalled calls. A back end that hangs as a whole must
    pile up no threads, so that is done only while its marker answers.
    """

    def __init__(
        self,
        ask: Callable[[Question], T | None],
        deadline: float,
        at_once: int,
        no_answer: Problem = Problem.UNREACHABLE,
        has_marker: bool = False,
    ) -> None:
        self._ask, self._deadline, self._at_once = ask, deadline, at_once
        self._no_answer, self._has_marker = no_answer, has_marker
        self._lock, self._vigil = threading.Lock(), Vigil()
        #: By host, its question and since when that waits, or runs.
        self._queues: list[OrderedDict[str, tuple[Question, float]]] = [
            OrderedDict() for _ in Purpose
        ]
        self._running: dict[str, tuple[Question, float]] = {}
        self._hung: set[str] = set()
        self._ended: dict[str, Reply[T]] = {}
        self._threads = 0
        self._slow = False
        self._progress_at = self._marker_answered_at = 0.0

    def exchange(
        self, questions: Iterable[Question], now: float
    ) -> list[Reply[T]]:
        with self._lock:
            for question in questions:
                self._queue(question, now)
            if len(self._ended) >= BACKLOG:
                self._progress_at = now
            self._expire(now)
            if any(self._queues):
                self._add_threads(now)
            else:
                self._slow = False
            ended, self._ended = self._ended, {}
        return list(ended.values())

    def _queue(self, question: Question, now: float) -> None:
        host, purpose = question.host, question.purpose
        if host in self._hung:
            self._give_up(question, now, now)
        elif host in self._running or host in self._ended:
            return
        elif host == MARKER:
            self._running[MARKER] = question, now
            start_thread(self._call, question, now)
        elif not any(host in each for each in self._queues[: purpose + 1]):
            for queue in self._queues[purpose + 1 :]:
                queue.pop(host, None)
            self._queues[purpose][host] = question, now

    def _expire(self, now: float) -> None:
        def is_overdue(since: float) -> bool:
            return self._vigil.since(since, now) >= self._deadline

        self._vigil.tick(now)
        for host, (question, started) in self._running.items():
            if host not in self._hung and is_overdue(started):
                self._hung.add(host)
                self._give_up(question, started, now)
        # A long queue that moves is not a back end that hangs.
        for queue in self._queues if is_overdue(self._progress_at) else ():
            while queue and is_overdue(next(iter(queue.values()))[1]):
                self._give_up(*queue.popitem(last=False)[1], now)

    def _give_up(self, question: Question, started: float, now: float) -> None:
        detail = f"no answer within {self._deadline:g} s"
        self._ended[question.host] = Reply(
            question, started, now, None, self._no_answer, detail
        )

    def _add_threads(self, now: float) -> None:
        allowed = self._wanted_threads(now)
        waiting = sum(map(len, self._queues))
        for _ in range(min(allowed - self._threads, waiting)):
            self._threads += 1
            start_thread(self._work)

    def _wanted_threads(self, now: float) -> int:
        if not self._has_marker:
            return self._at_once
        stalled = [
            started
            for host, (_, started) in self._running.items()
            if host != MARKER and started < now - _STALLED_AFTER
        ]
        alone = sum(
            at + _STALLED_AFTER < self._marker_answered_at for at in stalled
        )
        if alone < len(stalled) and MARKER not in self._hung:
            self._queue(Question(MARKER), now)
        took = [each.finished - each.started for each in self._ended.values()]
        self._slow |= bool(stalled) or statistics.median(took or [0]) > _SLOW
        usual = self._at_once if self._slow else 1
        return min(usual + 2 * alone, MAX_THREADS)

    def _work(self) -> None:
        while True:
            with self._lock:
                queue = next(filter(None, self._queues), None)
                if queue is None or len(self._ended) >= BACKLOG:
                    self._threads -= 1
                    return
                host, (question, _) = queue.popitem(last=False)
                started = time.monotonic()
                self._running[host] = question, started
            self._call(question, started)

    def _call(self, question: Question, started: float) -> None:
        host, answer, problem, detail = question.host, None, None, ""
        try:
            answer = self._ask(question)
        except Unreadable as error:
            problem, detail = error.problem, str(error)
        except Exception as error:
            problem, detail = Problem.UNREACHABLE, told(error)
        finished = time.monotonic()
        with self._lock:
            del self._running[host]
            # A driver that gives up by itself has had no answer either.
            answered = problem is not Problem.UNREACHABLE
            if answered and host == MARKER:
                self._marker_answered_at = started
            elif answered:
                self._progress_at = finished
            if host in self._hung:
                self._hung.remove(host)
            else:
                self._ended[host] = Reply(
                    question, started, finished, answer, problem, detail
                )
