"""Reading many records from one storage, each within a deadline."""

import statistics
import threading
import time
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

from cloudmanager_avail.common.background import start_thread
from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.storage.base import StorageDriver
from cloudmanager_avail.storage.record import (
    Problem,
    Record,
    Unreadable,
    fetch,
)

# Asked for in place of a host's name. Nova has no host of this name.
MARKER = ""
MAX_THREADS = 256
_STALLED_AFTER = 0.1
# For quicker reads, a second thread would only compete for the interpreter.
_SLOW = 0.0005
# Reading waits while this many records lie uncollected, to bound memory.
BACKLOG = 2000


@dataclass(frozen=True, slots=True)
class Read:
    """What one read gave. Its times are on the monotonic clock."""

    host: str
    started: float
    finished: float
    record: Record | None = None
    problem: Problem | None = None
    detail: str = ""


class Reads(Protocol):
    def exchange(self, wanted: Iterable[str], now: float) -> list[Read]:
        """Start the wanted reads, and return those that ended since."""


class Reader:
    """Never blocks its caller, and holds at most one thread per record.

    One record can hang on a healthy storage, and must delay no other, so
    threads are added for stalled reads. A storage that hangs as a whole must
    pile up no threads, so that is done only while the marker answers.
    """

    def __init__(self, driver: StorageDriver) -> None:
        self._driver = driver
        self._timeout = driver.deadline
        self._lock = threading.Lock()
        self._queued: OrderedDict[str, float] = OrderedDict()
        self._running: dict[str, float] = {}
        self._abandoned: set[str] = set()
        self._ended: list[Read] = []
        self._threads = 0
        self._slow = False
        self._progress_at = 0.0
        self._marker_answered_at = 0.0

    def exchange(self, wanted: Iterable[str], now: float) -> list[Read]:
        with self._lock:
            for host in wanted:
                self._request(host, now)
            if len(self._ended) >= BACKLOG:
                self._progress_at = now
            self._expire(now)
            if self._queued:
                self._add_threads(now)
            else:
                self._slow = False
            ended, self._ended = self._ended, []
        return ended

    def _request(self, host: str, now: float) -> None:
        if host in self._abandoned:
            self._give_up(host, now, now)
        elif host in self._running:
            return
        elif host == MARKER:
            self._running[MARKER] = now
            start_thread(self._read, MARKER, now)
        else:
            self._queued.setdefault(host, now)

    def _expire(self, now: float) -> None:
        limit = now - self._timeout
        for host, started in self._running.items():
            if started <= limit and host not in self._abandoned:
                self._abandoned.add(host)
                self._give_up(host, started, now)
        # A long queue that moves is not a hung storage.
        while self._queued and self._progress_at <= limit:
            host, asked = next(iter(self._queued.items()))
            if asked > limit:
                break
            del self._queued[host]
            self._give_up(host, asked, now)

    def _give_up(self, host: str, started: float, now: float) -> None:
        detail = f"no answer within {self._timeout:g} s"
        self._ended.append(
            Read(host, started, now, None, self._driver.NO_ANSWER, detail)
        )

    def _add_threads(self, now: float) -> None:
        starts = [at for host, at in self._running.items() if host != MARKER]
        stalled = [at for at in starts if at < now - _STALLED_AFTER]
        alone = sum(
            at + _STALLED_AFTER < self._marker_answered_at for at in stalled
        )
        if alone < len(stalled) and MARKER not in self._abandoned:
            self._request(MARKER, now)
        took = [read.finished - read.started for read in self._ended]
        self._slow |= bool(stalled) or statistics.median(took or [0]) > _SLOW
        base = self._driver.READS_AT_ONCE if self._slow else 1
        allowed = min(base + 2 * alone, MAX_THREADS)
        for _ in range(min(allowed - self._threads, len(self._queued))):
            self._threads += 1
            start_thread(self._work)

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._queued or len(self._ended) >= BACKLOG:
                    self._threads -= 1
                    return
                host, _ = self._queued.popitem(last=False)
                started = self._running[host] = time.monotonic()
            self._read(host, started)

    def _read(self, host: str, started: float) -> None:
        record, problem, detail = None, None, ""
        try:
            if host == MARKER:
                self._driver.check_marker()
            else:
                record = fetch(self._driver.read, host)
        except Unreadable as error:
            problem, detail = error.problem, str(error)
        except Exception as error:
            problem, detail = Problem.UNREACHABLE, one_line(repr(error))
        finished = time.monotonic()
        with self._lock:
            del self._running[host]
            # A driver that gives up by itself has had no answer either.
            answered = problem is not Problem.UNREACHABLE
            if answered and host == MARKER:
                self._marker_answered_at = started
            elif answered:
                self._progress_at = finished
            if host in self._abandoned:
                self._abandoned.remove(host)
            else:
                self._ended.append(
                    Read(host, started, finished, record, problem, detail)
                )
