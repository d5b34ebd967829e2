"""Ordering a drill, and following it."""

import argparse
import time
from typing import ClassVar

from cloudmanager_avail.cli import base
from cloudmanager_avail.cli.base import argument
from cloudmanager_avail.errors import Error
from cloudmanager_avail.model import records, service

_STEP = "{seconds:6.1f} s  {text}"


class Drill(base.ShowOne):
    """Prove an empty host's recovery: its POWER IS CUT, with a canary on it.

    The leading controller runs the drill, and then restores the host and
    deletes the canary. Ctrl-C stops it, and the clean-up still follows.
    Without --image, it shows the host's latest drill. Exits with 3 unless the
    drill has passed.
    """

    operation = service.StartDrill
    lines: ClassVar = {"steps": _STEP}
    arguments = (
        argument("host", "Nova's name of it", metavar="HOST"),
        argument("--image", "of a guest that writes to its disk as it boots"),
        argument("--flavor", "by default the smallest that has a disk"),
        argument("--network", "to prove its port too; by default it has none"),
        argument("--stop", "stop the drill that runs", action="store_true"),
    )

    def ask(self, parsed_args: argparse.Namespace) -> records.Drill:
        host, self._told = parsed_args.host, 0
        if parsed_args.stop and parsed_args.image:
            raise Error("give --image or --stop, not both")
        if (
            parsed_args.flavor or parsed_args.network
        ) and not parsed_args.image:
            raise Error("give --image too, to start a drill")
        try:
            if parsed_args.image:
                [found] = super().ask(parsed_args)
                if found["stopped_by"]:
                    # One that was interrupted still cleans up.
                    self._follow(host)
                    self._told = 0
                    super().ask(parsed_args)
            if not parsed_args.stop:
                return self._follow(host)
        except KeyboardInterrupt:
            if not parsed_args.image:
                raise
        self.call(service.StopDrill(host=host))
        return self._follow(host)

    def review(self, found: records.Drill) -> None:
        self.status = 0 if found["result"] == "passed" else 3
        told = "The drill of {host} has {result}: {detail}".format(**found)
        self.prose = [told, *found["left"]]

    def _follow(self, host: str) -> records.Drill:
        while True:
            found = self.call(service.ShowDrill(name=host))
            for step in found["steps"][self._told :]:
                self.tell(_STEP.format(**step))
                self._told += 1
            if found["ended_at"]:
                return found
            time.sleep(1)
