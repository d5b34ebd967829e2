"""Reading the configuration files into a ConfigOpts of our own."""

import difflib
import re
from collections.abc import Iterator, Sequence
from typing import Any

from oslo_config import cfg, iniparser

from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.text import one_line, read_lines

PROJECT = "cloudmanager-avail"
_FAMILIES = ("storage", "power")
_SECTIONS = (
    "agent",
    "database",
    "extra_availability_check",
    "host_tasks",
    "journal",
    "metrics",
    "node_tracker",
    "nova",
)


class _Parser(cfg.ConfigParser):
    """Ignores letter case, indentation and a byte-order mark."""

    def parse(self) -> None:  # type: ignore[override]
        iniparser.BaseParser.parse(self, self.lines())

    def lines(self) -> Iterator[str]:
        return (line.strip() for line in read_lines(self.filename))

    def new_section(self, section: str) -> None:
        name = "".join(section.split()).lower()
        super().new_section("DEFAULT" if name == "default" else name)

    def assignment(self, key: str, value: list[str]) -> None:
        super().assignment(key.lower(), value)

    def parse_exc(self, msg: str, lineno: int, line: Any = None) -> Any:  # type: ignore[override]
        # oslo.config would quote the line, which may hold a password.
        return ConfigError(f"{self.filename}, line {lineno}: {msg}")


class _ForeignParser(_Parser):
    """Skips the options of the file's owner, which may span lines."""

    def lines(self) -> Iterator[str]:
        ours = False
        for line in super().lines():
            header = re.fullmatch(r"\[([\w\s:.-]+)\]", line)
            if header:
                name = "".join(header[1].split()).lower()
                ours = name.startswith(("extra_", "storage"))
            yield line if header or ours else ""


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
    # oslo.config would add the default directory to a named file, and so
    # the site's own cloud to the demo's.
    if any(each.startswith("--config-") for each in argv):
        options |= {"default_config_files": [], "default_config_dirs": []}
    # oslo.config offers no other way to choose its parser.
    stock, cfg.ConfigParser = cfg.ConfigParser, parser  # type: ignore[misc]
    try:
        conf(list(argv), project=PROJECT, **options)
    except (cfg.Error, OSError) as error:
        raise ConfigError(one_line(error)) from None
    finally:
        cfg.ConfigParser = stock  # type: ignore[misc]
    for section in conf.list_all_sections():
        _refuse_near_miss(section)
    return conf


def _refuse_near_miss(section: str) -> None:
    """A misspelt section would leave all its options at their defaults."""
    family, _, name = section.partition(":")
    if section in _SECTIONS or (family in _FAMILIES and name):
        return
    known = [*_SECTIONS, *_FAMILIES]
    close = difflib.get_close_matches(family, known, n=1, cutoff=0.75)
    close += [each for each in _FAMILIES if section.startswith(each)]
    if close:
        meant = close[0] + (":NAME" if close[0] in _FAMILIES else "")
        raise ConfigError(
            f"[{section}] is not a known section; did you mean [{meant}]?"
        )
