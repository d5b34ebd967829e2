"""Whether the cloud, and each host, is protected."""

import argparse
import contextlib
from collections.abc import Callable, Iterator

from cloudmanager_avail import operations
from cloudmanager_avail.cli import base
from cloudmanager_avail.cli.base import Fields, Lines, Lister, ShowOne, Table
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.operations.doctor import finding


@contextlib.contextmanager
def _progress(command: base.Command) -> Iterator[Callable[[int, int], None]]:
    terminal = command.app.stderr

    def show(text: str) -> None:
        if terminal.isatty():
            print(f"\r\x1b[K{text}", end="", file=terminal, flush=True)

    show("Asking Nova")
    try:
        yield lambda done, begun: show(f"Checked {done} of {begun}")
    finally:
        show("")


class Doctor(Lister):
    """Try all that a recovery needs, and change nothing.

    Exits with 3 if a host is unprotected.
    """

    def take_action(self, parsed_args: argparse.Namespace) -> Table:
        try:
            with _progress(self) as progress:
                found = operations.readiness.doctor(self.site, progress)
        except ConfigError as error:
            remedy = "Correct the configuration, and run `doctor` again."
            found = [finding.error("config", str(error), remedy)]
        self.status = finding.exit_status(found)
        self.prose = finding.as_text(found)
        names = "level check hosts text remedy"
        return base.table(names, finding.as_records(found))


class ListHosts(Lister):
    """List the hosts, and whether each is protected.

    It asks no power device; `host show` and `doctor` do.
    """

    def take_action(self, parsed_args: argparse.Namespace) -> Table:
        with _progress(self) as progress:
            hosts = operations.readiness.list_hosts(self.site, progress)
        names = "host nova state record_age vms protected why_not heard_by"
        names += " segment maintenance"
        return base.table(names, hosts)


class ShowHost(ShowOne):
    """Show who hears a host, its power, and what its servers would meet."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("host", metavar="HOST")

    def take_action(self, parsed_args: argparse.Namespace) -> Fields:
        with _progress(self) as progress:
            found = operations.readiness.show_host(
                self.site, parsed_args.host, progress
            )
        for name in ("storages", "witnesses", "power"):
            found[name] = Lines(found[name], "{name}: {state}")
        found["proofs"] = Lines(found["proofs"], "{method}: {outlook}")
        found["servers"] = Lines(found["servers"], "{name}: {fate}")
        return base.fields(**found)
