"""The commands on a controller's own files: options, journal, storages, keys.

Each imports what it uses, so that printing the help stays quick.
"""

import argparse
import dataclasses
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cloudmanager_avail.cli.base import Command, Lister, ShowOne, argument

if TYPE_CHECKING:
    from cloudmanager_avail.operations.setup import Keys


def _path(text: str) -> Path:
    return Path(os.path.abspath(text))


class Setup(ShowOne):
    """Write a first configuration from the files that the site already has.

    It only reads the cloud, overwrites nothing, prints no secret, and leaves
    recovery in observe mode. Exits with 3 if it names something as missing.
    """

    arguments = (
        argument(
            "--nova-conf",
            "a compute host's nova.conf, or a copy; can be repeated, and can "
            "be a directory",
            metavar="FILE",
            type=_path,
            action="append",
            required=True,
        ),
        *(
            argument(
                f"--{driver.lower()}",
                f"a table of {driver} devices, with the columns host, "
                "address, username and password",
                metavar="TABLE",
                type=_path,
            )
            for driver in ("Redfish", "IPMI")
        ),
        argument(
            "--ironic",
            "fence through the Ironic at this URL, or else the catalog's",
            metavar="URL",
            nargs="?",
            const="",
        ),
        argument(
            "--folder",
            "keep the records in this shared folder, and not in Ceph",
            metavar="PATH",
            type=_path,
        ),
        argument(
            "--no-agent",
            "only ask the VMs through their disks in Ceph",
            dest="agent",
            action="store_false",
        ),
        argument(
            "--ceph-conf",
            "in place of the one that nova.conf names",
            metavar="FILE",
            type=_path,
        ),
        argument(
            "--output",
            "where to write; by default %(default)s",
            metavar="DIRECTORY",
            type=_path,
            default="/etc/cloudmanager-avail",
        ),
    )

    def ask(self, parsed_args: argparse.Namespace) -> Any:
        from cloudmanager_avail.operations.first_setup import Choices, run

        names = (each.name for each in dataclasses.fields(Choices))
        choices = Choices(**{x: getattr(parsed_args, x) for x in names})
        return dataclasses.asdict(run(choices))

    def review(self, found: Any) -> None:
        self.status = 3 if found["missing"] else 0
        self.prose = list(_as_text(found))


def _as_text(found: Any) -> Iterator[str]:
    for name, title in {
        "found": "Found:",
        "written": "Wrote:",
        "missing": "MISSING, for you to settle:",
        "ceph_commands": "Run these where you administer Ceph:",
        "next_steps": "Then:",
    }.items():
        if found[name]:
            yield from (title, *(f"  {each}" for each in found[name]))


class SyncJournal(Command):
    """Create the journal's tables, or bring them up to date."""

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        changed = self.site.database.sync()
        now, version = "now " * changed, self.site.database.version()
        self.say(f"The journal is {now}at schema version {version}.")


class InitStorage(Command):
    """Make a storage ready for the agents.

    Mount a file system first: agents write wherever they find the marker.
    """

    arguments = (argument("name", "of [storage:NAME]", metavar="NAME"),)

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        from cloudmanager_avail.operations import setup

        made, new = setup.initialise(self.site.conf, parsed_args.name)
        name, place = made.section.name, made.location
        if new:
            self.say(f"Created storage {name} in {place}.", made.how_to_write)
        else:
            self.say(f"Storage {name} already exists in {place}.")


class ListStorages(Lister):
    """List the storages, and whether each can be read here."""

    def take_action(self, parsed_args: argparse.Namespace) -> Any:
        from cloudmanager_avail.operations import setup

        names = ["name", "path", "hosts", "status", "records", "detail"]
        return names, setup.states(self.site.conf)


class _OnKeys(Command):
    @property
    def keys(self) -> "Keys":
        from cloudmanager_avail.operations.setup import Keys

        return Keys(self.site.conf)


class CreateKey(_OnKeys):
    """Make the master key, in [signing] master_key_file.

    A file that exists is never overwritten.
    """

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        self.say(
            f"Created key {self.keys.create()} in {self.keys.path}.",
            "Give the file to the controller's user, and copy it to the other "
            "controllers.",
        )


class DeriveKey(_OnKeys):
    """Write one host's key file, for its [signing] key_file."""

    arguments = (
        argument("host", "Nova's name for it", metavar="HOST"),
        argument(
            "file", "where to write; - prints the secret", metavar="FILE"
        ),
        argument(
            "--replace", "overwrite a host's key file", action="store_true"
        ),
    )

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        host, file = parsed_args.host, parsed_args.file
        if file == "-":
            self.say(*self.keys.host_file_text(host).splitlines())
        else:
            self.keys.write_host_file(host, Path(file), parsed_args.replace)
            self.say(f"Wrote the key of {host} to {file}.")


class ListKeys(Lister, _OnKeys):
    """List the ids of the master keys, which are not secret."""

    def take_action(self, parsed_args: argparse.Namespace) -> Any:
        newest, *older = (key.id for key in self.keys.masters())
        rows = [[newest, "newest"], *([each, "old"] for each in older)]
        return ["id", "state"], rows


class RotateKey(_OnKeys):
    """Add a new master key. The old one works until it is retired."""

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        self.say(
            f"Added key {self.keys.rotate()}.",
            "Copy the file to the other controllers, give each host a new "
            "file from `key derive`, and then run `key retire`.",
        )


class RetireKey(_OnKeys):
    """Remove the old master key, once every host signs with the new one.

    With --force, a required host that has only the old key is no longer heard.
    """

    arguments = (
        argument("--force", "read no record first", action="store_true"),
    )

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        self.say(
            f"Retired key {', '.join(self.keys.retire(parsed_args.force))}.",
            "Copy the file to the other controllers.",
        )
