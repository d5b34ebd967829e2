"""Hold the outages that projects are shown to what their guests really did.

Each story of the series `defaults` is played to its end. For each incident,
each server that was on its host is compared, second by second.
"""

import argparse
import dataclasses
import itertools
import math
import multiprocessing
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from types import SimpleNamespace
from typing import Any
from unittest import mock

from cloudmanager_avail.db import rows
from cloudmanager_avail.model.service import ListOutages
from cloudmanager_avail.operations.outages import list_outages
from cloudmanager_avail.simulator import on_call, rest
from cloudmanager_avail.simulator.agenda import Agenda
from cloudmanager_avail.simulator.play import staged
from cloudmanager_avail.simulator.scenario import Scenario
from cloudmanager_avail.simulator.spans import Spans
from cloudmanager_avail.simulator.world import NovaState, World
from tools.campaign import schedules
from tools.campaign.run import different
from tools.campaign.summary import table

#: The defaults of loop_time and patrol_interval, together.
TOLERANCE = 5 + 20
AGREES, WRONG = "agrees", "wrong"
#: What keeps any controller from knowing, the first that applies.
BLIND_SPOTS = (
    "no controller with Nova and its journal",
    "no witness that could tell",
    "down while Nova showed its host up",
)
_MISSED = "is not shown down"
_PROJECTS = ("red", "blue")
# That of the modelled Nova's clock.
_EPOCH = datetime(2030, 1, 1)
Span = tuple[float, float]


@dataclasses.dataclass
class _Down:
    host: str
    began: float
    ended: float = math.inf


class Onlooker:
    """Notes when each guest does not work, and when nobody could see it."""

    def __init__(self, world: World) -> None:
        self.downs: defaultdict[str, list[_Down]] = defaultdict(list)
        self.unled = Spans()
        self.unheard: defaultdict[str, Spans] = defaultdict(Spans)
        self.shown_up: defaultdict[str, Spans] = defaultdict(Spans)
        self._world, self._worked = world, set[str]()
        self._has_led = False
        for number, each in enumerate(list(world.cloud.instances.values())):
            own = dataclasses.replace(
                each.details, project=_PROJECTS[number % 2]
            )
            world.cloud.update(each.id, details=own)
        world.loop.call_soon(self._look)

    def _look(self) -> None:
        world, now = self._world, self._world.loop.time()
        world.loop.call_later(1, self._look)
        cloud, wishes = world.cloud, world.cloud.owner.wishes
        cloud.catch_up()
        working = {each for host in cloud.hosts for each in self._works(host)}
        self._worked |= working
        for vm in self._worked:
            server, own = cloud.instances.get(vm), self.downs[vm]
            down = server and wishes[vm] == "active" and vm not in working
            lasts = bool(own) and own[-1].ended == math.inf
            if server and down and not lasts:
                own.append(_Down(server.host or "", now))
            elif lasts and not down:
                own[-1].ended = now
        led = any(
            each.reaches_journal and each.controller.journal.leading
            for each in world.processes
        )
        blind = world.nova in (NovaState.ERRORS, NovaState.HUNG)
        # The first controller needs a moment to start, before the story does.
        self._has_led |= led
        unled = self._has_led and not led
        self.unled.set(now, blind or bool(cloud.broken_cells) or unled)
        for name, host in cloud.hosts.items():
            self.unheard[name].set(now, not self._is_told_of(name))
            self.shown_up[name].set(now, cloud.is_up(host))

    def _works(self, host: str) -> Iterator[str]:
        datacenter = self._world.datacenter
        machine = datacenter.machines[host]
        if machine.running and machine.reaches_storage:
            for vm, state in datacenter.domains(host).items():
                writes = datacenter.cloud.guests.writes(vm, host)
                crippled = datacenter.ceph.cripples(vm, host)
                if state == "running" and writes and not crippled:
                    yield vm

    def _is_told_of(self, host: str) -> bool:
        """Whether its record, or the lack of it, tells how its guests fare."""
        hearing = self._world.truth.hearing
        machine = self._world.datacenter.machines[host]
        if machine.twin:
            return False
        if machine.running and machine.reaches_storage:
            return machine.shows_domains and hearing.hears(host, "record")
        # A record that stops while its host reports is like a dead agent's.
        ears, now = hearing.ears[host].values(), self._world.loop.time()
        heard_at = max((ear.hears.last(now) for ear in ears), default=now)
        reported = hearing.silent_since(host) > heard_at + TOLERANCE
        works = any(ear.works for ear in ears)
        return works and not reported


def _seconds(text: str | None, otherwise: float = math.inf) -> float:
    if not text:
        return otherwise
    return (datetime.fromisoformat(text.rstrip("Z")) - _EPOCH).total_seconds()


def _shown(world: World) -> defaultdict[str, list[tuple[int, Span]]]:
    """By server, each outage that its own project is shown, and no other."""
    site: Any = SimpleNamespace(database=world.database)
    found = defaultdict(list)
    for project in _PROJECTS:
        asked = ListOutages(project=project, down="ever")
        for each in list_outages(site, asked)["outages"]:
            server = world.cloud.instances.get(each["server_id"])
            assert not server or server.details.project == project
            span = _seconds(each["down_at"]), _seconds(each["up_at"])
            found[each["server_id"]].append((each["incident"], span))
    return found


