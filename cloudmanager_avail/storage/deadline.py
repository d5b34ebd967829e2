"""One call on a storage, for a command that must not hang with it."""

from collections.abc import Callable
from typing import TypeVar

from cloudmanager_avail.common.background import EXECUTOR
from cloudmanager_avail.storage.base import Problem, StorageDriver, Unreadable

T = TypeVar("T")


def within(driver: StorageDriver, work: Callable[[], T]) -> T:
    """Return what `work` does within the deadline, or raise Unreadable."""
    future, place = EXECUTOR.submit(work), driver.location
    try:
        return future.result(driver.deadline)
    except OSError as error:
        if future.done() and error.strerror:
            detail = f"{error.filename or place}: {error.strerror}"
            raise Unreadable(Problem.IO_ERROR, detail) from None
        detail = f"{place}: no answer within {driver.deadline:g} s"
        raise Unreadable(driver.NO_ANSWER, detail) from None
