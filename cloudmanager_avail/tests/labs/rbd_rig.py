"""Real QEMUs and other users of RBD images, with no Nova around them."""

import contextlib
import signal
import sys
import uuid

from cloudmanager_avail.model.cloud import Guest
from cloudmanager_avail.tests import ceph
from cloudmanager_avail.tests.helpers import Daemon, load_config, wait_until
from cloudmanager_avail.witness.rbd import Rbd
from tools.minicompute import guest

# Exclusive locks and layering.
_FEATURES = 5
_CLIENT = """
import sys, time, rados, rbd
conf, pool, job, *names = sys.argv[1:]
cluster = rados.Rados(conffile=conf)
cluster.connect()
io = cluster.open_ioctx(pool)
images = [rbd.Image(io, name) for name in names]
for image in images if job == "write" else ():
    image.write(b"x", image.size() - 1)
    image.flush()
if job == "mirror":
    watch = io.watch("rbd_mirroring", lambda *_: None)
if job == "serve":
    cluster.service_daemon_register("rgw", "gateway", {"id": "gateway"})
print("ready")
time.sleep(3600)
"""


def cluster_in(directory, port):
    page = ceph.WITNESS_PAGE
    return ceph.set_up(directory, port, "vms", "volumes", page=page)


def new_guest(volumes=0):
    ids = sorted(str(uuid.uuid4()) for _ in range(volumes))
    return Guest(str(uuid.uuid4()), tuple(ids))


def disk(vm, volume=None):
    """Return the pool and the name that Nova or Cinder would use."""
    if volume is None:
        return "vms", f"{vm.id}_disk"
    return "volumes", f"volume-{vm.volumes[volume]}"


class Client(Daemon):
    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)


class Qemu(Client):
    @property
    def writes(self):
        return self.log.count("\n")

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def wait_writing(self):
        before = self.writes
        wait_until(lambda: self.writes > before + 1, describe=lambda: self.log)


class Rig:
    def __init__(self, cluster, directory, stack):
        import rados
        import rbd

        self.cluster, self._directory, self._stack = cluster, directory, stack
        self._rbd = rbd
        self._admin = stack.enter_context(
            rados.Rados(conffile=str(cluster.conf))
        )

    def witness(self, timeout=1, **changes):
        section = {"ceph": ceph.witness_section(self.cluster) | changes}
        conf = load_config(self._directory, section)
        return Rbd.configured(conf, timeout)[0]

    @contextlib.contextmanager
    def image(self, place, **options):
        with (
            self._admin.open_ioctx(place[0]) as io,
            self._rbd.Image(io, place[1], **options) as image,
        ):
            yield image

    def create(self, place, content=b"", features=_FEATURES):
        with self._admin.open_ioctx(place[0]) as io:
            self._rbd.RBD().create(
                io, place[1], guest.DISK_SIZE, features=features
            )
        if content:
            with self.image(place) as image:
                image.write(content, 0)

    def holder(self, place):
        with self.image(place, read_only=True) as image:
            return image.list_lockers()["lockers"][0][0]

    def watchers(self, place):
        with self.image(place, read_only=True) as image:
            return [each["id"] for each in image.watchers_list()]

    def boot(self, place, ticks=4, prefix=(), **options):
        self.create(place, guest.image(ticks)[: guest.SECTOR], **options)
        return self.start(place, prefix=prefix)

    def start(self, *places, prefix=()):
        """The guest writes to the first disk alone."""
        argv = [*prefix, "qemu-system-x86_64", "-nodefaults"]
        argv += ["-display", "none", "-m", "16", "-serial", "stdio"]
        for pool, name in places:
            file = f"rbd:{pool}/{name}:conf={self.cluster.conf}"
            argv += ["-drive", f"file={file},format=raw,if=virtio,cache=none"]
        qemu = self._spawn(Qemu, argv)
        qemu.wait_writing()
        return qemu

    def open(self, *places, job="watch", prefix=()):
        """Start one process that has the images open, as a backup would."""
        argv = [*prefix, sys.executable, "-c", _CLIENT, self.cluster.conf]
        argv += [places[0][0], job, *(name for _, name in places)]
        client = self._spawn(Client, argv)
        client.wait_for_log("ready")
        return client

    def crowd(self, count):
        """Return guests, and one process that stands for all their QEMUs."""
        guests = [new_guest() for _ in range(count)]
        for each in guests:
            self.create(disk(each))
        return guests, self.open(*map(disk, guests), job="write")

    def _spawn(self, kind, argv):
        log = self._directory / f"{uuid.uuid4()}.log"
        return self._stack.enter_context(kind(argv, log))
