import argparse

from cloudmanager_avail.cli.base import Command
from cloudmanager_avail.model.flags import FlagKind


class SetMaintenance(Command):
    """Keep hosts from being recovered, or counted as lost."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("hosts", metavar="HOST", nargs="+")

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        for host in [self.site.host(typed) for typed in parsed_args.hosts]:
            new = self.site.journal.set_flag(FlagKind.MAINTENANCE, host, True)
            self.say(
                f"{host} is {'now' if new else 'already'} in maintenance."
            )


class UnsetMaintenance(SetMaintenance):
    """Protect hosts again after maintenance."""

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        journal, kind = self.site.journal, FlagKind.MAINTENANCE
        flags = journal.flags()
        # A marked host may have left Nova since.
        hosts = [
            typed if flags.by(kind, typed) else self.site.host(typed)
            for typed in parsed_args.hosts
        ]
        for host in hosts:
            was = journal.set_flag(kind, host, False)
            self.say(
                f"{host} is {'no longer' if was else 'not'} in maintenance."
            )


class Pause(Command):
    """Hold every recovery that has not yet powered its host off."""

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        new = self.site.journal.set_flag(FlagKind.PAUSE, "", True)
        self.say(f"Recovery is {'now' if new else 'already'} paused.")


class Resume(Command):
    """End a pause. Incidents that it held still wait for settle_time."""

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        was = self.site.journal.set_flag(FlagKind.PAUSE, "", False)
        self.say(f"Recovery is {'no longer' if was else 'not'} paused.")
