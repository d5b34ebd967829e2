"""Seeded random schedules of faults."""

import dataclasses
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from cloudmanager_avail.conf import agent, check, host_tasks, tracker
from cloudmanager_avail.simulator.faults import FAULTS
from cloudmanager_avail.simulator.happenings import HAPPENINGS
from cloudmanager_avail.simulator.play import Result, play
from cloudmanager_avail.simulator.rules import Assumption
from cloudmanager_avail.simulator.scenario import (
    NOVA_CUES,
    SERVER_KINDS,
    Happening,
    Host,
    Scenario,
    Sections,
)

MIXED = "2 to 6 at random"
_SETTLE = {"settle_time": "60"}
_ALL = {"witnesses": "record, rbd, tcp"}
PROFILES: dict[str, Sections] = {
    "off": {check.GROUP: {"enabled": "False"}, tracker.GROUP: _SETTLE},
    "record": {tracker.GROUP: _SETTLE},
    "rbd": {check.GROUP: {"witnesses": "rbd"}, tracker.GROUP: _SETTLE},
    "all": {check.GROUP: _ALL, tracker.GROUP: _SETTLE},
    "fast": {
        agent.GROUP: {"interval": "1"},
        check.GROUP: _ALL
        | {
            "delay": "1",
            "attempts": "3",
            "read_timeout": "2",
            "answer_timeout": "0.5",
            "patrol_interval": "2",
        },
        tracker.GROUP: _SETTLE
        | {"loop_time": "1", "down_after": "10.5", "early_witnesses": "2"},
    },
}
DEATHS = ("host_dies", "host_loses_power")
_KINDS = list(FAULTS)
VICTIM = "c1"
HOSTS = {
    VICTIM: Host(["active", "grouped", "paused"]),
    "c2": Host(["active", "grouped"]),
    "c3": Host(["active"]),
    "c4": Host(),
}
_OTHER_CELL = {"d1": Host(["grouped"], cell="cell2")}
_ORDERS = ("approve", "maintenance", "pause", "confirm_off", "power_on")
# These matter only once a recovery is under way.
_LATE = ("confirm_off", "power_on", "host_switched_on")
# Coarse, for speed.
STEP = 0.5
# Only the fast profile has a timer below this.
IDLE_STEP = 1.0


@dataclass(frozen=True)
class Schedule:
    seed: int
    profile: str
    #: The fault that it is about, or MIXED.
    kind: str
    scenario: Scenario

    def play(self) -> Result:
        return play(self.scenario)


@dataclass(frozen=True)
class Series:
    """A family of schedules, and the columns and rows of its tables."""

    schedule: Callable[[int], Schedule]
    profiles: tuple[str, ...]
    kinds: tuple[str, ...]
    assumptions: tuple[Assumption, ...]


