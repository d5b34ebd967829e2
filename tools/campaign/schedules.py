"""The campaign's series: each story, under each of a few profiles."""

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass

from cloudmanager_avail.conf import agent, check, host_tasks, tracker
from cloudmanager_avail.simulator.play import EXAMPLE, Result, play
from cloudmanager_avail.simulator.rules import Assumption
from cloudmanager_avail.simulator.scenario import Scenario, Sections
from tools.campaign import stories

_ALL = {"witnesses": "record, rbd, tcp"}
#: What each adds to the small file.
PROFILES: dict[str, Sections] = {
    "small file": {},
    "check off": {check.GROUP: {"enabled": "False"}},
    "literal": {check.GROUP: {"hold_unheard": "False", "blind_grace": "0"}},
    "rbd": {check.GROUP: {"witnesses": "rbd"}},
    "all": {check.GROUP: _ALL},
    "impaired": {
        check.GROUP: {"witnesses": "record, rbd"},
        host_tasks.GROUP: {"recover_impaired": "True"},
    },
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
        tracker.GROUP: {"loop_time": "1", "down_after": "10.5"},
    },
}
# Coarse, for speed.
STEP = 0.5
IDLE_STEP = 1.0
# Each profile's idle and quiet steps, below the timers that then run.
_STEPS = dict.fromkeys(("rbd", "all", "impaired"), (IDLE_STEP, 2.0))
_STEPS["fast"] = 0.0, 1.0
_USUAL_STEPS = IDLE_STEP, 5.0


@dataclass(frozen=True)
class Schedule:
    seed: int
    profile: str
    #: The fault or the plot that it is about.
    kind: str
    scenario: Scenario

    def play(self) -> Result:
        return play(self.scenario, {})


@dataclass(frozen=True)
class Series:
    """A family of schedules, and the columns and rows of its tables.

    Seeds in a row tell one story, under each profile.
    """

    schedule: Callable[[int], Schedule]
    profiles: tuple[str, ...]
    kinds: tuple[str, ...]
    assumptions: tuple[Assumption, ...]

    def seeds(self, story: int) -> range:
        count = len(self.profiles)
        return range(story * count, (story + 1) * count)


def merged(*layers: Sections) -> Sections:
    found: dict[str, dict[str, str]] = {}
    for layer in layers:
        for name, options in layer.items():
            found.setdefault(name, {}).update(options)
    return found


def _schedule(profiles: tuple[str, ...], seed: int) -> Schedule:
    number, turn = divmod(seed, len(profiles))
    profile = profiles[turn]
    tell = stories.ill_story if "impaired" in profiles else stories.story
    kind, scenario = tell(number)
    idle_step, quiet_step = _STEPS.get(profile, _USUAL_STEPS)
    scenario = dataclasses.replace(
        scenario,
        about=f"Story {number} of the fault campaign, with {profile}.",
        config=merged(EXAMPLE, PROFILES[profile], scenario.config),
        step=STEP,
        idle_step=idle_step,
        quiet_step=quiet_step,
    )
    return Schedule(seed, profile, kind, scenario)


def _series(*profiles: str) -> Series:
    assumptions = (
        Assumption.DEVICE,
        Assumption.OPERATOR,
        Assumption.STAYS_OFF,
        Assumption.SHARED_DISKS,
    )
    schedule = functools.partial(_schedule, profiles)
    return Series(schedule, profiles, stories.KINDS, assumptions)


SERIES = _series("small file", "check off")
DEFAULTS = _series("small file")
IMPAIRED = _series("impaired")
OTHER_PROFILES = _series("small file", "literal", "rbd", "all", "fast")
