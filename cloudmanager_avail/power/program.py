"""Running a power tool, with a deadline and without leaking its password."""

import contextlib
import os
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cloudmanager_avail.common.redaction import hide
from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.errors import PowerError


@dataclass(frozen=True)
class Result:
    status: int
    output: str
    errors: str

    def failure(self, *secrets: str | None) -> PowerError:
        said = hide(self.errors.strip() or self.output.strip(), secrets)
        return PowerError(f"exit status {self.status}: {one_line(said)}")


def find(name: str) -> str | None:
    """Fence agents are in sbin, which a service's PATH may lack."""
    return shutil.which(
        name, path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"])
    )


def run(
    command: Sequence[str],
    timeout: float,
    stdin: str = "",
    env: Mapping[str, str] | None = None,
) -> Result:
    try:
        process = subprocess.Popen(
            [find(command[0]) or command[0], *command[1:]],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            env={**os.environ, **(env or {})},
            start_new_session=True,
        )
    except OSError as error:
        raise PowerError(
            f"cannot run {command[0]}: {error.strerror}"
        ) from None
    with process:
        try:
            output, errors = process.communicate(stdin, timeout)
        except subprocess.TimeoutExpired:
            # Its children too, or one could cut the power long after.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise PowerError("no answer in time") from None
    return Result(process.returncode, output, errors)
