"""Which option belongs in which section.

oslo.config ignores an option in the wrong place, and the default then does
what the operator forbade. Other services and drivers may share the file, so
an option or a section that is merely unknown is let through.
"""

import difflib
import re
from collections.abc import Collection, Mapping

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
Layout = Mapping[str, Collection[str]]


def _names(opts: list[cfg.Opt]) -> set[str]:
    return {opt.dest for opt in opts}


FAMILIES = (storage.FAMILY, power.FAMILY, probe.FAMILY, segment.FAMILY)
OF_CHECK: Layout = {
    check.GROUP: _names(check.OPTS),
    storage.FAMILY: _names([*storage.OPTS, *storage.FILE_OPTS]),
    signing.GROUP: _names(signing.CONTROLLER_OPTS),
}
WHOLE: Layout = {
    **OF_CHECK,
    "DEFAULT": _names(default.OPTS),
    agent.GROUP: _names(agent.OPTS),
    fencing.GROUP: _names(fencing.OPTS),
    host_tasks.GROUP: _names(host_tasks.OPTS),
    instance_tasks.GROUP: _names(instance_tasks.OPTS),
    segment.FAMILY: _names(segment.OPTS),
    signing.GROUP: _names(signing.OPTS),
    tracker.GROUP: _names(tracker.OPTS),
    metrics.GROUP: _names(metrics.OPTS),
    api.GROUP: _names(api.OPTS),
    notifications.GROUP: _names(notifications.OPTS),
    power.FAMILY: _names(power.OPTS),
    # These modules import libraries that a compute host does without.
    "journal": {"keep_days", "lease_time"},
    "database": {"connection"},
    "nova": set(),
}
_OF_CHOICE: Mapping[str, Layout] = {
    "blocklist": {ceph.GROUP: _names(ceph.OPTS)},
    "rbd": {ceph.GROUP: _names(ceph.OPTS)},
    "tcp": {probe.FAMILY: _names(probe.OPTS)},
}
# A driver or a library adds to these, and they are checked when read.
_EXTENSIBLE = (storage.FAMILY, power.FAMILY, "database", "nova")
# Another program may well use these names, and any name of one word.
_COMMON = {
    *WHOLE[power.FAMILY],
    "availability_zones",
    "ceph_conf",
    "clock_tolerance",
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


def of_choices(listed: str) -> Layout:
    """Return the sections of the witnesses and fences that the text lists.

    Without one of those, a section of such a name may be another program's.
    """
    return {
        kind: names
        for choice in re.findall(r"\w+", listed.lower())
        for kind, names in _OF_CHOICE.get(choice, {}).items()
    }


def kind_of(section: str) -> str:
    family = section.partition(":")[0]
    return family if family in FAMILIES else section


def refuse_misplaced(layout: Layout, section: str, typed: str) -> None:
    """Raise ValueError for an option of ours that is not read there."""
    kind = kind_of(section)
    if kind == power.FAMILY or typed in layout.get(kind, ()):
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
    if kind == "DEFAULT":
        _refuse_misspelt(layout, typed)


def _refuse_misspelt(layout: Layout, typed: str) -> None:
    for home, names in layout.items():
        for name in difflib.get_close_matches(typed, names, 1, cutoff=0.9):
            raise ValueError(
                f"{typed} is no option; did you mean {name} in "
                f"{_header(home)}?"
            )


def refuse_near_miss(layout: Layout, section: str) -> None:
    """A misspelt section would leave all its options at their defaults."""
    family, _, name = section.partition(":")
    families = [each for each in FAMILIES if each in layout]
    if name if family in families else section in layout:
        return
    known = [each.lower() for each in layout]
    close = difflib.get_close_matches(family, known, n=1, cutoff=0.75)
    close += [each for each in families if section.startswith(each)]
    if close:
        raise ConfigError(
            f"[{section}] is not a known section; did you mean "
            f"{_header(section_name(close[0]))}?"
        )


def _header(kind: str) -> str:
    return f"[{kind}:NAME]" if kind in FAMILIES else f"[{kind}]"
