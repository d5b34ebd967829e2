"""The rbd witness: a QEMU that lives answers on the header of its disk."""

import asyncio
import enum
import functools
import logging
import math
import struct
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

from oslo_config import cfg

from cloudmanager_avail.common.background import call, start_thread
from cloudmanager_avail.conf import ceph
from cloudmanager_avail.errors import ConfigError, Error
from cloudmanager_avail.model.shown import NOT_IN, rbd_store
from cloudmanager_avail.storage.ceph import DIAGNOSIS_TIME, Pool, client_name
from cloudmanager_avail.storage.record import Unreadable
from cloudmanager_avail.witness.base import Answer, Guest, Witness
from cloudmanager_avail.witness.librados import (
    Lock,
    Notifier,
    Replies,
    read_lock,
)

LOG = logging.getLogger(__name__)
T = TypeVar("T")
#: For each call of `ask`. A VM has at most two requests in flight.
GUESTS_AT_ONCE = 64
#: After an outage, a QEMU may wait up to 15 s to connect to the OSD again.
SETTLING_TIME = 20
# For all calls together. A read takes a thread; waiting for a VM takes none.
_READS_AT_ONCE = 16
# After this many time-outs, the VMs that still wait are left out.
_TURNS = 4
_WARN_EVERY = 600
_MOST_REMEMBERED = 200_000
# A request of a kind that does not exist, which a watcher only acknowledges.
# An empty message would make QEMU read the image's header anew.
_PING = struct.pack("<BBII", 1, 1, 4, 0x7FFFFFFF)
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
    #: The cluster has none of its disks.
    ABSENT = enum.auto()


class Seen(NamedTuple):
    state: State
    holder: int | None = None
    #: The image that it holds, or held until it fell silent.
    image: Image | None = None


@functools.cache
def _loop() -> asyncio.AbstractEventLoop:
    """Not the controller's loop, whose delays would spoil the timing."""
    loop = asyncio.new_event_loop()
    start_thread(loop.run_forever)
    return loop


class Rbd(Witness):
    SEES_GUESTS = True
    name = "rbd"

    def __init__(
        self,
        timeout: float,
        ceph_conf: Path,
        user: str,
        vms_pool: Sequence[str],
        volume_pools: Sequence[str],
    ) -> None:
        pools = dict.fromkeys([*vms_pool, *volume_pools])
        self._vms_pool, self._volume_pools = vms_pool, volume_pools
        self._images = _Images(ceph_conf, user, pools, timeout)
        self._asking_time = _TURNS * self._images.timeout
        self.deadline = self._asking_time + self._images.failure_time + 1
        self.needs = (
            f"a way to Ceph from the host, and from {client_name(user)} to "
            f"the VMs' disks in {' and '.join(pools)}"
        )
        #: The image on which each VM answered last.
        self._known: dict[str, Image] = {}
        self._warn_at = 0.0
        self._loop = _loop()

    @classmethod
    def configured(
        cls, conf: cfg.ConfigOpts, timeout: float
    ) -> Sequence[Self]:
        values = ceph.read(conf)
        if values["user"] is None:
            raise ConfigError("[ceph] user: must be set for the rbd witness")
        names = ("ceph_conf", "user", "vms_pool", "volume_pools")
        return [cls(timeout, **{name: values[name] for name in names})]

    def ask(self, host: str, guests: Sequence[Guest]) -> Answer:
        """Raise Error only if Ceph's failure leaves nothing to tell."""
        if len(self._known) > _MOST_REMEMBERED:
            self._known.clear()
        asking = self._ask_all(guests)
        seen, stores, failures = asyncio.run_coroutine_threadsafe(
            asking, self._loop
        ).result()

        def ids(state: State) -> set[str]:
            return {key for key, each in seen.items() if each.state is state}

        answer = Answer(
            running={
                key: f"client.{seen[key].holder}" for key in ids(State.RUNNING)
            },
            silent=ids(State.SILENT),
            stopped=ids(State.CLOSED),
            stores=stores,
        )
        if failures:
            if not (answer.running or answer.silent or answer.stopped):
                raise Error(failures[0])
            if (now := time.monotonic()) >= self._warn_at:
                self._warn_at = now + _WARN_EVERY
                LOG.warning("Some disks cannot be asked: %s", failures[0])
        return answer

    async def _ask_all(
        self, guests: Sequence[Guest]
    ) -> tuple[dict[str, Seen], dict[str, str], list[str]]:
        waiting, ends = deque(guests), time.monotonic() + self._asking_time
        seen: dict[str, Seen] = {}
        stores: dict[str, str] = {}
        failures: list[str] = []

        async def work() -> None:
            while waiting and time.monotonic() < ends:
                guest = waiting.popleft()
                try:
                    found = await self._ask_guest(guest, ends, failures)
                    seen[guest.id] = found
                    if store := await self._store(guest, found):
                        stores[guest.id] = store
                except Error as error:
                    failures.append(str(error))

        workers = [work() for _ in guests[:GUESTS_AT_ONCE]]
        try:
            async with asyncio.timeout_at(ends + self._images.failure_time):
                await asyncio.gather(*workers)
        except TimeoutError:
            failures.append("Ceph gave no answer in time")
        return seen, stores, failures

    async def _store(self, guest: Guest, seen: Seen) -> str:
        """An image that nobody has in use may be a copy, and shows nothing."""
        for pool in self._vms_pool:
            if seen.image and seen.image[:2] == (pool, f"{guest.id}_disk"):
                return await self._images.store(pool)
            if guest.own_disk and seen.state is State.ABSENT:
                return NOT_IN + await self._images.store(pool)
        return ""

    async def _ask_guest(
        self, guest: Guest, ends: float, failures: list[str]
    ) -> Seen:
        places = [(pool, f"{guest.id}_disk") for pool in self._vms_pool] + [
            (pool, f"volume-{volume}")
            for volume in sorted(guest.volumes)
            for pool in self._volume_pools
        ]
        known, earlier = self._known.get(guest.id), None
        if known and (known.pool, known.name) in places:
            earlier = await self._images.ask(known)
            if earlier.state is State.RUNNING:
                return earlier
            # It counts below, if the name still leads to the same image.
        self._known.pop(guest.id, None)
        states, failed = set(), False
        for place in places:
            if time.monotonic() > ends:
                return Seen(State.UNCLEAR)
            try:
                image = await self._images.find(*place)
            except Error as error:
                failures.append(str(error))
                failed = True
                continue
            if image is None:
                continue
            seen = (image == known and earlier) or await self._images.ask(
                image
            )
            if seen.state is State.RUNNING:
                self._known[guest.id] = image
            if seen.state in (State.RUNNING, State.SILENT):
                return seen
            states.add(seen.state)
        # Only now: a QEMU leaves its dead forerunner's lock on each disk that
        # it has not yet written to.
        if State.HOLDER_SILENT in states:
            return Seen(State.SILENT)
        if not (states or failed):
            return Seen(State.ABSENT)
        return Seen(states.pop() if len(states) == 1 else State.UNCLEAR)


