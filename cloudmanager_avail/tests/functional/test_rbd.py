"""The rbd witness on stand-ins for librados. The labs have a real Ceph."""

import errno
import struct
import threading
import time
from pathlib import Path

import pytest

from cloudmanager_avail.common.background import EXECUTOR
from cloudmanager_avail.witness import librados, rbd
from cloudmanager_avail.witness.base import Answer, Guest

HOLDER = 7


class Pool:
    def __init__(self, *_):
        pass

    def call(self, work):
        return work(self)

    def cluster_id(self):
        return "f"

    def read(self, name):
        return b"1234" + name.encode()


class Library:
    """The VMs whose ids hold `dead` let each notify time out."""

    def __init__(self):
        self.notices, self.most_threads = [], 0

    def __getattr__(self, name):
        return lambda *_: 0

    def rados_aio_notify(self, _io, name, done, _text, _size, ms, data, size):
        dead = b"dead" in name
        reply = struct.pack("<IQQI", not dead, HOLDER, 0, 0)
        kept = librados.ctypes.create_string_buffer(reply)
        data._obj.value = librados.ctypes.addressof(kept)
        size._obj.value = len(reply)
        ends = time.monotonic() + dead * ms.value / 1000
        self.notices.append((ends, -errno.ETIMEDOUT * dead, kept))
        done.value = len(self.notices)
        return 0

    def rados_aio_is_complete(self, done):
        self.most_threads = max(self.most_threads, threading.active_count())
        return time.monotonic() >= self.notices[done.value - 1][0]

    def rados_aio_get_return_value(self, done):
        return self.notices[done.value - 1][1]


@pytest.fixture
def library(monkeypatch):
    library = Library()
    monkeypatch.setattr(librados.ctypes, "CDLL", lambda _: library)
    monkeypatch.setattr(rbd, "Pool", Pool)
    monkeypatch.setattr(rbd, "read_lock", lambda *_: rbd.Lock(True, HOLDER))
    return library


def test_waiting_for_many_silent_vms_takes_few_threads(library):
    witness = rbd.Rbd(4, Path("/ceph.conf"), "user", ["vms"], [])
    dead = {f"dead-{number}" for number in range(50)}
    guests, before = [*map(Guest, dead), Guest("a")], threading.active_count()
    answers = EXECUTOR.map(lambda _: witness.ask("c1", guests), range(8))
    stores = dict.fromkeys([*dead, "a"], "pool vms of Ceph f")
    answer = Answer(False, {"a": "client.7"}, dead, stores=stores)
    assert list(answers) == [answer] * 8
    assert library.most_threads - before <= 30
