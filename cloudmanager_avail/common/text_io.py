"""Small files, and the terminal that people read."""

import contextlib
import os
import re
import shutil
import tempfile
import textwrap
from collections.abc import Iterator
from pathlib import Path

from cloudmanager_avail.errors import ConfigError, Error

MAX_FILE_CHARACTERS = 16 * 2**20
# A zero, as in UTF-16, or a byte that could not be decoded.
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")


@contextlib.contextmanager
def naming(place: str, error: type[Exception] = ValueError) -> Iterator[None]:
    """Say which option, file or line the block has refused."""
    try:
        yield
    except (ValueError, ConfigError) as refusal:
        raise error(f"{place}: {refusal}") from None


def read_named(path: Path) -> list[str]:
    """Return the lines of a file that an option names, or refuse it."""
    try:
        return read_lines(path)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None


def read_lines(path: str | os.PathLike[str]) -> list[str]:
    """Return a file's lines. OSError is left to the caller."""
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        text = file.read(MAX_FILE_CHARACTERS + 1)
    if _NOT_TEXT.search(text):
        raise ConfigError(f"{path} is not saved as UTF-8 text")
    if len(text) > MAX_FILE_CHARACTERS:
        raise ConfigError(f"{path} is larger than 16 MiB")
    return text.split("\n")


@contextlib.contextmanager
def drafting(path: Path, text: str, replace: bool = True) -> Iterator[Path]:
    """Write a file whole, or not at all. The block may open it to others."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as private:
            draft = Path(private, path.name)
            draft.touch(0o600)
            with draft.open("w", encoding="utf-8") as file:
                yield draft
                print(text, end="", file=file, flush=True)
                os.fsync(file.fileno())
            replace_for_good(draft, path, replace)
    except FileExistsError:
        raise Error(f"{path} exists, and is left as it is") from None
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror}") from None


def replace_for_good(draft: Path, path: Path, replace: bool = True) -> None:
    """Rename a synced file, so that a loss of power does not undo it."""
    (os.replace if replace else os.link)(draft, path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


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
