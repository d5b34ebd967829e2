"""Starting, finding and stopping processes, always by their ids."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from tools.minicloud.places import DATA, ETC, LOGS, LOOPBACK, PIDS, STATE_DIR
from tools.minicloud.report import Failure

TIMEOUT = 180.0
Command = Sequence[str | Path]


def proc_stat(pid: int) -> list[str] | None:
    """Return a live process's stat fields, from the state field on."""
    try:
        text = Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return None
    fields = text.rpartition(")")[2].split()
    # A zombie leader holds its sockets until its other threads are gone.
    return None if fields[0] in "ZX" and int(fields[17]) <= 1 else fields


@dataclasses.dataclass(frozen=True)
class Process:
    """A pid and its start time, so a reused pid is never signalled."""

    pid: int
    started: str

    @classmethod
    def find(cls, pid: int) -> Process | None:
        fields = proc_stat(pid)
        return cls(pid, fields[19]) if fields else None

    def alive(self) -> bool:
        return self.find(self.pid) == self

    def family(self) -> list[Process]:
        """Return this process and its descendants, parents first."""
        children: dict[int, list[Process]] = {}
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            if fields := proc_stat(pid):
                child = Process(pid, fields[19])
                children.setdefault(int(fields[1]), []).append(child)
        found = [self]
        for member in found:
            found.extend(children.get(member.pid, []))
        return found

    def resident_mib(self) -> int:
        fields = proc_stat(self.pid)
        pages = int(fields[21]) if fields else 0
        return pages * os.sysconf("SC_PAGE_SIZE") // 2**20


def recorded() -> list[str]:
    """Return the names of the started processes, oldest first."""
    paths = sorted(PIDS.glob("*.pid"), key=lambda p: p.stat().st_mtime_ns)
    return [path.stem for path in paths]


def running(name: str) -> Process | None:
    try:
        pid, started = (PIDS / f"{name}.pid").read_text().split()
    except (OSError, ValueError):
        return None
    process = Process(int(pid), started)
    return process if process.alive() else None


def service_env() -> dict[str, str]:
    """Return an environment free of the caller's clouds and proxies."""
    return {
        "PATH": os.environ.get("PATH", os.defpath),
        "HOME": str(DATA),
        "LANG": "C.UTF-8",
        "PYTHONUNBUFFERED": "1",
        "OS_KEYSTONE_CONFIG_DIR": str(ETC),
        "OS_PLACEMENT_CONFIG_DIR": str(ETC),
        "OS_NOVA_CONFIG_DIR": str(ETC),
    }


def run(
    name: str, command: Command, env: Mapping[str, str] | None = None
) -> None:
    """Run a command to its end, appending its output to a log."""
    with (LOGS / f"{name}.log").open("ab") as log:
        code = subprocess.call(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=STATE_DIR,
            env=env or service_env(),
        )
    if code:
        raise Failure(f"{Path(command[0]).name} exited with {code}", name)


def spawn(name: str, command: Command, **env: str) -> None:
    """Start a daemon and record its pid."""
    with (LOGS / f"{name}.log").open("ab") as log:
        child = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=STATE_DIR,
            env=service_env() | env,
            start_new_session=True,
        )
    process = Process.find(child.pid)
    if process is None:
        raise Failure(f"{name} exited at once", name)
    (PIDS / f"{name}.pid").write_text(f"{process.pid} {process.started}\n")


def send(name: str, number: signal.Signals) -> None:
    """Signal a recorded process, if it still runs."""
    if process := running(name):
        with contextlib.suppress(ProcessLookupError):
            os.kill(process.pid, number)


def kill(name: str) -> None:
    """SIGKILL a recorded process and its descendants, and wait for them."""
    process = running(name)
    if process is None:
        return
    family = process.family()
    for member in family:
        if member.alive():
            with contextlib.suppress(ProcessLookupError):
                os.kill(member.pid, signal.SIGKILL)
    wait_for(f"{name} to exit", lambda: not any(p.alive() for p in family))


def stop(names: Sequence[str]) -> None:
    """Stop processes, newest first. Their data is disposable."""
    for name in reversed(names):
        kill(name)
        (PIDS / f"{name}.pid").unlink(missing_ok=True)


def wait_for(
    what: str,
    ready: Callable[[], object],
    *daemons: str,
    timeout: float = TIMEOUT,
    interval: float = 0.25,
) -> None:
    """Poll until ready, giving up at once if one of the daemons dies."""
    deadline = time.monotonic() + timeout
    while not ready():
        for name in daemons:
            if not running(name):
                raise Failure(f"{name} exited; was waiting for {what}", name)
        if time.monotonic() > deadline:
            raise Failure(f"waited {timeout:.0f} s for {what}", *daemons)
        time.sleep(interval)


def wait_listening(name: str, port: int) -> None:
    def listening() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, port)) == 0

    wait_for(f"port {port}", listening, name)


def check_port_free(port: int) -> None:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((LOOPBACK, port))
        except OSError as error:
            raise Failure(
                f"port {port}: {error.strerror}; set MINICLOUD_PORT"
            ) from None
