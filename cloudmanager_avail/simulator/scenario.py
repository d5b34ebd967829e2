"""A scenario, as a value, and written out as a file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import yaml

from cloudmanager_avail.simulator.faults import HAPPENINGS

#: Options by section.
Sections = Mapping[str, Mapping[str, str]]
SERVER_KINDS = (
    "active",
    "stopped",
    "error",
    "paused",
    "suspended",
    "rescued",
    "local_disk",
    "grouped",
)


@dataclass(frozen=True)
class Host:
    servers: Sequence[str] = ()
    capacity: int = 1000


@dataclass(frozen=True)
class Happening:
    at: float
    do: str
    target: str = ""
    #: How long it lasts; None is for good.
    lasts: float | None = None

    def __str__(self) -> str:
        return f"{self.do} {self.target}".strip()


@dataclass(frozen=True)
class Expectation:
    powered_off: Sequence[str] | None = None
    #: The state of each named host's latest incident, or "none".
    incidents: Mapping[str, str] = field(default_factory=dict)
    moved: int | None = None


@dataclass(frozen=True)
class Scenario:
    hosts: Mapping[str, Host]
    events: Sequence[Happening]
    about: str = ""
    #: The hosts of each storage, as in the option.
    storages: Mapping[str, str] = field(default_factory=lambda: {"nfs1": "*"})
    config: Sections = field(default_factory=dict)
    #: None runs it until nothing more happens.
    until: float | None = None
    expect: Expectation = Expectation()
    #: Whatever waits at all waits for a multiple of this.
    step: float = 0.1


def as_yaml(scenario: Scenario) -> str:
    def event(each: Happening) -> dict[str, object]:
        target = HAPPENINGS[each.do].target
        return (
            {"at": each.at, "do": each.do}
            | ({target: each.target} if target else {})
            | ({} if each.lasts is None else {"for": each.lasts})
        )

    document = {
        "about": scenario.about,
        "step": scenario.step,
        "config": {name: dict(each) for name, each in scenario.config.items()},
        "hosts": {
            name: {"servers": list(host.servers), "capacity": host.capacity}
            for name, host in scenario.hosts.items()
        },
        "storages": dict(scenario.storages),
        "events": [event(each) for each in scenario.events],
    }
    return yaml.safe_dump(document, sort_keys=False, default_flow_style=None)
