"""Whether the cloud, and each host, is protected."""

import argparse
import contextlib
from collections.abc import Callable, Iterator

from cloudmanager_avail.cli import base
from cloudmanager_avail.cli.base import Fields, Lines, Lister, ShowOne, Table
from cloudmanager_avail.common.text import counted
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.model.records import Record
from cloudmanager_avail.operations.doctor import finding

_INCIDENT = "{id} of {host}, {state}: {detail}"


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


class Status(ShowOne):
    """Show whether the cloud is protected, and what waits for a decision.

    It reads only the journal. Exits with 3 if the cloud is not protected.
    """

    def take_action(self, parsed_args: argparse.Namespace) -> Fields:
        found = self.client.status()
        self.status = 0 if found["protected"] else 3
        self.prose = list(_status_as_text(found))
        for name in ("problems", "paused_segments"):
            found[name] = base.Words(found[name])
        found["unprotected"] = Lines(found["unprotected"], "{host}: {why}")
        for name in ("waiting", "others"):
            found[name] = Lines(found[name], _INCIDENT)
        return base.fields(**found)


def _status_as_text(found: Record) -> Iterator[str]:
    yield f"The cloud is {'' if found['protected'] else 'NOT '}protected."
    yield from (f"  {each}" for each in found["problems"])
    yield from ("  {host}: {why}".format(**x) for x in found["unprotected"])
    yield f"In maintenance: {counted(found['maintenance_hosts'], 'host')}"
    for title, count, listed in (
        ("Waiting for a decision", "waiting_incidents", "waiting"),
        ("Also open", "other_incidents", "others"),
    ):
        yield f"{title}: {counted(found[count], 'incident')}"
        yield from (f"  {_INCIDENT.format(**x)}" for x in found[listed])


class Doctor(Lister):
    """Try all that a recovery needs, and change nothing.

    Exits with 3 if a host is unprotected.
    """

    def take_action(self, parsed_args: argparse.Namespace) -> Table:
        try:
            with _progress(self) as progress:
                records = self.client.doctor(progress)
        except ConfigError as error:
            remedy = "Correct the configuration, and run `doctor` again."
            records = finding.as_records(
                [finding.error("config", str(error), remedy)]
            )
        found = finding.from_records(records)
        self.status = finding.exit_status(found)
        self.prose = finding.as_text(found)
        names = "level check hosts text remedy"
        return base.table(names, records)


class ListHosts(Lister):
    """List the hosts, and whether each is protected.

    It asks no power device; `host show` and `doctor` do.
    """

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--segment", help="only this segment's")

    def take_action(self, parsed_args: argparse.Namespace) -> Table:
        with _progress(self) as progress:
            hosts = self.client.hosts(parsed_args.segment, progress=progress)
        names = "host nova state record_age vms protected why_not heard_by"
        names += " segment maintenance"
        return base.table(names, hosts)


class ShowHost(ShowOne):
    """Show who hears a host, its power, and what its servers would meet."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("host", metavar="HOST")

    def take_action(self, parsed_args: argparse.Namespace) -> Fields:
        with _progress(self) as progress:
            found = self.client.host(parsed_args.host, progress)
        for name in ("storages", "witnesses", "power"):
            found[name] = Lines(found[name], "{name}: {state}")
        found["proofs"] = Lines(found["proofs"], "{method}: {outlook}")
        found["servers"] = Lines(found["servers"], "{name}: {fate}")
        return base.fields(**found)
