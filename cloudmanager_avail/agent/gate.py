"""Holding back the VMs of a host that may have been reset."""

import time
from collections.abc import Callable
from pathlib import Path

from cloudmanager_avail.agent import state
from cloudmanager_avail.agent.boot import boot_id
from cloudmanager_avail.errors import Error


def why_shut(directory: Path, configured: bool) -> str:
    """A promise from the last boot holds even if the option has gone."""
    try:
        saved = state.load(directory)
    except Error as error:
        return str(error)
    if saved.boot == boot_id() or not (configured or saved.promise):
        return ""
    return "the agent has not yet been heard for [agent] boot_gate"


def wait(
    directory: Path, configured: bool, say: Callable[[str], None]
) -> None:
    said = ""
    while why := why_shut(directory, configured):
        if why != said:
            say(f"The gate is shut: {why}.")
        said = why
        time.sleep(0.5)
