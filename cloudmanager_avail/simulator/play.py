"""Playing a scenario against the real controller, in virtual time."""

import contextlib
import functools
import heapq
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from oslo_config import cfg

from cloudmanager_avail.conf import agent, check, host_tasks, journal, tracker
from cloudmanager_avail.conf.load import load
from cloudmanager_avail.incident import State
from cloudmanager_avail.simulator.faults import HAPPENINGS
from cloudmanager_avail.simulator.scenario import Happening, Scenario, Sections
from cloudmanager_avail.simulator.world import World

#: The sections that a simulation takes from a configuration.
SECTIONS = tuple(
    each.GROUP for each in (agent, check, host_tasks, journal, tracker)
)
#: As in the example configuration.
EXAMPLE: Sections = {
    check.GROUP: {
        "enabled": "True",
        "max_down_hosts": "1",
        "blind_grace": "180",
    }
}
# The controller has known the cloud for this long when the scenario begins.
_WARM_UP = 10
_LONGEST_AFTERMATH = 1800
_AT_REST = (State.HELD, State.HALTED, State.RECOVERED, State.INCOMPLETE)


@dataclass(frozen=True)
class Result:
    timeline: list[tuple[float, str]]
    #: Each rule that was broken, by number; 0 is an error in the controller.
    breaches: list[tuple[int, str]]
    #: How the end differs from what the scenario expects.
    surprises: list[str]
    powered_off: list[str]
    healthy_powered_off: list[str]
    #: Hosts that do not run at the end, but still have servers.
    stranded: list[str]
    moved: int


@functools.lru_cache(maxsize=16)
def _load(text: str) -> cfg.ConfigOpts:
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        print(text, file=file, flush=True)
        return load([f"--config-file={file.name}"], use_env=False)


def _configure(scenario: Scenario, base: Sections) -> cfg.ConfigOpts:
    modelled = {"power:bmc": {"address": "{host}"}} | {
        f"storage:{name}": {"controller_path": f"/{name}", "hosts": hosts}
        for name, hosts in scenario.storages.items()
    }
    # Either section may have it, so the scenario's replaces both.
    limited = any(
        "max_down_hosts" in each for each in scenario.config.values()
    )
    return _load(
        "\n".join(
            f"[{section}]\n{name} = {value}"
            for layer in (base, scenario.config, modelled)
            for section, options in layer.items()
            for name, value in options.items()
            if not (layer is base and limited and name == "max_down_hosts")
        )
    )


def play(scenario: Scenario, base: Sections = EXAMPLE) -> Result:
    world = World(_configure(scenario, base), scenario.step)
    with contextlib.ExitStack() as stack:
        stack.callback(world.end)
        _populate(world, scenario)
        world.start_controller()
        world.run(_WARM_UP)
        world.timeline.clear()
        _run_events(world, scenario)
        if scenario.until is None:
            _run_until_at_rest(world)
            world.referee.finish()
        return _result(world, scenario)


def _populate(world: World, scenario: Scenario) -> None:
    for number, (name, host) in enumerate(scenario.hosts.items()):
        world.estate.add_host(name, host.capacity)
        # Real hosts do not report in step.
        world.cloud.hosts[name].reported_at -= number * 3.7 % 10
        for kind in host.servers:
            server_id = world.cloud.add_server(
                name,
                vm_state="active"
                if kind in ("local_disk", "grouped")
                else kind,
                boots_from_volume=kind != "local_disk",
            )
            if kind == "grouped":
                world.cloud.groups[server_id] = "group"


def _run_events(world: World, scenario: Scenario) -> None:
    agenda: list[tuple[float, int, str, Callable[[], Any]]] = []

    def begin(number: int, event: Happening) -> None:
        end = HAPPENINGS[event.do].begin(world, event.target)
        if end and event.lasts is not None:
            heapq.heappush(
                agenda,
                (event.at + event.lasts, number, f"end of {event}", end),
            )

    for number, event in enumerate(scenario.events):
        work: Callable[[], Any] = functools.partial(begin, number, event)
        heapq.heappush(agenda, (event.at, number, str(event), work))
    until = float("inf") if scenario.until is None else scenario.until
    while agenda and agenda[0][0] <= until:
        at, _, text, step = heapq.heappop(agenda)
        world.run(max(_WARM_UP + at - world.loop.time(), 0))
        world.timeline.append((world.loop.time(), f">>> {text}"))
        step()
    if scenario.until is not None:
        world.run(max(_WARM_UP + until - world.loop.time(), 0))


def _run_until_at_rest(world: World) -> None:
    deadline = world.loop.time() + _LONGEST_AFTERMATH
    check_time = world.policy.check.delay * (world.policy.check.attempts + 2)
    rest_since = world.loop.time()
    while world.loop.time() < deadline:
        world.run(5)
        if not _is_at_rest(world):
            rest_since = world.loop.time()
        news_at = world.timeline[-1][0] if world.timeline else 0
        if world.loop.time() - max(rest_since, news_at) >= check_time:
            return


def _is_at_rest(world: World) -> bool:
    """Every silent host has an incident that will stay as it is."""
    running = [p.controller for p in world.processes if p.reaches_journal]
    if running and not any(
        each.ledger.leading and each.observer.sees_nova for each in running
    ):
        return False
    incidents = {each.host: each for each in world.desk.incidents()}
    for name, host in world.cloud.hosts.items():
        incident = incidents.get(name)
        if incident is None:
            if not (host.reporting or world.desk.marks().explain_down(name)):
                return False
        elif incident.state is State.WAITING:
            if world.estate.machines[name].device == "ok":
                return False
        elif incident.state is State.WATCHING:
            if incident.verdict == "pending" or incident.cause in (
                "",
                "others",
            ):
                return False
        elif incident.state not in _AT_REST or incident.cause == "settling":
            return False
    return True


def _result(world: World, scenario: Scenario) -> Result:
    powered_off = list(
        dict.fromkeys(h for _, h, on in world.power_calls if not on)
    )
    done = ("done", "completed")
    moved = sum(each.status in done for each in world.cloud.evacuations)
    return Result(
        [(at - _WARM_UP, text) for at, text in world.timeline],
        [*world.referee.breaches, *((0, each) for each in world.tracebacks)],
        list(_surprises(world, scenario, powered_off, moved)),
        powered_off,
        world.referee.healthy_powered_off,
        [
            host
            for host, machine in world.estate.machines.items()
            if not machine.running and world.cloud.servers(host)
        ],
        moved,
    )


def _surprises(
    world: World, scenario: Scenario, powered_off: list[str], moved: int
) -> Iterator[str]:
    expect = scenario.expect
    if expect.powered_off is not None and {*expect.powered_off} != {
        *powered_off
    }:
        wanted = ", ".join(expect.powered_off) or "none"
        yield f"powered off: {', '.join(powered_off) or 'none'}, not {wanted}"
    if expect.moved not in (None, moved):
        yield f"servers moved: {moved}, not {expect.moved}"
    for host, wanted in expect.incidents.items():
        latest = world.desk.incidents(closed_too=True, host=host, limit=1)
        state = latest[0].state if latest else "none"
        if state != wanted:
            yield f"the incident of {host}: {state}, not {wanted}"
