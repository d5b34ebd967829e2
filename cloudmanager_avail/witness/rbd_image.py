"""Asking whether the process that holds an RBD image's lock still lives."""

import enum
import math
import struct
import time
from collections.abc import Iterable
from concurrent import futures
from pathlib import Path
from typing import NamedTuple

from cloudmanager_avail.common.background import EXECUTOR
from cloudmanager_avail.errors import Error
from cloudmanager_avail.storage.ceph import DIAGNOSIS_TIME, Pool
from cloudmanager_avail.storage.record import Unreadable
from cloudmanager_avail.witness import rbd_lock
from cloudmanager_avail.witness.notifier import Notifier, Replies

# A request of a kind that does not exist, which a watcher only acknowledges.
# An empty message would make QEMU read the image's header anew.
_PING = struct.pack("<BBII", 1, 1, 4, 0x7FFFFFFF)
#: After an outage, a QEMU may wait up to 15 s to connect to the OSD again.
SETTLING_TIME = 20
MOST_REMEMBERED = 200_000
_SLOW = "Ceph is too slow to tell whether a VM answers"


class Image(NamedTuple):
    pool: str
    name: str
    header: str


class State(enum.Enum):
    RUNNING = enum.auto()
    SILENT = enum.auto()
    #: The holder is silent, and some other watcher answers.
    HOLDER_SILENT = enum.auto()
    CLOSED = enum.auto()
    UNCLEAR = enum.auto()


class Seen(NamedTuple):
    state: State
    holder: int | None = None


class Images:
    """Its calls raise Error when Ceph fails."""

    def __init__(
        self, conf: Path, user: str, pools: Iterable[str], timeout: float
    ) -> None:
        #: Ceph cuts the fraction off, and takes 0 for 30 s.
        self.timeout = math.ceil(timeout)
        patience = self.timeout + 1
        #: How long a request may take to fail, and to say why.
        self.failure_time = patience + DIAGNOSIS_TIME
        self._pools = {
            name: Pool(conf, user, name, "", patience) for name in pools
        }
        self._notifier = Notifier(conf, user, patience)
        #: When Ceph last failed to serve each image, by its pool and name.
        self._failed: dict[tuple[str, str], float] = {}

    def find(self, pool: str, name: str) -> Image | None:
        try:
            data = self._pools[pool].call(lambda io: io.read(f"rbd_id.{name}"))
        except FileNotFoundError:
            return None
        except Unreadable as error:
            raise self._failure(pool, name, error) from None
        # The id follows its length.
        identity = data[4:].decode(errors="replace")
        return Image(pool, name, f"rbd_header.{identity}")

    def ask(self, image: Image) -> Seen:
        try:
            seen = self._ask(image)
        except FileNotFoundError:
            return Seen(State.UNCLEAR)
        except Unreadable as error:
            raise self._failure(image.pool, image.name, error) from None
        failed = self._failed.get((image.pool, image.name), -math.inf)
        settled = time.monotonic() > failed + SETTLING_TIME
        if not settled and seen.state is not State.RUNNING:
            raise Error("Ceph has just failed, and VMs may still reconnect")
        return seen

    def _failure(self, pool: str, name: str, error: Unreadable) -> Error:
        if len(self._failed) > MOST_REMEMBERED:
            self._failed.clear()
        self._failed[pool, name] = time.monotonic()
        return Error(f"pool {pool}: {error}")

    def _ask(self, image: Image) -> Seen:
        lock = self._lock(image)
        if not lock.automatic:
            return Seen(State.UNCLEAR)
        replies, later = self._notify(image, lock.holder)
        if lock.holder in replies.clients:
            return Seen(State.RUNNING, lock.holder)
        if lock != (later or self._lock(image)):
            return Seen(State.UNCLEAR)
        if lock.holder is None:
            watched = replies.clients or replies.timed_out
            return Seen(State.UNCLEAR if watched else State.CLOSED)
        return Seen(State.HOLDER_SILENT if replies.clients else State.SILENT)

    def _notify(
        self, image: Image, holder: int | None
    ) -> tuple[Replies, rbd_lock.Lock | None]:
        """Return the replies, and the lock if it was read meanwhile.

        An answer queues in the OSD like any request, while the time-out runs.
        So a time-out counts only if the OSD began in the first quarter of the
        time, and served a read of the same object in the second half.
        """
        pool, seconds = image.pool, self.timeout
        self._notifier.prepare(pool)
        began = time.monotonic()
        call = EXECUTOR.submit(
            self._notifier.notify, pool, image.header, _PING, seconds
        )
        if futures.wait([call], seconds / 2).done:
            return call.result(), None
        lock = self._lock(image)
        served = time.monotonic() - began
        if not futures.wait([call], self.failure_time).done:
            raise Error(_SLOW)
        late = time.monotonic() - began - seconds
        replies = call.result()
        if not replies.timed_out or holder in replies.clients:
            return replies, None
        if served > seconds or not -seconds / 4 < late < seconds / 4:
            raise Error(_SLOW)
        return replies, lock

    def _lock(self, image: Image) -> rbd_lock.Lock:
        pool = self._pools[image.pool]
        return pool.call(lambda io: rbd_lock.read(io, image.header))
