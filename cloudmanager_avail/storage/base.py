"""The interface of a storage driver."""

import abc
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from oslo_config import cfg

from cloudmanager_avail.storage.record import MAX_BYTES as MAX_BYTES
from cloudmanager_avail.storage.record import Problem as Problem
from cloudmanager_avail.storage.record import Unreadable as Unreadable


@dataclass(frozen=True)
class Section:
    """One [storage:NAME] section, as this machine uses it."""

    name: str
    #: The values of the driver's own OPTS.
    options: Mapping[str, Any]
    #: Whether the agent uses it, and not a controller or a command.
    for_agent: bool
    #: The operator's ``read_timeout``, in seconds.
    timeout: float


class StorageDriver(abc.ABC):
    """Loaded from the entry point namespace cloudmanager.storage.

    A storage holds a marker, and the bytes of one record for each host, whose
    name it takes in any letter case. Several threads call one object at once.
    A call may block, and raises Unreadable, naming the cause, when it fails.
    """

    #: Options beyond ``driver`` and ``hosts`` of a [storage:NAME] section.
    OPTS: ClassVar[Sequence[cfg.Opt]] = ()
    #: How many reads may be under way while the storage is healthy.
    READS_AT_ONCE: ClassVar[int] = 4
    #: What a call that does not return means. ``UNREACHABLE`` is for a
    #: storage on which a writer's death cannot block a reader.
    NO_ANSWER: ClassVar[Problem] = Problem.HUNG

    def __init__(self, section: Section) -> None:
        """Do no I/O here. Raise ConfigError if a library is missing."""
        self.section = section

    @classmethod  # noqa: B027
    def validate(cls, section: Section) -> None:
        """Raise ValueError("option: what is wrong") for a bad section."""

    @property
    def deadline(self) -> float:
        """After how many seconds a caller gives a call up."""
        return self.section.timeout

    @property
    @abc.abstractmethod
    def location(self) -> str:
        """Where the records are, for messages. It holds no secret."""

    @property
    @abc.abstractmethod
    def how_to_read(self) -> str:
        """A sentence that tells the operator how to make it readable."""

    @property
    @abc.abstractmethod
    def how_to_write(self) -> str:
        """A sentence that tells the operator how to let the agents write."""

    @abc.abstractmethod
    def initialise(self) -> bool:
        """Create the marker. Return False if it was there."""

    @abc.abstractmethod
    def check_marker(self) -> None:
        """Ask the storage, not a cache. No marker is ``UNMOUNTED``."""

    @abc.abstractmethod
    def hosts(self) -> list[str]:
        """Return the hosts that have a record, in lower case."""

    @abc.abstractmethod
    def read(self, host: str) -> bytes:
        """Return the newest bytes, from no cache.

        No record is ``MISSING``, unless there is no marker either. More than
        ``MAX_BYTES`` is ``TOO_LARGE``.
        """

    @abc.abstractmethod
    def write(self, host: str, data: bytes) -> None:
        """Replace the record durably. Write nothing where no marker was."""

    def why_unwritable(self, host: str) -> str | None:
        """Say what would make `write` fail, and change nothing."""
        return None

    def complaints(self) -> str:
        """Return what the storage says of itself, if that may stop I/O."""
        return ""
