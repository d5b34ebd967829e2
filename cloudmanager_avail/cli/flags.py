"""Setting hosts, segments or the whole cloud aside."""

import argparse

from cloudmanager_avail.cli import base, times
from cloudmanager_avail.cli.base import Lister, Order, Table


class SetMaintenance(Order):
    """Keep hosts from being recovered, or counted as lost."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("hosts", metavar="HOST", nargs="+")
        parser.add_argument("--reason", help="for `maintenance list`")
        parser.add_argument(
            "--until",
            metavar="TIME",
            type=times.moment(1),
            help="when it ends by itself, provided that the host is up: a "
            "time in UTC, or a span such as 4h",
        )

    def take_action(self, parsed_args: argparse.Namespace) -> Table:
        done = self.client.set_maintenance(
            parsed_args.hosts, parsed_args.reason, parsed_args.until
        )
        return self.told(
            "host",
            done,
            "{} is now in maintenance.",
            "{} is already in maintenance.",
        )


class UnsetMaintenance(Order):
    """Protect hosts again after maintenance."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("hosts", metavar="HOST", nargs="+")

    def take_action(self, parsed_args: argparse.Namespace) -> Table:
        done = self.client.unset_maintenance(parsed_args.hosts)
        return self.told(
            "host",
            done,
            "{} is no longer in maintenance.",
            "{} is not in maintenance.",
        )


class ListMaintenance(Lister):
    """List the hosts that are in maintenance, and so are not protected."""

    def take_action(self, parsed_args: argparse.Namespace) -> Table:
        if not (found := self.client.maintenance()):
            self.prose = ["No host is in maintenance."]
        return base.table("host by reason since until overdue", found)


class Pause(Order):
    """Hold every recovery that has not yet powered its host off."""

    wanted, states = True, ("now", "already")

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "--segment",
            metavar="NAME",
            nargs="+",
            action="extend",
            help="only in these segments",
        )

    def take_action(self, parsed_args: argparse.Namespace) -> Table:
        what = "Segment {}" if parsed_args.segment else "Recovery"
        done = self.client.pause(self.wanted, parsed_args.segment or ())
        return self.told(
            "segment",
            done,
            *(f"{what} is {each} paused." for each in self.states),
        )


class Resume(Pause):
    """End a pause. Incidents that it held still wait for settle_time.

    The cloud's pause and a segment's are ended separately.
    """

    wanted, states = False, ("no longer", "not")
