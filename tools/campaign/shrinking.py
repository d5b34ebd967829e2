"""A story that broke a rule, as the smallest scenario file that still does."""

import dataclasses
from pathlib import Path

import yaml

from cloudmanager_avail.simulator.happenings import HAPPENINGS
from cloudmanager_avail.simulator.play import play
from cloudmanager_avail.simulator.scenario import Happening, Host, Scenario
from tools.campaign.schedules import Schedule


def report(failing: Schedule, rule: int, directory: Path) -> Path:
    directory.mkdir(parents=True, exist_ok=True)
    path = directory / f"seed-{failing.seed}.yaml"
    path.write_text(as_yaml(_shrunk(failing.scenario, rule)))
    return path


def _shrunk(scenario: Scenario, rule: int) -> Scenario:
    """Drop each event that the breach does not need."""
    for event in reversed(scenario.events):
        fewer = [each for each in scenario.events if each is not event]
        smaller = dataclasses.replace(scenario, events=fewer)
        breaches = play(smaller, {}).breaches
        if any(number == rule for number, _ in breaches):
            scenario = smaller
    return scenario


def as_yaml(scenario: Scenario) -> str:
    def event(each: Happening) -> dict[str, object]:
        target = HAPPENINGS[each.do].target
        return (
            {"at": each.at, "do": each.do}
            | ({target: each.target} if target else {})
            | ({} if each.lasts is None else {"for": each.lasts})
            | dict([each.cue] if each.cue else [])
        )

    def host(each: Host) -> dict[str, object]:
        return {"servers": list(each.servers)} | {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in vars(each).items()
            if value != getattr(Host, name)
        }

    document = {
        "about": scenario.about,
        "step": scenario.step,
        "idle_step": scenario.idle_step,
        "quiet_step": scenario.quiet_step,
        "config": {name: dict(each) for name, each in scenario.config.items()},
        "nova": "older" if scenario.older_nova else "current",
        "hosts": {name: host(each) for name, each in scenario.hosts.items()},
        "storages": dict(scenario.storages),
        "events": [event(each) for each in scenario.events],
    }
    return yaml.safe_dump(document, sort_keys=False, default_flow_style=None)
