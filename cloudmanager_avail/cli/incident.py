"""Looking at incidents."""

import argparse

from cloudmanager_avail.cli import base, history, times
from cloudmanager_avail.cli.base import (
    Fields,
    Lines,
    Lister,
    ShowOne,
    Table,
)
from cloudmanager_avail.model.incident import State


class List(Lister):
    """List the open incidents, the newest first."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "--all", action="store_true", help="the closed ones too"
        )
        parser.add_argument("--host", help="only this host's")
        parser.add_argument("--segment", help="only this segment's")
        parser.add_argument(
            "--state", choices=list(map(str, State)), help="only those in it"
        )
        parser.add_argument(
            "--limit", metavar="N", type=base.at_least_one, help="the newest N"
        )

    def take_action(self, parsed_args: argparse.Namespace) -> Table:
        found = self.client.incidents(
            parsed_args.all,
            parsed_args.host,
            parsed_args.segment,
            parsed_args.state,
            parsed_args.limit,
        )
        if not found:
            self.prose = [f"No {'' if parsed_args.all else 'open '}incidents."]
        return base.table(
            "id host state opened_at detail cause reason segment server_id",
            found,
        )


class Show(ShowOne):
    """Show what happened in an incident, and why."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "name",
            metavar="INCIDENT",
            help="its number, or a host's name for that host's latest",
        )

    def take_action(self, parsed_args: argparse.Namespace) -> Fields:
        found = self.client.incident(parsed_args.name)
        self.prose = list(history.as_text(found))
        found["timeline"] = Lines(found["timeline"], "{at} {text}")
        found["servers"] = Lines(
            found["servers"], "{name}: {outcome}, {detail}"
        )
        return base.fields(**found)


class Report(Lister):
    """List each project's servers, where they went, and their time down.

    Times count from the host's last sign of life.
    """

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "names",
            metavar="INCIDENT",
            nargs="*",
            help="numbers, or hosts' names for their latest; by default all",
        )
        for flag, side in (
            ("--since", "ended after"),
            ("--until", "began before"),
        ):
            parser.add_argument(
                flag,
                metavar="TIME",
                type=times.moment(-1),
                help=f"only outages that {side} this time in UTC, or this "
                "long ago, as in 12h",
            )
        parser.add_argument("--project", metavar="ID", help="only this one's")

    def take_action(self, parsed_args: argparse.Namespace) -> Table:
        found, left_out = self.client.outages(
            parsed_args.names,
            parsed_args.since,
            parsed_args.until,
            parsed_args.project,
        )
        found.sort(
            key=lambda x: (x["project"] or "", x["server"], x["incident"])
        )
        for number in left_out:
            self.app.LOG.warning(
                "Incident %d is left out: its host was lost, but its servers "
                "were not journalled, since no recovery began",
                number,
            )
        if not found:
            self.prose = ["No server was down."]
        names = "project server incident host outcome destination down_seconds"
        return base.table(f"{names} down_at up_at ended_by server_id", found)
