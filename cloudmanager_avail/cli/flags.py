import argparse

from cloudmanager_avail import operations
from cloudmanager_avail.cli.base import Command


class SetMaintenance(Command):
    """Keep hosts from being recovered, or counted as lost."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("hosts", metavar="HOST", nargs="+")

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        hosts = parsed_args.hosts
        for host, new in operations.hosts.maintenance(self.site, hosts, True):
            state = "now" if new else "already"
            self.say(f"{host} is {state} in maintenance.")


class UnsetMaintenance(SetMaintenance):
    """Protect hosts again after maintenance."""

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        hosts = parsed_args.hosts
        for host, was in operations.hosts.maintenance(self.site, hosts, False):
            state = "no longer" if was else "not"
            self.say(f"{host} is {state} in maintenance.")


class Pause(Command):
    """Hold every recovery that has not yet powered its host off."""

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        new = operations.incidents.pause(self.site, True)
        self.say(f"Recovery is {'now' if new else 'already'} paused.")


class Resume(Command):
    """End a pause. Incidents that it held still wait for settle_time."""

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        was = operations.incidents.pause(self.site, False)
        self.say(f"Recovery is {'no longer' if was else 'not'} paused.")
