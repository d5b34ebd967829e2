"""Hold the status to itself, and its word "protected" to what then happens.

Each seed plays one story of the main series, in which all that shows the
status must agree, and one site, in which a host dies alone.
"""

import argparse
import contextlib
import functools
import multiprocessing
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.simulator import rest
from cloudmanager_avail.simulator.agenda import Agenda
from cloudmanager_avail.simulator.nova import scheduler
from cloudmanager_avail.simulator.play import staged
from cloudmanager_avail.simulator.scenario import Happening, Scenario
from cloudmanager_avail.simulator.truth import opted_out
from cloudmanager_avail.simulator.world import World
from tools.campaign import fronts, schedules, sites
from tools.campaign.fronts import Fronts, Shown
from tools.campaign.shrinking import as_yaml
from tools.campaign.stories import VICTIM
from tools.campaign.summary import table

_LOOK_EVERY = 3
#: The journal and the metrics cannot change at one moment, and the leader's
#: death shows only with its lease. A disagreement counts if it lasts longer.
_LAG = 10
_ALL = "all"
BROKEN_BY_CELLS = "promises broken, with room only in another cell"
_TOTALS = (
    "stories",
    "sites",
    "sites where nothing ran",
    BROKEN_BY_CELLS,
    "states",
    "protected states",
    "states that disagree",
)


@dataclass
class Outcome:
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    #: What is wrong with the status.
    faults: list[str] = field(default_factory=list)


class _Onlooker:
    """Looks at each new state of a world."""

    def __init__(self, world: World, shown_by: Fronts) -> None:
        self.outcome = Outcome()
        self._world, self._fronts = world, shown_by
        self._state: object = None
        self._shown: Shown | None = None
        self._since: dict[str, float] = {}
        self._told: set[str] = set()
        world.loop.call_soon(self._look)

    def _look(self) -> None:
        world, now = self._world, self._world.loop.time()
        world.loop.call_later(_LOOK_EVERY, self._look)
        state = (
            *(
                world.sqlite.execute(f"SELECT * FROM {name}").fetchall()
                for name in ("hosts", "leader_report", "marks")
            ),
            self._fronts.scrape(),
            # Too short a silence to doubt the leader, or one long enough.
            min(int((now - world.site.renewed_at) / _LOOK_EVERY), 6),
        )
        is_new = state != self._state
        if is_new or not self._shown:
            self._state, self._shown = state, self._fronts.look(world)
        wrong = fronts.disagreements(self._shown)
        if is_new:
            counts = self.outcome.counts
            counts["states", _ALL] += 1
            counts["protected states", _ALL] += self._shown.status["protected"]
            counts["states that disagree", _ALL] += bool(wrong)
        self._since = {each: self._since.get(each, now) for each in wrong}
        for claim, since in self._since.items():
            if now - since > _LAG and claim not in self._told:
                self._told.add(claim)
                self.outcome.faults.append(f"it is not so that {claim}")
                world.timeline.append((now, f">>> WRONG: {self._shown}"))


@contextlib.contextmanager
def _watched(
    scenario: Scenario, shown_by: Fronts, tell: bool
) -> Iterator[tuple[World, Outcome]]:
    with staged(scenario, {}, shown_by.attach) as world:
        outcome = _Onlooker(world, shown_by).outcome
        start = world.loop.time()
        yield world, outcome
        outcome.faults += world.tracebacks
        outcome.faults += [f"rule {n}: {x}" for n, x in world.referee.breaches]
        for at, text in world.timeline if tell else ():
            print(f"{at - start:7.1f} s  {text}")


def story(seed: int) -> Scenario:
    return schedules.SERIES.schedule(schedules.SERIES.seeds(seed)[0]).scenario


def agreement(seed: int, shown_by: Fronts, tell: bool = False) -> Outcome:
    scenario = story(seed)
    with _watched(scenario, shown_by, tell) as (world, outcome):
        Agenda(world, scenario.events, lambda: None).run(None)
        rest.run_until_at_rest(world)
    outcome.counts["stories", _ALL] += 1
    return outcome


def _not_running(world: World, servers: list[str]) -> list[Server]:
    running = {
        each.id
        for host in world.cloud.hosts
        for each in world.truth.running_on(host)
    }
    return [world.cloud.instances[s] for s in servers if s not in running]


def _fits_only_in_another_cell(world: World, server: Server) -> bool:
    """Nova's API tells no host's cell, so no forecast can know of this."""
    cloud = world.cloud
    return not world.truth.has_room(server) and any(
        host.cell != cloud.hosts[VICTIM].cell
        and scheduler.has_place(cloud, server, host)
        for host in cloud.hosts.values()
    )


