"""The rados driver: the marker and the records as objects in Ceph."""

import contextlib
from typing import Any

from cloudmanager_avail.conf import storage
from cloudmanager_avail.storage import ceph, record
from cloudmanager_avail.storage.base import (
    MAX_BYTES,
    Problem,
    Section,
    StorageDriver,
    Unreadable,
)

_PREFIX = f"{record.HOSTS}/"
# Enough for 600 VMs. The bindings allocate all that a read asks for.
_USUAL_BYTES = 2**15


class Rados(StorageDriver):
    OPTS = storage.RADOS_OPTS
    # Each read is a round trip, and holds no lock.
    READS_AT_ONCE = 16
    NO_ANSWER = Problem.UNREACHABLE

    def __init__(self, section: Section) -> None:
        super().__init__(section)
        options = section.options
        self._pool = ceph.Pool(
            options["ceph_conf"],
            options["user"],
            options["pool"],
            options["namespace"] or "",
            section.timeout,
        )
        self._marker_seen = False

    @classmethod
    def validate(cls, section: Section) -> None:
        for option in ("pool", "user"):
            if section.options[option] is None:
                raise ValueError(f"{option}: must be set")

    @property
    def deadline(self) -> float:
        """Longer than Ceph's own, so that the cause can be named."""
        return self._pool.timeout + ceph.DIAGNOSIS_TIME + 1

    @property
    def location(self) -> str:
        place = (self.section.options[each] for each in ("pool", "namespace"))
        return "rados:" + "/".join(filter(None, place))

    @property
    def how_to_read(self) -> str:
        return (
            f"See that Ceph is healthy, and that {self._pool.user} may read "
            f"{self.location}."
        )

    @property
    def how_to_write(self) -> str:
        options = self.section.options
        scope = " ".join(
            f"{each}={options[each]}"
            for each in ("pool", "namespace")
            if options[each]
        )
        return (
            "Let the agents write: give their key the capabilities mon 'allow "
            f"r' osd 'allow r {scope}, allow w {scope} object_prefix "
            f"{_PREFIX}'."
        )

    def initialise(self) -> bool:
        # Looking first needs no right to write.
        with contextlib.suppress(FileNotFoundError):
            self._pool.call(lambda io: io.stat(record.MARKER))
            return False
        marker = record.marker_text(self.section.name).encode()
        self._pool.call(lambda io: io.write_full(record.MARKER, marker))
        return True

    def check_marker(self) -> None:
        try:
            self._pool.call(lambda io: io.stat(record.MARKER))
        except FileNotFoundError:
            raise Unreadable(
                Problem.UNMOUNTED,
                f"{self.location} has no marker: the pool or the namespace is "
                "wrong, or `storage init` was not run",
            ) from None
        self._marker_seen = True

    def hosts(self) -> list[str]:
        self.check_marker()
        keys = self._pool.call(lambda io: [o.key for o in io.list_objects()])
        ours = (key for key in keys if key.startswith(_PREFIX))
        return record.hosts_of(key.removeprefix(_PREFIX) for key in ours)

    def read(self, host: str) -> bytes:
        for length in (_USUAL_BYTES, MAX_BYTES + 1):
            data = self._read(host, length)
            if len(data) < length:
                return data
        raise Unreadable(Problem.TOO_LARGE, "the object is over 1 MiB")

    def _read(self, host: str, length: int) -> bytes:
        name = _object(host)
        try:
            return bytes(self._pool.call(lambda io: io.read(name, length)))
        except FileNotFoundError:
            self.check_marker()
            raise Unreadable(Problem.MISSING, "there is no record") from None

    def write(self, host: str, data: bytes) -> None:
        # Only once: nothing can be unmounted, and the marker's placement group
        # must not be able to stop every host.
        if not self._marker_seen:
            self.check_marker()
        # Not with FULL_TRY. A full Ceph would then refuse only the records
        # that grow, and their hosts would look dead beside the others.
        self._pool.call(lambda io: io.write_full(_object(host), data))

    def why_unwritable(self, host: str) -> str | None:
        def write_nothing(io: Any) -> None:
            io.rm_xattr(_object(host), "none")

        try:
            with contextlib.suppress(FileNotFoundError):
                self._pool.call(write_nothing)
        except Unreadable as error:
            return str(error)
        return None

    def complaints(self) -> str:
        return self._pool.complaints()


def _object(host: str) -> str:
    return _PREFIX + record.file_name(host)
