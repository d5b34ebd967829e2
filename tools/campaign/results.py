"""A campaign's results so far, one seed a line: `cat` merges two files."""

import contextlib
import json
from pathlib import Path

from tools.campaign.summary import Summary

#: A seed, its counts, and each rule that it broke.
Judged = tuple[int, Summary, list[tuple[int, str]]]


def append(path: Path, judged: Judged) -> None:
    seed, own, breaches = judged
    line = [seed, [*own.counts.items()], [*own.times.items()], breaches]
    with path.open("a", encoding="utf-8") as file:
        # The newline comes first, to end a line that a kill has cut short.
        file.write(f"\n{json.dumps(line)}")


def read(path: Path) -> dict[int, Judged]:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    known = {}
    for line in path.read_text(encoding="utf-8").splitlines():
        with contextlib.suppress(json.JSONDecodeError):
            seed, counts, times, breaches = json.loads(line)
            own = Summary()
            own.counts.update({tuple(key): n for key, n in counts})
            own.times.update({tuple(key): each for key, each in times})
            known[seed] = seed, own, [(rule, what) for rule, what in breaches]
    return known
