"""A file with a line for each host, typed or saved from a spreadsheet."""

import csv
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, takewhile
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from cloudmanager_avail.common.text_io import naming, read_named

T = TypeVar("T")

_HEADINGS = {
    "HOST": r"(nova |compute )?(host|node|server|name|hypervisor)s?( ?name)?",
    "ADDRESS": r"(\w+ )*(address(es)?|(ip)?addr|ip(v[46])?|url)( ?\d)?",
    "PLUG": r"(\w+ )?(plug|outlet|port|system)( id)?",
    "USER": r"(\w+ )?(user( ?name)?|login)",
    "PASSWORD": r"(\w+ )?(pass(word|wd)?|pw)",
}
# A # inside a word may belong to it, as in the name of a plug.
_COMMENT = re.compile(r'^\s*"?#.*|\s#.*|#(\s.*)?$')
_TITLE = re.compile(r'\s*|("[^"]*"|[^,;]*)[,;][,;\s]*')
_QUOTES = re.compile("[\"'`\u2018-\u201f]")


class Row(NamedTuple, Generic[T]):
    line: int
    #: In lower case.
    host: str
    value: T
    #: The user and the password, if a header has named them.
    login: tuple[str, ...] = ()


class _Header(NamedTuple):
    separator: str
    kinds: Sequence[str]


def read(
    path: Path, columns: str, parse: Callable[[Sequence[str]], T]
) -> list[Row[T]]:
    """Call it within `naming`. A refusal names the line, and quotes none.

    `columns` is a pattern for the headings, such as "HOST ADDRESS( PLUG)?".
    `parse` gets the cells after the host's, of which the first is not empty.
    """
    return _rows(path, tuple(read_named(path)), columns, parse)


# Ceph's table is read again for each host that is fenced.
@functools.lru_cache(1)
def _rows(
    path: Path,
    lines: Sequence[str],
    columns: str,
    parse: Callable[[Sequence[str]], T],
) -> list[Row[T]]:
    rows, header = [], _Header("", ())
    for number, line in _without_title(lines):
        with naming(f"{path}, line {number}"):
            bare = _COMMENT.sub("", line)
            login: tuple[str, ...] = ()
            if found := _headings(bare):
                _refuse_other_columns(found.kinds, columns)
                header = found
                continue
            if "PASSWORD" in header.kinds and bare.strip(' \t,;"'):
                cells, login = _cells_and_login(line, header)
            elif not (cells := _cells(bare)):
                continue
            _refuse_bad(cells)
            rows.append(Row(number, cells[0].lower(), parse(cells[1:]), login))
    if not rows:
        raise ValueError(f"{path} names no host")
    return rows


def _without_title(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """A spreadsheet's title is a cell and empty ones, above the header."""
    title = sum(1 for _ in takewhile(_TITLE.fullmatch, lines))
    is_header = bool(_headings("".join(lines[title : title + 1])))
    return islice(enumerate(lines, 1), title * is_header, None)


def _cells(line: str) -> list[str]:
    """What follows the host separates the cells, so a plug can be 1,2."""
    line = re.sub(r"\s+", " ", line).strip()
    first = re.match(r'("[^"]*"|[^ ,;]*) ?([,;])', line)
    return _trimmed(_split(line, first[2] if first else " "))


def _cells_and_login(
    line: str, header: _Header
) -> tuple[list[str], tuple[str, ...]]:
    """A password may hold any character, so the header says what is what."""
    cells = _split(line.strip(" \r"), header.separator)
    width = len(header.kinds)
    if len(cells) < width or any(cells[width:]):
        raise ValueError(
            f'expected {width} cells, as in the header; put " around a '
            "password that has a separator"
        )
    if re.search(r"\s#", line) and '"' not in line:
        raise ValueError(
            'give a comment a line of its own, or put " around the password'
        )
    named = dict(zip(header.kinds, cells, strict=False))
    place = [named.get(kind, "") for kind in ("HOST", "ADDRESS", "PLUG")]
    return _trimmed(place), (named["USER"], named["PASSWORD"])


def _split(line: str, separator: str) -> list[str]:
    reader = csv.reader(
        [line], delimiter=separator, skipinitialspace=True, strict=True
    )
    try:
        return [cell.strip() for cell in next(reader, [])]
    except csv.Error:
        raise ValueError("a quote must enclose a whole cell") from None


def _trimmed(cells: list[str]) -> list[str]:
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _headings(line: str) -> _Header | None:
    # A heading may have several words, unless spaces separate the cells.
    separator = re.search("[,;\t]", line)
    cells = re.split("[,;\t]", line) if separator else line.split()
    kinds = [_heading(cell) for cell in cells if cell.strip('" ')]
    header = _Header(separator[0] if separator else " ", kinds)
    return header if {"HOST", "ADDRESS"} <= set(kinds) else None


def _refuse_other_columns(order: Sequence[str], columns: str) -> None:
    # Only the cells of a table with logins are taken by their headings.
    if "PASSWORD" in order and "?" not in order:
        order = sorted(order, key=list(_HEADINGS).index)
    if not re.fullmatch(columns, " ".join(order)):
        wanted = ", ".join(dict.fromkeys(re.findall("[A-Z]+", columns)))
        raise ValueError(f"keep only the columns {wanted}, in that order")


def _heading(cell: str) -> str:
    words = re.sub(r"[_-]", " ", cell.strip('" ').lower())
    found = (k for k, form in _HEADINGS.items() if re.fullmatch(form, words))
    return next(found, "?")


def _refuse_bad(cells: Sequence[str]) -> None:
    if len(cells) < 2 or not all(cells[:2]) or " " in cells[0]:
        raise ValueError(
            "expected a host and then its address; a comment begins with #"
        )
    for place, cell in enumerate(cells, 1):
        if _QUOTES.search(cell):
            raise ValueError('write no quotes, or plain " around a whole cell')
        if cell.startswith("#") or not cell.isprintable():
            raise ValueError(
                f"cell {place} has an invisible character, or begins with #"
            )
    if re.search(r"[*?]", cells[0]):
        raise ValueError("a name matches whole, so give each host a line")
