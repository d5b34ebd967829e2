"""An event loop whose time passes only when everything on it waits."""

import asyncio
import math
import selectors
from collections.abc import Callable
from typing import Any


class VirtualLoop(asyncio.SelectorEventLoop):
    """Blocking calls run at once, and answer after the time they `spend`."""

    def __init__(self, resolution: float = 0.05) -> None:
        loop = self

        class Skipper(selectors.SelectSelector):
            def select(self, timeout: float | None = None) -> list[Any]:
                if timeout is None:
                    raise RuntimeError("everything waits for something else")
                if timeout:
                    steps = math.ceil(timeout / resolution - 1e-6)
                    loop._now += max(steps * resolution, timeout)
                return []

        self._now = 0.0
        #: How long the present blocking call has taken so far.
        self.spent = 0.0
        super().__init__(Skipper())

    def time(self) -> float:
        return self._now

    def spend(self, seconds: float) -> None:
        """Make the present blocking call take that much longer."""
        self.spent += seconds

    def run_in_executor(  # type: ignore[override]
        self, executor: Any, func: Callable[..., Any], *args: Any
    ) -> asyncio.Future[Any]:
        future = self.create_future()
        self.spent = 0
        settle: Callable[[Any], None] = future.set_result
        try:
            outcome = func(*args)
        except Exception as error:
            settle, outcome = future.set_exception, error

        def answer() -> None:
            if not future.done():
                settle(outcome)

        self.call_later(self.spent, answer)
        return future
