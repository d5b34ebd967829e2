"""Playing a scenario against the real controller, in virtual time."""

import contextlib
import dataclasses
import functools
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from oslo_config import cfg

from cloudmanager_avail.conf import (
    agent,
    check,
    fencing,
    host_tasks,
    instance_tasks,
    journal,
    tracker,
)
from cloudmanager_avail.conf.load import load
from cloudmanager_avail.simulator import on_call, rest
from cloudmanager_avail.simulator.agenda import Agenda
from cloudmanager_avail.simulator.figures import Fate, Outage
from cloudmanager_avail.simulator.hardware import DeviceState
from cloudmanager_avail.simulator.rules import Violation
from cloudmanager_avail.simulator.scenario import (
    SERVER_KINDS,
    Host,
    Scenario,
    Sections,
)
from cloudmanager_avail.simulator.strands import Stopped
from cloudmanager_avail.simulator.world import World

#: The sections that a simulation takes from a configuration, beside segments.
SECTIONS = tuple(
    each.GROUP
    for each in (
        agent,
        check,
        fencing,
        host_tasks,
        instance_tasks,
        journal,
        tracker,
    )
)
#: All that a new site has to write, as in the example configuration.
EXAMPLE: Sections = {check.GROUP: {"enabled": "True", "max_down_hosts": "1"}}
# The controller has known the cloud for this long when the scenario begins.
_WARM_UP = 12
# Or for this long, if it has a device to find out that always reads off.
_LONG_WARM_UP = 70
_LONG_OFF = 90 * 86400


@dataclass(frozen=True)
class Result:
    timeline: list[tuple[float, str]]
    #: Each rule that was broken, by number; 0 is an error in the controller.
    breaches: list[tuple[int, str]]
    #: How the end differs from what the scenario expects.
    surprises: list[str]
    powered_off: list[str]
    healthy_powered_off: list[str]
    #: Hosts that do not run at the end, but still have eligible servers.
    stranded: list[str]
    moved: int
    healthy_but_silent: list[str]
    outages: list[Outage]
    #: What would be a breach, had its assumption held.
    assumed: list[Violation]
    cut_though_audible: list[str]
    cut_as_it_returned: list[str]
    healthy_blocklisted: list[str]
    healthy_reset: list[str]
    fates: list[Fate]
    #: How many VMs ran on hosts that Nova showed down.
    vms_at_risk: int
    #: Those that a cut stopped, and that stayed down.
    vms_stranded: list[Stopped]
    cut_as_off: dict[str, bool]


@functools.lru_cache(maxsize=64)
def _load(text: str) -> cfg.ConfigOpts:
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        print(text, file=file, flush=True)
        return load([f"--config-file={file.name}"], use_env=False)


def _configure(scenario: Scenario, base: Sections) -> cfg.ConfigOpts:
    hosts = scenario.hosts
    wired = [name for name in hosts if "no_device" not in hosts[name].traits]
    reached = "*" if len(wired) == len(hosts) else ", ".join(wired) or "none"
    modelled = {"power:bmc": {"address": "{host}", "hosts": reached}} | {
        f"storage:{name}": {"controller_path": f"/{name}", "hosts": hosts}
        for name, hosts in scenario.storages.items()
    }
    # Either section may have it, so the scenario's replaces both.
    limited = any(
        "max_down_hosts" in scenario.config.get(each.GROUP, ())
        for each in (check, tracker)
    )
    return _load(
        "\n".join(
            f"[{section}]\n{name} = {value}"
            for layer in (base, scenario.config, modelled)
            for section, options in layer.items()
            for name, value in options.items()
            if not (layer is base and limited and name == "max_down_hosts")
            or section.startswith("segment:")
        )
    )


@contextlib.contextmanager
def staged(
    scenario: Scenario,
    base: Sections = EXAMPLE,
    prepare: Callable[[World], object] = lambda _world: None,
) -> Iterator[World]:
    """Give the scenario's world just before its first event.

    `prepare` gets it before any controller runs.
    """
    world = World(_configure(scenario, base), scenario.step)
    with contextlib.ExitStack() as stack:
        stack.callback(world.end)
        if scenario.idle_step or scenario.quiet_step:
            world.use_longer_steps(scenario.idle_step, scenario.quiet_step)
        world.cloud.older = scenario.older_nova
        for name, host in scenario.hosts.items():
            _add_host(world, name, host)
        swapped = [
            n for n, h in scenario.hosts.items() if "swapped" in h.traits
        ]
        for name, other in zip(
            swapped, swapped[1:] + swapped[:1], strict=True
        ):
            world.datacenter.machines[name].wired_to = other * (other != name)
        prepare(world)
        world.start_controller()
        traits = {t for host in scenario.hosts.values() for t in host.traits}
        world.run(_LONG_WARM_UP if "device_always_off" in traits else _WARM_UP)
        world.timeline.clear()
        yield world


