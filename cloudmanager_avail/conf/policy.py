"""Reading the controller's settings, and passing them on as text."""

import dataclasses
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any

from oslo_config import cfg

from cloudmanager_avail.conf import (
    check,
    fencing,
    host_tasks,
    instance_tasks,
    journal,
    segment,
    tracker,
)
from cloudmanager_avail.model.settings import Policy, Segment

_NOT_GIVEN = "(not given)"
_GROUPS: Mapping[str, Any] = {
    "check": check,
    "tracker": tracker,
    "tasks": host_tasks,
    "journal": journal,
    "fencing": fencing,
    "instances": instance_tasks,
}
#: By "[section] option": the part of a policy that holds it, and the option.
_OPTIONS = {
    f"[{group.GROUP}] {opt.dest}": (
        "tracker" if opt is check.MAX_DOWN_HOSTS else part,
        opt,
    )
    for part, group in _GROUPS.items()
    for opt in group.OPTS
}


def read(conf: cfg.ConfigOpts) -> Policy:
    parts = {part: each.read(conf) for part, each in _GROUPS.items()}
    return Policy(**parts, segments=segment.read(conf))


def as_texts(policy: Policy) -> dict[str, str]:
    """Return each value as a file would give it, by "[section] option"."""
    return {
        name: _text(getattr(getattr(policy, part), opt.dest))
        for name, (part, opt) in _OPTIONS.items()
    } | {
        f"[{segment.FAMILY}:{each.name}] {opt.dest}": _text(value)
        for each in policy.segments
        for opt in segment.OPTS
        if (value := getattr(each, opt.dest)) is not None
    }


def with_texts(policy: Policy, texts: Mapping[str, str]) -> Policy:
    """The reverse of `as_texts`. What `texts` lacks is left as it is."""
    parts = {part: getattr(policy, part) for part in _GROUPS}
    for name in _OPTIONS.keys() & texts.keys():
        (part, opt), text = _OPTIONS[name], texts[name]
        value = None if text == _NOT_GIVEN else opt.type(text)
        parts[part] = dataclasses.replace(parts[part], **{opt.dest: value})
    segments = _segments(texts) if texts else policy.segments
    return Policy(**parts, segments=segments)


def _segments(texts: Mapping[str, str]) -> tuple[Segment, ...]:
    values: dict[str, dict[str, Any]] = {}
    for name, text in sorted(texts.items()):
        section, _, option = name.removeprefix("[").partition("] ")
        family, _, own = section.partition(":")
        for opt in segment.OPTS if family == segment.FAMILY else ():
            if opt.dest == option:
                values.setdefault(own, {})[option] = opt.type(text)
    return tuple(Segment(name, **values[name]) for name in sorted(values))


def _text(value: object) -> str:
    if value is None:
        return _NOT_GIVEN
    if isinstance(value, Fraction):
        return f"{Decimal(value.numerator) / value.denominator:f}"
    if isinstance(value, float):
        return f"{Decimal(str(value)).normalize():f}"
    return ", ".join(value) if isinstance(value, tuple) else str(value)
