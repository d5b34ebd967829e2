import argparse

from cloudmanager_avail.cli.base import Command
from cloudmanager_avail.incident import MarkKind


class SetMaintenance(Command):
    """Keep hosts from being recovered, or counted as lost."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("hosts", metavar="HOST", nargs="+")

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        for host in [self.site.host(typed) for typed in parsed_args.hosts]:
            new = self.site.desk.set_mark(MarkKind.MAINTENANCE, host, True)
            self.say(
                f"{host} is {'now' if new else 'already'} in maintenance."
            )


class UnsetMaintenance(SetMaintenance):
    """Protect hosts again after maintenance."""

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        desk, kind = self.site.desk, MarkKind.MAINTENANCE
        marks = desk.marks()
        # A marked host may have left Nova since.
        hosts = [
            typed if marks.by(kind, typed) else self.site.host(typed)
            for typed in parsed_args.hosts
        ]
        for host in hosts:
            was = desk.set_mark(kind, host, False)
            self.say(
                f"{host} is {'no longer' if was else 'not'} in maintenance."
            )


class Pause(Command):
    """Hold every recovery that has not yet powered its host off."""

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        new = self.site.desk.set_mark(MarkKind.PAUSE, "", True)
        self.say(f"Recovery is {'now' if new else 'already'} paused.")


class Resume(Command):
    """End a pause. Incidents that it held still wait for settle_time."""

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        was = self.site.desk.set_mark(MarkKind.PAUSE, "", False)
        self.say(f"Recovery is {'no longer' if was else 'not'} paused.")
