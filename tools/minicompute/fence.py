"""A fence agent, whose `off` kills the processes of the host in `plug`."""

from __future__ import annotations

import shlex
import sys
from pathlib import Path

from tools.minicloud.places import HERE, VENV
from tools.minicompute.lab import Lab

_ON, _ERROR, _OFF = 0, 1, 2


def write_agent(lab: Lab) -> None:
    command = [
        "env",
        f"PYTHONPATH={HERE.parents[1]}",
        f"MINICLOUD_VENV={VENV}",
        sys.executable,
        "-m",
        __name__,
        str(lab.directory),
    ]
    lab.fence_agent.write_text(f"#!/bin/sh\nexec {shlex.join(command)}\n")
    lab.fence_agent.chmod(0o755)


def main(directory: Path) -> int:
    given = dict(line.strip().partition("=")[::2] for line in sys.stdin)
    host = Lab(directory).hosts.get(given.get("plug", ""))
    action = given.get("action")
    if host is None or action not in ("status", "on", "off"):
        print("no such plug or action", file=sys.stderr)
        return _ERROR
    if action == "status":
        return _ON if host.is_on() else _OFF
    if action == "on":
        host.power_on()
    else:
        host.power_off()
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
