"""An error that quotes the cloud's logs."""

from __future__ import annotations

from tools.lab import report
from tools.minicloud.places import LOGS


class Failure(report.Failure):
    """An error for the user, followed by the tails of the named logs."""

    def __init__(self, message: str, *logs: str) -> None:
        super().__init__(message, *(LOGS / f"{name}.log" for name in logs))