def play(scenario: Scenario, base: Sections = EXAMPLE) -> Result:
    with staged(scenario, base) as world:
        agenda = Agenda(
            world, scenario.events, lambda: on_call.explained_cases(world)
        )
        agenda.run(scenario.until)
        if scenario.until is not None:
            return _result(world, scenario, agenda.start)
        rest.run_until_at_rest(world)
        unaided = _result(world, scenario, agenda.start)
        if agenda.end_faults(only_disabling=True):
            rest.run_until_at_rest(world)
        world.referee.check_verdicts()
        on_call.await_restarts(world)
        on_call.see_it_through(world, agenda.end_faults)
        aided = _result(world, scenario, agenda.start)
        # What the operator did is told only where it explains a breach.
        told = unaided if aided.breaches == unaided.breaches else aided
        return dataclasses.replace(
            unaided,
            timeline=told.timeline,
            breaches=aided.breaches,
            assumed=aided.assumed,
        )


def _add_host(world: World, name: str, host: Host) -> None:
    cloud, datacenter = world.cloud, world.datacenter
    datacenter.add_host(
        name,
        host.capacity,
        cell=host.cell,
        zone=host.zone,
        aggregates=[host.aggregate] if host.aggregate else [],
        enabled="disabled" not in host.traits,
        ironic="ironic" in host.traits,
        resumes="no_resume" not in host.traits,
        # Real hosts do not report in step.
        reported_at=-(len(cloud.hosts) * 3.7 % 10),
    )
    if host.disks:
        cloud.hosts[name].disks = "" if host.disks == "local" else host.disks
    from_host = {
        "pinned": {"pinned_zone": host.zone},
        "tied": {"aggregate": host.aggregate},
    }
    world.placed[name] = []
    for kind in host.servers:
        facts = {"boots_from_volume": True, **SERVER_KINDS[kind]}
        server_id = cloud.add_server(
            name, "", **facts, **from_host.get(kind, {})
        )
        world.placed[name].append(server_id)
        if kind == "grouped":
            cloud.groups[server_id] = "group"
    if "device_always_off" in host.traits:
        datacenter.change(name, device=DeviceState.ALWAYS_OFF)
    ceph, placed = datacenter.ceph, world.placed[name]
    datacenter.machines[name].has_device = "no_device" not in host.traits
    datacenter.machines[name].has_identity = "no_identity" not in host.traits
    datacenter.machines[name].old_agent = "old_agent" in host.traits
    if "locks_never_break" in host.traits:
        cloud.guests.bound_to |= dict.fromkeys(placed, name)
    if "no_address" in host.traits:
        ceph.unlisted.add(name)
    if "wrong_address" in host.traits:
        ceph.mislisted.add(name)
    if "second_address" in host.traits:
        ceph.astray.update((name, each) for each in placed[:1])
    if "no_locks" in host.traits:
        ceph.lockless.update(placed)
    if "long_off" in host.traits:
        datacenter.switch(name, False)
        cloud.hosts[name].reported_at -= _LONG_OFF


def _switched(world: World, on: bool) -> list[str]:
    return list(dict.fromkeys(h for _, h, to in world.power_calls if to == on))


def _result(world: World, scenario: Scenario, start: float) -> Result:
    moved = sum(each.succeeded for each in world.cloud.evacuations)
    return Result(
        [(at - start, text) for at, text in world.timeline],
        [*world.referee.breaches, *((0, each) for each in world.tracebacks)],
        list(_surprises(world, scenario, moved)),
        _switched(world, False),
        list(world.figures.healthy_powered_off),
        list(filter(world.truth.stranded, world.cloud.hosts)),
        moved,
        sorted(world.figures.healthy_but_silent),
        world.figures.outages(),
        list(world.referee.assumed),
        list(world.figures.cut_though_audible),
        list(world.figures.cut_as_it_returned),
        list(world.figures.healthy_blocklisted),
        list(world.figures.healthy_reset),
        world.figures.fates(world.site.tables),
        len(world.figures.vms_at_risk),
        list(world.referee.strands.stranded.values()),
        dict(world.figures.cut_as_off),
    )


def _surprises(world: World, scenario: Scenario, moved: int) -> Iterator[str]:
    expect = scenario.expect
    refused = list(filter(world.datacenter.ceph.refuses, world.cloud.hosts))
    for word, hosts, found in (
        ("powered off", expect.powered_off, _switched(world, False)),
        ("powered on", expect.powered_on, _switched(world, True)),
        ("blocklisted", expect.blocklisted, refused),
        ("reset", expect.reset, world.resets),
    ):
        if hosts is not None and {*hosts} != {*found}:
            named = ", ".join(hosts) or "none"
            yield f"{word}: {', '.join(found) or 'none'}, not {named}"
    lines = iter(text for _, text in world.timeline)
    for piece in expect.log:
        if not any(piece in line for line in lines):
            yield f"not in the log, or out of order: {piece}"
            break
    if expect.moved not in (None, moved):
        yield f"servers moved: {moved}, not {expect.moved}"
    if expect.evacuations not in (None, begun := len(world.cloud.evacuations)):
        yield f"evacuations begun: {begun}, not {expect.evacuations}"
    if expect.opened is not None:
        opened = len(world.operator.incidents(closed_too=True))
        if opened != expect.opened:
            yield f"incidents opened: {opened}, not {expect.opened}"
    for host, wanted in expect.incidents.items():
        latest = world.operator.incidents(closed_too=True, host=host, limit=1)
        state = latest[0].state if latest else "none"
        if state != wanted:
            yield f"the incident of {host}: {state}, not {wanted}"
