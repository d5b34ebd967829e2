"""What the agent must know of its watchdog after a crash or a reset."""

import dataclasses
import json
import os
from dataclasses import dataclass
from pathlib import Path

from cloudmanager_avail.errors import Error
from cloudmanager_avail.model.lease import Arming
from cloudmanager_avail.storage.record import parse_arming

_NAME = "watchdog.json"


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
    draft.replace(directory / _NAME)
    folder = os.open(directory, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
