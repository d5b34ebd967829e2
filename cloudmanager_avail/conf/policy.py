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
    journal,
    tracker,
)
from cloudmanager_avail.model.settings import Policy

_GROUPS: Mapping[str, Any] = {
    "check": check,
    "tracker": tracker,
    "tasks": host_tasks,
    "journal": journal,
    "fencing": fencing,
}


def read(conf: cfg.ConfigOpts) -> Policy:
    return Policy(**{part: each.read(conf) for part, each in _GROUPS.items()})


def as_texts(policy: Policy) -> dict[str, str]:
    """Return each value as a file would give it, by "[section] option"."""
    return {
        f"[{group.GROUP}] {opt.dest}": _text(
            getattr(getattr(policy, part), opt.dest)
        )
        for part, group in _GROUPS.items()
        for opt in group.OPTS
    }


def with_texts(policy: Policy, texts: Mapping[str, str]) -> Policy:
    """The reverse of `as_texts`. What `texts` lacks is left as it is."""
    parts = {}
    for part, group in _GROUPS.items():
        values = {
            opt.dest: opt.type(texts[name])
            for opt in group.OPTS
            if (name := f"[{group.GROUP}] {opt.dest}") in texts
        }
        parts[part] = dataclasses.replace(getattr(policy, part), **values)
    return Policy(**parts)


def _text(value: object) -> str:
    if isinstance(value, Fraction):
        return f"{Decimal(value.numerator) / value.denominator:f}"
    if isinstance(value, float):
        return f"{Decimal(str(value)).normalize():f}"
    return ", ".join(value) if isinstance(value, tuple) else str(value)
