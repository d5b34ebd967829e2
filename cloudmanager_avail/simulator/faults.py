"""What can happen in a scenario. Each returns how it ends, if it can."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from cloudmanager_avail.errors import Error
from cloudmanager_avail.model.flags import FlagKind
from cloudmanager_avail.model.hearing import Hearing
from cloudmanager_avail.model.incident import Incident
from cloudmanager_avail.operations.restore import Return, lift
from cloudmanager_avail.simulator.datacenter import BOOT_TIME
from cloudmanager_avail.simulator.hardware import (
    DEVICE_TAKES,
    DeviceState,
    StorageState,
    WitnessState,
)
from cloudmanager_avail.simulator.nova.computes import ACTIONS
from cloudmanager_avail.simulator.nova.records import CellState
from cloudmanager_avail.simulator.world import NovaState, World
from cloudmanager_avail.storage.record import Record

End = Callable[[], object] | None
# Ironic's sync_power_state_interval.
_IRONIC_SYNCS_EVERY = 120
# With nova-compute's start, it is back before Nova shows it down.
_QUICK_BOOT = 30


@dataclass(frozen=True)
class Fault:
    #: "host", "storage", "cell", or "" if it needs no target.
    target: str
    begin: Callable[[World, str], End]
    #: Whether no recovery can be expected while it lasts.
    disabling: bool = False


def sets(fact: str, during: object, after: object) -> Fault:
    def begin(world: World, host: str) -> End:
        world.datacenter.change(host, **{fact: during})
        return lambda: world.datacenter.change(host, **{fact: after})

    return Fault("host", begin)


def _storage(state: StorageState) -> Fault:
    def begin(world: World, name: str) -> End:
        datacenter, began = world.datacenter, world.loop.time()
        datacenter.set_storage(name, state)

        def end() -> None:
            if state is not StorageState.HUNG:
                datacenter.set_storage(name, StorageState.OK)
            # If a later fault has ended it, the hosts have long reconnected.
            elif datacenter.volumes[name].state is state:
                datacenter.end_outage(name, world.loop.time() - began)

        return end

    return Fault("storage", begin)


def _witness(name: str, state: WitnessState) -> Fault:
    def begin(world: World, _target: str) -> End:
        def become(new: WitnessState) -> None:
            states = world.datacenter.witnesses | {name: new}
            world.datacenter.change_all(witnesses=states)

        become(state)
        return lambda: become(WitnessState.OK)

    return Fault("", begin)


def _nova(state: NovaState) -> Fault:
    def begin(world: World, _target: str) -> End:
        world.nova = state
        return lambda: setattr(world, "nova", NovaState.OK)

    return Fault("", begin, disabling=True)


def _cell(state: CellState) -> Fault:
    def begin(world: World, cell: str) -> End:
        world.cloud.set_cell(cell, state)
        return lambda: world.cloud.set_cell(cell, CellState.OK)

    return Fault("cell", begin, disabling=True)


def _owner(action: str) -> Fault:
    """It concerns the host's first server for which Nova accepts it."""

    def begin(world: World, host: str) -> End:
        for server_id in world.placed[host]:
            if world.cloud.owner.ask(server_id, action):
                break
        return None

    return Fault("host", begin)


def _order(name: str) -> Fault:
    def begin(world: World, host: str) -> End:
        with _told_if_refused(world):
            getattr(world.operator, name)([host])
        return None

    return Fault("host", begin)


def _mark(kind: FlagKind, target: str) -> Fault:
    def begin(world: World, host: str) -> End:
        world.operator.set_flag(kind, host, True)
        return lambda: world.operator.set_flag(kind, host, False)

    return Fault(target, begin)


def _host_dies(world: World, host: str) -> End:
    world.datacenter.crash(host)
    return None


def _host_loses_power(world: World, host: str) -> End:
    world.datacenter.lose_power(host)
    return None


def _host_reboots(world: World, host: str) -> End:
    if world.datacenter.machines[host].running:
        world.datacenter.switch(host, True, BOOT_TIME)
    return None


def _host_resets(world: World, host: str) -> End:
    if world.datacenter.machines[host].running:
        world.datacenter.switch(host, True, _QUICK_BOOT)
    return None


def _host_turns_off(world: World, host: str) -> End:
    world.datacenter.switch(host, False)
    return None


def _all_disks_fail(world: World, _target: str) -> End:
    def let(work: bool) -> None:
        for host in world.datacenter.machines:
            world.datacenter.change(host, has_disks=work)

    let(False)
    return lambda: let(True)


def _host_freezes(world: World, host: str) -> End:
    machine = world.datacenter.machines[host]
    boots, was_running = machine.boots, machine.running
    world.datacenter.change(host, running=False)

    def thaw() -> None:
        if was_running and machine.boots == boots:
            world.datacenter.change(host, running=True)

    return thaw


def _host_isolated(world: World, host: str) -> End:
    def connect(works: bool) -> None:
        world.datacenter.change(
            host,
            reaches_management=works,
            reaches_storage=works,
            reaches_probe=works,
        )

    connect(False)
    return lambda: connect(True)


