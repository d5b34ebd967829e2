"""All that relies on oslo.config's internals.

It has no public way to choose its parser or to list what the files set. Its
types, and its substitution of $name, quote passwords in their errors.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

from oslo_config import cfg, types

from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.errors import ConfigError


def section_name(typed: str) -> str:
    name = "".join(typed.split()).lower()
    return "DEFAULT" if name == "default" else name


class _BadValue(ConfigError, ValueError):
    """oslo.config lets only a ValueError through as it is."""


class Discreet(cfg.ConfigOpts):
    """Names a bad value and quotes none of it, whichever library reads it."""

    def _do_get(
        self, name: str, group: Any = None, namespace: Any = None
    ) -> Any:
        if group is None and name in self._groups:
            return super()._do_get(name, group, namespace)
        opt = self._get_opt_info(name, group)["opt"]
        try:
            return super()._do_get(name, group, namespace)
        except _BadReference:
            problem = "write $$ for a dollar sign"
        except (ValueError, TypeError) as error:
            problem = _problem(opt, error)
        section = getattr(group, "name", group) or "DEFAULT"
        # Outside the handler, so that no traceback has the first error.
        raise _BadValue(f"[{section}] {name}: {problem}")

    def _substitute(self, *arguments: Any, **options: Any) -> Any:
        try:
            return super()._substitute(*arguments, **options)
        except (cfg.Error, ConfigError, RecursionError):
            raise _BadReference from None

    def _validate_cli_options(self, namespace: Any) -> None:
        """The stock one prints the value, and ends the program."""
        for opt, group in self._all_cli_opts():
            if not isinstance(opt, cfg.SubCommandOpt):
                self._do_get(opt.dest, group, namespace)


class _BadReference(Exception):
    pass


def _problem(opt: cfg.Opt, error: Exception) -> str:
    kind = opt.type
    if not opt.secret and type(kind).__module__ not in (
        types.__name__,
        "builtins",
    ):
        return one_line(str(error).rpartition("is not valid: ")[2])
    if choices := getattr(kind, "choices", None):
        return "must be one of " + ", ".join(map(str, choices))
    if isinstance(kind, types.Dict):
        return "write NAME:VALUE, with commas between and no name twice"
    limits = "".join(
        f", {words} {limit}"
        for words, name in (("at least", "min"), ("at most", "max"))
        if (limit := getattr(kind, name, None)) is not None
    )
    return f"must be a valid {getattr(kind, 'type_name', 'value')}{limits}"


@contextlib.contextmanager
def installed(parser: type[cfg.ConfigParser]) -> Iterator[None]:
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
