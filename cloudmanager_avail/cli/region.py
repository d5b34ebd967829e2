"""Segments, spare capacity and reserves."""

import argparse

from cloudmanager_avail.cli import base
from cloudmanager_avail.cli.base import Fields, Lister, Order, ShowOne, Table
from cloudmanager_avail.decision.forecast import NOT_MODELLED
from cloudmanager_avail.model.capacity import Outlook


class ListSegments(Lister):
    """List the segments, with the values that hold for their hosts."""

    def take_action(self, parsed_args: argparse.Namespace) -> Table:
        if not (found := self.client.segments()):
            self.prose = ["There is no [segment:NAME] section."]
        names = "name hosts down max_down_hosts instance_rate"
        return base.table(f"{names} allow_evacuate_host paused_by", found)


class ShowSegment(ShowOne):
    """Show one segment, and its hosts."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("name", metavar="NAME")

    def take_action(self, parsed_args: argparse.Namespace) -> Fields:
        found = self.client.segment(parsed_args.name)
        for name in ("availability_zones", "aggregates", "members"):
            found[name] = base.Words(found[name])
        return base.fields(**found)


class Capacity(Lister):
    """Forecast which servers would find no room if hosts failed now.

    It gives a line for each host and segment or, for the loss that you name,
    for each server. Exits with 3 if a host's or that loss would leave a server
    with no room.
    """

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        for flag, name in (("--lose", "HOST"), ("--lose-segment", "NAME")):
            parser.add_argument(
                flag,
                metavar=name,
                nargs="+",
                action="extend",
                default=[],
                help="these fail together",
            )

    def take_action(self, parsed_args: argparse.Namespace) -> Table:
        hosts, segments = parsed_args.lose, parsed_args.lose_segment
        if hosts or segments:
            found = self.client.loss(hosts, segments)
            names = "host name outlook project id detail"
        else:
            found = self.client.capacity()
            names = f"kind name outlook servers {' '.join(Outlook)}"
        if any(
            each["outlook"] == Outlook.NO_ROOM
            and each.get("kind") != "segment"
            for each in found
        ):
            self.status = 3
        self.app.LOG.warning("This forecast does not model %s.", NOT_MODELLED)
        return base.table(names, found)


class ListReserves(Lister):
    """List the reserves, both those that wait and those in service."""

    def take_action(self, parsed_args: argparse.Namespace) -> Table:
        if not (found := self.client.reserves()):
            self.prose = ["There is no reserve."]
        return base.table("host state nova zone serves added_by", found)


class AddReserves(Order):
    """Disable empty hosts in Nova, and keep them for a recovery's needs.

    It also makes a reserve wait again that was put into service.
    """

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("hosts", metavar="HOST", nargs="+")

    def take_action(self, parsed_args: argparse.Namespace) -> Table:
        done = self.client.add_reserves(parsed_args.hosts)
        return self.told(
            "host", done, "{} is now a reserve.", "{} is already a reserve."
        )


class RemoveReserves(AddReserves):
    """Make reserves ordinary hosts, and enable those that `add` disabled."""

    def take_action(self, parsed_args: argparse.Namespace) -> Table:
        done = self.client.remove_reserves(parsed_args.hosts)
        return self.told(
            "host", done, "{} is no longer a reserve.", "{} is not a reserve."
        )
