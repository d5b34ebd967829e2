"""Reading a guest's disk from outside, without taking its lock."""

import contextlib
import functools
import os

import rados
import rbd


def in_file(path):
    """Return a function of an offset and a length."""

    def read(offset, length):
        with open(path, "rb") as file:
            return os.pread(file.fileno(), length, offset)

    return read


class Disks:
    def __init__(self, lab, stack):
        self._lab, self._stack = lab, stack
        self._ceph = stack.enter_context(
            rados.Rados(
                conffile=str(lab.ceph.conf), conf={"rbd_cache": "false"}
            )
        )

    def of(self, server_id):
        """Return a reader of the root disk that Nova now gives the server."""
        if volume := self._lab.root_volume(server_id):
            return self._in_rbd("volumes", f"volume-{volume}")
        host = self._lab.host_of(server_id)
        if host.kind == "rbd":
            return self._in_rbd("vms", f"{server_id}_disk")
        return in_file(host.instances / server_id / "disk")

    def _in_rbd(self, pool, name):
        opened = contextlib.closing(self._ceph.open_ioctx(pool))
        return functools.partial(
            _read, self._stack.enter_context(opened), name
        )


def _read(pool, name, offset, length):
    # Opened anew each time, in case the image has been replaced. A read-only
    # client sets no watch, so the guest's QEMU does not notice it.
    with rbd.Image(pool, name, read_only=True) as image:
        return image.read(offset, length)
