"""Telling a lab's user what happens, and what went wrong."""

from __future__ import annotations

import argparse
import signal
import sys
from pathlib import Path


class Failure(Exception):
    """An error for the user, followed by the tails of the given logs."""

    def __init__(self, message: str, *logs: Path) -> None:
        super().__init__("\n".join([message, *map(log_tail, logs)]))


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def log_tail(path: Path, count: int = 30) -> str:
    try:
        lines = path.read_text(errors="replace").splitlines()[-count:]
    except OSError:
        lines = ["(no log)"]
    return "\n".join([f"--- tail of {path}", *lines])


def dispatch(parser: argparse.ArgumentParser) -> int:
    """Call the chosen verb's `handler`, and return the exit status."""
    args = parser.parse_args()
    # A terminated `up` cleans up like an interrupted one.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        args.handler(args)
    except (Failure, OSError) as error:
        say(f"{parser.prog}: {error}")
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
