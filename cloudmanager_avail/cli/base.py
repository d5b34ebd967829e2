"""What all commands share."""

import argparse
import inspect
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from cliff import columns, command, lister, show

from cloudmanager_avail.common.text import printable
from cloudmanager_avail.model.service import Operation

if TYPE_CHECKING:
    from cloudmanager_avail.operations.site import Site

T = TypeVar("T")
Argument = tuple[str, dict[str, Any]]
Line = str | Callable[[Any], str]
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def argument(name: str, text: str | None = None, **options: Any) -> Argument:
    """It fills the operation's field of that name, or of its `dest`."""
    return name, options | {"help": text}


HOSTS = argument("hosts", metavar="HOST", nargs="+")
SEVERAL: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}


class Command(command.Command):
    arguments: Sequence[Argument] = ()
    #: The exit status, for a command whose output alone does not tell.
    status = 0

    @property
    def site(self) -> "Site":
        site: Site = self.app.site  # type: ignore[attr-defined]
        return site

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        for name, options in self.arguments:
            parser.add_argument(name, **options)
        return parser

    def run(self, parsed_args: argparse.Namespace) -> int:
        return super().run(parsed_args) or self.status

    def say(self, *lines: str) -> None:
        for line in lines:
            print(printable(line), file=self.app.stdout, flush=True)


class Display(Command):
    """Calls an operation of the table, and prints its answer."""

    operation: type[Operation[Any]]
    #: Tells `openstack` to get a token first.
    auth_required = True
    #: Lines that people get in place of a table that they could not read.
    prose: Iterable[str] | None = None

    def get_description(self) -> str:
        """A command with no words of its own has its operation's."""
        return inspect.cleandoc(self.__doc__ or self.operation.__doc__ or "")

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.set_defaults(fit_width=True)
        return parser

    def ask(self, parsed_args: argparse.Namespace) -> Any:
        """Through the API under `openstack`, and otherwise directly."""
        fields = inspect.signature(self.operation).parameters
        given = {n: x for n, x in vars(parsed_args).items() if n in fields}
        return self.call(self.operation(**given))

    def call(self, asked: Operation[T]) -> T:
        found: T = self.app.client_manager.availability.call(asked)  # type: ignore[attr-defined]
        return found

    def tell(self, progress: str) -> None:
        print(printable(progress), file=self.app.stderr, flush=True)

    def review(self, found: Any) -> None:
        """Set `prose` and `status`, as the answer calls for."""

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


class Lister(Display, lister.Lister):
    #: The names of the columns.
    names: Iterable[str]
    #: What people read if there is no row.
    empty = ""

    def take_action(self, parsed_args: argparse.Namespace) -> Any:
        rows = self.ask(parsed_args)
        if isinstance(rows, dict):
            rows = rows[self.operation.route.path.strip("/")]
        if self.empty and not rows:
            self.prose = [self.empty]
        self.review(rows)
        names = list(self.names)
        return names, [[each[name] for name in names] for each in rows]


class Order(Lister):
    """Prints sentences for people, and for programs what has changed."""

    names: Iterable[str] = ("host", "changed")
    #: What is said of a row that has changed, and of one that has not.
    sentences: Sequence[str]

    def review(self, found: Any) -> None:
        self.prose = list(map(self.told, found))

    def told(self, row: Any) -> str:
        return self.sentences[not row["changed"]].format(**row)


class ShowOne(Display, show.ShowOne):
    #: For each field that lists records, a line's format, or what makes it.
    lines: ClassVar[Mapping[str, Line]] = {}

    def take_action(self, parsed_args: argparse.Namespace) -> Any:
        self.review(found := self.ask(parsed_args))
        cells = dict(found)
        for name, value in found.items():
            if isinstance(value, list):
                cells[name] = _Lines(value, self.lines.get(name))
        return list(cells), list(cells.values())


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


class _Lines(columns.FormattableColumn):  # type: ignore[type-arg]
    """A list for programs. People get a line for each record, or all words."""

    def __init__(self, values: list[Any], line: Line | None) -> None:
        super().__init__(values)
        self._line = line.format_map if isinstance(line, str) else line

    def human_readable(self) -> str:
        if not self._line:
            return printable(", ".join(map(str, self._value)))
        return "\n".join(printable(self._line(each)) for each in self._value)


def at_least_one(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) < 10**9:
        raise argparse.ArgumentTypeError("must be a whole number, 1 or more")
    return int(text)


def moment(direction: int) -> Callable[[str], datetime]:
    """Return a parser. A span such as 4h lies ahead if `direction` is 1."""

    def parse(text: str) -> datetime:
        span = re.fullmatch(r"(\d{1,5}) ?([smhdw])", text.strip().lower())
        try:
            if span:
                seconds = direction * int(span[1]) * _UNITS[span[2]]
                found = datetime.now(UTC) + timedelta(seconds=seconds)
            else:
                found = datetime.fromisoformat(text.strip().upper())
            found = found.replace(tzinfo=found.tzinfo or UTC).astimezone(UTC)
        except (ValueError, OverflowError):
            raise argparse.ArgumentTypeError(
                f"{text[:40]!r} is neither a time, such as 2027-01-31T18:00 "
                "(in UTC, unless it has an offset), nor a span, such as 90m, "
                "4h or 7d"
            ) from None
        return found.replace(tzinfo=None, microsecond=0)

    return parse
