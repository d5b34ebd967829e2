"""Blocking calls, kept off the event loop and out of the way of exit."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")


def start_thread(work: Callable[..., object], *args: object) -> None:
    """Run on a daemon thread: a pool's stuck worker would block exit."""
    threading.Thread(target=work, args=args, daemon=True).start()


class DaemonExecutor(ThreadPoolExecutor):
    """A daemon thread for each call. Callers bound how many run at once."""

    def submit(
        self, fn: Callable[..., T], /, *args: Any, **kwargs: Any
    ) -> Future[T]:
        future: Future[T] = Future()

        def work() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(fn(*args, **kwargs))
                except Exception as error:
                    future.set_exception(error)

        start_thread(work)
        return future


EXECUTOR = DaemonExecutor()


async def call(work: Callable[..., T], *args: object) -> T:
    loop = asyncio.get_running_loop()
    return await loop.run_in_executor(EXECUTOR, work, *args)


async def together(*work: Coroutine[Any, Any, Any]) -> list[Any]:
    """Like gather, but the first error stops the others."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(each) for each in work]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [task.result() for task in tasks]


def now() -> float:
    """The event loop's clock: monotonic, or virtual under simulation."""
    return asyncio.get_running_loop().time()
