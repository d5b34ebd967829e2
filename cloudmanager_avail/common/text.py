"""Words for people, and outside text made safe to show."""

import difflib
import re
from collections.abc import Iterable

# Persian, the scripts of India and many emoji cannot be written without these.
_JOINERS = "\N{ZERO WIDTH NON-JOINER}\N{ZERO WIDTH JOINER}"


def printable(text: str) -> str:
    """Escape what could forge a log line or drive a terminal."""
    if text.isprintable():
        return text
    return "".join(
        c if c.isprintable() or c in _JOINERS else repr(c)[1:-1] for c in text
    )


def natural(name: str) -> str:
    """Return a key by which node-99 comes before node-160."""

    def by_size(number: re.Match[str]) -> str:
        return f"{min(len(number[1]), 99):02}{number[1]}"

    return re.sub("0*([0-9]+)", by_size, name.lower())[:512]


def one_line(value: object, limit: int = 300) -> str:
    """Shorten another program's message to a line."""
    text = printable(" ".join(str(value).split()))
    return text if len(text) <= limit else text[: limit - 3] + "..."


def suggestion(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(known), n=1)
    return f"; did you mean {close[0]}?" if close else ""


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" + ("" if number == 1 else "s")
