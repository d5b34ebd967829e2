"""Running a short command on this machine."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

from tools.lab.report import Failure

#: Some callers have no sbin on their path.
PATH = f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin"


def call(*command: str | Path, cwd: Path | None = None, feed: str = "") -> str:
    """Return its output, or raise Failure."""
    try:
        done = subprocess.run(
            command,
            cwd=cwd,
            env=os.environ | {"PATH": PATH, "LC_ALL": "C.UTF-8"},
            input=feed,
            capture_output=True,
            text=True,
        )
    except FileNotFoundError:
        raise Failure(f"{command[0]} is not installed") from None
    if done.returncode:
        words = " ".join(map(str, command))
        raise Failure(f"{words}: {done.stderr.strip()}")
    return done.stdout
