"""Seeded random schedules of faults."""

import dataclasses
import random
from dataclasses import dataclass

from cloudmanager_avail.conf import agent, check, tracker
from cloudmanager_avail.simulator.faults import FAULTS, HAPPENINGS
from cloudmanager_avail.simulator.play import Result, play
from cloudmanager_avail.simulator.scenario import (
    Happening,
    Host,
    Scenario,
    Sections,
)

MIXED = "2 to 6 at random"
_SETTLE = {"settle_time": "60"}
PROFILES: dict[str, Sections] = {
    "off": {check.GROUP: {"enabled": "False"}, tracker.GROUP: _SETTLE},
    "on": {tracker.GROUP: _SETTLE},
    "fast": {
        agent.GROUP: {"interval": "1"},
        check.GROUP: {
            "delay": "1",
            "attempts": "3",
            "read_timeout": "2",
            "patrol_interval": "5",
        },
        tracker.GROUP: {"loop_time": "1", "mutex": "3", "down_after": "15"}
        | _SETTLE,
    },
}
DEATHS = ("host_dies", "host_loses_power")
_KINDS = list(FAULTS)
_VICTIM = "c1"
_HOSTS = {
    _VICTIM: Host(["active", "grouped", "paused"]),
    "c2": Host(["active", "grouped"]),
    "c3": Host(["active"]),
    "c4": Host(),
}
# Coarse, for speed.
_STEP = 0.5


@dataclass(frozen=True)
class Schedule:
    seed: int
    profile: str
    #: The fault that it is about, or MIXED.
    kind: str
    scenario: Scenario

    def play(self) -> Result:
        return play(self.scenario)


def schedule(seed: int) -> Schedule:
    """Three seeds in a row tell one story, under each profile.

    Every other story is a mix. The rest meet one kind of fault with a host
    that dies, or with one whose nova-compute alone fails.
    """
    story, profile = (
        seed // len(PROFILES),
        list(PROFILES)[seed % len(PROFILES)],
    )
    dice = random.Random(story)
    storages = {"nfs1": "*"}
    if story % 2:
        kind = MIXED
        storages |= dice.choice([{}, {"nfs2": "*"}])
        first = dice.choice(
            ["host_dies", "host_dies", "compute_crashes", "bus_fails"]
        )
        events = [_event(dice, first, _VICTIM, storages, 20)]
        for _ in range(dice.randint(1, 5)):
            do = dice.choice(
                [*_KINDS, "host_dies", "approve", "maintenance", "pause"]
            )
            host = dice.choice([_VICTIM, *_HOSTS])
            events.append(_event(dice, do, host, storages, 100))
    else:
        turn, place = divmod(story // 2, len(_KINDS))
        kind = _KINDS[place]
        events = [_event(dice, kind, _VICTIM, storages, 80)]
        if kind not in DEATHS:
            partner = "host_dies" if turn % 2 else "compute_crashes"
            events.append(_event(dice, partner, _VICTIM, storages, 20, 90))
    events.sort(key=lambda event: event.at)
    about = f"Seed {seed} of the fault campaign."
    scenario = Scenario(
        _HOSTS, events, about, storages, PROFILES[profile], step=_STEP
    )
    return Schedule(seed, profile, kind, scenario)


def _event(
    dice: random.Random,
    do: str,
    host: str,
    storages: dict[str, str],
    latest: float,
    shortest: float = 2,
) -> Happening:
    targets = {"host": host, "storage": dice.choice(list(storages)), "": ""}
    at, lasts = dice.uniform(0, latest), dice.uniform(shortest, 150)
    return Happening(
        round(at, 1), do, targets[HAPPENINGS[do].target], round(lasts, 1)
    )


def shrunk(failing: Schedule, rule: int) -> Scenario:
    """Drop each event that the breach does not need."""
    scenario = failing.scenario
    for event in reversed(failing.scenario.events):
        fewer = [each for each in scenario.events if each is not event]
        smaller = dataclasses.replace(scenario, events=fewer)
        breaches = play(smaller).breaches
        if any(number == rule for number, _ in breaches):
            scenario = smaller
    return scenario
