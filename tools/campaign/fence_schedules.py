"""The campaign's series on the ways to fence, and their own faults."""

import dataclasses
import random

from cloudmanager_avail.conf import agent, check, fencing, host_tasks, tracker
from cloudmanager_avail.simulator.fence_faults import FENCE_FAULTS
from cloudmanager_avail.simulator.happenings import ALL_FAULTS, HAPPENINGS
from cloudmanager_avail.simulator.play import EXAMPLE
from cloudmanager_avail.simulator.rules import Assumption
from cloudmanager_avail.simulator.scenario import (
    CUES,
    Happening,
    Host,
    Scenario,
    Sections,
)
from tools.campaign import schedules
from tools.campaign.schedules import Schedule, Series, merged
from tools.campaign.stories import MIXED, VICTIM

HOSTS = {
    VICTIM: Host(["active", "grouped", "paused"]),
    "c2": Host(["active", "grouped"]),
    "c3": Host(["active"]),
    "c4": Host(),
}
_ARMED = {agent.GROUP: {"watchdog": "/dev/watchdog"}}
PROFILES: dict[str, Sections] = {
    "power": {},
    "blocklist": {fencing.GROUP: {"methods": "power, blocklist"}},
    "watchdog": {fencing.GROUP: {"methods": "power, watchdog"}} | _ARMED,
    "all": {fencing.GROUP: {"methods": "power, blocklist, watchdog"}} | _ARMED,
}
NO_DEVICE = "dies, with no device"
# The faults that bear on a proof. A mix draws from all the others too.
_CLOSE = (
    *FENCE_FAULTS,
    "host_reboots",
    "host_switched_on",
    "host_freezes",
    "storage_cut",
    "agent_crashes",
    "twin_writes",
    "file_hangs",
    "storage_hung",
    "storage_full",
    "storage_old_data",
    "ceph_cut_off",
    "nova_hung",
    "controller_crashes",
    "leader_cut_off",
)
_ORDERS = ("approve", "pause", "confirm_off", "power_on", "restore", "retry")
_DEVICE_FAULTS = ("device_dead", "device_dead", "device_hung", "device_stuck")
_TRAITS = {
    "no_device": 0.15,
    "no_address": 0.05,
    "wrong_address": 0.08,
    "second_address": 0.12,
    "no_locks": 0.15,
}


def schedule(seed: int) -> Schedule:
    """Four seeds in a row tell one story, under each profile.

    Of ten stories, one is a loss of power and nothing else, or the death of
    a host that has no device. Three meet one kind of fault with a host that
    cannot be powered off, and six are mixes.
    """
    history, turn = divmod(seed, len(PROFILES))
    profile = list(PROFILES)[turn]
    dice = random.Random(f"fences {history}")
    tens, place = divmod(history, 10)
    site = _site(dice)
    if place == 0:
        kind, scenario = _plain(dice, site, has_device=tens % 4 != 3)
    elif place <= 3:
        kind = _CLOSE[(3 * tens + place - 1) % len(_CLOSE)]
        events = [*_loss(dice), _event(dice, kind, VICTIM, site)]
        scenario = dataclasses.replace(site, events=events)
    else:
        kind, scenario = MIXED, _mix(dice, site)
    config = merged(EXAMPLE, scenario.config, PROFILES[profile])
    scenario = dataclasses.replace(
        scenario,
        events=sorted(scenario.events, key=lambda event: event.at),
        about=f"Story {history} of the series on fences, with {profile}.",
        config=config,
        step=schedules.STEP,
        idle_step=schedules.IDLE_STEP,
    )
    return Schedule(seed, profile, kind, scenario)


def _site(dice: random.Random) -> Scenario:
    witnesses = dice.choice(["record", "record, rbd", "record, rbd, tcp"])
    config = {
        check.GROUP: {"witnesses": witnesses},
        tracker.GROUP: {"settle_time": "60"},
        fencing.GROUP: {"kdump_wait": "180"},
    }
    storages = {"nfs1": "*", dice.choice(["nfs2", "rados1"]): "*"}
    return Scenario(HOSTS, [], "", storages, config)


def _plain(
    dice: random.Random, site: Scenario, has_device: bool
) -> tuple[str, Scenario]:
    death = Happening(
        round(dice.uniform(0, 20), 1), "host_loses_power", VICTIM
    )
    site = dataclasses.replace(site, events=[death])
    if has_device:
        return death.do, site
    victim = dataclasses.replace(HOSTS[VICTIM], traits=["no_device"])
    return NO_DEVICE, dataclasses.replace(site, hosts=HOSTS | {VICTIM: victim})


def _loss(dice: random.Random) -> list[Happening]:
    """The host is lost, and its device fails. Its VMs may yet wake."""
    at = round(dice.uniform(0, 20), 1)
    do = dice.choice(
        ["host_loses_power", "host_dies", "host_freezes", "host_isolated"]
    )
    if do == "host_loses_power":
        return [Happening(at, do, VICTIM)]
    lasts = dice.choice([None, round(dice.uniform(60, 400), 1)])
    device_fault = Happening(0.0, dice.choice(_DEVICE_FAULTS), VICTIM)
    return [device_fault, Happening(at, do, VICTIM, lasts)]


def _mix(dice: random.Random, site: Scenario) -> Scenario:
    traits = [name for name, odds in _TRAITS.items() if dice.random() < odds]
    extra = dice.sample(["stopped", "ephemeral", "rebuildable"], 1)
    servers = [*HOSTS[VICTIM].servers, *extra[: dice.randint(0, 1)]]
    config, disks = site.config, ""
    if dice.random() < 0.3:
        servers.append("local_disk")
        disks = dice.choice(["rbd", "nfs"])
        shared = {host_tasks.GROUP: {"shared_disk_hosts": "*"}}
        config = merged(config, shared)
    hosts = {
        name: dataclasses.replace(host, disks=disks)
        for name, host in (
            HOSTS | {VICTIM: Host(servers, traits=traits)}
        ).items()
    }
    events = _loss(dice)
    for _ in range(dice.randint(1, 5)):
        do = dice.choice(dice.choice([_CLOSE, [*ALL_FAULTS, *_ORDERS]]))
        host = dice.choice([VICTIM] * 4 + list(HOSTS))
        events.append(_event(dice, do, host, site))
    return dataclasses.replace(site, hosts=hosts, events=events, config=config)


def _event(
    dice: random.Random, do: str, host: str, site: Scenario
) -> Happening:
    """It may strike at any step, up to the end of a watchdog's long wait."""
    storage = dice.choice(list(site.storages))
    targets = {"host": host, "storage": storage, "cell": Host.cell, "": ""}
    at, cue = dice.uniform(0, dice.choice([100, 300])), None
    if do not in ALL_FAULTS:
        at += 60
    elif dice.random() < 0.35:
        at, cue = 50.0, (dice.choice(["before", "after"]), dice.choice(CUES))
    lasts = dice.uniform(2, dice.choice([60, 300]))
    target = targets[HAPPENINGS[do].target]
    return Happening(round(at, 1), do, target, round(lasts, 1), cue)


SERIES = Series(
    schedule,
    tuple(PROFILES),
    ("host_loses_power", NO_DEVICE, *_CLOSE, MIXED),
    tuple(Assumption),
)
