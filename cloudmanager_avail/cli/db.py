import argparse

from cloudmanager_avail.cli.base import Command


class Sync(Command):
    """Create the journal's tables, or bring them up to date."""

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        from cloudmanager_avail.db.database import Database

        database = Database(self.site.conf)
        database.sync()
        self.say(f"The journal is at schema version {database.version()}.")
