"""Looking at incidents."""

import argparse

from cloudmanager_avail import operations
from cloudmanager_avail.cli import base, history, times
from cloudmanager_avail.cli.base import (
    Fields,
    Lister,
    ShowOne,
    Table,
    timestamp,
)
from cloudmanager_avail.model.incident import Incident


class List(Lister):
    """List the open incidents, the newest first."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "--all", action="store_true", help="the closed ones too"
        )
        parser.add_argument("--host", help="only this host's")
        parser.add_argument("--segment", help="only this segment's")

    def take_action(self, parsed_args: argparse.Namespace) -> Table:
        found = operations.incidents.find(
            self.site, parsed_args.all, parsed_args.host, parsed_args.segment
        )
        if not found:
            self.prose = [f"No {'' if parsed_args.all else 'open '}incidents."]
        return base.table(
            "id host state opened_at detail cause reason segment server_id",
            map(_fields, found),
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
        name = parsed_args.name
        incident, events, moves = operations.incidents.history(self.site, name)
        self.prose = history.as_text(incident, events, moves)
        return base.fields(
            **_fields(incident),
            timeline=history.timeline(events),
            servers=history.servers(events, moves),
        )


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
        found = operations.reports.report(
            self.site,
            parsed_args.names,
            parsed_args.since,
            parsed_args.until,
            parsed_args.project,
        )
        if not found:
            self.prose = ["No server was down."]
        names = "project server incident host outcome destination down_seconds"
        return base.table(f"{names} down_at up_at ended_by server_id", found)


def _fields(incident: Incident) -> dict[str, object]:
    return {
        "id": incident.id,
        "host": incident.host,
        "state": str(incident.state),
        "cause": incident.cause,
        "obstacles": incident.obstacles.split(),
        "detail": incident.detail,
        "verdict": incident.verdict,
        "reason": incident.reason,
        "fenced": incident.fenced,
        "approved_by": incident.approved_by,
        "confirmed_off_by": incident.confirmed_off_by,
        "opened_at": timestamp(incident.opened_at),
        "closed_at": timestamp(incident.closed_at),
        "proof": incident.proof or None,
        "blocklisted": sorted(incident.addresses),
        "segment": incident.segment,
        "server_id": incident.server_id,
    }
