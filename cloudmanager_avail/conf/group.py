"""Reading one group of options, with every value checked at once."""

from collections.abc import Iterable, Sequence
from typing import Any

from oslo_config import cfg

from cloudmanager_avail.common.text import one_line, suggestion
from cloudmanager_avail.conf.parser import written as written
from cloudmanager_avail.errors import ConfigError


def read(
    conf: cfg.ConfigOpts, group: str, opts: Sequence[cfg.Opt]
) -> dict[str, Any]:
    """Return all the group's values, and refuse any other option in it."""
    refuse_unknown(conf, group, opts)
    return {opt.dest: value(conf, group, opt) for opt in opts}


def value(conf: cfg.ConfigOpts, group: str, opt: cfg.Opt) -> Any:
    conf.register_opt(opt, None if group == "DEFAULT" else group)
    try:
        return (conf if group == "DEFAULT" else conf[group])[opt.dest]
    except (cfg.NoSuchOptError, RecursionError):
        problem = "write $$ for a dollar sign"
    except ValueError as error:
        problem = one_line(str(error).rpartition("is not valid: ")[2])
    raise ConfigError(f"[{group}] {opt.dest}: {problem}")


def refuse_unknown(
    conf: cfg.ConfigOpts, group: str, opts: Iterable[cfg.Opt]
) -> None:
    known = {
        str(name).replace("-", "_")
        for opt in opts
        for name in (opt.dest, *(old.name for old in opt.deprecated_opts))
    }
    for name in sorted(written(conf, group).keys() - known):
        raise ConfigError(
            f"[{group}] {name}: no such option{suggestion(name, known)}"
        )


def sections(conf: cfg.ConfigOpts, family: str) -> list[str]:
    """Return the NAME of each [family:NAME] section, in order."""
    prefix = f"{family}:"
    return sorted(
        section.removeprefix(prefix)
        for section in conf.list_all_sections()
        if section.startswith(prefix)
    )
