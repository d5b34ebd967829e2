"""The IP addresses of devices' names, looked up in the background."""

import contextlib
import socket
import threading
import time
from collections import deque
from collections.abc import Iterable

from cloudmanager_avail.common.background import start_thread
from cloudmanager_avail.power.outlets import spelling

_THREADS = 16
_FRESH_FOR = 60


class Resolver:
    """Remembers each name's last answer, also while the resolver is down."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._addresses: dict[str, list[str]] = {}
        self._due: dict[str, float] = {}
        self._waiting: deque[str] = deque()
        #: When each name that is waiting or under way was asked for.
        self._asked: dict[str, float] = {}
        self._failed: set[str] = set()
        self._threads = 0

    def addresses(
        self, names: Iterable[str], patience: float
    ) -> dict[str, list[str]]:
        """Return what is known, once each look-up has had `patience`.

        One that failed last time is not waited for. So a dead resolver
        delays the first callers, and not each in turn.
        """
        with self._changed:
            now = time.monotonic()
            for name in names:
                if name not in self._asked and self._due.get(name, now) <= now:
                    self._asked[name] = now
                    self._waiting.append(name)
            for _ in range(min(_THREADS - self._threads, len(self._waiting))):
                start_thread(self._work)
                self._threads += 1
            if awaited := self._asked.keys() - self._failed:
                left = max(self._asked[x] for x in awaited) + patience - now
                self._changed.wait_for(self._settled, left)
            return dict(self._addresses)

    def _settled(self) -> bool:
        return self._asked.keys() <= self._failed

    def _work(self) -> None:
        while name := self._next():
            found = []
            with contextlib.suppress(OSError, ValueError):
                answer = socket.getaddrinfo(name, None, type=socket.SOCK_DGRAM)
                found = [spelling(str(each[4][0])) for each in answer]
            with self._changed:
                if found:
                    self._addresses[name] = found
                    self._failed.discard(name)
                else:
                    self._failed.add(name)
                self._due[name] = time.monotonic() + _FRESH_FOR
                del self._asked[name]
                self._changed.notify_all()

    def _next(self) -> str | None:
        with self._changed:
            if self._waiting:
                return self._waiting.popleft()
            self._threads -= 1
            return None
