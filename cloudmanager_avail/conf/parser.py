"""All that relies on oslo.config's internals.

It has no public way to choose its parser or to list what the files set. Its
own parser stumbles on a byte-order mark, joins an indented option to the one
above, ignores a name in capitals, and quotes passwords in its errors.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

from oslo_config import cfg, iniparser

from cloudmanager_avail.common.text_io import read_lines
from cloudmanager_avail.errors import ConfigError


def section_name(typed: str) -> str:
    name = "".join(typed.split()).lower()
    return "DEFAULT" if name == "default" else name


class Parser(cfg.ConfigParser):
    """Reads one file, whatever its letter case and indentation."""

    def lines(self) -> Iterator[str]:
        return iter(read_lines(self.filename))

    def review(self, name: str, value: str) -> str:
        """Return the value to keep, or raise ValueError."""
        return value

    def parse(self) -> None:  # type: ignore[override]
        iniparser.BaseParser.parse(self, self._stripped())

    def _stripped(self) -> Iterator[str]:
        yield from (line.strip() for line in self.lines())
        # So that every assignment is reported while the next line is read.
        yield ""

    def new_section(self, section: str) -> None:
        if "]" in section:
            problem = "a section's name must be on a line of its own"
            raise self.parse_exc(problem, self.lineno)
        super().new_section(section_name(section))

    def assignment(self, key: str, value: list[str]) -> None:
        try:
            kept = self.review(key.lower(), value[0])
        except ValueError as error:
            raise self.parse_exc(str(error), self.lineno - 1) from None
        super().assignment(key.lower(), [kept])

    def error_invalid_assignment(self, line: str) -> Any:
        problem = "expected NAME = VALUE, with the whole value on one line"
        raise self.parse_exc(problem, self.lineno)

    def parse_exc(self, msg: str, lineno: int, line: Any = None) -> Any:  # type: ignore[override]
        return ConfigError(f"{self.filename}, line {lineno}: {msg}")


@contextlib.contextmanager
def installed(parser: type[Parser]) -> Iterator[None]:
    stock, cfg.ConfigParser = cfg.ConfigParser, parser  # type: ignore[misc]
    try:
        yield
    finally:
        cfg.ConfigParser = stock  # type: ignore[misc]


def written(conf: cfg.ConfigOpts, group: str) -> dict[str, str]:
    """Return what the files set in the section. The later file wins."""
    latest_first = conf._namespace._normalized  # type: ignore[union-attr]
    return {
        name: values[-1]
        for sections in reversed(latest_first)
        for name, values in sections.get(group, {}).items()
    }
