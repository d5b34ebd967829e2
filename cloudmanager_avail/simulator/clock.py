"""An event loop whose time passes only when everything on it waits.

Its turns use no sockets, threads or context variables, which makes them
several times cheaper than asyncio's own. They all take place within one turn
of asyncio's loop, since only that may call itself the running one. An error
in a callback ends the run, where asyncio would log it.
"""

import asyncio
import heapq
import logging
import math
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

T = TypeVar("T")
LOG = logging.getLogger(__name__)
# Tasks, futures and timeouts ask only for this part of its interface.
_Loop: Any = asyncio.SelectorEventLoop
# Sums of seconds are not exact.
_ROUNDING = 1e-9


class _Call:
    __slots__ = ("args", "work")

    def __init__(self, work: Callable[..., Any], args: tuple[Any, ...]):
        self.work: Callable[..., Any] | None = work
        self.args = args

    def cancel(self) -> None:
        self.work, self.args = None, ()


class VirtualLoop(_Loop):  # type: ignore[misc]
    """Blocking calls run at once, and answer after the time they `spend`."""

    def __init__(self, resolution: float = 0.05) -> None:
        super().__init__()
        self.set_debug(False)
        #: How long the present blocking call has taken so far.
        self.spent = 0.0
        #: Gives the step by which time moves on at present.
        self.resolution: Callable[[], float] = lambda: resolution
        self._now = 0.0
        self._due: deque[_Call] = deque()
        # The calls of one moment share a list, and run in the order given.
        self._timers: dict[float, list[_Call]] = {}
        self._moments: list[float] = []

    def time(self) -> float:
        return self._now

    def spend(self, seconds: float) -> None:
        """Make the present blocking call take that much longer."""
        self.spent += seconds

    async def run_in_executor(
        self, executor: Any, work: Callable[..., Any], *args: Any
    ) -> Any:
        self.spent = 0
        try:
            outcome = work(*args)
        except Exception:
            await asyncio.sleep(self.spent)
            raise
        # Even after no time, others may run or cancel the caller meanwhile.
        await asyncio.sleep(self.spent)
        return outcome

    def run_until_complete(self, work: Awaitable[T]) -> T:
        future = asyncio.ensure_future(work, loop=self)
        errors: list[BaseException] = []

        def turn() -> None:
            try:
                self._run_until(future)
            except BaseException as error:
                errors.append(error)

        super().call_soon(turn)
        self.stop()
        self.run_forever()
        if errors:
            raise errors[0]
        return future.result()

    def call_soon(
        self, work: Callable[..., Any], *args: Any, context: Any = None
    ) -> _Call:
        self._due.append(call := _Call(work, args))
        return call

    def call_later(
        self,
        delay: float,
        work: Callable[..., Any],
        *args: Any,
        context: Any = None,
    ) -> _Call:
        return self._add(self._now + delay, _Call(work, args))

    def call_at(
        self,
        when: float,
        work: Callable[..., Any],
        *args: Any,
        context: Any = None,
    ) -> _Call:
        return self._add(when, _Call(work, args))

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        LOG.error(context["message"], exc_info=context.get("exception"))

    def close(self) -> None:
        super().close()
        for pending in (self._due, self._timers, self._moments):
            pending.clear()

    def _add(self, when: float, call: _Call) -> _Call:
        if calls := self._timers.get(when):
            calls.append(call)
        else:
            self._timers[when] = [call]
            heapq.heappush(self._moments, when)
        return call

    def _run_until(self, future: asyncio.Future[Any]) -> None:
        ready, timers, moments = self._due, self._timers, self._moments
        while not future.done():
            if not ready:
                self._skip_to_next_timer()
            while moments and moments[0] < self._now + _ROUNDING:
                ready += timers.pop(heapq.heappop(moments))
            for _ in range(len(ready)):
                call = ready.popleft()
                if call.work:
                    call.work(*call.args)

    def _skip_to_next_timer(self) -> None:
        timers, moments = self._timers, self._moments
        while moments:
            for call in timers[moments[0]]:
                if call.work:
                    wait = max(moments[0] - self._now, 0)
                    step = self.resolution()
                    self._now += max(
                        math.ceil(wait / step - 1e-6) * step, wait
                    )
                    return
            del timers[heapq.heappop(moments)]
        raise RuntimeError("everything waits for something else")
