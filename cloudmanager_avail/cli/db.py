import argparse

from cloudmanager_avail import operations
from cloudmanager_avail.cli.base import Command


class Sync(Command):
    """Create the journal's tables, or bring them up to date."""

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        version = operations.incidents.upgrade_journal(self.site)
        self.say(f"The journal is at schema version {version}.")
