"""One call on a storage, for a command that must not hang with it."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from cloudmanager_avail.common.background import EXECUTOR
from cloudmanager_avail.storage.record import Problem, Unreadable

T = TypeVar("T")


def within(timeout: float, work: Callable[[Path], T], root: Path) -> T:
    """Return `work(root)`, or raise Unreadable."""
    future = EXECUTOR.submit(work, root)
    try:
        return future.result(timeout)
    except OSError as error:
        if future.done() and error.strerror:
            detail = f"{error.filename or root}: {error.strerror}"
            raise Unreadable(Problem.IO_ERROR, detail) from None
        detail = f"{root}: no answer within {timeout:g} s"
        raise Unreadable(Problem.HUNG, detail) from None
