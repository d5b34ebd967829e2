"""Which option belongs in which section.

oslo.config ignores an option in the wrong place, and the default then does
what the operator forbade. Other services and drivers may share the file, so
an option or a section that is merely unknown is let through.
"""

import difflib
from collections.abc import Mapping, Set
from types import ModuleType

from oslo_config import cfg

from cloudmanager_avail.conf import (
    agent,
    api,
    ceph,
    check,
    default,
    fencing,
    host_tasks,
    instance_tasks,
    journal,
    metrics,
    notifications,
    power,
    probe,
    segment,
    signing,
    storage,
    tracker,
)
from cloudmanager_avail.conf.parser import section_name
from cloudmanager_avail.errors import ConfigError

#: The names of the options, by section or by family of sections.
Layout = Mapping[str, Set[str]]

FAMILIES = (storage.FAMILY, power.FAMILY, probe.FAMILY, segment.FAMILY)
#: In the order of the reference.
_MODULES: Mapping[str, ModuleType] = {
    "DEFAULT": default,
    agent.GROUP: agent,
    check.GROUP: check,
    tracker.GROUP: tracker,
    host_tasks.GROUP: host_tasks,
    segment.FAMILY: segment,
    instance_tasks.GROUP: instance_tasks,
    fencing.GROUP: fencing,
    journal.GROUP: journal,
    metrics.GROUP: metrics,
    api.GROUP: api,
    notifications.GROUP: notifications,
    storage.FAMILY: storage,
    signing.GROUP: signing,
    ceph.GROUP: ceph,
    probe.FAMILY: probe,
    power.FAMILY: power,
}


def _options(module: ModuleType) -> list[cfg.Opt]:
    """Each list that is named OPTS, or like FILE_OPTS for one driver."""
    lists = (v for name, v in vars(module).items() if name.endswith("OPTS"))
    return list({opt.dest: opt for each in lists for opt in each}.values())


OPTIONS = {kind: _options(module) for kind, module in _MODULES.items()}
WHOLE: Layout = {
    **{kind: {opt.dest for opt in opts} for kind, opts in OPTIONS.items()},
    tracker.GROUP: {opt.dest for opt in tracker.ACCEPTED},
    "database": {"connection"},
    "nova": set(),
}
OF_CHECK: Layout = {
    **{k: WHOLE[k] for k in (check.GROUP, storage.FAMILY, probe.FAMILY)},
    ceph.GROUP: WHOLE[ceph.GROUP],
    signing.GROUP: WHOLE[signing.GROUP] - {"key_file"},
}
# A driver or a library adds to these, and they are checked when read.
_EXTENSIBLE = (storage.FAMILY, power.FAMILY, "database", "nova")
# Another program may well use these names, and any name of one word.
_COMMON = {
    *WHOLE[power.FAMILY],
    "availability_zones",
    "ceph_conf",
    "connection_uri",
    "keep_days",
    "key_file",
    "lease_time",
    "loop_time",
    "master_key_file",
    "read_timeout",
    "state_dir",
    "tls_certificate",
    "tls_private_key",
    "watchdog_timeout",
}


def kind_of(section: str) -> str:
    family = section.partition(":")[0]
    return family if family in FAMILIES else section


def refuse_misplaced(layout: Layout, section: str, typed: str) -> None:
    """Raise ValueError for an option of ours that is not read there."""
    kind = kind_of(section)
    # Whoever reads the section says what to write for a removed option.
    removed = getattr(_MODULES.get(kind), "REMOVED", ())
    if kind == power.FAMILY or typed in (*layout.get(kind, ()), *removed):
        return
    name = typed.replace("-", "_")
    homes = [
        each
        for each, names in layout.items()
        if name in names and each not in (kind, "DEFAULT")
    ]
    ours = kind == "DEFAULT" or (kind in layout and kind not in _EXTENSIBLE)
    if not ours and ("_" not in name or name in _COMMON):
        # Under [tracker], even `enabled` is meant for [node_tracker].
        homes = [each for each in homes if kind in each.split("_")[1:]]
    if homes:
        places = " or ".join(map(_header, homes))
        raise ValueError(
            f"{typed} has no effect in [{section}]; it belongs in {places}"
        )
    if kind != "DEFAULT":
        return
    for home, names in layout.items():
        for name in difflib.get_close_matches(typed, names, 1, cutoff=0.9):
            raise ValueError(
                f"{typed} is no option; did you mean {name} in "
                f"{_header(home)}?"
            )


def refuse_near_miss(section: str) -> None:
    """A misspelt section would leave all its options at their defaults."""
    family, _, name = section.partition(":")
    if name if family in FAMILIES else section in WHOLE:
        return
    known = [each.lower() for each in WHOLE]
    close = difflib.get_close_matches(family, known, n=1, cutoff=0.75)
    close += [each for each in FAMILIES if section.startswith(each)]
    if close:
        raise ConfigError(
            f"[{section}] is not a known section; did you mean "
            f"{_header(section_name(close[0]))}?"
        )


def _header(kind: str) -> str:
    return f"[{kind}:NAME]" if kind in FAMILIES else f"[{kind}]"
