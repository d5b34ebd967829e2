import argparse
from pathlib import Path

from cloudmanager_avail import operations
from cloudmanager_avail.cli.base import Command, Lister, Table


class Create(Command):
    """Make the master key, in [signing] master_key_file.

    A file that exists is never overwritten.
    """

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        made = operations.keys.create(self.site)
        self.say(
            f"Created key {made} in {operations.keys.master_file(self.site)}.",
            "Give the file to the controller's user, and copy it to the other "
            "controllers.",
        )


class Derive(Command):
    """Write one host's key file, for its [signing] key_file."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("host", metavar="HOST", help="Nova's name for it")
        parser.add_argument(
            "file",
            metavar="FILE",
            help="where to write; - prints the secret on standard output",
        )
        parser.add_argument(
            "--replace",
            action="store_true",
            help="Overwrite FILE if it is a host's key file.",
        )

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        host, file = parsed_args.host, parsed_args.file
        if file == "-":
            text = operations.keys.host_file_text(self.site, host)
            self.say(*text.splitlines())
        else:
            operations.keys.write_host_file(
                self.site, host, Path(file), parsed_args.replace
            )
            self.say(f"Wrote the key of {host} to {file}.")


class List(Lister):
    """List the ids of the master keys, which are not secret."""

    def take_action(self, parsed_args: argparse.Namespace) -> Table:
        newest, *older = operations.keys.ids(self.site)
        rows = [[newest, "newest"], *([each, "old"] for each in older)]
        return ["id", "state"], rows


class Rotate(Command):
    """Add a new master key. The old one works until it is retired."""

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        self.say(
            f"Added key {operations.keys.rotate(self.site)}.",
            "Copy the file to the other controllers, give each host a new "
            "file from `key derive`, and then run `key retire`.",
        )


class Retire(Command):
    """Remove the old master key, once every host signs with the new one."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "--force",
            action="store_true",
            help="Do not read the records first. A required host that has "
            "only the old key is no longer heard.",
        )

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        removed = operations.keys.retire(self.site, parsed_args.force)
        self.say(
            f"Retired key {', '.join(removed)}.",
            "Copy the file to the other controllers.",
        )
