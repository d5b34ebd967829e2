"""Run benchmarks, and print the median of each figure."""

import argparse
import contextlib
import functools
import inspect
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from cloudmanager_avail.tests.bench import (
    agent,
    api,
    cloud,
    crowd,
    dark,
    horizon,
    kills,
    outage,
    rados,
    rbd,
    reading,
    region,
)

# Each yields a name and a value for every figure of every run.
BENCHMARKS = {
    "reading": reading.rounds,
    "outage": outage.bus_outage,
    "commands": outage.commands,
    "quiet": outage.quiet_cloud,
    "agent": agent.footprint,
    "rados": rados.on_ceph,
    "rbd": rbd.asks,
    "witnesses": crowd.witnesses,
    "cloud": cloud.recoveries,
    "dark": dark.power_losses,
    "devices": dark.device_load,
    "pages": region.pages,
    "horizon": horizon.pages,
    "doctor": region.doctor,
    "down": outage.all_down,
    "dead": functools.partial(crowd.witnesses, briefly=True),
    "bus": api.dead_bus,
    "kills": kills.both_profiles,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS)
    parser.add_argument("--runs", type=int, help="default: 3, or 10 kills")
    parser.add_argument(
        "--hosts", type=int, help="fewer, to try those that model a cloud"
    )
    parser.add_argument(
        "--other", type=Path, help="a checkout to compare `doctor` with"
    )
    args = parser.parse_args()
    for name in args.only or BENCHMARKS:
        figures = defaultdict(list)
        with contextlib.ExitStack() as stack:
            directory = stack.enter_context(tempfile.TemporaryDirectory())
            runs = args.runs or (10 if name == "kills" else 3)
            taken = inspect.signature(BENCHMARKS[name]).parameters
            options = {
                option: value
                for option in ("hosts", "other")
                if option in taken and (value := getattr(args, option))
            }
            found = BENCHMARKS[name](Path(directory), stack, runs, **options)
            for figure, value in found:
                figures[figure].append(value)
                print(f"  {figure}: {value:.4g}", file=sys.stderr)
        for figure, values in figures.items():
            each = ", ".join(f"{value:.4g}" for value in values)
            median = statistics.median(values)
            print(f"{name}: {figure}: {median:.4g} ({each})", flush=True)


main()
