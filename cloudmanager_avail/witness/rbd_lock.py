"""The exclusive lock of an RBD image, as Ceph's class `lock` reports it."""

import io
import struct
from typing import Any, NamedTuple

from cloudmanager_avail.errors import Error

_NAME = b"rbd_lock"
# Each structure begins with its version, the oldest that can read it, and its
# length. A string begins with its length.
_REQUEST = struct.pack("<BBII", 1, 1, 4 + len(_NAME), len(_NAME)) + _NAME
_TAG_OF_LIBRBD = b"internal"


class Lock(NamedTuple):
    #: Whether the image's users take it by themselves. One that was taken by
    #: `rbd lock add`, or never, says nothing about a process.
    automatic: bool
    #: The id of the client that holds it.
    holder: int | None


def read(ioctx: Any, header: str) -> Lock:
    _, reply = ioctx.execute(header, "lock", "get_info", _REQUEST)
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
