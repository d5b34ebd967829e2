"""What outlives a reset, and holding back the VMs of a host that had one."""

import dataclasses
import json
import os
import time
from dataclasses import dataclass
from pathlib import Path

from cloudmanager_avail.common.text_io import replace_for_good
from cloudmanager_avail.errors import Error
from cloudmanager_avail.model.lease import Arming
from cloudmanager_avail.storage.record import parse_arming

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
_NAME = "watchdog.json"


def boot_id() -> str | None:
    try:
        return _BOOT_ID.read_text().strip()
    except OSError:
        return None


def uptime() -> float:
    """Unlike time.monotonic, it counts the time of a suspension."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


@dataclass(frozen=True)
class State:
    #: The last boot in which the gate opened.
    boot: str = ""
    #: What the records may promise, and the device that keeps the promise.
    promise: Arming | None = None
    device: str = ""


def load(directory: Path) -> State:
    path = directory / _NAME
    # An agent that never had a watchdog may have no such directory.
    if not os.access(path, os.F_OK):
        return State()
    try:
        fields = json.loads(path.read_bytes())
        promise = parse_arming(fields["promise"])
        if promise or fields["promise"] is None:
            return State(str(fields["boot"]), promise, str(fields["device"]))
    except OSError as error:
        raise Error(f"{path}: {error.strerror}") from None
    except (ValueError, LookupError, TypeError):
        pass
    raise Error(
        f"{path} is damaged: remove it once `incident list` shows no recovery "
        "of this host"
    )


def save(directory: Path, state: State) -> None:
    draft = directory / f"{_NAME}.new"
    with draft.open("w", encoding="utf-8") as file:
        json.dump(dataclasses.asdict(state), file)
        file.flush()
        os.fsync(file.fileno())
    replace_for_good(draft, directory / _NAME)


def why_shut(directory: Path, configured: bool) -> str:
    """A promise from the last boot holds even if the option has gone."""
    try:
        saved = load(directory)
    except Error as error:
        return str(error)
    if saved.boot == boot_id() or not (configured or saved.promise):
        return ""
    return "the agent has not yet been heard for long enough"
