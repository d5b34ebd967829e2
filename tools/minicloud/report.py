"""Telling the user what happens, and what went wrong."""

from __future__ import annotations

import sys

from tools.minicloud.places import LOGS


class Failure(Exception):
    """An error for the user, followed by the tails of the named logs."""

    def __init__(self, message: str, *logs: str) -> None:
        super().__init__("\n".join([message, *map(log_tail, logs)]))


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def log_tail(name: str, count: int = 30) -> str:
    path = LOGS / f"{name}.log"
    try:
        lines = path.read_text(errors="replace").splitlines()[-count:]
    except OSError:
        lines = ["(no log)"]
    return "\n".join([f"--- tail of {path}", *lines])
