"""Looking at incidents."""

import argparse

from cloudmanager_avail.cli.base import (
    Fields,
    Lister,
    ShowOne,
    Table,
    fields,
    timestamp,
)


class List(Lister):
    """List the open incidents, the newest first."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "--all", action="store_true", help="the closed ones too"
        )
        parser.add_argument("--host", help="only this host's")

    def take_action(self, parsed_args: argparse.Namespace) -> Table:
        found = self.site.journal.incidents(parsed_args.all, parsed_args.host)
        if not found:
            self.prose = [f"No {'' if parsed_args.all else 'open '}incidents."]
        return (
            ["id", "host", "state", "opened_at", "detail", "cause", "reason"],
            [
                [
                    *(i.id, i.host, str(i.state), timestamp(i.opened_at)),
                    *(i.detail, i.cause, i.reason),
                ]
                for i in found
            ],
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
        from cloudmanager_avail.cli import history

        incident, events, moves = self.site.journal.history(parsed_args.name)
        self.prose = history.as_text(incident, events, moves)
        return fields(
            id=incident.id,
            host=incident.host,
            state=str(incident.state),
            cause=incident.cause,
            obstacles=incident.obstacles.split(),
            detail=incident.detail,
            verdict=incident.verdict,
            reason=incident.reason,
            fenced=incident.fenced,
            approved_by=incident.approved_by,
            confirmed_off_by=incident.confirmed_off_by,
            opened_at=timestamp(incident.opened_at),
            closed_at=timestamp(incident.closed_at),
            timeline=history.timeline(events),
            servers=history.servers(events, moves),
        )