def promise(seed: int, shown_by: Fronts, tell: bool = False) -> Outcome:
    """Only the model says which servers ran, and whether they run again."""
    site = sites.site(seed)
    *standing, death = site.scenario.events
    with _watched(site.scenario, shown_by, tell) as (world, outcome):
        Agenda(world, standing, lambda: None).run(death.at)
        hosts = shown_by.look(world).hosts
        [shown] = (each for each in hosts if each["host"] == VICTIM)
        world.timeline.append((world.loop.time(), f">>> it is shown: {shown}"))
        owed = [
            each.id
            for each in world.truth.running_on(VICTIM)
            if not opted_out(each)
        ]
        if not owed:
            # As when its watchdog has reset it for want of an agent.
            outcome.counts["sites where nothing ran", _ALL] += 1
            return outcome
        Agenda(world, [Happening(0, death.do, VICTIM)], lambda: None).run(0)
        rest.run_until_at_rest(world)
        if shown["protected"] and _not_running(world, owed):
            world.run(rest.LONGEST_AFTERMATH)
        down = _not_running(world, owed)
        for_cells = all(_fits_only_in_another_cell(world, s) for s in down)
        harms = [each.what for each in world.referee.assumed if each.harm]
    outcome.counts["sites", _ALL] += 1
    word = "protected" if shown["protected"] else "unprotected"
    recovered = not down and not harms
    causes = {x["cause"] for x in shown["conditions"] if x["status"] != "true"}
    for row in (_ALL, *site.features):
        outcome.counts[word, row] += 1
        outcome.counts[f"{word}, recovered", row] += recovered
    for cause in causes:
        outcome.counts["cause", cause] += 1
        outcome.counts["cause, recovered", cause] += recovered
    if shown["protected"] and down and for_cells and not harms:
        outcome.counts[BROKEN_BY_CELLS, _ALL] += 1
    elif shown["protected"] and not recovered:
        names = ", ".join(each.name for each in down)
        what = harms[0] if harms else f"{names} stayed down"
        outcome.faults.append(f"{VICTIM} was shown protected, but {what}")
    return outcome


_KINDS = {
    "story": (agreement, story),
    "site": (promise, lambda seed: sites.site(seed).scenario),
}


def _play(
    seeds: range, kinds: list[str], with_api: bool, tell: bool
) -> list[tuple[str, int, Outcome]]:
    with contextlib.ExitStack() as stack:
        shown_by = Fronts(stack, with_api)
        return [
            (kind, seed, _KINDS[kind][0](seed, shown_by, tell))
            for seed in seeds
            for kind in kinds
        ]


def _lines(counts: Counter[tuple[str, str]]) -> Iterator[str]:
    def share(whole: str, row: str) -> str:
        return f"{counts[f'{whole}, recovered', row]}/{counts[whole, row]}"

    yield from table(
        ["Recovered with no operator", "Shown protected", "Shown unprotected"],
        *(
            [row, share("protected", row), share("unprotected", row)]
            for row in (*sites.FEATURES, _ALL)
        ),
    )
    causes = sorted(row for what, row in counts if what == "cause")
    yield from table(
        ["Shown unprotected for", "Recovered anyway"],
        *([each, share("cause", each)] for each in causes),
    )
    yield from table(
        ["Looked at", "Count"], *([x, counts[x, _ALL]] for x in _TOTALS)
    )


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m tools.campaign.status", description=__doc__
    )
    add = parser.add_argument
    add("--seeds", type=int, default=100, help="how many")
    add("--first-seed", type=int, default=0)
    add("--only", choices=_KINDS)
    add("--api", action="store_true", help="ask it too; needs the extra `api`")
    add("--tell", action="store_true", help="print each timeline")
    add("--jobs", type=int, help="default: one for each core")
    add("--failures", type=Path, default=Path("build/campaign"))
    args = parser.parse_args(argv)
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    play = functools.partial(
        _play,
        kinds=[args.only] if args.only else list(_KINDS),
        with_api=args.api,
        tell=args.tell,
    )
    batches = [seeds[first : first + 20] for first in range(0, len(seeds), 20)]
    counts, failed = Counter[tuple[str, str]](), 0
    with multiprocessing.Pool(args.jobs) as pool:
        for batch in pool.imap(play, batches):
            for kind, seed, outcome in batch:
                counts.update(outcome.counts)
                if outcome.faults:
                    failed += 1
                    args.failures.mkdir(parents=True, exist_ok=True)
                    path = args.failures / f"{kind}-{seed}.yaml"
                    path.write_text(as_yaml(_KINDS[kind][1](seed)))
                    what = "; ".join(outcome.faults)
                    print(f"{kind} {seed}: {what}; see {path}", flush=True)
        pool.close()
        pool.join()
    print(*_lines(counts), sep="\n")
    print(f"{failed} with a lasting disagreement or another broken promise")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
