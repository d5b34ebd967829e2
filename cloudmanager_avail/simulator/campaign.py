"""Play many random schedules, and tabulate what they cost."""

import argparse
import multiprocessing
import sys
from pathlib import Path

from cloudmanager_avail.simulator.scenario import as_yaml
from cloudmanager_avail.simulator.schedules import schedule, shrunk
from cloudmanager_avail.simulator.summary import Summary


def judge(seed: int) -> tuple[int, Summary, list[tuple[int, str]]]:
    played = schedule(seed)
    result = played.play()
    return seed, Summary.of(played, result), result.breaches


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
    summary = Summary()
    failed = 0
    with multiprocessing.Pool(args.jobs) as pool:
        for seed, own, breaches in pool.imap_unordered(judge, seeds, 6):
            summary.add(own)
            if breaches:
                failed += 1
                report(seed, *breaches[0], args.failures)
    print(*summary.lines(), sep="\n")
    print(f"{len(seeds)} schedules; {failed} broke a rule")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
