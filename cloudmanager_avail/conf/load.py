"""Reading the configuration files into a ConfigOpts of our own."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from oslo_config import cfg, iniparser

from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.common.text_io import read_lines
from cloudmanager_avail.conf import layout, storage
from cloudmanager_avail.conf.parser import Discreet, installed, section_name
from cloudmanager_avail.errors import ConfigError

PROJECT = "cloudmanager-avail"
_COMMENTED = re.compile(r"^(\[[^]]*\])\s*[#;].*")


class _Parser(cfg.ConfigParser):
    """Reads a file in any letter case, and refuses a line with no effect.

    oslo.config's own stumbles on a byte-order mark, joins an indented option
    to the one above, ignores a name in capitals, and quotes passwords.
    """

    known = layout.WHOLE

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._headers = 0
        #: By section and name: the value, and under which header it stood.
        self._seen: dict[tuple[str, str], tuple[str, int]] = {}

    def _lines(self) -> Iterator[str]:
        return iter(read_lines(self.filename))

    def parse(self) -> None:  # type: ignore[override]
        lines = [_COMMENTED.sub(r"\1", each.strip()) for each in self._lines()]
        # So that every assignment is reported while the next line is read.
        iniparser.BaseParser.parse(self, [*lines, ""])

    def new_section(self, section: str) -> None:
        if "]" in section:
            problem = "a section's name must be on a line of its own"
            raise self.parse_exc(problem, self.lineno)
        super().new_section(section_name(section))
        self._headers += 1

    def assignment(self, key: str, value: list[str]) -> None:
        try:
            kept = self._review(self.section or "", key.lower(), value[0])
        except ValueError as error:
            raise self.parse_exc(str(error), self.lineno - 1) from None
        super().assignment(key.lower(), [kept])

    def _review(self, section: str, name: str, value: str) -> str:
        """Return the value to keep, or raise ValueError."""
        if not section:
            return value
        layout.refuse_misplaced(self.known, section, name)
        kind = layout.kind_of(section)
        earlier, header = self._seen.get((section, name), (value, 0))
        ours = kind == storage.FAMILY or name in self.known.get(kind, ())
        if earlier != value and ours:
            if name == "deny_evacuate":
                value = f"{earlier}, {value}"
            # A section that is opened again overrides, as a later file does.
            # A storage or a device is more likely a copy with its old name.
            elif header == self._headers or kind in layout.FAMILIES:
                raise ValueError(
                    f"[{section}] {name} is set twice; keep one line"
                )
        self._seen[section, name] = value, self._headers
        return value

    def error_invalid_assignment(self, line: str) -> Any:
        problem = "expected NAME = VALUE, with the whole value on one line"
        raise self.parse_exc(problem, self.lineno)

    def parse_exc(self, msg: str, lineno: int, line: Any = None) -> Any:  # type: ignore[override]
        return ConfigError(f"{self.filename}, line {lineno}: {msg}")


class _ForeignParser(_Parser):
    """Skips the options of the file's owner, which may span lines."""

    known = layout.OF_CHECK

    def _lines(self) -> Iterator[str]:
        section = ""
        for number, line in enumerate(super()._lines(), 1):
            if header := re.fullmatch(r"\s*\[([\w\s:.-]+)\]\s*", line):
                section = section_name(header[1])
            ours = layout.kind_of(section) in self.known
            if header or ours or section.startswith(("extra_", "storage")):
                yield line
                continue
            if option := re.match(r"([\w-]+)\s*[=:]", line.lower()):
                try:
                    layout.refuse_misplaced(self.known, section, option[1])
                except ValueError as error:
                    raise self.parse_exc(str(error), number) from None
            yield ""


def load(
    argv: Sequence[str],
    prog: str = PROJECT,
    conf: cfg.ConfigOpts | None = None,
    **options: Any,
) -> cfg.ConfigOpts:
    """Parse `--config-file` and `--config-dir`, and read what they name.

    `options` go to oslo.config.
    """
    conf = cfg.ConfigOpts() if conf is None else conf
    return _load(_Parser, conf, argv, prog=prog, **options)


def load_foreign(argv: Sequence[str]) -> cfg.ConfigOpts:
    """Read the check's sections from another program's files."""
    return _load(_ForeignParser, cfg.ConfigOpts(), argv)


def _load(
    parser: type[_Parser],
    conf: cfg.ConfigOpts,
    argv: Sequence[str],
    **options: Any,
) -> cfg.ConfigOpts:
    conf.__class__ = Discreet
    # oslo.config would add the default directory to a named file, and so
    # the site's own cloud to the demo's.
    if any(each.startswith("--config-") for each in argv):
        options |= {"default_config_files": [], "default_config_dirs": []}

    try:
        with installed(parser):
            conf(list(argv), project=PROJECT, **options)
    except (cfg.Error, OSError) as error:
        raise ConfigError(one_line(error)) from None
    for section in conf.list_all_sections():
        layout.refuse_near_miss(section)
    return conf
