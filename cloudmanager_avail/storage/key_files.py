"""Key files: a key on each line, the newest first. No error quotes a line."""

import contextlib
import logging
import os
import stat
import time
from collections.abc import Sequence
from pathlib import Path

from cloudmanager_avail.common.log import Fault
from cloudmanager_avail.common.text_io import drafting, read_lines
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.storage.keys import Key, from_line

LOG = logging.getLogger(__name__)
_READ_EVERY = 1


def load(path: Path, host: str | None) -> list[Key]:
    """Return the host's keys or, with no host, the master keys."""
    try:
        keys = parse(path)
        for key in keys:
            _check_owner(path, key, host)
    except ConfigError as error:
        option = "key_file" if host else "master_key_file"
        raise ConfigError(f"[signing] {option}: {error}") from None
    return keys


def parse(path: Path) -> list[Key]:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise ConfigError(f"{path} is not a regular file")
        lines = read_lines(path)
    except PermissionError:
        raise ConfigError(
            f"{path} is closed to uid {os.geteuid()}: give the file to the "
            "user that the service runs as"
        ) from None
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    keys = []
    for number, line in enumerate(map(str.strip, lines), 1):
        if line and not line.startswith("#"):
            if not (key := from_line(line)):
                raise ConfigError(
                    f"line {number} of {path} is cut short, altered or no "
                    "key: copy the file again"
                )
            keys.append(key)
    if not keys:
        raise ConfigError(f"{path} holds no key")
    return list(dict.fromkeys(keys))


def _check_owner(path: Path, key: Key, host: str | None) -> None:
    if key.host == (host and host.lower()):
        return
    if not host:
        raise ConfigError(f"{path} holds {key.host}'s key, not a master key")
    remedy = f"replace it with what `key derive {host}` writes on a controller"
    if key.host:
        raise ConfigError(f"{path} holds {key.host}'s key: {remedy}")
    raise ConfigError(
        f"{path} holds a master key, which can speak for every host: {remedy}"
    )


def as_text(keys: Sequence[Key]) -> str:
    return "".join(f"{key.as_line()}\n" for key in keys)


def save(path: Path, keys: Sequence[Key], replace: bool) -> None:
    """The file appears whole, or not at all."""
    target = Path(os.path.realpath(path))
    with drafting(target, as_text(keys), replace) as draft:
        if replace and target.exists():
            # Root replaces it, and the service must still read it.
            old = target.stat()
            os.chown(draft, old.st_uid, old.st_gid)
            draft.chmod(old.st_mode & 0o640)


class KeyFile:
    """Follows a rotation, but not a change that would silence hosts."""

    def __init__(self, path: Path, host: str | None) -> None:
        self._path, self._host = path, host
        self._keys = load(path, host)
        self._read_at = time.monotonic()
        self._fault = Fault(LOG, "Following the key file")
        if host and (exposure := self.exposure()):
            LOG.warning("%s", exposure)

    def exposure(self) -> str | None:
        """No reason to refuse it, since that would silence hosts."""
        with contextlib.suppress(OSError):
            if self._path.stat().st_mode & (stat.S_IROTH | stat.S_IWOTH):
                return f"{self._path} is open to every user: give it mode 600"
        return None

    @property
    def keys(self) -> Sequence[Key]:
        if (now := time.monotonic()) > self._read_at + _READ_EVERY:
            self._read_at = now
            try:
                keys = load(self._path, self._host)
                if set(keys).isdisjoint(self._keys):
                    why = "has only other keys, which need a restart"
                    raise ConfigError(f"{self._path} {why}")
            except ConfigError as error:
                self._fault.start(f"{error}; the earlier keys stay in use")
            else:
                self._keys = keys
                self._fault.end()
        return self._keys
