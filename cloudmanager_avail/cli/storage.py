import argparse

from cloudmanager_avail import operations
from cloudmanager_avail.cli.base import Command, Lister, Table


class Init(Command):
    """Make a storage ready for the agents.

    Mount a file system first: agents write wherever they find the marker.
    """

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("name", metavar="NAME", help="of [storage:NAME]")

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        made, new = operations.storages.initialise(self.site, parsed_args.name)
        name, place = made.section.name, made.location
        if new:
            self.say(f"Created storage {name} in {place}.", made.how_to_write)
        else:
            self.say(f"Storage {name} already exists in {place}.")


class List(Lister):
    """List the storages, and whether each can be read here."""

    def take_action(self, parsed_args: argparse.Namespace) -> Table:
        names = ["name", "path", "hosts", "status", "records", "detail"]
        return names, operations.storages.states(self.site)
