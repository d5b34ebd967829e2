"""What a back end is asked, and what comes back."""

import enum
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, TypeVar

from cloudmanager_avail.model.cloud import Guest
from cloudmanager_avail.storage.record import Problem

T = TypeVar("T")
#: Asked about in place of a host. Nova has no host of this name.
MARKER = ""


class Purpose(enum.IntEnum):
    """The lowest is asked first."""

    #: To show that the back end still hears others.
    TESTIMONY = 0
    CHECK = 1
    PATROL = 2
    #: About one evacuated VM, whose id then stands in place of the host.
    SIGHT = 3


class Question(NamedTuple):
    host: str
    guests: Sequence[Guest] = ()
    purpose: Purpose = Purpose.CHECK
    #: For a sight, the VM's host.
    on: str = ""


@dataclass(slots=True, eq=False)
class Reply(Generic[T]):
    """Its times are on the monotonic clock."""

    question: Question
    started: float
    finished: float
    #: None if the call failed, and then the other two say how.
    answer: T | None = None
    problem: Problem | None = None
    detail: str = ""


class Asks(Protocol[T]):
    def exchange(
        self, questions: Iterable[Question], now: float
    ) -> list[Reply[T]]:
        """Start the questions, and return the replies that came since.

        A host has one question at a time. Another one is dropped, unless it
        is more urgent than one that still waits.
        """
