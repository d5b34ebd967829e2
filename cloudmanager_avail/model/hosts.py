"""Host names and globs, as the configuration gives them."""

import fnmatch
import re
from collections.abc import Iterable
from dataclasses import dataclass


class HostSet:
    """Matches whole names, whatever their letter case."""

    def __init__(self, patterns: Iterable[str] = ()) -> None:
        self.patterns = tuple(patterns)
        self._names = frozenset(map(str.lower, self.patterns))
        # A site may list thousands of plain names: keep those out of a regex.
        self._globs = {x for x in self._names if re.search(r"[*?[]", x)}

    def __contains__(self, host: str) -> bool:
        name = host.lower()
        if name in self._names or "*" in self._names:
            return True
        return any(fnmatch.fnmatchcase(name, glob) for glob in self._globs)

    def unmatched(self, hosts: Iterable[str]) -> list[str]:
        """Return the patterns that match none of the hosts, as written."""
        names = {host.lower() for host in hosts}
        matched = names | {x for x in self._globs if fnmatch.filter(names, x)}
        patterns = dict.fromkeys(self.patterns)
        return [each for each in patterns if each.lower() not in matched]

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
