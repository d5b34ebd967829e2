"""What all commands share."""

import argparse
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from cliff import columns, command, lister, show

from cloudmanager_avail.common.text import printable
from cloudmanager_avail.model.records import Record

if TYPE_CHECKING:
    from cloudmanager_avail.client.http import HttpClient
    from cloudmanager_avail.client.local import LocalClient
    from cloudmanager_avail.operations.site import Site

Table = tuple[Sequence[str], Iterable[Sequence[Any]]]
Fields = tuple[Sequence[str], Sequence[Any]]


class Command(command.Command):
    #: The exit status, for a command whose output alone does not tell.
    status = 0
    #: Tells `openstack` to get a token first.
    auth_required = True

    @property
    def client(self) -> "LocalClient | HttpClient":
        """The API under `openstack`, and otherwise the journal itself."""
        app: Any = self.app
        client: LocalClient | HttpClient = app.client_manager.availability
        return client

    @property
    def site(self) -> "Site":
        site: Site = self.app.site  # type: ignore[attr-defined]
        return site

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        """Add the command's own arguments."""

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        self.add_arguments(parser)
        return parser

    def run(self, parsed_args: argparse.Namespace) -> int:
        return super().run(parsed_args) or self.status

    def say(self, *lines: str) -> None:
        for line in lines:
            print(printable(line), file=self.app.stdout, flush=True)


class _Display(Command):
    #: Lines that people get in place of a table that they could not read.
    prose: Iterable[str] | None = None

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.set_defaults(fit_width=True)
        return parser

    def produce_output(
        self, parsed_args: argparse.Namespace, column_names: Any, data: Any
    ) -> int:
        form = parsed_args.formatter
        if self.prose and form == "table" and not parsed_args.columns:
            self.say(*self.prose)
            return 0
        if isinstance(self, lister.Lister):
            data = [[_as_text(cell, form) for cell in row] for row in data]
        else:
            data = [_as_text(cell, form) for cell in data]
        return super().produce_output(parsed_args, column_names, data)  # type: ignore[misc, no-any-return]


class Lister(_Display, lister.Lister):
    """Prints a table."""


class Order(Lister):
    """Prints sentences for people, and for programs what has changed."""

    def told(self, key: str, done: Sequence[Record], *sentences: str) -> Table:
        """The first of the sentences is for a change, the second for none."""
        self.prose = [sentences[not x["changed"]].format(x[key]) for x in done]
        return table(f"{key} changed", done)


class ShowOne(_Display, show.ShowOne):
    """Prints fields."""


def _as_text(cell: object, form: str) -> object:
    """Keep a terminal, a spreadsheet or a shell from obeying a cell."""
    if form in ("json", "yaml") or isinstance(cell, int | float):
        return cell
    if cell is None:
        return "" if form == "table" else None
    if isinstance(cell, columns.FormattableColumn):
        if form == "table":
            return cell
        cell = cell.machine_readable()
    text = printable(str(cell))
    if form == "shell":
        # cliff puts it in double quotes, and escapes only those.
        return re.sub(r"[\\$`]", r"\\\g<0>", text)
    if form != "table" and re.match(r" *[-=+@]", text):
        return f"'{text}"
    return text


class Lines(columns.FormattableColumn):  # type: ignore[type-arg]
    """A list: records for programs, and a line each for people."""

    def __init__(
        self, records: Iterable[Mapping[str, Any]], line: str
    ) -> None:
        super().__init__(list(records))
        self._line = line

    def human_readable(self) -> str:
        return "\n".join(
            printable(self._line.format(**r)) for r in self._value
        )


class Words(columns.FormattableColumn):  # type: ignore[type-arg]
    """A list for programs, and one line for people."""

    def human_readable(self) -> str:
        return printable(", ".join(self._value))


def fields(**values: Any) -> Fields:
    return list(values), list(values.values())


def table(names: str, records: Iterable[Mapping[str, Any]]) -> Table:
    keys = names.split()
    return keys, [[each[key] for key in keys] for each in records]


def at_least_one(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) < 10**9:
        raise argparse.ArgumentTypeError("must be a whole number, 1 or more")
    return int(text)
