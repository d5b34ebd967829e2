"""Small files that people write, and the terminal that they read."""

import os
import shutil
import textwrap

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
