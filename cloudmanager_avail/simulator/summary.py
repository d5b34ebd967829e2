"""A campaign's counts, each with its denominator, as tables for the manual."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self

from cloudmanager_avail.simulator.play import Result
from cloudmanager_avail.simulator.schedules import Schedule, Series

_ALL = "all"
_CUT, _MISSED = ("cut", "silent"), ("missed", "dead")
_TOTALS = {
    "Healthy, and cut": _CUT,
    "Cut though audible": ("audible", "cut"),
    "Cut as it returned": ("returned", "cut"),
    "Dead, and missed": _MISSED,
}
# Only where that has happened.
_WAYS = {
    "Cut by the blocklist": ("blocklisted", "cut"),
    "Cut by its watchdog": ("reset", "cut"),
}
_TIMES = {"powered_off": "power-off", "last_server_moved": "last server moved"}


def _table(*rows: Sequence[object]) -> Iterator[str]:
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    rule = ["=" * width for width in widths]
    for row in (rule, cells[0], rule, *cells[1:], rule):
        padded = (cell.ljust(w) for cell, w in zip(row, widths, strict=True))
        yield " ".join(padded).rstrip()
    yield ""


@dataclass
class Summary:
    counts: Counter[tuple[object, ...]] = field(default_factory=Counter)
    #: By profile and event: the seconds from each host's death.
    times: defaultdict[tuple[str, str], list[float]] = field(
        default_factory=lambda: defaultdict(list)
    )

    @classmethod
    def of(cls, played: Schedule, result: Result) -> Self:
        own, profile = cls(), played.profile
        own.counts.update(
            {("schedules",)}
            | {("rule", number) for number, _ in result.breaches}
            | {("violated", each.assumption) for each in result.assumed}
            | {("harm", e.assumption) for e in result.assumed if e.harm}
        )
        dead = {each.host for each in result.outages}
        blocklisted, reset = result.healthy_blocklisted, result.healthy_reset
        for what, hosts in (
            ("silent", result.healthy_but_silent),
            ("cut", [*result.healthy_powered_off, *blocklisted, *reset]),
            ("blocklisted", blocklisted),
            ("reset", reset),
            ("audible", result.cut_though_audible),
            ("returned", result.cut_as_it_returned),
            ("dead", dead),
            ("missed", dead.intersection(result.stranded)),
        ):
            for kind in (played.kind, _ALL):
                own.counts[what, kind, profile] += len(set(hosts))
        for outage in result.outages:
            for event in _TIMES:
                if (seconds := getattr(outage, event)) is not None:
                    own.times[profile, event].append(seconds)
        return own

    def add(self, other: "Summary") -> None:
        self.counts.update(other.counts)
        for key, seconds in other.times.items():
            self.times[key] += seconds

    def is_of(self, played: Schedule) -> bool:
        return ("dead", played.kind, played.profile) in self.counts

    def lines(self, series: Series) -> Iterator[str]:
        counts, total = self.counts, self.counts["schedules",]
        profiles = series.profiles
        ways = {
            title: shares
            for title, shares in _WAYS.items()
            if any(counts[shares[0], _ALL, each] for each in profiles)
        }
        yield from _table(
            ["Hosts", *profiles],
            *(
                [title, *self._hosts(profiles, _ALL, *shares)]
                for title, shares in (_TOTALS | ways).items()
            ),
        )
        for title, shares in (("Cut", _CUT), ("Missed", _MISSED)):
            yield from _table(
                [title, *profiles],
                *(
                    [k, *self._hosts(profiles, k, *shares)]
                    for k in series.kinds
                ),
            )
        yield from _table(
            [
                "Seconds from death to",
                "Profile",
                "Hosts",
                "Median",
                "95%",
                "Most",
            ],
            *(self._times(e, profile) for e in _TIMES for profile in profiles),
        )
        yield from _table(
            ["Assumption", "Violated in", "A guest ran twice or lost a disk"],
            *(
                [
                    each,
                    f"{counts['violated', each]}/{total}",
                    f"{counts['harm', each]}/{total}",
                ]
                for each in series.assumptions
            ),
        )
        yield from _table(
            ["Rule", "Broken in"],
            *(
                [rule or "no traceback", f"{counts['rule', rule]}/{total}"]
                for rule in (1, 2, 3, 4, 5, 6, 0)
            ),
        )

    def _hosts(
        self, profiles: Sequence[str], kind: str, part: str, whole: str
    ) -> list[str]:
        counts = self.counts
        return [
            f"{counts[part, kind, profile]}/{counts[whole, kind, profile]}"
            for profile in profiles
        ]

    def _times(self, event: str, profile: str) -> list[str]:
        seconds = sorted(self.times[profile, event])
        return [
            _TIMES[event],
            profile,
            f"{len(seconds)}/{self.counts['dead', _ALL, profile]}",
            *(
                f"{seconds[math.ceil(share * len(seconds)) - 1]:.0f}"
                if seconds
                else "none"
                for share in (0.5, 0.95, 1)
            ),
        ]
