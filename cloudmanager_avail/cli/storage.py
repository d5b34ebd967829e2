import argparse

from cloudmanager_avail.cli.base import Command, Lister, Table
from cloudmanager_avail.common.text import suggestion
from cloudmanager_avail.errors import Error


class Init(Command):
    """Make a storage's directory ready for the agents.

    Mount it first: agents write wherever they find the marker.
    """

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("name", metavar="NAME", help="of [storage:NAME]")

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        from cloudmanager_avail.conf import check, storage
        from cloudmanager_avail.conf.parser import section_name
        from cloudmanager_avail.storage import deadline, files
        from cloudmanager_avail.storage.record import Unreadable

        section = section_name(f"{storage.FAMILY}:{parsed_args.name}")
        name, conf = section.partition(":")[2], self.site.conf
        paths = {each.name: each.path for each in storage.for_controller(conf)}
        if name not in paths:
            raise Error(
                f"there is no [storage:{name}]{suggestion(name, paths)}"
            )
        try:
            created = deadline.within(
                check.read(conf).read_timeout,
                lambda root: files.initialise(root, name),
                paths[name],
            )
        except Unreadable as error:
            raise Error(f"cannot create storage {name}: {error}") from None
        if created:
            self.say(f"Created storage {name} in {paths[name]}.")
            self.say(
                f"Let the agents write to {paths[name] / files.HOSTS}: give "
                "it their group and mode 2775."
            )
        else:
            self.say(f"Storage {name} already exists in {paths[name]}.")


class List(Lister):
    """List the storages, and whether each is mounted here."""

    def take_action(self, parsed_args: argparse.Namespace) -> Table:

        from cloudmanager_avail.common.background import EXECUTOR
        from cloudmanager_avail.conf import check, storage
        from cloudmanager_avail.storage import deadline, files
        from cloudmanager_avail.storage.record import Unreadable

        timeout = check.read(self.site.conf).read_timeout

        def row(each: storage.Storage) -> list[object]:
            known = [each.name, str(each.path), str(each.hosts)]
            try:
                hosts = deadline.within(
                    timeout, files.recorded_hosts, each.path
                )
            except Unreadable as error:
                return [*known, str(error.problem), None, str(error)]
            return [*known, "ok", len(hosts), ""]

        return (
            ["name", "path", "hosts", "status", "records", "detail"],
            list(EXECUTOR.map(row, storage.for_controller(self.site.conf))),
        )
