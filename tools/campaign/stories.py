"""Seeded random stories: a small cloud, and what befalls it."""

import dataclasses
import random
from collections.abc import Iterator, Mapping
from typing import Any

from cloudmanager_avail.conf import host_tasks
from cloudmanager_avail.simulator.faults import FAULTS
from cloudmanager_avail.simulator.happenings import HAPPENINGS
from cloudmanager_avail.simulator.scenario import (
    NOVA_CUES,
    SERVER_KINDS,
    Happening,
    Host,
    Scenario,
)

MIXED = "2 to 6 at random"
VICTIM = "c1"
_DEATHS = {"host_dies": 28, "host_loses_power": 7, "host_turns_off": 8}
# How Nova comes to show a host down, with the odds of each.
_SILENCES = {"compute_crashes": 20, "management_cut": 8, "bus_fails": 10}
_OPENINGS = {
    **_DEATHS,
    **_SILENCES,
    **{"host_isolated": 8, "host_freezes": 5, "host_reboots": 3},
    "host_resets": 2,
}
_ORDERS = ("approve", "maintenance", "pause", "confirm_off", "retry")
_RETURNS = (
    "host_switched_on",
    "power_returns",
    "ironic_powers_on",
    "power_on",
)
# These matter only once a recovery is under way.
_LATE = ("approve", "confirm_off", "retry", *_RETURNS)
_ANY = (
    *(*FAULTS, *_ORDERS, "power_on", "recover"),
    *("host_dies", "host_dies", "vm_crashes"),
)
# What keeps a witness from hearing a host that lives.
_DEAFNESS = (
    *("agent_crashes", "agent_crashes", "storage_cut", "file_hangs"),
    *("storage_hung", "storage_full", "storage_old_data", "storage_unmounted"),
)
# By the kind of server that it needs: a request that can wait on the bus.
_REQUESTS = {
    "stopped": "owner_starts",
    "suspended": "owner_resumes",
    "active": "owner_reboots",
}
# These take as long to play as they last, and no cloud lives with them.
_NEVER_LONG = ("ironic_powers_on", "controller_crashes")
_NO_END = (
    *_DEATHS,
    *("host_resets", "recover", "drain", "restore", "refill"),
    *("host_reboots", "host_switched_on", "power_returns", "power_on"),
    *("rebuilds_fail_once", "evacuation_sticks", "approve", "confirm_off"),
    *("retry", *(each for each in FAULTS if each.startswith("owner_"))),
)


class _Teller:
    def __init__(self, number: int) -> None:
        self.dice = random.Random(f"story {number}")
        self.site = site(self.dice)

    def event(
        self,
        do: str,
        first: float,
        last: float,
        host: str = VICTIM,
        shortest: float = 2,
        cued: float = 0,
    ) -> Happening:
        """With the chance `cued`, it strikes at a call of the recovery."""
        dice, drawn = self.dice, self.site
        targets = {
            "host": host,
            "storage": dice.choice(list(drawn.storages)),
            "cell": dice.choice(
                sorted({h.cell for h in drawn.hosts.values()})
            ),
            "": "",
        }
        at, cue = round(dice.uniform(first, last), 1), None
        if do in FAULTS and dice.random() < cued:
            side = dice.choice(["before", "after"])
            at, cue = float(first), (side, dice.choice(NOVA_CUES))
        lasts = None if do in _NO_END else self._duration(do, shortest)
        return Happening(at, do, targets[HAPPENINGS[do].target], lasts, cue)

    def add_server(self, kind: str) -> None:
        hosts = dict(self.site.hosts)
        servers = [*hosts[VICTIM].servers, kind]
        hosts[VICTIM] = dataclasses.replace(hosts[VICTIM], servers=servers)
        self.site = dataclasses.replace(self.site, hosts=hosts)

    def opening(
        self, odds: dict[str, int], at: float = 0, shortest: float = 70
    ) -> Happening:
        [do] = self.dice.choices(list(odds), list(odds.values()))
        return self.event(do, at, at + 20, shortest=shortest)

    def others(
        self, least: int, most: int, at: float = 0
    ) -> Iterator[Happening]:
        dice = self.dice
        for _ in range(dice.randint(least, most)):
            do = dice.choice(_ANY)
            host = dice.choice([VICTIM, dice.choice(list(self.site.hosts))])
            first = at + 60 * (do in _LATE)
            yield self.event(do, first, first + 100, host, cued=0.15)

    def _duration(self, do: str, shortest: float) -> float | None:
        """Most pass in minutes; some take hours, and some never pass."""
        dice, luck = self.dice, self.dice.random()
        if luck < 0.14 and do not in _NEVER_LONG:
            return round(dice.uniform(3700, 9000), 1) if luck < 0.007 else None
        longest = 600 if luck < 0.22 else max(150, 1.5 * shortest)
        return round(dice.uniform(shortest, longest), 1)


