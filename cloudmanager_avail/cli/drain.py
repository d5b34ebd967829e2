"""Ordering a drain, and following it or a refill."""

import argparse
import time
from collections.abc import Iterator
from typing import ClassVar

from cloudmanager_avail.cli import base
from cloudmanager_avail.cli.base import argument
from cloudmanager_avail.model import records, service
from cloudmanager_avail.model.move import Outcome

_SERVER = "{name} ({id}): {detail}"


class Drain(base.ShowOne):
    """Put a host in maintenance, disable it, and live-migrate its servers.

    The leading controller moves them; Ctrl-C stops it. `host restore` undoes
    all of that. Exits with 3 if a server stays, and names it.
    """

    operation = service.StartDrain
    lines: ClassVar = {"servers": _SERVER}
    arguments = (
        argument("host", "Nova's name of it", metavar="HOST"),
        argument("--stop", "stop its drain or refill", action="store_true"),
    )

    def ask(self, parsed_args: argparse.Namespace) -> records.Drain:
        if parsed_args.stop:
            self.call(service.StopDrain(host=parsed_args.host))
        else:
            super().ask(parsed_args)
        return follow(self, parsed_args.host)

    def review(self, found: records.Drain) -> None:
        self.status = 3 if found["result"] == "incomplete" else 0
        self.prose = list(as_text(found))


def follow(command: base.Display, host: str) -> records.Drain:
    """Tell each change, until it has ended. Ctrl-C stops it."""
    told: dict[str, str] = {}
    try:
        while True:
            found = command.call(service.ShowDrain(name=host))
            for place, each in enumerate(found["servers"], 1):
                if told.get(each["id"], "queued") != each["detail"]:
                    told[each["id"]] = each["detail"]
                    count = f"{place} of {len(found['servers'])}"
                    command.tell(f"{count}: {_SERVER.format(**each)}")
            if found["ended_at"]:
                return found
            time.sleep(1)
    except KeyboardInterrupt:
        if not command.call(service.StopDrain(host=host))[0]["changed"]:
            raise
    return follow(command, host)


def as_text(found: records.Drain) -> Iterator[str]:
    yield "The {kind} of {host} is {result}: {detail}.".format(**found)
    for each in found["servers"]:
        if each["outcome"] not in (Outcome.MOVED, Outcome.GONE):
            yield f"Not moved: {_SERVER.format(**each)}"
