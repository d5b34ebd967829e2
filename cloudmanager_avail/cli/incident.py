"""Looking at incidents."""

import argparse

from cloudmanager_avail import operations
from cloudmanager_avail.cli import base, history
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

    def take_action(self, parsed_args: argparse.Namespace) -> Table:
        found = operations.incidents.find(
            self.site, parsed_args.all, parsed_args.host
        )
        if not found:
            self.prose = [f"No {'' if parsed_args.all else 'open '}incidents."]
        return base.table(
            "id host state opened_at detail cause reason", map(_fields, found)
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
    }