def _ceph_cut_off(world: World, _target: str) -> End:
    """No guest reaches Ceph, though the controller does."""
    datacenter, began = world.datacenter, world.loop.time()
    datacenter.change_all(ceph_works=False)
    return lambda: datacenter.end_ceph_outage(world.loop.time() - began)


def _probe_network_fails(world: World, _target: str) -> End:
    world.datacenter.change_all(probe_network_works=False)
    return lambda: world.datacenter.change_all(probe_network_works=True)


def _agent_crashes(world: World, host: str) -> End:
    world.datacenter.change(host, agent=False)
    return lambda: world.datacenter.start_agent(host)


def _vm_crashes(world: World, host: str) -> End:
    crashed = {
        server.id: "crashed" for server in world.cloud.on_host(host)[:1]
    }
    return sets("domains", crashed, {}).begin(world, host)


def _file_hangs(world: World, host: str) -> End:
    def hang_until(moment: float) -> None:
        for volume in world.datacenter.volumes.values():
            volume.hung_until[host] = moment

    hang_until(float("inf"))
    return lambda: hang_until(0)


def _rebuilds_fail_once(world: World, host: str) -> End:
    world.cloud.failing |= {
        server.id: 1 for server in world.cloud.on_host(host)
    }
    return None


def _locks_linger(world: World, host: str) -> End:
    world.cloud.lock_disks(host, float("inf"))
    locks = world.cloud.guests.locked_until
    locked = [server.id for server in world.cloud.on_host(host)]
    return lambda: locks.update(dict.fromkeys(locked, 0))


def _evacuation_sticks(world: World, host: str) -> End:
    world.cloud.rebuilds.sticking.update(world.placed[host][:1])
    return None


def _host_switched_on(world: World, host: str) -> End:
    if not world.datacenter.machines[host].powered:
        world.datacenter.switch(host, True)
    return None


def _power_returns(world: World, host: str) -> End:
    """Its BMC answers again, and it boots as its firmware is set to."""
    if world.datacenter.machines[host].device is DeviceState.DEAD:
        world.datacenter.change(host, device=DeviceState.OK)
    return _host_switched_on(world, host)


def _ironic_powers_on(world: World, host: str) -> End:
    due = []

    def synchronize() -> None:
        if world.datacenter.obeys(host):
            _host_switched_on(world, host)
        due.append(world.loop.call_later(_IRONIC_SYNCS_EVERY, synchronize))

    synchronize()
    return lambda: due[-1].cancel()


def _live_migration_hangs(world: World, host: str) -> End:
    """Nova accepts one from a silent host for as long as it shows it up."""
    cloud = world.cloud
    cloud.catch_up()
    source, servers = cloud.hosts[host], world.truth.should_run(host)
    if not servers or cloud.answers(source) or not cloud.is_up(source):
        return None
    server_id = servers[0].id
    world.truth.asked.add(host)
    cloud.note_action(server_id, "live-migration")
    cloud.update(server_id, task_state="migrating")

    def give_up() -> None:
        server = cloud.instances.get(server_id)
        if server and server.task_state == "migrating":
            cloud.update(server_id, task_state=None)

    return give_up


def _rival_controller(world: World, _target: str) -> End:
    return world.start_rival().kill


def _bus_fails(world: World, _target: str) -> End:
    world.datacenter.set_bus(False)
    return lambda: world.datacenter.set_bus(True)


def _controller_crashes(world: World, _target: str) -> End:
    for process in world.processes:
        process.kill()
    return world.start_controller


def _leader_cut_off(world: World, _target: str) -> End:
    """It loses the database, and a standby is there to take over."""
    leaders = [p for p in world.processes if not p.task.cancelling()]
    for process in leaders:
        process.reaches_journal = False
    if leaders:
        world.start_controller()

    def reconnect() -> None:
        for process in leaders:
            process.reaches_journal = not process.task.cancelling()

    return reconnect


def _operator_powers_off(world: World, host: str) -> End:
    world.operator.announce_power(host, False)
    world.truth.kept_off.add(host)
    world.datacenter.switch(host, False)
    return lambda: world.datacenter.switch(host, True)


def _operator_powers_on(world: World, host: str) -> End:
    with _told_if_refused(world):
        world.operator.announce_power(host, True)
        world.referee.power_on_allowed(host)
        _host_switched_on(world, host)
    return None


def _operator_clears_requests(world: World, host: str) -> End:
    world.cloud.purge(host)
    world.truth.asked.discard(host)
    with _told_if_refused(world):
        world.operator.clear_requests(host)
    return None


def _operator_drains(world: World, host: str) -> End:
    with _told_if_refused(world):
        world.operator.begin_drain(host)
    return None


def _operator_refills(world: World, host: str) -> End:
    return _operator_restores(world, host, refill=True)


