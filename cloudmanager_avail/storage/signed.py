"""Wrappers round any storage driver: one signs, and one verifies."""

import contextlib
import dataclasses
import threading
import time
from dataclasses import dataclass

from cloudmanager_avail.conf.signing import SigningSettings
from cloudmanager_avail.storage import record, signature
from cloudmanager_avail.storage.base import Problem, StorageDriver, Unreadable
from cloudmanager_avail.storage.key_files import KeyFile
from cloudmanager_avail.storage.replay import Succession
from cloudmanager_avail.storage.signature import SERIALS_PER_SECOND, Stamp


class _Wrapper(StorageDriver):
    def __init__(self, driver: StorageDriver, key_file: KeyFile) -> None:
        super().__init__(driver.section)
        self._driver = driver
        self.key_file = key_file
        self.READS_AT_ONCE = driver.READS_AT_ONCE  # type: ignore[misc]
        self.NO_ANSWER = driver.NO_ANSWER  # type: ignore[misc]

    @property
    def deadline(self) -> float:
        return self._driver.deadline

    @property
    def location(self) -> str:
        return self._driver.location

    @property
    def how_to_read(self) -> str:
        return self._driver.how_to_read

    @property
    def how_to_write(self) -> str:
        return self._driver.how_to_write

    def initialise(self) -> bool:
        return self._driver.initialise()

    def check_marker(self) -> None:
        self._driver.check_marker()

    def hosts(self) -> list[str]:
        return self._driver.hosts()

    def write(self, host: str, data: bytes) -> None:
        self._driver.write(host, data)

    def why_unwritable(self, host: str) -> str | None:
        return self._driver.why_unwritable(host)

    def complaints(self) -> str:
        return self._driver.complaints()


class Stamps:
    """One agent's stamps, for all its storages.

    The serial starts at the time of day, or after the records that the agent
    finds if that is later. From there it follows the monotonic clock.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._origin = int(time.time() * SERIALS_PER_SECOND) - _ticks()
        self._last = 0

    def saw(self, stamp: Stamp) -> None:
        with self._lock:
            self._origin = max(self._origin, stamp.serial + 1 - _ticks())

    def next(self) -> Stamp:
        with self._lock:
            self._last = max(self._last + 1, self._origin + _ticks())
            return Stamp(self._last, int(time.time()))


def _ticks() -> int:
    return int(time.monotonic() * SERIALS_PER_SECOND)


class Signing(_Wrapper):
    """The agent's side. The agent reads its record before each write."""

    def __init__(
        self, driver: StorageDriver, key_file: KeyFile, stamps: Stamps
    ) -> None:
        super().__init__(driver, key_file)
        self._stamps = stamps
        self._signed = 0

    def read(self, host: str) -> bytes:
        """Verify, or a forger could make the agent sign "contested"."""
        data, keys = self._driver.read(host), self.key_file.keys
        _, stamp = signature.verify(data, self.section.name, keys)
        if stamp.serial < self._signed:
            detail = "the record is older than the last one signed"
            raise Unreadable(Problem.REPLAYED, detail)
        self._stamps.saw(stamp)
        return data

    def write(self, host: str, data: bytes) -> None:
        stamp, keys = self._stamps.next(), self.key_file.keys
        self._signed = stamp.serial
        signed = signature.sign(data, self.section.name, stamp, keys)
        self._driver.write(host, signed)


@dataclass(slots=True)
class Standing:
    """What the signatures of one host on one storage have shown."""

    succession: Succession
    #: The id of the newest key in the last record with a valid signature.
    key: str | None = None
    #: The last reason to refuse a record, and how to say it.
    problem: Problem | None = None
    detail: str = ""


class Verifying(_Wrapper):
    """The controller's side. It refuses only for the required hosts."""

    def __init__(
        self,
        driver: StorageDriver,
        key_file: KeyFile,
        settings: SigningSettings,
    ) -> None:
        super().__init__(driver, key_file)
        self.settings = settings
        self._standings: dict[str, Standing] = {}

    def standing(self, host: str) -> Standing:
        name = host.lower()
        if name not in self._standings:
            succession = Succession(self.settings.clock_tolerance)
            self._standings[name] = Standing(succession)
        return self._standings[name]

    def read(self, host: str) -> bytes:
        started = time.monotonic()
        data = self._driver.read(host)
        if host not in self.settings.required_hosts:
            with contextlib.suppress(Unreadable):
                self._verify(host, data, started)
        elif not self._verify(host, data, started):
            return _out_of_date(data, host)
        return data

    def _verify(self, host: str, data: bytes, started: float) -> bool:
        """Return whether the record is timely, or raise Unreadable."""
        standing = self.standing(host)
        keys = (master.derive(host) for master in self.key_file.keys)
        try:
            key, stamp = signature.verify(data, self.section.name, keys)
            standing.key = key.id
            return standing.succession.take(
                stamp, started, time.monotonic(), time.time()
            )
        except Unreadable as error:
            if error.problem is not Problem.TORN:
                standing.problem, standing.detail = error.problem, str(error)
            raise


def _out_of_date(data: bytes, host: str) -> bytes:
    """It may be a replay, so it vouches for no boot and no watchdog."""
    found = record.decode(data, host)
    return record.encode(dataclasses.replace(found, boot=None, watchdog=None))
