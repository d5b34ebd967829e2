"""A pool of Ceph whose every call ends in time, and says why it failed."""

import contextlib
import errno
import json
import math
import os
import re
import threading
import time
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.storage.record import Problem, Unreadable

T = TypeVar("T")
#: How long the monitors may take to say why a call timed out.
DIAGNOSIS_TIME = 2
# A failure stands this long, so that the waiting threads share it.
_RETRY_AFTER = 1
_CLIENT = {
    # ceph.conf often names these for QEMU, in places that are not ours.
    "admin_socket": "",
    "log_file": "",
    "log_to_stderr": "false",
    "err_to_stderr": "false",
    "ms_async_op_threads": "1",
    # After an outage all clients must return together, or the last would look
    # dead beside the first. Ceph's own back-off goes up to 30 s.
    "ms_max_backoff": "1",
    "mon_client_hunt_interval": "1",
    "mon_client_hunt_interval_max_multiple": "1",
    # A client asks where a silent OSD has gone only once a call has waited
    # this long. At the usual 10 s, ours would time out first, for ever.
    "objecter_timeout": "0.5",
    "objecter_tick_interval": "1",
    "rados_mon_op_timeout": str(DIAGNOSIS_TIME),
}
# A key is in base64, and begins with its type in two bytes: 2 for this one.
_AES256K = re.compile(r"(^|=)[\s\"]*Ag[A-D][\w+/]{56}", re.MULTILINE)
_STOPS_IO = (
    "OSDMAP_FLAGS",
    "OSD_FULL",
    "POOL_FULL",
    "OSD_DOWN",
    "PG_AVAILABILITY",
    "SLOW_OPS",
)


def client_name(user: str) -> str:
    return f"client.{user.removeprefix('client.')}"


def client_options(conf: Path, client: str, timeout: int) -> dict[str, str]:
    """Return what we set over ceph.conf, so that calls end in time."""
    limits = ("client_mount_timeout", "rados_osd_op_timeout")
    options = _CLIENT | dict.fromkeys(limits, str(timeout))
    # Under Kolla, ceph.conf names Nova's keyring for every client.
    if os.path.exists(own := conf.with_name(f"ceph.{client}.keyring")):
        options["keyring"] = str(own)
    return options


class Failed(Exception):
    """Lets work on a pool fail as librados does."""

    def __init__(self, number: int | None) -> None:
        self.errno = number


class _Session:
    """Closed once no thread uses it; closing it sooner would crash one."""

    def __init__(self, cluster: Any) -> None:
        self.cluster = cluster
        self._opened: list[Any] = []
        closing = weakref.finalize(self, self._close, cluster, self._opened)
        closing.atexit = False

    @property
    def io(self) -> Any:
        return self._opened[0]

    def open(self, pool: str, namespace: str) -> None:
        self._opened.append(self.cluster.open_ioctx(pool))
        self.io.set_namespace(namespace)

    @staticmethod
    def _close(cluster: Any, opened: list[Any]) -> None:
        for io in opened:
            io.close()
        cluster.shutdown()


