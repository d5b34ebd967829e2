"""An operator's orders on incidents. The leading controller acts on them."""

import argparse
from collections.abc import Iterable

from cloudmanager_avail import operations
from cloudmanager_avail.cli.base import Command
from cloudmanager_avail.model.incident import Incident, State


class _Order(Command):
    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "names",
            metavar="INCIDENT",
            nargs="+",
            help="its number, or a host's name for that host's latest",
        )

    def report(self, incidents: Iterable[Incident], done: str) -> None:
        for each in incidents:
            self.say(f"Incident {each.id} of {each.host}: {done}.")


class Approve(_Order):
    """Let held incidents be recovered, if their hosts are still lost."""

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        found = operations.incidents.approve(self.site, parsed_args.names)
        self.report(found, "approved")


class ConfirmOff(_Order):
    """Vouch that hosts are powered off, when no device can say so.

    If one still runs, its servers will run twice and destroy their disks.
    """

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        for each in operations.incidents.confirm_off(
            self.site, parsed_args.names
        ):
            held = each.state is State.HELD and not each.approved_by
            more = "; it is held until you also approve it" if held else ""
            self.report([each], f"taken as powered off{more}")


class Retry(_Order):
    """Try again: the power-off, or the servers that were not moved."""

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        found = operations.incidents.retry(self.site, parsed_args.names)
        self.report(found, "to be retried")


class Close(_Order):
    """Give incidents up. Each host is left alone until it has been up."""

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        found = operations.incidents.close(self.site, parsed_args.names)
        self.report(found, "closed")
