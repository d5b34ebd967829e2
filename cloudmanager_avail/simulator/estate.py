"""A modelled cloud, its machines and storages, and what can befall them."""

from collections.abc import Mapping
from datetime import UTC, datetime

from cloudmanager_avail.hosts import HostSet
from cloudmanager_avail.sandbox.cloud import Cloud
from cloudmanager_avail.simulator.clock import VirtualLoop
from cloudmanager_avail.simulator.hardware import (
    DeviceState,
    Machine,
    StorageState,
    Volume,
)
from cloudmanager_avail.storage.record import DomainState, Record

BOOT_TIME = 120
_DOMAIN_STATES = {
    "active": DomainState.RUNNING,
    "rescued": DomainState.RUNNING,
    "paused": DomainState.PAUSED,
}


class Estate:
    def __init__(
        self,
        loop: VirtualLoop,
        storages: Mapping[str, HostSet],
        interval: float,
    ) -> None:
        self.loop = loop
        self.cloud = Cloud(loop.time)
        self.machines: dict[str, Machine] = {}
        self.volumes = {
            name: Volume(hosts) for name, hosts in storages.items()
        }
        self.interval = interval
        self.bus_works = True

    def add_host(self, name: str, capacity: int = 1000) -> None:
        self.cloud.add_host(name, capacity=capacity)
        self.machines[name] = Machine(name, next_write=self.loop.time())

    def change(self, host: str, **facts: object) -> None:
        """Change a machine from now on, and let Nova feel it."""
        self.catch_up()
        machine = self.machines[host]
        was_writing = machine.running and machine.agent
        for name, value in facts.items():
            setattr(machine, name, value)
        if machine.running and machine.agent and not was_writing:
            machine.next_write = self.loop.time()
        reports = machine.running and machine.compute and self.bus_works
        self.cloud.set_reporting(host, reports)

    def set_bus(self, works: bool) -> None:
        self.bus_works = works
        for host in self.machines:
            self.change(host)

    def set_storage(self, name: str, state: StorageState) -> None:
        self.catch_up()
        self.volumes[name].state = state

    def start_agent(self, host: str) -> None:
        machine = self.machines[host]
        self.change(host, agent=True, run=machine.run + 1, sequence=0)

    def crash(self, host: str) -> None:
        """The kernel stops for good; the power stays on."""
        self.change(host, running=False, boots=self.machines[host].boots + 1)

    def lose_power(self, host: str) -> None:
        """The machine goes dark, and its BMC with it."""
        self.switch(host, False)
        self.change(host, device=DeviceState.DEAD)

    def switch(
        self, host: str, on: bool, boot_time: float = BOOT_TIME
    ) -> None:
        machine = self.machines[host]
        self.crash(host)
        self.change(host, powered=on)
        if on:
            self.loop.call_later(boot_time, self._booted, host, machine.boots)

    def domains(self, host: str) -> dict[str, str]:
        own = self.machines[host].domains
        return {
            server.id: own.get(server.id)
            or _DOMAIN_STATES.get(server.vm_state, DomainState.STOPPED).value
            for server in self.cloud.servers(host)
        }

    def writes(self, host: str, volume: Volume) -> bool:
        """Whether the controller can see the host's record advance there."""
        machine = self.machines[host]
        return (
            machine.running
            and machine.agent
            and machine.reaches_storage
            and volume.state is StorageState.OK
            and host in volume.hosts
        )

    def catch_up(self) -> None:
        """Do the agents' writes that are due."""
        now = self.loop.time()
        for host, machine in self.machines.items():
            if machine.next_write <= now and machine.running and machine.agent:
                due = int((now - machine.next_write) / self.interval) + 1
                machine.sequence += due
                machine.next_write += due * self.interval
                record = self._record(machine)
                for volume in self.volumes.values():
                    if self.writes(host, volume):
                        volume.records[host] = record

    def _record(self, machine: Machine) -> Record:
        wall = 1.9e9 + self.loop.time() + machine.clock_offset
        return Record(
            machine.name,
            str(machine.run),
            machine.sequence,
            self.interval,
            datetime.fromtimestamp(wall, UTC).isoformat(timespec="seconds"),
            machine.libvirt,
            self.domains(machine.name) if machine.libvirt else {},
        )

    def _booted(self, host: str, boots: int) -> None:
        if self.machines[host].boots == boots:
            self.change(
                host, running=True, compute=True, libvirt=True, domains={}
            )
            self.start_agent(host)
