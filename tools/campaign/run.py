"""Play many random stories, and tabulate what they cost."""

import argparse
import functools
import gc
import itertools
import multiprocessing
import sys
from collections import Counter
from pathlib import Path

from tools.campaign import (
    fence_schedules,
    results,
    schedules,
    stories,
)
from tools.campaign.schedules import Series
from tools.campaign.shrinking import report
from tools.campaign.summary import Summary, comparison

SERIES = {
    "main": schedules.SERIES,
    "defaults": schedules.DEFAULTS,
    "impaired": schedules.IMPAIRED,
    "profiles": schedules.OTHER_PROFILES,
    "fences": fence_schedules.SERIES,
}


def judge(seed: int, series: Series = schedules.SERIES) -> results.Judged:
    played = series.schedule(seed)
    result = played.play()
    return seed, Summary.of(played, result), result.breaches


def _collect_less_often() -> None:
    # PyPy's collector has no such setting.
    if sys.implementation.name == "cpython":
        gc.freeze()
        gc.set_threshold(50_000)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m tools.campaign", description=__doc__
    )
    add = parser.add_argument
    add("--stories", type=int, default=300, help="how many different ones")
    add("--first-story", type=int, default=0)
    add(
        "--series",
        choices=SERIES,
        default="main",
        help="main is the small file beside the check off, and defaults the "
        "former alone; impaired has recover_impaired, profiles other "
        "witnesses and timers, and fences the ways to fence",
    )
    add("--jobs", type=int, help="default: one for each core")
    add("--failures", type=Path, default=Path("build/campaign"))
    add(
        "--shrink",
        type=int,
        default=10,
        help="how many failures of each rule to shrink to a scenario file",
    )
    add(
        "--results",
        type=Path,
        help="add each play's result to this file, and play none that is "
        "there; start a new file when the code has changed",
    )
    add(
        "--compare",
        type=Path,
        help="the results of another version, to set against these",
    )
    return parser


def different(series: Series, first: int, count: int) -> list[int]:
    """Leave out each story that differs from an earlier one only in time."""
    found: dict[str, int] = {}
    numbers = itertools.count(first)
    while len(found) < count:
        number = next(numbers)
        told = series.schedule(series.seeds(number)[0]).scenario
        found.setdefault(stories.outline(told), number)
    return list(found.values())


def main(argv: list[str]) -> int:
    parser = _parser()
    args = parser.parse_args(argv)
    series = SERIES[args.series]
    if args.compare and not args.compare.is_file():
        parser.error(f"there is no file {args.compare}")
    known, other = (
        results.read(path) if path else {}
        for path in (args.results, args.compare)
    )
    for path, each in ((args.results, known), (args.compare, other)):
        for seed, own, _ in itertools.islice(each.values(), 100):
            if not own.is_of(series.schedule(seed)):
                parser.error(f"{path} holds results of another series")
    numbers = different(series, args.first_story, args.stories)
    seeds = [seed for number in numbers for seed in series.seeds(number)]
    summary, failed, shrunk_of = Summary(), set(), Counter[int]()
    with multiprocessing.Pool(args.jobs, _collect_less_often) as pool:
        todo = [seed for seed in seeds if seed not in known]
        for seed, own, breaches in itertools.chain(
            [known[seed] for seed in seeds if seed in known],
            pool.imap_unordered(
                functools.partial(judge, series=series), todo, 6
            ),
        ):
            if args.results and seed not in known:
                results.append(args.results, (seed, own, breaches))
            known[seed] = seed, own, breaches
            summary.add(own)
            if breaches:
                failed.add(seed // len(series.profiles))
                rule, what = breaches[0]
                told = (
                    f"Seed {seed} breaks rule {rule}: {what.splitlines()[0]}"
                )
                shrunk_of[rule] += 1
                if shrunk_of[rule] <= args.shrink:
                    path = report(series.schedule(seed), rule, args.failures)
                    told += f"; see {path}"
                print(told, flush=True)
    print(*summary.lines(series), sep="\n")
    if other:
        pairs = [(other[s][1], known[s][1]) for s in seeds if s in other]
        print(*comparison(series, pairs), sep="\n")
    print(f"{len(numbers)} different stories; {len(failed)} broke a rule")
    return int(bool(failed))
