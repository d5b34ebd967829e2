"""Text in and out: small files that people write, and words for them."""

import difflib
import os
import shutil
import textwrap
from collections.abc import Iterable

from cloudmanager_avail.errors import ConfigError

MAX_FILE_CHARACTERS = 16 * 2**20


def read_lines(path: str | os.PathLike[str]) -> list[str]:
    """Return a file's lines. OSError is left to the caller."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_CHARACTERS + 1)
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not saved as UTF-8 text") from None
    if "\0" in text:
        raise ConfigError(f"{path} is not saved as UTF-8 text")
    if len(text) > MAX_FILE_CHARACTERS:
        raise ConfigError(f"{path} is larger than 16 MiB")
    return text.split("\n")


def printable(text: str) -> str:
    """Escape what could forge a log line or drive a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def one_line(value: object, limit: int = 300) -> str:
    """Shorten another program's message to a line."""
    text = printable(" ".join(str(value).split()))
    return text if len(text) <= limit else text[: limit - 3] + "..."


def wrapped(lead: str, text: str, break_long_words: bool = False) -> list[str]:
    """Fit the text to the terminal, hanging after `lead`."""
    return textwrap.wrap(
        text,
        max(shutil.get_terminal_size().columns - 1, 40),
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_on_hyphens=False,
        break_long_words=break_long_words,
    )


def suggestion(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(known), n=1)
    return f"; did you mean {close[0]}?" if close else ""


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" + ("" if number == 1 else "s")
