"""Play many random schedules, and tabulate what they cost."""

import argparse
import functools
import gc
import itertools
import multiprocessing
import sys
from pathlib import Path

from cloudmanager_avail.simulator import fence_schedules, results, schedules
from cloudmanager_avail.simulator.scenario import as_yaml
from cloudmanager_avail.simulator.schedules import Schedule, Series, shrunk
from cloudmanager_avail.simulator.summary import Summary


def judge(seed: int, series: Series = schedules.SERIES) -> results.Judged:
    played = series.schedule(seed)
    result = played.play()
    return seed, Summary.of(played, result), result.breaches


def report(failing: Schedule, rule: int, what: str, directory: Path) -> None:
    seed = failing.seed
    directory.mkdir(parents=True, exist_ok=True)
    path = directory / f"seed-{seed}.yaml"
    path.write_text(as_yaml(shrunk(failing, rule)))
    summary = what.partition("\n")[0]
    print(f"Seed {seed} breaks rule {rule}: {summary}; see {path}", flush=True)


def _collect_less_often() -> None:
    # PyPy's collector has no such setting.
    if sys.implementation.name == "cpython":
        gc.freeze()
        gc.set_threshold(50_000)


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--schedules", type=int, default=600)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument(
        "--fences",
        action="store_true",
        help="play the second series, which is about the ways to fence",
    )
    parser.add_argument("--jobs", type=int, help="default: one for each core")
    parser.add_argument(
        "--failures", type=Path, default=Path("build/campaign")
    )
    parser.add_argument(
        "--results",
        type=Path,
        help="add each seed's result to this file, and play none that is "
        "there; start a new file when the code has changed",
    )
    args = parser.parse_args(argv)
    seeds = range(args.first_seed, args.first_seed + args.schedules)
    summary = Summary()
    failed = 0
    known = results.read(args.results) if args.results else {}
    series = fence_schedules.SERIES if args.fences else schedules.SERIES
    for seed, own, _ in itertools.islice(known.values(), 100):
        if not own.is_of(series.schedule(seed)):
            parser.error(f"{args.results} holds results of another series")
    with multiprocessing.Pool(args.jobs, _collect_less_often) as pool:
        todo = [seed for seed in seeds if seed not in known]
        for seed, own, breaches in itertools.chain(
            (known[seed] for seed in seeds if seed in known),
            pool.imap_unordered(
                functools.partial(judge, series=series), todo, 6
            ),
        ):
            if args.results and seed not in known:
                results.append(args.results, (seed, own, breaches))
            summary.add(own)
            if breaches:
                failed += 1
                report(series.schedule(seed), *breaches[0], args.failures)
    print(*summary.lines(series), sep="\n")
    print(f"{len(seeds)} schedules; {failed} broke a rule")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
