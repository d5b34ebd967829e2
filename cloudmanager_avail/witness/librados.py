"""What Ceph's Python bindings do not offer: a notify's replies, and a lock.

When one watcher is late, Ceph still tells who answered. The Python bindings
throw that away, and report it just as they do an OSD that never replied.
"""

import asyncio
import ctypes
import errno
import io
import os
import struct
import weakref
from pathlib import Path
from typing import Any, NamedTuple

from cloudmanager_avail.common.background import call
from cloudmanager_avail.errors import ConfigError, Error
from cloudmanager_avail.storage import ceph

_LOCK = b"rbd_lock"
# Each structure begins with its version, the oldest that can read it, and its
# length. A string begins with its length.
_GET_LOCK = struct.pack("<BBII", 1, 1, 4 + len(_LOCK), len(_LOCK)) + _LOCK
_TAG_OF_LIBRBD = b"internal"
_LONGEST_PAUSE = 0.05


class Replies(NamedTuple):
    #: The ids of the clients that answered.
    clients: frozenset[int]
    #: Whether some watcher did not.
    timed_out: bool


class _Connection:
    """Closed once no call uses it; closing it sooner would crash one."""

    def __init__(
        self, library: ctypes.CDLL, conf: Path, user: str, timeout: int
    ) -> None:
        self._library, self._cluster = library, ctypes.c_void_p()
        self.pools: dict[str, ctypes.c_void_p] = {}
        cluster, flags = self._cluster, ctypes.c_uint64(0)
        made = ctypes.byref(cluster)
        _check(library.rados_create2(made, b"ceph", user.encode(), flags))
        parts = library, cluster, self.pools
        weakref.finalize(self, self._close, *parts).atexit = False
        _check(library.rados_conf_read_file(cluster, bytes(conf)))
        for option in ceph.client_options(conf, user, timeout).items():
            _check(library.rados_conf_set(cluster, *map(str.encode, option)))
        _check(library.rados_connect(cluster))

    def open(self, pool: str) -> None:
        ioctx, create = ctypes.c_void_p(), self._library.rados_ioctx_create
        _check(create(self._cluster, pool.encode(), ctypes.byref(ioctx)))
        self.pools[pool] = ioctx

    @staticmethod
    def _close(
        library: ctypes.CDLL,
        cluster: ctypes.c_void_p,
        pools: dict[str, ctypes.c_void_p],
    ) -> None:
        for ioctx in pools.values():
            library.rados_ioctx_destroy(ioctx)
        library.rados_shutdown(cluster)


class Notifier:
    """Connects at the first call, and again after a failure."""

    def __init__(self, conf: Path, user: str, timeout: int) -> None:
        """An OSD gets `timeout` seconds to take a request."""
        try:
            self._library = ctypes.CDLL("librados.so.2")
        except OSError:
            raise ConfigError("Ceph needs the library librados2") from None
        self._settings = conf, ceph.client_name(user), timeout
        self._lock = asyncio.Lock()
        self._connection: _Connection | None = None

    async def prepare(self, pool: str) -> _Connection:
        """Connect, so that the next `notify` begins at once."""
        try:
            # Callers must not queue up to fail one after the other.
            async with asyncio.timeout(self._settings[-1]):
                await self._lock.acquire()
        except TimeoutError:
            raise _failure(-errno.ETIMEDOUT) from None
        try:
            self._connection = connection = self._connection or await call(
                _Connection, self._library, *self._settings
            )
            if pool not in connection.pools:
                await call(connection.open, pool)
            return connection
        finally:
            self._lock.release()

    async def notify(
        self, pool: str, name: str, message: bytes, seconds: int
    ) -> Replies:
        """It waits for as long as an OSD that took the request is frozen.

        Never cancel it: librados would write to memory that has been freed.
        """
        library, connection = self._library, await self.prepare(pool)
        buffer, length = ctypes.c_void_p(), ctypes.c_size_t()
        done = ctypes.c_void_p()
        library.rados_aio_create_completion2(None, None, ctypes.byref(done))
        status = library.rados_aio_notify(
            connection.pools[pool],
            name.encode(),
            done,
            message,
            len(message),
            ctypes.c_uint64(1000 * seconds),
            ctypes.byref(buffer),
            ctypes.byref(length),
        )
        # A callback from librados could arrive while Python exits.
        pause = 0.001
        while not status and not library.rados_aio_is_complete(done):
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
        status = status or library.rados_aio_get_return_value(done)
        library.rados_aio_release(done)
        reply = ctypes.string_at(buffer, length.value)
        library.rados_buffer_free(buffer)
        # Our own time-out has the same status, but brings no reply.
        if reply and status in (0, -errno.ETIMEDOUT):
            return Replies(_who_answered(reply), status != 0)
        if status == -errno.ENOENT:
            raise FileNotFoundError
        if self._connection is connection:
            self._connection = None
        raise _failure(status or -errno.EIO)


def _who_answered(reply: bytes) -> frozenset[int]:
    """librados.h gives the format, with rados_notify2."""
    clients, offset = set(), 4
    for _ in range(*struct.unpack_from("<I", reply)):
        client, _cookie, length = struct.unpack_from("<QQI", reply, offset)
        clients.add(client)
        offset += 20 + length
    return frozenset(clients)


def _check(status: int) -> None:
    if status < 0:
        raise _failure(status)


def _failure(status: int) -> Error:
    return Error(f"cannot notify through Ceph: {os.strerror(-status)}")


class Lock(NamedTuple):
    #: Whether the image's users take it by themselves. One that was taken by
    #: `rbd lock add`, or never, says nothing about a process.
    automatic: bool
    #: The id of the client that holds it.
    holder: int | None


def read_lock(ioctx: Any, header: str) -> Lock:
    _, reply = ioctx.execute(header, "lock", "get_info", _GET_LOCK)
    try:
        return _decode(_structure(io.BytesIO(reply)))
    except struct.error:
        raise Error("Ceph describes a lock in an unknown format") from None


def _decode(reply: io.BytesIO) -> Lock:
    """Read a cls_lock_get_info_reply."""
    holder = None
    for _ in range(_number(reply, "<I")):
        holder = _number(_structure(reply), "<xQ")
        _structure(reply)  # Its address and the like.
    tag = reply.read(_number(reply, "<xI"))
    return Lock(tag == _TAG_OF_LIBRBD, holder)


def _structure(data: io.BytesIO) -> io.BytesIO:
    return io.BytesIO(data.read(_number(data, "<xxI")))


def _number(data: io.BytesIO, form: str) -> int:
    return int(struct.unpack(form, data.read(struct.calcsize(form)))[0])