def schedule(seed: int) -> Schedule:
    """Five seeds in a row tell one story, under each profile.

    Every other story is a mix. The rest meet one kind of fault with a host
    that dies, or with one whose nova-compute alone fails. A mix also
    draws the hosts and servers that it happens to.
    """
    history, profile = (
        seed // len(PROFILES),
        list(PROFILES)[seed % len(PROFILES)],
    )
    dice = random.Random(history)
    if history % 2:
        kind, scenario = MIXED, _mix(dice)
    else:
        turn, place = divmod(history // 2, len(_KINDS))
        kind = _KINDS[place]
        scenario = _single(dice, kind, with_death=bool(turn % 2))
    scenario = dataclasses.replace(
        scenario,
        events=sorted(scenario.events, key=lambda event: event.at),
        about=f"Seed {seed} of the fault campaign.",
        config={**scenario.config, **PROFILES[profile]},
        step=STEP,
        idle_step=0.0 if profile == "fast" else IDLE_STEP,
    )
    return Schedule(seed, profile, kind, scenario)


def _single(dice: random.Random, kind: str, with_death: bool) -> Scenario:
    hosts = dict(HOSTS)
    if FAULTS[kind].target == "cell":
        hosts |= _OTHER_CELL
    if kind.startswith("owner_"):
        hosts[VICTIM] = Host(["active", "stopped", "paused", "suspended"])
    site = Scenario(hosts, [])
    events = [_event(dice, kind, VICTIM, site, 80)]
    if kind not in DEATHS:
        partner = "host_dies" if with_death else "compute_crashes"
        events.append(_event(dice, partner, VICTIM, site, 20, 90, 0))
    return Scenario(hosts, events)


def _mix(dice: random.Random) -> Scenario:
    site = _site(dice)
    first = dice.choice(
        [
            "host_dies",
            "host_dies",
            "compute_crashes",
            "host_isolated",
            "bus_fails",
        ]
    )
    events = [_event(dice, first, VICTIM, site, 20, cued=0)]
    for _ in range(dice.randint(1, 5)):
        do = dice.choice([*_KINDS, "host_dies", *_ORDERS])
        host = dice.choice([VICTIM, VICTIM, *HOSTS])
        events.append(_event(dice, do, host, site, 100))
    return dataclasses.replace(site, events=events)


def _site(dice: random.Random) -> Scenario:
    """Draw the hosts, their servers, and what the operator says of them."""
    extra = dice.sample(list(SERVER_KINDS), dice.randint(0, 2))
    hosts = HOSTS | {VICTIM: Host([*HOSTS[VICTIM].servers, *extra])}
    config = {}

    def change(name: str, **facts: Any) -> None:
        hosts[name] = dataclasses.replace(hosts[name], **facts)

    if dice.random() < 0.25:
        group = dice.choice(["c1, c2", "c1, c2, c3", "*"])
        config[host_tasks.GROUP] = {"shared_disk_hosts": group}
        change(VICTIM, servers=[*hosts[VICTIM].servers, "local_disk"])
        if dice.random() < 0.1:
            change("c2", disks="local")
    if "pinned" in extra or "tied" in extra:
        for name in (VICTIM, "c3"):
            change(name, zone="a", aggregate="a")
    if dice.random() < 0.03:
        change(VICTIM, traits=["device_always_off"])
    if dice.random() < 0.25:
        hosts |= _OTHER_CELL
    if dice.random() < 0.05:
        hosts["old"] = Host(traits=["long_off"])
    if dice.random() < 0.05:
        hosts["metal"] = Host(["active"], traits=["ironic", "long_off"])
    storages = {"nfs1": "*"} | dice.choice([{}, {"nfs2": "*"}])
    older = dice.random() < 0.2
    return Scenario(hosts, [], "", storages, config, older_nova=older)


def _event(
    dice: random.Random,
    do: str,
    host: str,
    site: Scenario,
    latest: float,
    shortest: float = 2,
    cued: float = 0.15,
) -> Happening:
    """With the chance `cued`, it strikes at one of the recovery's calls."""
    targets = {
        "host": host,
        "storage": dice.choice(list(site.storages)),
        "cell": dice.choice(sorted({h.cell for h in site.hosts.values()})),
        "": "",
    }
    at, lasts = dice.uniform(0, latest), dice.uniform(shortest, 150)
    cue = None
    if do in FAULTS and dice.random() < cued:
        at, cue = (
            0.0,
            (dice.choice(["before", "after"]), dice.choice(NOVA_CUES)),
        )
    elif do in _LATE:
        at += 60
    target = targets[HAPPENINGS[do].target]
    return Happening(round(at, 1), do, target, round(lasts, 1), cue)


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


SERIES = Series(
    schedule,
    tuple(PROFILES),
    (*FAULTS, MIXED),
    (
        Assumption.DEVICE,
        Assumption.OPERATOR,
        Assumption.STAYS_OFF,
        Assumption.SHARED_DISKS,
    ),
)