def _mix(teller: _Teller) -> Iterator[Happening]:
    yield teller.opening(_OPENINGS)
    yield from teller.others(1, 5)


def _deaf_witness(teller: _Teller) -> Iterator[Happening]:
    """A witness fails long before the host falls silent, or about then."""
    at = teller.dice.choice([0, 30, 100])
    do = teller.dice.choice(_DEAFNESS)
    shortest = teller.dice.choice([40, 40, 200])
    yield teller.event(do, 0, 60, shortest=shortest)
    if teller.dice.random() < 0.3:
        away = teller.dice.choice(["controller_crashes", "nova_errors"])
        yield teller.event(away, 0, 100)
    yield teller.opening(_OPENINGS, at, 2 * shortest)
    yield from teller.others(0, 2, at)


def _crashed_vm(teller: _Teller) -> Iterator[Happening]:
    yield teller.opening(_SILENCES)
    yield teller.event("vm_crashes", 0, 100, shortest=60)
    yield from teller.others(0, 2)


def _comes_back(teller: _Teller) -> Iterator[Happening]:
    dice = teller.dice
    yield (death := teller.opening(_DEATHS))
    if dice.random() < 0.7:
        kind, do = dice.choice(list(_REQUESTS.items()))
        teller.add_server(kind)
        yield teller.event(do, death.at, death.at + 45)
    if death.do == "host_loses_power":
        yield teller.event("confirm_off", 90, 150)
    yield teller.event(dice.choice(_RETURNS), 60, 200)
    yield from teller.others(0, 2, dice.choice([0, 150]))


def _orders_cross(teller: _Teller) -> Iterator[Happening]:
    """Operators give their orders while the device fails, or in a hold."""
    dice = teller.dice
    yield teller.opening(_DEATHS | {"host_isolated": 30})
    do = dice.choice(["device_dead", "device_stuck", "pause", "maintenance"])
    yield teller.event(do, 0, 50, shortest=100)
    for do in dice.sample(_ORDERS, dice.randint(2, 3)):
        yield teller.event(do, 70, 150)


def _ill(teller: _Teller) -> Iterator[Happening]:
    """VMs lose their disks, on one host or on all, while Nova shows all up."""
    dice = teller.dice
    one, every = (
        ["storage_cut", "disks_fail"],
        ["ceph_cut_off", "all_disks_fail"],
    )
    do = dice.choice([*one, *one, "storage_cut", *every])
    yield teller.event(do, 0, 20, shortest=dice.choice([30, 200, 200]))
    yield from teller.others(0, 2, dice.choice([0, 120]))


def _reboots(teller: _Teller) -> Iterator[Happening]:
    dice = teller.dice
    if dice.random() < 0.3:
        yield teller.event(
            dice.choice(["maintenance", "pause"]), 0, 20, shortest=60
        )
    yield teller.event(
        dice.choice(["host_resets"] * 3 + ["host_reboots"]), 10, 30
    )
    if dice.random() < 0.3:
        yield teller.event("owner_stops", 0, 80)
    yield from teller.others(0, 2)


def _way_back(teller: _Teller) -> Iterator[Happening]:
    dice = teller.dice
    do = dice.choice(["drain", "drain", "recover", "host_turns_off"])
    yield teller.event(do, 0, 20)
    yield from teller.others(0, 2, dice.choice([0, 0, 150]))
    yield teller.event(dice.choice(["restore", "refill", "refill"]), 60, 250)


_PLOTS = {
    "a witness is deaf": _deaf_witness,
    "a VM crashes": _crashed_vm,
    "the host comes back": _comes_back,
    "orders cross": _orders_cross,
    "a host is ill": _ill,
    "a host reboots": _reboots,
    "the way back": _way_back,
}
_ROUND = len(_PLOTS) + 6
KINDS = (*FAULTS, *_PLOTS, MIXED)


def story(number: int) -> tuple[str, Scenario]:
    """Return its kind, and the story.

    Of each round, three meet one kind of fault with a host that dies or falls
    silent, one follows each plot, and three are mixes.
    """
    teller = _Teller(number)
    rounds, place = divmod(number, _ROUND)
    if place < 3:
        kind = list(FAULTS)[(3 * rounds + place) % len(FAULTS)]
        first = 60 * (kind in _LATE)
        events = [teller.event(kind, first, first + 80, cued=0.15)]
        if kind not in _DEATHS:
            events.append(teller.opening(_OPENINGS))
    elif place < 3 + len(_PLOTS):
        kind = list(_PLOTS)[place - 3]
        events = list(_PLOTS[kind](teller))
    else:
        kind, events = MIXED, list(_mix(teller))
    events.sort(key=lambda event: event.at)
    hosts = _wired(teller.site.hosts, random.Random(f"wiring {number}"))
    return kind, dataclasses.replace(teller.site, hosts=hosts, events=events)


