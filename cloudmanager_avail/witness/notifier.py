"""Notifying an object's watchers, through the C interface of librados.

When one watcher is late, Ceph still tells who answered. The Python bindings
throw that away, and report it just as they do an OSD that never replied.
"""

import ctypes
import errno
import os
import struct
import threading
import weakref
from pathlib import Path
from typing import NamedTuple

from cloudmanager_avail.errors import ConfigError, Error
from cloudmanager_avail.storage import ceph


class Replies(NamedTuple):
    #: The ids of the clients that answered.
    clients: frozenset[int]
    #: Whether some watcher did not.
    timed_out: bool


class _Connection:
    """Closed once no thread uses it; closing it sooner would crash one."""

    def __init__(
        self, library: ctypes.CDLL, conf: Path, user: str, timeout: int
    ) -> None:
        self._library, self._cluster = library, ctypes.c_void_p()
        self._pools: dict[str, ctypes.c_void_p] = {}
        cluster, flags = self._cluster, ctypes.c_uint64(0)
        made = ctypes.byref(cluster)
        _check(library.rados_create2(made, b"ceph", user.encode(), flags))
        parts = library, cluster, self._pools
        weakref.finalize(self, self._close, *parts).atexit = False
        _check(library.rados_conf_read_file(cluster, bytes(conf)))
        for option in ceph.client_options(timeout).items():
            _check(library.rados_conf_set(cluster, *map(str.encode, option)))
        _check(library.rados_connect(cluster))

    def open(self, pool: str) -> ctypes.c_void_p:
        if pool not in self._pools:
            io, create = ctypes.c_void_p(), self._library.rados_ioctx_create
            _check(create(self._cluster, pool.encode(), ctypes.byref(io)))
            self._pools[pool] = io
        return self._pools[pool]

    @staticmethod
    def _close(
        library: ctypes.CDLL,
        cluster: ctypes.c_void_p,
        pools: dict[str, ctypes.c_void_p],
    ) -> None:
        for io in pools.values():
            library.rados_ioctx_destroy(io)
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
        self._lock = threading.Lock()
        self._connection: _Connection | None = None

    def prepare(self, pool: str) -> tuple[_Connection, ctypes.c_void_p]:
        """Connect, so that the next `notify` begins at once."""
        # Threads must not queue up to fail one after the other.
        if not self._lock.acquire(timeout=self._settings[-1]):
            raise _failure(-errno.ETIMEDOUT)
        try:
            connection = self._connection or _Connection(
                self._library, *self._settings
            )
            self._connection = connection
            return connection, connection.open(pool)
        finally:
            self._lock.release()

    def notify(
        self, pool: str, name: str, message: bytes, seconds: int
    ) -> Replies:
        """It blocks for as long as an OSD that took the request is frozen."""
        connection, io = self.prepare(pool)
        buffer, length = ctypes.c_void_p(), ctypes.c_size_t()
        status = self._library.rados_notify2(
            io,
            name.encode(),
            message,
            len(message),
            ctypes.c_uint64(1000 * seconds),
            ctypes.byref(buffer),
            ctypes.byref(length),
        )
        reply = ctypes.string_at(buffer, length.value)
        self._library.rados_buffer_free(buffer)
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