class _Images:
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
        self._readers = asyncio.Semaphore(_READS_AT_ONCE)
        self._notifier = Notifier(conf, user, patience)
        self._id = ""
        #: When Ceph last failed to serve each image, by its pool and name.
        self._failed: dict[tuple[str, str], float] = {}

    async def store(self, pool: str) -> str:
        try:
            if not self._id:
                async with self._readers:
                    self._id = await call(self._pools[pool].cluster_id)
        except Unreadable as error:
            raise Error(f"pool {pool}: {error}") from None
        return rbd_store(self._id, pool)

    async def find(self, pool: str, name: str) -> Image | None:
        try:
            data = await self._read(pool, lambda io: io.read(f"rbd_id.{name}"))
        except FileNotFoundError:
            return None
        except Unreadable as error:
            raise self._failure(pool, name, error) from None
        # The id follows its length.
        identity = data[4:].decode(errors="replace")
        return Image(pool, name, f"rbd_header.{identity}")

    async def ask(self, image: Image) -> Seen:
        try:
            seen = await self._ask(image)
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
        if len(self._failed) > _MOST_REMEMBERED:
            self._failed.clear()
        self._failed[pool, name] = time.monotonic()
        return Error(f"pool {pool}: {error}")

    async def _ask(self, image: Image) -> Seen:
        lock = await self._lock(image)
        if not lock.automatic:
            return Seen(State.UNCLEAR)
        replies, later = await self._notify(image, lock.holder)
        if lock.holder in replies.clients:
            return Seen(State.RUNNING, lock.holder, image)
        if lock != (later or await self._lock(image)):
            return Seen(State.UNCLEAR)
        if lock.holder is None:
            watched = replies.clients or replies.timed_out
            return Seen(State.UNCLEAR if watched else State.CLOSED)
        if replies.clients:
            return Seen(State.HOLDER_SILENT)
        return Seen(State.SILENT, image=image)

    async def _notify(
        self, image: Image, holder: int | None
    ) -> tuple[Replies, Lock | None]:
        """Return the replies, and the lock if it was read meanwhile.

        An answer queues in the OSD like any request, while the time-out runs.
        So a time-out counts only if the OSD began in the first quarter of the
        time, and served a read of the same object in the second half.
        """
        pool, seconds = image.pool, self.timeout
        await self._notifier.prepare(pool)
        began = time.monotonic()
        notice = asyncio.create_task(
            self._notifier.notify(pool, image.header, _PING, seconds)
        )
        # Its failure is no news if the read below has failed first.
        notice.add_done_callback(asyncio.Task.exception)
        await asyncio.wait([notice], timeout=seconds / 2)
        if notice.done():
            return notice.result(), None
        lock = await self._lock(image)
        served = time.monotonic() - began
        await asyncio.wait([notice], timeout=self.failure_time)
        if not notice.done():
            raise Error(_SLOW)
        late = time.monotonic() - began - seconds
        replies = notice.result()
        if not replies.timed_out or holder in replies.clients:
            return replies, None
        if served > seconds or not -seconds / 4 < late < seconds / 4:
            raise Error(_SLOW)
        return replies, lock

    async def _lock(self, image: Image) -> Lock:
        return await self._read(
            image.pool, lambda io: read_lock(io, image.header)
        )

    async def _read(self, pool: str, work: Callable[[Any], T]) -> T:
        async with self._readers:
            return await call(self._pools[pool].call, work)
