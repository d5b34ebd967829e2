"""Reading one group of options, with every value checked at once."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from oslo_config import cfg

from cloudmanager_avail.common.text import suggestion
from cloudmanager_avail.conf.parser import written as written
from cloudmanager_avail.errors import ConfigError


def read(
    conf: cfg.ConfigOpts,
    group: str,
    opts: Sequence[cfg.Opt],
    hints: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """Return all the group's values, and refuse any other option in it."""
    refuse_unknown(conf, group, opts, hints)
    return {opt.dest: value(conf, group, opt) for opt in opts}


def value(conf: cfg.ConfigOpts, group: str, opt: cfg.Opt) -> Any:
    conf.register_opt(opt, None if group == "DEFAULT" else group)
    return (conf if group == "DEFAULT" else conf[group])[opt.dest]


def refuse_unknown(
    conf: cfg.ConfigOpts,
    group: str,
    opts: Iterable[cfg.Opt],
    hints: Mapping[str, str] | None = None,
) -> None:
    """`hints` says what to write in place of some names."""
    known = {
        str(name).replace("-", "_"): opt
        for opt in opts
        for name in (opt.dest, *(old.name for old in opt.deprecated_opts))
    }
    before = None
    for name in written(conf, group):
        if name in known:
            before = name
            continue
        hint = (hints or {}).get(name)
        advice = f"; {hint}" if hint else suggestion(name, known)
        # A password that holds = reads as a name, if it has slipped to the
        # next line or its own = is missing.
        after_secret = before and known[before].secret and not hint
        form = r"[a-z]+([_-][a-z]+)+" if after_secret else r"[\w.-]+"
        if not re.fullmatch(form, name):
            name = f"the line after {before}" if before else "its first line"
        raise ConfigError(f"[{group}] {name}: no such option{advice}")


def sections(conf: cfg.ConfigOpts, family: str) -> list[str]:
    """Return the NAME of each [family:NAME] section, in order."""
    prefix = f"{family}:"
    return sorted(
        section.removeprefix(prefix)
        for section in conf.list_all_sections()
        if section.startswith(prefix)
    )