def ill_story(number: int) -> tuple[str, Scenario]:
    """The same, of which every second one is of a host that is ill."""
    rounds, place = divmod(number, 2)
    ill = 3 + list(_PLOTS.values()).index(_ill)
    return story(rounds if place else (rounds + 10**6) * _ROUND + ill)


def _wired(hosts: Mapping[str, Host], dice: random.Random) -> dict[str, Host]:
    """Many devices tell no identity, and a few are swapped."""
    blank = ["no_identity"] * (dice.random() < 0.4)
    # Nova starts no guest after a boot, unless it is told to.
    blank += ["no_resume"] * (dice.random() < 0.7)
    swapped = (VICTIM, "c2") if dice.random() < 0.03 else ()
    return {
        name: dataclasses.replace(
            host,
            traits=[*host.traits, *blank, *["swapped"] * (name in swapped)],
        )
        for name, host in hosts.items()
    }


def outline(scenario: Scenario) -> str:
    """Return what tells it from other stories, apart from its times."""
    events = [(str(e), e.cue, e.lasts is None) for e in scenario.events]
    bare = dataclasses.replace(scenario, events=[], about="")
    return repr((bare, events))


def site(dice: random.Random) -> Scenario:
    """Draw the hosts, their servers, and what the operator says of them."""
    usual = dice.sample(["active", "grouped", "stopped", "paused"], 2)
    servers = ["active", *usual[: dice.randint(0, 2)]]
    servers += dice.sample(list(SERVER_KINDS), dice.choice([0, 0, 1, 1, 2]))
    hosts = {VICTIM: Host(sorted(servers))} | {
        f"c{number}": Host(
            dice.choice([[], ["active"], ["active"], ["grouped"]])
        )
        for number in range(2, dice.choice([3, 4, 4, 5, 5]))
    }
    config: dict[str, dict[str, str]] = {}

    def change(name: str, **facts: Any) -> None:
        hosts[name] = dataclasses.replace(hosts[name], **facts)

    def say(section: str, **options: str) -> None:
        config.setdefault(section, {}).update(options)

    if dice.random() < 0.2:
        group = dice.choice(["c1, c2", "c1, c2, c3", "*"])
        say(host_tasks.GROUP, shared_disk_hosts=group)
        change(VICTIM, servers=[*hosts[VICTIM].servers, "local_disk"])
        if dice.random() < 0.1:
            change("c2", disks="local")
    segmented = dice.random() < 0.25
    if segmented or "pinned" in servers or "tied" in servers:
        for name in (VICTIM, dice.choice(list(hosts)[1:])):
            change(name, zone="a", aggregate="a")
    if segmented:
        chooser = dice.choice(["availability_zones", "aggregates"])
        say("segment:a", **{chooser: "a"})
        own = [{}, {"max_down_hosts": "1"}, {"instance_rate": "50"}]
        say("segment:a", **dice.choice(own))
    crowded = dice.random() < 0.25
    for name in list(hosts)[1:] if crowded else ():
        change(name, capacity=len(hosts[name].servers) + dice.randint(0, 2))
    if dice.random() < (0.5 if crowded else 0.08):
        traits = dice.choice([["disabled"], ["disabled", "long_off"]])
        hosts["r1"] = Host(zone=hosts[VICTIM].zone, traits=traits)
        own_reserve = segmented and dice.random() < 0.5
        say(
            "segment:a" if own_reserve else host_tasks.GROUP,
            reserve_hosts="r1",
        )
    if dice.random() < 0.03:
        change(VICTIM, traits=["device_always_off"])
    if dice.random() < 0.15:
        hosts["d1"] = Host(["grouped"], cell="cell2")
    if dice.random() < 0.05:
        hosts["old"] = Host(traits=["long_off"])
    if dice.random() < 0.05:
        hosts["metal"] = Host(["active"], traits=["ironic", "long_off"])
    if dice.random() < 0.25:
        say("nova", bus_url="rabbit://bus")
    storages = {"nfs1": "*"} | dice.choice([{}, {}, {"nfs2": "*"}])
    older = dice.random() < 0.2
    return Scenario(hosts, [], "", storages, config, older_nova=older)
