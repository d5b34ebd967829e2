"""Options, and types that refuse what oslo.config's own let through.

A refusal does not repeat the value: it may be a password in the wrong place.
"""

import re
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

from oslo_config import cfg, types

from cloudmanager_avail.model.hosts import HostGroups, HostSet

DAY = 86400


class Option(cfg.Opt):
    def means(self, text: str) -> Self:
        """Give the help, which must let an operator choose a value."""
        self.help = text
        return self


class Name(types.ConfigType):  # type: ignore[type-arg]
    """Any text that is not empty. The other types refine `parse`."""

    #: What the sample file calls it.
    KIND = "string value"

    def __init__(self, kind: str = "") -> None:
        super().__init__(type_name=kind or self.KIND)

    def __call__(self, value: Any) -> Any:
        text = str(value).strip()
        if re.search(r"(^|\s)[#;]", text):
            raise ValueError("a comment must be on a line of its own")
        return self.parse(text)

    def parse(self, text: str) -> object:
        if not text:
            raise ValueError("must not be empty")
        return text

    def _formatter(self, value: object) -> str:
        return str(value)


class Names(Name):
    def __init__(self, most: int = 100) -> None:
        super().__init__("list" if most > 1 else "string value")
        self._most = most

    def parse(self, text: str) -> tuple[str, ...]:
        if re.search(r"""[]["';]""", text):
            raise ValueError("write names without quotes or brackets")
        names = tuple(dict.fromkeys(text.replace(",", " ").split()))
        if len(names) > self._most:
            raise ValueError(f"has {len(names)} names, and takes {self._most}")
        return names


class Labels(Name):
    """Nova's names for zones and aggregates, which may have spaces."""

    KIND = "list"

    def parse(self, text: str) -> tuple[str, ...]:
        if re.search(r"""[]["';]""", text):
            raise ValueError("separate the names by commas, without quotes")
        names = (each.strip().lower() for each in text.split(","))
        return tuple(dict.fromkeys(filter(None, names)))


class Seconds(Name):
    def __init__(self, least: float = 0.01, most: float = DAY) -> None:
        super().__init__(f"seconds, {least:g} to {most:g}")
        self._least, self._most = least, most

    def parse(self, text: str) -> float:
        number = re.fullmatch(r"\d+\.?\d*|\.\d+", text)
        if not number or not self._least <= float(text) <= self._most:
            raise ValueError(
                f"must be a number of seconds from {self._least:g} to "
                f"{self._most:g}"
            )
        return float(text)


class Count(Name):
    def __init__(self, least: int = 0, most: int = 100_000) -> None:
        super().__init__(f"integer, {least} to {most}")
        self._least, self._most = least, most

    def parse(self, text: str) -> int:
        number = re.fullmatch(r"\d{1,9}", text)
        if not number or not self._least <= int(text) <= self._most:
            raise ValueError(
                f"must be a whole number from {self._least} to {self._most}"
            )
        return int(text)


class Percent(Name):
    """An exact fraction, so that a share at the threshold compares equal."""

    KIND = "percent, 0 to 100"

    def parse(self, text: str) -> Fraction:
        match = re.fullmatch(r"(\d{1,3}(\.\d{1,12})?) *%?", text)
        if not match or Fraction(match[1]) > 100:
            raise ValueError("must be a percent from 0 to 100")
        return Fraction(match[1])


class Hosts(Name):
    KIND = "host names or globs"

    def parse(self, text: str) -> HostSet:
        if re.search(r"""["';]""", text):
            raise ValueError("separate the hosts by commas, without quotes")
        patterns = text.replace(",", " ").split()
        for pattern in patterns:
            if advice := _mistake(pattern):
                raise ValueError(
                    f"{pattern[:60]!r} is not a host name or a glob: {advice}"
                )
        return HostSet(patterns)


def _mistake(pattern: str) -> str | None:
    """Return advice on what would match other hosts than were meant."""
    if pattern.lower() in ("all", "any", "true", "yes"):
        return "write * for every host"
    if re.search(r"\[(\d\d+[-:]\d+|\d+[-:]\d\d+)\]|\.\.", pattern):
        return "a range covers one character, as in c0[1-9], c1[0-2]"
    rest = re.sub(r"\[!?[\w.-]+\]", "?", pattern)
    if re.search(r"[][(){}<>]", rest) or (rest == "?" and pattern != "?"):
        return "write a list as c1, c2 and a choice of characters as c[12]"
    if re.search(r"[:=@]", rest):
        return "aggregates and zones are not looked up, so name their hosts"
    if re.match(r"[!^~-]", rest):
        return "hosts cannot be excepted, so name those that are meant"
    if other := re.search(r"[^\w.*?-]", rest):
        return f"it has {other[0]!a}; separate the hosts by commas"
    return None


class GroupsOfHosts(Name):
    KIND = "host names or globs, | between groups"

    def parse(self, text: str) -> HostGroups:
        groups = (Hosts().parse(each) for each in text.split("|"))
        return HostGroups(tuple(filter(None, groups)))


class AbsolutePath(Name):
    KIND = "absolute path"

    def parse(self, text: str) -> Path:
        if not text.startswith("/"):
            raise ValueError("must be an absolute path")
        return Path(text)


class Flag(Name):
    KIND = "boolean value"

    def parse(self, text: str) -> bool:
        try:
            return bool(types.Boolean()(text))
        except ValueError:
            raise ValueError("must be True or False") from None