def apart(some: Sequence[Span], others: Sequence[Span]) -> list[Span]:
    """Return the stretches of `some` that none of `others` covers."""
    found = []
    for start, end in some:
        for first, last in sorted(others):
            if first < end and start < last:
                found.append((start, first))
                start = last
        found.append((start, end))
    return [(start, end) for start, end in found if start < end]


def _blind_spot(
    seen: Onlooker, host: str, wrong: Span, opened: float, missed: bool
) -> str:
    """A fault excuses a mistake only if it lasted when that began or ended."""
    edges = [(at - TOLERANCE, at + TOLERANCE) for at in wrong]
    for name, spans in zip(
        BLIND_SPOTS, (seen.unled, seen.unheard[host]), strict=False
    ):
        if any(spans.longest(*each) for each in edges):
            return name
    up = seen.shown_up[host]
    before = wrong[1] <= opened and up.longest(*wrong)
    unnoticed = before or (missed and up.throughout(*wrong))
    return BLIND_SPOTS[2] if unnoticed else WRONG


def compare(world: World, seen: Onlooker) -> Iterator[tuple[int, str, str]]:
    """Yield each incident's number, how it fares, and what is amiss."""
    now, shown = world.loop.time(), _shown(world)
    query = "SELECT id, host, server_id, opened_at, closed_at FROM incidents"
    for number, host, only, *times in world.sqlite.execute(query).fetchall():
        opened, closed = map(_seconds, times)
        results = []
        for vm in [only] if only else sorted({*seen.downs, *shown}):
            true = [(x.began, min(x.ended, now)) for x in seen.downs[vm]]
            told = [(a, min(b, now)) for _, (a, b) in shown[vm]]
            its_true = [
                span
                for each, span in zip(seen.downs[vm], true, strict=True)
                if each.host == host and span[0] < closed and opened < span[1]
            ]
            its_told = [
                span
                for (n, _), span in zip(shown[vm], told, strict=True)
                if n == number
            ]
            results += [
                (
                    _blind_spot(seen, host, (a, b), opened, what == _MISSED),
                    f"{vm[-2:]} of {host} {what} from {a:.0f} to {b:.0f} s",
                )
                for what, stretches in (
                    (_MISSED, apart(its_true, told)),
                    ("is wrongly shown down", apart(its_told, true)),
                )
                for a, b in stretches
                if b - a > TOLERANCE
            ]
        rank = [WRONG, *BLIND_SPOTS].index
        yield (
            number,
            *min(results, key=lambda x: rank(x[0]), default=(AGREES, "")),
        )


def play(scenario: Scenario, tell: bool = False) -> list[tuple[int, str, str]]:
    onlookers: list[Onlooker] = []
    worlds: list[World] = []

    class Clock(datetime):
        """The journal's times must be the story's."""

        @classmethod
        def now(cls, tz: Any = None) -> Any:
            return _EPOCH + timedelta(seconds=worlds[0].loop.time())

    def prepare(world: World) -> None:
        worlds.append(world)
        onlookers.append(Onlooker(world))

    with (
        mock.patch.object(rows, "datetime", Clock),
        staged(scenario, {}, prepare) as world,
    ):
        agenda = Agenda(world, scenario.events, lambda: None)
        agenda.run(None)
        rest.run_until_at_rest(world)
        if agenda.end_faults(only_disabling=True):
            rest.run_until_at_rest(world)
        on_call.see_it_through(world, agenda.end_faults)
        world.run(2 * TOLERANCE)
        for at, text in world.timeline if tell else ():
            print(f"{at:7.1f} s  {text}")
        faults = [(0, WRONG, each) for each in world.tracebacks]
        return [*faults, *compare(world, onlookers[0])]


def story(number: int, tell: bool = False) -> list[tuple[int, str, str]]:
    return play(schedules.DEFAULTS.schedule(number).scenario, tell)


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m tools.campaign.outages", description=__doc__
    )
    add = parser.add_argument
    add("--stories", type=int, default=100, help="how many different ones")
    add("--first-story", type=int, default=0)
    add("--all", action="store_true", help="list the blind spots too")
    add("--tell", action="store_true", help="print each timeline")
    add("--jobs", type=int, help="default: one for each core")
    args = parser.parse_args(argv)
    numbers = different(schedules.DEFAULTS, args.first_story, args.stories)
    counts = Counter[str]()
    with multiprocessing.Pool(args.jobs) as pool:
        plays = zip(numbers, itertools.repeat(args.tell))
        for number, found in zip(
            numbers, pool.starmap(story, plays, 4), strict=True
        ):
            for incident, result, what in found:
                counts[result] += 1
                if result == WRONG or (args.all and what):
                    print(f"story {number}, no. {incident}: {what} ({result})")
    lines = ([x, counts[x]] for x in (AGREES, *BLIND_SPOTS, WRONG))
    print(*table(["Its outages", "Incidents"], *lines), sep="\n")
    print(f"{len(numbers)} different stories, {counts.total()} incidents")
    return int(bool(counts[WRONG]))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
