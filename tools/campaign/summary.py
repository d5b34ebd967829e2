"""A campaign's counts, each with its denominator, as tables for the manual."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self

from cloudmanager_avail.simulator.play import Result
from tools.campaign.schedules import Schedule, Series

_ALL = "all"
_CUT, _MISSED = ("cut", "silent"), ("missed", "dead")
_HELD = "held", "dead"
_MAIN = {
    "Healthy hosts cut": _CUT,
    "Running VMs stranded": ("stranded", "at risk"),
    "Dead hosts held": _HELD,
    "Dead hosts missed": _MISSED,
}
_DETAILS = {
    "Cut though audible": ("audible", "cut"),
    "Cut as it returned": ("returned", "cut"),
    "Healthy, of those taken as already off": ("not off", "as off"),
    "Stranded though shown running": ("shown", "stranded"),
    "Dead hosts held at some time": ("ever held", "dead"),
}
# The counts that are also kept by cause, each with its table's title.
_BY_CAUSE = {
    "held": "Dead hosts held, by cause",
    "ever held": "Held at some time, by cause",
    "missed": "Dead hosts missed, by state",
}
_RULES = (*range(1, 10), 0)
# Only where that has happened.
_WAYS = {
    "Cut by the blocklist": ("blocklisted", "cut"),
    "Cut by its watchdog": ("reset", "cut"),
}
_TIMES = {
    "powered_off": "power-off",
    "first_evacuation": "first evacuation",
    "last_server_moved": "last server moved",
}


def table(*rows: Sequence[object]) -> Iterator[str]:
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
            {("plays", _ALL, profile)}
            | {("broken", _ALL, profile) for _ in result.breaches}
            | {("rule", number, profile) for number, _ in result.breaches}
            | {("violated", e.assumption, profile) for e in result.assumed}
            | {
                ("harm", e.assumption, profile)
                for e in result.assumed
                if e.harm
            }
        )
        blocklisted, reset = result.healthy_blocklisted, result.healthy_reset
        causes = {
            "held": [each.held for each in result.fates if each.held],
            "ever held": [c for each in result.fates for c in each.holds],
            "missed": [each.missed for each in result.fates if each.missed],
        }
        for what, count in {
            "silent": len(result.healthy_but_silent),
            "cut": len({*result.healthy_powered_off, *blocklisted, *reset}),
            "blocklisted": len(set(blocklisted)),
            "reset": len(set(reset)),
            "audible": len(set(result.cut_though_audible)),
            "returned": len(set(result.cut_as_it_returned)),
            "as off": len(result.cut_as_off),
            "not off": sum(result.cut_as_off.values()),
            "at risk": result.vms_at_risk,
            "stranded": len(result.vms_stranded),
            "shown": sum(each.shown for each in result.vms_stranded),
            "dead": len(result.fates),
            "held": len(causes["held"]),
            "ever held": sum(bool(each.holds) for each in result.fates),
            "missed": len(causes["missed"]),
        }.items():
            # The count of the dead, even at 0, tells what was played.
            for kind in (played.kind, _ALL) if count or what == "dead" else ():
                own.counts[what, kind, profile] += count
        for what, found in causes.items():
            own.counts.update((f"{what} by", each, profile) for each in found)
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
        counts, profiles = self.counts, series.profiles
        ways = {
            title: shares
            for title, shares in _WAYS.items()
            if any(counts[shares[0], _ALL, each] for each in profiles)
        }
        for title, shares in (
            ("Cut", _CUT),
            ("Held", _HELD),
            ("Missed", _MISSED),
        ):
            yield from table(
                [title, *profiles],
                *(
                    [k, *self._shares(profiles, k, *shares)]
                    for k in series.kinds
                ),
            )
        yield from table(
            ["Shown down by Nova", *profiles],
            *(
                [title, *self._shares(profiles, _ALL, *shares)]
                for title, shares in (_MAIN | _DETAILS | ways).items()
            ),
        )
        for what, title in _BY_CAUSE.items():
            key = f"{what} by"
            causes = sorted({str(c) for name, c, _ in counts if name == key})
            yield from table(
                [title, *profiles],
                *(
                    [c, *self._of_all(profiles, key, c, "dead")]
                    for c in causes
                ),
            )
        yield from table(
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
        for title, what in (
            ("Assumption violated", "violated"),
            ("So a guest ran twice or lost a disk", "harm"),
        ):
            yield from table(
                [title, *profiles],
                *(
                    [each, *self._of_all(profiles, what, each, "plays")]
                    for each in series.assumptions
                ),
            )
        yield from table(
            ["Rule broken", *profiles],
            *(
                [
                    rule or "no traceback",
                    *self._of_all(profiles, "rule", rule, "plays"),
                ]
                for rule in _RULES
            ),
            ["any", *self._shares(profiles, _ALL, "broken", "plays")],
        )

    def _shares(
        self, profiles: Sequence[str], kind: str, part: str, whole: str
    ) -> list[str]:
        counts = self.counts
        return [
            f"{counts[part, kind, profile]}/{counts[whole, kind, profile]}"
            for profile in profiles
        ]

    def _of_all(
        self, profiles: Sequence[str], part: str, which: object, whole: str
    ) -> list[str]:
        counts = self.counts
        return [
            f"{counts[part, which, profile]}/{counts[whole, _ALL, profile]}"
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


def comparison(
    series: Series, pairs: Sequence[tuple[Summary, Summary]]
) -> Iterator[str]:
    """Each pair is one play's result in another version, and in this one."""

    def cell(what: str, profile: str) -> str:
        key = what, _ALL, profile
        changes = [
            new.counts[key] - old.counts[key]
            for old, new in pairs
            if new.counts["plays", _ALL, profile]
        ]
        more, fewer = sum(c > 0 for c in changes), sum(c < 0 for c in changes)
        return f"{more} more, {fewer} fewer of {len(changes)}"

    rows = {title: what for title, (what, _) in _MAIN.items()}
    yield from table(
        ["Stories, against the other version", *series.profiles],
        *(
            [title, *(cell(what, each) for each in series.profiles)]
            for title, what in (rows | {"Rules broken": "broken"}).items()
        ),
    )
