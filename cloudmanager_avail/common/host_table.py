"""A file with a line for each host, typed or saved from a spreadsheet."""

import csv
import functools
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from cloudmanager_avail.common.text_io import naming, read_named

T = TypeVar("T")

_HEADINGS = {
    "HOST": r"(nova |compute )?(host|node|server|name|hypervisor)s?( ?name)?",
    "ADDRESS": r"(\w+ )*(address(es)?|(ip)?addr|ip(v[46])?|url)( ?\d)?",
    "PLUG": r"(\w+ )?(plug|outlet|port|system)( id)?",
}
# A # inside a word may belong to it, as in the name of a plug.
_COMMENT = re.compile(r'^\s*"?#.*|\s#.*|#(\s.*)?$')
_QUOTES = re.compile("[\"'`\u2018-\u201f]")


class Row(NamedTuple, Generic[T]):
    line: int
    #: In lower case.
    host: str
    value: T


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
    rows = []
    for number, line in enumerate(lines, 1):
        with naming(f"{path}, line {number}"):
            line = _COMMENT.sub("", line)
            if not _is_header(line, columns) and (cells := _cells(line)):
                _refuse_bad(cells)
                rows.append(Row(number, cells[0].lower(), parse(cells[1:])))
    if not rows:
        raise ValueError(f"{path} names no host")
    return rows


def _cells(line: str) -> list[str]:
    """What follows the host separates the cells, so a plug can be 1,2."""
    line = re.sub(r"\s+", " ", line).strip()
    first = re.match(r'("[^"]*"|[^ ,;]*) ?([,;])', line)
    reader = csv.reader(
        [line],
        delimiter=first[2] if first else " ",
        skipinitialspace=True,
        strict=True,
    )
    try:
        cells = [cell.strip() for cell in next(reader, [])]
    except csv.Error:
        raise ValueError("a quote must enclose a whole cell") from None
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_header(line: str, columns: str) -> bool:
    # A heading may have several words, unless spaces separate the cells.
    cells = (
        re.split("[,;\t]", line) if re.search("[,;\t]", line) else line.split()
    )
    kinds = [_heading(cell) for cell in cells if cell.strip('" ')]
    if not {"HOST", "ADDRESS"} <= set(kinds):
        return False
    if not re.fullmatch(columns, " ".join(kinds)):
        wanted = ", ".join(dict.fromkeys(re.findall("[A-Z]+", columns)))
        raise ValueError(f"keep only the columns {wanted}, in that order")
    return True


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
