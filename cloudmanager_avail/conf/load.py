"""Reading the configuration files into a ConfigOpts of our own."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from oslo_config import cfg

from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.conf import check, fencing, layout, storage
from cloudmanager_avail.conf.parser import (
    Parser,
    installed,
    section_name,
    written,
)
from cloudmanager_avail.errors import ConfigError

PROJECT = "cloudmanager-avail"


class _OwnParser(Parser):
    """Refuses a line that would silently have no effect."""

    known = layout.WHOLE

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._headers = 0
        #: By section and name: the value, and under which header it stood.
        self._seen: dict[tuple[str, str], tuple[str, int]] = {}

    def new_section(self, section: str) -> None:
        super().new_section(section)
        self._headers += 1

    def review(self, name: str, value: str) -> str:
        if not (section := self.section):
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


class _ForeignParser(_OwnParser):
    """Skips the options of the file's owner, which may span lines."""

    known = layout.OF_CHECK

    def lines(self) -> Iterator[str]:
        section = ""
        for number, line in enumerate(super().lines(), 1):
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
    return _load(_OwnParser, conf, argv, prog=prog, **options)


def load_foreign(argv: Sequence[str]) -> cfg.ConfigOpts:
    """Read the check's sections from another program's files."""
    return _load(_ForeignParser, cfg.ConfigOpts(), argv)


def _load(
    parser: type[_OwnParser],
    conf: cfg.ConfigOpts,
    argv: Sequence[str],
    **options: Any,
) -> cfg.ConfigOpts:
    # oslo.config would add the default directory to a named file, and so
    # the site's own cloud to the demo's.
    if any(each.startswith("--config-") for each in argv):
        options |= {"default_config_files": [], "default_config_dirs": []}

    def parse(known: layout.Layout) -> None:
        try:
            with installed(type("Parser", (parser,), {"known": known})):
                conf(list(argv), project=PROJECT, **options)
        except (cfg.Error, OSError) as error:
            raise ConfigError(one_line(error)) from None

    parse(parser.known)
    # Only the files can tell which further sections are ours.
    witnesses = written(conf, check.GROUP).get("witnesses", "")
    methods = written(conf, fencing.GROUP).get("methods", "")
    if more := layout.of_choices(f"{witnesses} {methods}"):
        parse({**parser.known, **more})
    for section in conf.list_all_sections():
        layout.refuse_near_miss({**layout.WHOLE, **more}, section)
    return conf
