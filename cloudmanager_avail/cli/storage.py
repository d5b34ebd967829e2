import argparse

from cloudmanager_avail import operations
from cloudmanager_avail.cli.base import Command, Lister, Table
from cloudmanager_avail.storage.files import HOSTS


class Init(Command):
    """Make a storage's directory ready for the agents.

    Mount it first: agents write wherever they find the marker.
    """

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("name", metavar="NAME", help="of [storage:NAME]")

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        made, new = operations.storages.initialise(self.site, parsed_args.name)
        if new:
            self.say(
                f"Created storage {made.name} in {made.path}.",
                f"Let the agents write to {made.path / HOSTS}: give it their "
                "group and mode 2775.",
            )
        else:
            self.say(f"Storage {made.name} already exists in {made.path}.")


class List(Lister):
    """List the storages, and whether each is mounted here."""

    def take_action(self, parsed_args: argparse.Namespace) -> Table:
        names = ["name", "path", "hosts", "status", "records", "detail"]
        return names, operations.storages.states(self.site)