class Pool:
    """Connects at the first call, and again when the connection is spent."""

    def __init__(
        self,
        ceph_conf: Path,
        user: str,
        name: str,
        namespace: str,
        timeout: float,
        monitor_timeout: int = DIAGNOSIS_TIME,
    ) -> None:
        try:
            import rados
        except ImportError:
            raise ConfigError(
                "Ceph needs the distribution's python3-rados, and this Python "
                "cannot import it"
            ) from None
        self._rados = rados
        self._conf, self._name, self._namespace = ceph_conf, name, namespace
        self.user = client_name(user)
        #: Ceph takes whole seconds.
        self.timeout = math.ceil(timeout)
        self._monitor_timeout = monitor_timeout
        self._lock = threading.Lock()
        self._session: _Session | None = None
        self._failure = -math.inf, ""

    def call(self, work: Callable[[Any], T]) -> T:
        """Give `work` the pool's Ioctx.

        Raise FileNotFoundError or FileExistsError for an object, and
        Unreadable for whatever else goes wrong.
        """
        return self._call(lambda session: work(session.io))

    def call_at_latest_map(self, work: Callable[[Any], T]) -> T:
        """Like `call`. An OSD serves `work` only once it has that map too."""

        def both(session: _Session) -> T:
            if status := session.cluster.wait_for_latest_osdmap():
                raise Failed(-status)
            return work(session.io)

        return self._call(both)

    def command(self, prefix: str, **arguments: object) -> Any:
        """Return the monitors' answer, or raise Unreadable."""
        words = json.dumps({"prefix": prefix, "format": "json", **arguments})

        def send(session: _Session) -> Any:
            status, answer, _ = session.cluster.mon_command(words, b"")
            if status:
                # These two would be taken to speak of an object.
                plain = -status not in (errno.ENOENT, errno.EEXIST)
                raise Failed(-status if plain else errno.EIO)
            return json.loads(answer or "null")

        return self._call(send)

    def cluster_id(self) -> str:
        return str(self._call(lambda session: session.cluster.get_fsid()))

    def own_address(self) -> str:
        """Return the address by which Ceph knows this client."""
        return str(self._call(lambda session: session.cluster.get_addrs()))

    def _call(self, work: Callable[[_Session], T]) -> T:
        session = self._connected()
        try:
            return work(session)
        except (self._rados.Error, Failed) as error:
            number = error.errno or errno.EIO
        if number == errno.EEXIST:
            raise FileExistsError
        if number == errno.ENOENT and self._pool_exists(session):
            raise FileNotFoundError
        raise Unreadable(Problem.UNREACHABLE, self._explain(session, number))

    def complaints(self) -> str:
        return self._health(self._connected()) or ""

    def _pool_exists(self, session: _Session) -> bool:
        try:
            return session.io.get_pool_name() is not None
        except self._rados.Error:
            return False

    def _explain(self, session: _Session, number: int) -> str:
        if number in (errno.EPERM, errno.EACCES):
            # A session keeps the rights that it began with.
            self._drop(session)
            return f"the capabilities of {self.user} do not allow that"
        if number == errno.ETIMEDOUT:
            health = self._health(session)
            silent = f"Ceph gave no answer within {self.timeout} s"
            if health is not None:
                return f"{silent}; {health or 'it reports no cause'}"
            self._drop(session)
            return f"{silent}, and no monitor answers"
        self._drop(session)
        if number == errno.ENOENT:
            return f"Ceph has no pool {self._name}"
        if number == errno.ESHUTDOWN:
            return "Ceph has blocklisted this client"
        return f"Ceph says: {os.strerror(number)}"

    def _health(self, session: _Session) -> str | None:
        """Return None if no monitor answers."""
        question = json.dumps({"prefix": "health", "format": "json"})
        status, answer, _ = session.cluster.mon_command(question, b"")
        if status == -errno.ETIMEDOUT:
            return None
        checks = {} if status else json.loads(answer)["checks"]
        said = [
            checks[name]["summary"]["message"]
            for name in _STOPS_IO
            if name in checks
        ]
        # Of the flags, only a pause stops I/O.
        said = [text for text in said if "flag" not in text or "pause" in text]
        return one_line(f"Ceph reports {', '.join(said)}") if said else ""

    def _drop(self, session: _Session) -> None:
        if self._session is session:
            self._session = None

    def _connected(self) -> _Session:
        with self._lock:
            if session := self._session:
                return session
            failed_at, why = self._failure
            if time.monotonic() > failed_at + _RETRY_AFTER:
                try:
                    self._session = session = self._connect()
                    return session
                except Unreadable as error:
                    why = str(error)
                    self._failure = time.monotonic(), why
            raise Unreadable(Problem.UNREACHABLE, why)

    def _connect(self) -> _Session:
        seconds, user = self.timeout, self.user
        session = _Session(self._rados.Rados(name=user))
        cluster = session.cluster
        _attempt(
            lambda: cluster.conf_read_file(str(self._conf)),
            f"cannot read {self._conf}",
            {errno.EINVAL: f"{self._conf} is not a configuration of Ceph"},
        )
        options = client_options(self._conf, user, seconds)
        options["rados_mon_op_timeout"] = str(self._monitor_timeout)
        for name, value in options.items():
            cluster.conf_set(name, value)
        refused = _why_refused(cluster, user)
        unusable = _why_unusable(cluster)
        _attempt(
            cluster.connect,
            f"cannot connect to Ceph as {user}",
            {
                errno.ETIMEDOUT: f"no monitor answers within {seconds} s",
                errno.EPERM: refused,
                errno.EACCES: refused,
                errno.ENOENT: f"{self._conf} names no monitor",
                errno.EIO: unusable,
                errno.EINVAL: unusable,
            },
        )
        _attempt(
            lambda: session.open(self._name, self._namespace),
            f"cannot open the pool {self._name}",
            {errno.ENOENT: f"Ceph has no pool {self._name}"},
        )
        return session


def _key_files(cluster: Any) -> list[str]:
    keyrings = cluster.conf_get("keyring").split(",")
    return [*map(str.strip, keyrings), cluster.conf_get("keyfile")]


def _why_unusable(cluster: Any) -> str:
    """librados gives up on a whole file for one key that it cannot decode."""
    texts = {"the option key": cluster.conf_get("key")}
    for path in _key_files(cluster):
        with contextlib.suppress(OSError):
            texts[path] = Path(path).read_text(errors="replace")
    for place, text in texts.items():
        if _AES256K.search(text):
            return (
                f"{place} holds a key of the type aes256k, which this "
                "librados cannot use; install that of Ceph 19.2.6, 20.2.4 or "
                "a later release, or use a key of the type aes"
            )
    return ""


def _why_refused(cluster: Any, user: str) -> str:
    """Without a key, Ceph tries to do without, and is refused as well."""
    paths = _key_files(cluster)
    if cluster.conf_get("key") or any(os.access(p, os.R_OK) for p in paths):
        return f"Ceph refuses the key of {user}"
    return f"this user can read no keyring of {user}, such as {paths[0]}"


def _attempt(
    step: Callable[[], None], failure: str, causes: dict[int, str]
) -> None:
    import rados

    try:
        step()
    except rados.Error as error:
        number = error.errno or errno.EIO
    else:
        return
    usual = f"{failure}: {os.strerror(number)}"
    raise Unreadable(Problem.UNREACHABLE, causes.get(number) or usual)
