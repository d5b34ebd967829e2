"""Host names and globs, as the configuration gives them."""

import fnmatch
import re
from collections.abc import Iterable
from dataclasses import dataclass


class HostSet:
    """Matches whole names, whatever their letter case."""

    def __init__(self, patterns: Iterable[str] = ()) -> None:
        self.patterns = tuple(patterns)
        lowered = [pattern.lower() for pattern in self.patterns]
        # A site may list thousands of plain names: keep those out of a regex.
        self._names = frozenset(lowered)
        self._globs = {
            pattern: re.compile(fnmatch.translate(pattern))
            for pattern in lowered
            if re.search(r"[*?[]", pattern)
        }

    def __contains__(self, host: str) -> bool:
        name, globs = host.lower(), self._globs.values()
        if name in self._names or "*" in self._names:
            return True
        return any(glob.match(name) for glob in globs)

    def unmatched(self, hosts: Iterable[str]) -> list[str]:
        """Return the patterns that match none of the hosts, as written."""
        names = {host.lower() for host in hosts}

        def matches(pattern: str) -> bool:
            glob = self._globs.get(pattern)
            return pattern in names or bool(
                glob and any(map(glob.match, names))
            )

        patterns = dict.fromkeys(self.patterns)
        return [each for each in patterns if not matches(each.lower())]

    def __bool__(self) -> bool:
        return bool(self.patterns)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, HostSet) and self._names == other._names

    def __hash__(self) -> int:
        return hash(self._names)

    def __str__(self) -> str:
        return ", ".join(self.patterns)


@dataclass(frozen=True)
class HostGroups:
    """Sets of hosts. A host belongs to the first that matches it."""

    groups: tuple[HostSet, ...] = ()

    def of(self, host: str) -> HostSet | None:
        return next((each for each in self.groups if host in each), None)

    def __contains__(self, host: str) -> bool:
        return self.of(host) is not None

    def unmatched(self, hosts: Iterable[str]) -> list[str]:
        """Return the patterns that match none of the hosts, as written."""
        patterns = (each for group in self.groups for each in group.patterns)
        return HostSet(patterns).unmatched(hosts)

    def __str__(self) -> str:
        return " | ".join(map(str, self.groups))
