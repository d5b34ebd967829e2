"""What can happen in a scenario. Each returns how it ends, if it can."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass

from cloudmanager_avail.errors import Error
from cloudmanager_avail.incident import MarkKind
from cloudmanager_avail.simulator.estate import BOOT_TIME
from cloudmanager_avail.simulator.hardware import DeviceState, StorageState
from cloudmanager_avail.simulator.world import NovaState, World

End = Callable[[], object] | None


@dataclass(frozen=True)
class Fault:
    #: "host", "storage", or "" if it needs no target.
    target: str
    begin: Callable[[World, str], End]


def _sets(fact: str, during: object, after: object) -> Fault:
    def begin(world: World, host: str) -> End:
        world.estate.change(host, **{fact: during})
        return lambda: world.estate.change(host, **{fact: after})

    return Fault("host", begin)


def _storage(state: StorageState) -> Fault:
    def begin(world: World, name: str) -> End:
        world.estate.set_storage(name, state)
        return lambda: world.estate.set_storage(name, StorageState.OK)

    return Fault("storage", begin)


def _nova(state: NovaState) -> Fault:
    def begin(world: World, _target: str) -> End:
        world.nova = state
        return lambda: setattr(world, "nova", NovaState.OK)

    return Fault("", begin)


def _order(name: str) -> Fault:
    def begin(world: World, host: str) -> End:
        # As on the command line, an order that does not apply is refused.
        with contextlib.suppress(Error):
            getattr(world.desk, name)([host])
        return None

    return Fault("host", begin)


def _mark(kind: MarkKind, target: str) -> Fault:
    def begin(world: World, host: str) -> End:
        world.desk.set_mark(kind, host, True)
        return lambda: world.desk.set_mark(kind, host, False)

    return Fault(target, begin)


def _host_dies(world: World, host: str) -> End:
    world.estate.crash(host)
    return None


def _host_loses_power(world: World, host: str) -> End:
    world.estate.lose_power(host)
    return None


def _host_reboots(world: World, host: str) -> End:
    if world.estate.machines[host].running:
        world.estate.switch(host, True, BOOT_TIME)
    return None


def _host_freezes(world: World, host: str) -> End:
    machine = world.estate.machines[host]
    boots, was_running = machine.boots, machine.running
    world.estate.change(host, running=False)

    def thaw() -> None:
        if was_running and machine.boots == boots:
            world.estate.change(host, running=True)

    return thaw


def _host_isolated(world: World, host: str) -> End:
    world.estate.change(host, compute=False, reaches_storage=False)
    return lambda: world.estate.change(
        host, compute=True, reaches_storage=True
    )


def _agent_crashes(world: World, host: str) -> End:
    world.estate.change(host, agent=False)
    return lambda: world.estate.start_agent(host)


def _vm_crashes(world: World, host: str) -> End:
    crashed = {
        server.id: "crashed" for server in world.cloud.servers(host)[:1]
    }
    return _sets("domains", crashed, {}).begin(world, host)


def _file_hangs(world: World, host: str) -> End:
    def hang_until(moment: float) -> None:
        for volume in world.estate.volumes.values():
            volume.hung_until[host] = moment

    hang_until(float("inf"))
    return lambda: hang_until(0)


def _rebuilds_fail_once(world: World, host: str) -> End:
    world.cloud.failing |= {
        server.id: 1 for server in world.cloud.servers(host)
    }
    return None


def _bus_fails(world: World, _target: str) -> End:
    world.estate.set_bus(False)
    return lambda: world.estate.set_bus(True)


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
    world.desk.announce_power(host, False)
    world.estate.switch(host, False)
    return lambda: world.estate.switch(host, True)


FAULTS: dict[str, Fault] = {
    "host_dies": Fault("host", _host_dies),
    "host_loses_power": Fault("host", _host_loses_power),
    "host_reboots": Fault("host", _host_reboots),
    "host_freezes": Fault("host", _host_freezes),
    "host_isolated": Fault("host", _host_isolated),
    "compute_crashes": _sets("compute", False, True),
    "agent_crashes": Fault("host", _agent_crashes),
    "libvirt_hangs": _sets("libvirt", False, True),
    "vm_crashes": Fault("host", _vm_crashes),
    "clock_jumps": _sets("clock_offset", -3600, 0),
    "file_hangs": Fault("host", _file_hangs),
    "rebuilds_fail_once": Fault("host", _rebuilds_fail_once),
    "bus_fails": Fault("", _bus_fails),
    **{
        f"storage_{state}": _storage(state) for state in list(StorageState)[1:]
    },
    **{
        f"device_{state}": _sets("device", state, DeviceState.OK)
        for state in list(DeviceState)[1:-1]
    },
    **{f"nova_{state}": _nova(state) for state in list(NovaState)[1:]},
    "controller_crashes": Fault("", _controller_crashes),
    "leader_cut_off": Fault("", _leader_cut_off),
}
ORDERS: dict[str, Fault] = {
    "approve": _order("approve"),
    "confirm_off": _order("confirm_off"),
    "retry": _order("retry"),
    "maintenance": _mark(MarkKind.MAINTENANCE, "host"),
    "pause": _mark(MarkKind.PAUSE, ""),
    "power_off": Fault("host", _operator_powers_off),
}
HAPPENINGS = FAULTS | ORDERS
