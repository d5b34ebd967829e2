"""Seeded sites that vary what a host's protection depends on."""

import dataclasses
import random
from dataclasses import dataclass
from typing import Any

from cloudmanager_avail.conf import agent, check, fencing, host_tasks
from cloudmanager_avail.simulator.play import EXAMPLE
from cloudmanager_avail.simulator.scenario import (
    Happening,
    Host,
    Scenario,
    Sections,
)
from tools.campaign import schedules, stories
from tools.campaign.stories import VICTIM

#: The seconds for which a site stands as it is before its host dies. The
#: manual gives a failed device a quarter of an hour to be noticed.
_STANDS, _STANDS_WITH_DEAD_DEVICE = 200, 1000
# Most sites have none of these, or few hosts would be shown protected.
_UNMOVABLE = ("vtpm", "share", "accelerator", "encrypted", "ephemeral")


@dataclass(frozen=True)
class Site:
    #: What was done to the campaign's own site.
    features: tuple[str, ...]
    #: Its last event is the death of VICTIM.
    scenario: Scenario


class _Builder:
    """Each public method but `build` gives the site one feature."""

    def __init__(self, seed: int) -> None:
        self._dice = dice = random.Random(f"site {seed}")
        self._site = stories.site(dice)
        self._hosts = dict(self._site.hosts)
        self._config = schedules.merged(EXAMPLE, self._site.config)
        self._storages = dict(self._site.storages)
        self._events: list[Happening] = []
        self._others = [h for h in self._hosts if h[0] == "c" and h != VICTIM]
        self._other = dice.choice(self._others)
        self._stands = _STANDS
        # A real flavor shows its tie to an aggregate; the model's does not.
        left_out = ("tied", *(_UNMOVABLE if dice.random() < 0.7 else ()))
        kept = [x for x in self._hosts[VICTIM].servers if x not in left_out]
        self._change(VICTIM, servers=kept)

    def undeclared_disks(self) -> None:
        self._add_server(
            VICTIM, self._dice.choice(["local_disk", "ephemeral"])
        )

    def disks_shared_with_one(self) -> None:
        self._add_server(VICTIM, "local_disk")
        group = f"{VICTIM}, {self._other}"
        self._say({host_tasks.GROUP: {"shared_disk_hosts": group}})

    def no_device(self) -> None:
        self._add_trait("no_device")

    def dead_device(self) -> None:
        do = self._dice.choice(["device_dead", "device_hung"])
        self._happen(do, VICTIM)
        self._stands = _STANDS_WITH_DEAD_DEVICE

    def little_room(self) -> None:
        for name in self._others:
            room = len(self._hosts[name].servers) + self._dice.randint(0, 1)
            self._change(name, capacity=room)

    def room_only_in_another_cell(self) -> None:
        for name in self._others:
            self._change(name, capacity=len(self._hosts[name].servers))
        self._hosts["d1"] = Host(cell="cell2")

    def server_group(self) -> None:
        self._add_server(VICTIM, "grouped")
        for name in self._others[self._dice.randint(0, 1) :]:
            self._add_server(name, "grouped")

    def dead_agent(self) -> None:
        self._happen("agent_crashes", VICTIM)

    def dead_agents_elsewhere(self) -> None:
        everywhere = [each for each in self._hosts if each != VICTIM]
        for name in self._dice.choice([[self._other], everywhere]):
            self._happen("agent_crashes", name)

    def segment(self) -> None:
        limit = {"max_down_hosts": self._dice.choice("011")}
        own = self._dice.choice([limit, {"allow_evacuate_host": "False"}, {}])
        if "segment:a" not in self._config:
            own = own | {"hosts": f"{VICTIM}, {self._other}"}
        self._say({"segment:a": own})

    def reserve(self) -> None:
        self.little_room()
        traits = self._dice.choice([["disabled"], ["disabled", "long_off"]])
        traits += ["no_device"] * (self._dice.random() < 0.2)
        self._hosts["r1"] = Host(zone=self._hosts[VICTIM].zone, traits=traits)
        self._say({host_tasks.GROUP: {"reserve_hosts": "r1"}})

    def pause(self) -> None:
        self._happen("pause", "", self._dice.choice([None, None, 100]))

    def maintenance(self) -> None:
        self._happen("maintenance", self._dice.choice([VICTIM, self._other]))

    def host_already_lost(self) -> None:
        self._happen("host_dies", self._other)
        self._say({check.GROUP: {"max_down_hosts": self._dice.choice("12")}})

    def compute_down_elsewhere(self) -> None:
        self._happen("compute_crashes", self._other)

    def blocklist(self) -> None:
        self._add_method("blocklist")

    def blocklist_with_no_address(self) -> None:
        self._add_method("blocklist")
        self._add_trait("no_address")

    def watchdog(self) -> None:
        self._add_method("watchdog")
        self._say({agent.GROUP: {"watchdog": "/dev/watchdog"}})
        self._storages["nfs2"] = "*"

    def other_witnesses(self) -> None:
        names = self._dice.choice(["rbd", "record, rbd", "record, rbd, tcp"])
        if "watchdog" not in self._config.get(agent.GROUP, ()):
            self._say({check.GROUP: {"witnesses": names}})

    def _add_method(self, method: str) -> None:
        """It matters only where the power cannot be cut."""
        own = self._config.get(fencing.GROUP, {}).get("methods", "power")
        if method not in own:
            self._say({fencing.GROUP: {"methods": f"{own}, {method}"}})
        self._dice.choice([self.no_device, self.no_device, self.dead_device])()

    def _say(self, options: Sections) -> None:
        self._config = schedules.merged(self._config, options)

    def _change(self, name: str, **facts: Any) -> None:
        self._hosts[name] = dataclasses.replace(self._hosts[name], **facts)

    def _add_server(self, name: str, kind: str) -> None:
        host = self._hosts[name]
        if kind != "grouped" or kind not in host.servers:
            servers = [*host.servers, kind]
            capacity = max(host.capacity, len(servers))
            self._change(name, servers=servers, capacity=capacity)

    def _add_trait(self, trait: str) -> None:
        traits = {*self._hosts[VICTIM].traits, trait}
        self._change(VICTIM, traits=sorted(traits))

    def _happen(self, do: str, target: str, lasts: int | None = None) -> None:
        self._events.append(Happening(0, do, target, lasts))

    def build(self, seed: int) -> Site:
        count = self._dice.choice([0, 1, 1, 1, 2, 2, 3])
        features = sorted(
            self._dice.sample(FEATURES, count), key=FEATURES.index
        )
        for each in features:
            getattr(self, each)()
        at = round(self._stands + self._dice.uniform(0, 20), 1)
        scenario = dataclasses.replace(
            self._site,
            about=f"Site {seed}, with {', '.join(features) or 'no more'}.",
            hosts=self._hosts,
            config=self._config,
            storages=self._storages,
            events=[*self._events, Happening(at, "host_dies", VICTIM)],
            step=schedules.STEP,
            idle_step=schedules.IDLE_STEP,
            quiet_step=2 if "other_witnesses" in features else 5,
        )
        return Site(tuple(features), scenario)


FEATURES = [x for x in vars(_Builder) if not x.startswith(("_", "build"))]


def site(seed: int) -> Site:
    return _Builder(seed).build(seed)
