"""Play many random schedules, and tabulate what they cost."""

import argparse
import multiprocessing
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from cloudmanager_avail.simulator.faults import FAULTS
from cloudmanager_avail.simulator.scenario import as_yaml
from cloudmanager_avail.simulator.schedules import (
    DEATHS,
    MIXED,
    PROFILES,
    schedule,
    shrunk,
)

#: By kind of fault, profile and what is counted.
Counts = Counter[tuple[str, str, str]]


def judge(seed: int) -> tuple[int, Counts, list[tuple[int, str]]]:
    played = schedule(seed)
    result = played.play()
    dead = {e.target for e in played.scenario.events if e.do in DEATHS} - {
        "c4"
    }
    counts = {
        "live": played.kind == MIXED or not dead,
        "dead": bool(dead),
        "missed": bool(dead & set(result.stranded)),
    }
    counts["cut"] = counts["live"] and bool(result.healthy_powered_off)
    keyed = {
        (played.kind, played.profile, k): int(n) for k, n in counts.items()
    }
    return seed, Counter(keyed), result.breaches


def table(counts: Counts) -> Iterator[str]:
    rule = " ".join(["=" * 22, *["=" * 5] * 8])

    def row(name: str, cells: list[object]) -> str:
        return " ".join([f"{name:22}", *(f"{each:>5}" for each in cells)])

    yield rule
    yield f"{'..':22} {'Healthy host cut':23} Dead host missed"
    yield " ".join(["-" * 22, "-" * 23, "-" * 23])
    yield row("Fault", ["of", *PROFILES] * 2)
    yield rule
    for kind in (*FAULTS, MIXED):
        cells: list[object] = []
        for chances, events in (("live", "cut"), ("dead", "missed")):
            cells.append(counts[kind, "on", chances])
            cells += [counts[kind, profile, events] for profile in PROFILES]
        yield row(kind, cells)
    yield rule


def report(seed: int, rule: int, what: str, directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    path = directory / f"seed-{seed}.yaml"
    path.write_text(as_yaml(shrunk(schedule(seed), rule)))
    summary = what.partition("\n")[0]
    print(f"Seed {seed} breaks rule {rule}: {summary}; see {path}", flush=True)


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--schedules", type=int, default=600)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, help="default: one for each core")
    parser.add_argument(
        "--failures", type=Path, default=Path("build/campaign")
    )
    args = parser.parse_args(argv)
    seeds = range(args.first_seed, args.first_seed + args.schedules)
    counts: Counts = Counter()
    failed = 0
    with multiprocessing.Pool(args.jobs) as pool:
        for seed, own, breaches in pool.imap_unordered(judge, seeds, 6):
            counts.update(own)
            if breaches:
                failed += 1
                report(seed, *breaches[0], args.failures)
    print(*table(counts), sep="\n")
    print(f"{len(seeds)} schedules; {failed} broke a rule")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