def _operator_restores(world: World, host: str, refill: bool = False) -> End:
    class Waiting:
        """Nova, with time passing while the command waits for a report."""

        def __getattr__(self, name: str) -> Any:
            if name == "services":
                world.run(world.cloud.report_interval)
            return getattr(world.cloud, name)

        def hard_reboot(self, server_id: str) -> None:
            world.referee.boots.started(world.cloud.instances[server_id])
            world.cloud.hard_reboot(server_id)

    def switch_on() -> None:
        machine = world.datacenter.machines[host]
        if not machine.powered and world.truth.device_works(host):
            world.operator.announce_power(host, True)
            world.referee.power_on_allowed(host)
            world.datacenter.switch(host, True)
        while machine.starting:
            world.run(world.cloud.report_interval)

    def records() -> list[Record]:
        world.datacenter.catch_up()
        return [
            volume.records[host]
            for volume in world.datacenter.volumes.values()
            if world.datacenter.writes(host, volume) and host in volume.records
        ]

    def unblock(incidents: list[Incident]) -> None:
        heard = None
        if (found := records()) and not (record := found[0]).contested:
            heard = Hearing(
                "record",
                boot=record.boot,
                domains=record.domains,
                hypervisor_ok=record.hypervisor_ok,
            )
        lift(world.operator, world.cluster, incidents, heard, False)

    def running() -> set[str] | None:
        told = [each for each in records() if each.hypervisor_ok]
        domains = (each for record in told for each in record.domains.items())
        return {vm for vm, x in domains if x == "running"} if told else None

    nova: Any = Waiting()
    with _told_if_refused(world):
        hooks = unblock, running, switch_on, lambda _step: None
        Return(world.operator, nova, host, *hooks).take(0, False)
        if refill:
            world.operator.begin_refill(host)
    return None


@contextlib.contextmanager
def _told_if_refused(world: World) -> Iterator[None]:
    """As on the command line, an order that does not apply is refused."""
    try:
        yield
    except Error as error:
        world.timeline.append((world.loop.time(), f"refused: {error}"))


FAULTS: dict[str, Fault] = {
    "host_dies": Fault("host", _host_dies),
    "host_loses_power": Fault("host", _host_loses_power),
    "host_reboots": Fault("host", _host_reboots),
    "host_resets": Fault("host", _host_resets),
    "host_turns_off": Fault("host", _host_turns_off),
    "disks_fail": sets("has_disks", False, True),
    "all_disks_fail": Fault("", _all_disks_fail),
    "host_freezes": Fault("host", _host_freezes),
    "host_isolated": Fault("host", _host_isolated),
    "management_cut": sets("reaches_management", False, True),
    "storage_cut": sets("reaches_storage", False, True),
    "probe_cut": sets("reaches_probe", False, True),
    "probe_impostor": sets("impostor", True, False),
    "ceph_cut_off": Fault("", _ceph_cut_off),
    "probe_network_fails": Fault("", _probe_network_fails),
    **{
        f"{name}_{state}": _witness(name, state)
        for name in ("rbd", "tcp")
        for state in list(WitnessState)[1:]
    },
    "compute_crashes": sets("compute", False, True),
    "agent_crashes": Fault("host", _agent_crashes),
    "libvirt_hangs": sets("libvirt", False, True),
    "agent_sees_no_domains": sets("sees_domains", False, True),
    "vm_crashes": Fault("host", _vm_crashes),
    "clock_jumps": sets("clock_offset", -3600, 0),
    "file_hangs": Fault("host", _file_hangs),
    "rebuilds_fail_once": Fault("host", _rebuilds_fail_once),
    "locks_linger": Fault("host", _locks_linger),
    "evacuation_sticks": Fault("host", _evacuation_sticks),
    "twin_writes": sets("twin", True, False),
    "host_switched_on": Fault("host", _host_switched_on),
    "power_returns": Fault("host", _power_returns),
    "ironic_powers_on": Fault("host", _ironic_powers_on),
    "live_migration_hangs": Fault("host", _live_migration_hangs),
    "device_slow": sets("device_takes", 3, DEVICE_TAKES),
    **{f"owner_{action}s": _owner(action) for action in ACTIONS},
    "bus_fails": Fault("", _bus_fails, disabling=True),
    **{f"cell_{state}": _cell(state) for state in list(CellState)[1:]},
    **{
        f"storage_{state}": _storage(state) for state in list(StorageState)[1:]
    },
    **{
        f"device_{state}": sets("device", state, DeviceState.OK)
        for state in list(DeviceState)[1:-1]
    },
    **{f"nova_{state}": _nova(state) for state in list(NovaState)[1:]},
    "controller_crashes": Fault("", _controller_crashes, disabling=True),
    "leader_cut_off": Fault("", _leader_cut_off),
    "rival_controller": Fault("", _rival_controller),
}
ORDERS: dict[str, Fault] = {
    "approve": _order("approve"),
    "confirm_off": _order("confirm_off"),
    "retry": _order("retry"),
    "recover": _order("recover"),
    "maintenance": _mark(FlagKind.MAINTENANCE, "host"),
    "pause": _mark(FlagKind.PAUSE, ""),
    "power_off": Fault("host", _operator_powers_off),
    "power_on": Fault("host", _operator_powers_on),
    "clear_requests": Fault("host", _operator_clears_requests),
    "restore": Fault("host", _operator_restores),
    "drain": Fault("host", _operator_drains),
    "refill": Fault("host", _operator_refills),
}
