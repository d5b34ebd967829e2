"""Starting, finding and stopping a lab's processes, always by their ids."""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from tools.lab.process import Process
from tools.lab.report import Failure

LOOPBACK = "127.0.0.1"
TIMEOUT = 180.0
Command = Sequence[str | Path]


class Daemons:
    """Processes by name, with their ids in `pid/` and output in `log/`."""

    def __init__(self, directory: Path, **env: str) -> None:
        self.directory = directory
        self.logs, self.pids = directory / "log", directory / "pid"
        #: Free of the caller's clouds and proxies.
        self.env = {
            "PATH": os.environ.get("PATH", os.defpath),
            "LANG": "C.UTF-8",
            "PYTHONUNBUFFERED": "1",
            **env,
        }

    def log(self, name: str) -> Path:
        return self.logs / f"{name}.log"

    def recorded(self) -> list[str]:
        """Return the names of the started processes, oldest first."""
        paths = self.pids.glob("*.pid")
        by_age = sorted(paths, key=lambda path: path.stat().st_mtime_ns)
        return [path.stem for path in by_age]

    def running(self, name: str) -> Process | None:
        try:
            pid, started = (self.pids / f"{name}.pid").read_text().split()
        except (OSError, ValueError):
            return None
        process = Process(int(pid), started)
        return process if process.alive() else None

    def run(
        self, name: str, command: Command, env: Mapping[str, str] | None = None
    ) -> None:
        """Run a command to its end, appending its output to a log."""
        if code := self._start(name, command, env or self.env).wait():
            program = Path(command[0]).name
            raise Failure(f"{program} exited with {code}", self.log(name))

    def spawn(self, name: str, command: Command, **env: str) -> None:
        """Start a daemon and record its pid."""
        child = self._start(name, command, self.env | env, detached=True)
        process = Process.find(child.pid)
        if process is None:
            raise Failure(f"{name} exited at once", self.log(name))
        text = f"{process.pid} {process.started}\n"
        (self.pids / f"{name}.pid").write_text(text)

    def _start(
        self,
        name: str,
        command: Command,
        env: Mapping[str, str],
        detached: bool = False,
    ) -> subprocess.Popen[bytes]:
        with self.log(name).open("ab") as log:
            return subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.directory,
                env=env,
                start_new_session=detached,
            )

    def send(self, name: str, number: signal.Signals) -> None:
        """Signal a recorded process, if it still runs."""
        if process := self.running(name):
            with contextlib.suppress(ProcessLookupError):
                os.kill(process.pid, number)

    def kill(self, name: str) -> None:
        """SIGKILL a process and its descendants, and wait for them."""
        process = self.running(name)
        if process is None:
            return
        family = process.family()
        for member in family:
            if member.alive():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(member.pid, signal.SIGKILL)
        self.wait_for(
            f"{name} to exit", lambda: not any(p.alive() for p in family)
        )

    def stop(self, names: Sequence[str]) -> None:
        """Stop processes, newest first. Their data is disposable."""
        for name in reversed(names):
            self.kill(name)
            (self.pids / f"{name}.pid").unlink(missing_ok=True)

    def wait_for(
        self,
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
                if not self.running(name):
                    text = f"{name} exited; was waiting for {what}"
                    raise Failure(text, self.log(name))
            if time.monotonic() > deadline:
                text = f"waited {timeout:.0f} s for {what}"
                raise Failure(text, *map(self.log, daemons))
            time.sleep(interval)

    def wait_listening(self, name: str, port: int) -> None:
        def listening() -> bool:
            with socket.socket() as probe:
                return probe.connect_ex((LOOPBACK, port)) == 0

        self.wait_for(f"port {port}", listening, name)


def check_port_free(port: int, setting: str) -> None:
    """Fail unless nobody listens there. `setting` is what moves the port."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((LOOPBACK, port))
        except OSError as error:
            text = f"port {port}: {error.strerror}; set {setting}"
            raise Failure(text) from None
