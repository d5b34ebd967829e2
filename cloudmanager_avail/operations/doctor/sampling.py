"""Watching a storage's records for long enough to say how they behave."""

import time
from collections.abc import Collection
from dataclasses import dataclass, field

from cloudmanager_avail.check.record_history import NEVER, RecordHistory
from cloudmanager_avail.storage import deadline
from cloudmanager_avail.storage.base import StorageDriver
from cloudmanager_avail.storage.reader import MARKER, Read, Reader
from cloudmanager_avail.storage.record import Record, Unreadable
from cloudmanager_avail.storage.sections import Storage

# Two agents that write almost in step show only to a fast reader.
_READ_EVERY = 0.03


@dataclass
class Sample:
    """One host's record on one storage."""

    record: Record | None = None
    #: Why the last read failed.
    detail: str = ""
    history: RecordHistory = field(default_factory=RecordHistory)
    first_read_at: float | None = None

    def add(self, read: Read) -> None:
        self.history.add(read)
        self.record, self.detail = read.record or self.record, read.detail
        if self.first_read_at is None:
            self.first_read_at = read.finished

    @property
    def advances(self) -> bool:
        return self.history.written_after > NEVER

    def is_enough(self, thorough: bool) -> bool:
        if self.advances and self.first_read_at is not None:
            watched = self.history.read_at - self.first_read_at
            return not thorough or watched > 2.5 * self.history.interval
        return self.history.settled


@dataclass
class StorageSample:
    storage: Storage
    driver: StorageDriver
    #: Why the storage cannot be read at all.
    problem: str = ""
    #: What the storage says of itself.
    complaints: str = ""
    #: Records under names that were not asked for, by their short names.
    strangers: dict[str, str] = field(default_factory=dict)
    hosts: dict[str, Sample] = field(default_factory=dict)


def sample(
    storage: Storage, hosts: Collection[str], thorough: bool
) -> StorageSample:
    driver = storage.open()
    try:
        names = deadline.within(driver, driver.hosts)
        complaints = deadline.within(driver, driver.complaints)
    except Unreadable as error:
        return StorageSample(storage, driver, str(error))
    others = set(names) - {host.lower() for host in hosts}
    strangers = {name.partition(".")[0]: name for name in sorted(others)}
    samples = watch(driver, [h for h in hosts if h in storage.hosts], thorough)
    return StorageSample(storage, driver, "", complaints, strangers, samples)


def watch(
    driver: StorageDriver, hosts: Collection[str], thorough: bool
) -> dict[str, Sample]:
    samples = {host: Sample() for host in hosts}
    reader, wanted = Reader(driver), set(samples)
    while wanted:
        for read in reader.exchange(wanted, time.monotonic()):
            if read.host != MARKER:
                samples[read.host].add(read)
                if samples[read.host].is_enough(thorough):
                    wanted.discard(read.host)
        time.sleep(_READ_EVERY)
    return samples
