"""A modelled cloud, its machines and storages, and what can befall them."""

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any

from cloudmanager_avail.model.hosts import HostSet
from cloudmanager_avail.model.lease import Arming
from cloudmanager_avail.model.shown import LOCAL, NOTHING, Shown
from cloudmanager_avail.simulator.ceph import Ceph
from cloudmanager_avail.simulator.clock import VirtualLoop
from cloudmanager_avail.simulator.hardware import (
    DeviceState,
    Machine,
    StorageState,
    Volume,
    WitnessState,
    next_retry,
)
from cloudmanager_avail.simulator.nova.cloud import Cloud
from cloudmanager_avail.simulator.nova.guests import LIVE
from cloudmanager_avail.simulator.watchdog import Timers, Watchdog
from cloudmanager_avail.storage.record import Record

#: From the power-on until the agent writes.
BOOT_TIME = 120
# As on Nova's clock.
_EPOCH = datetime(2030, 1, 1, tzinfo=UTC).timestamp()
#: And from then until nova-compute acts on the requests that wait for it.
COMPUTE_STARTS_IN = 10
_TWINS_GUEST = "ffffffff-ffff-4fff-8fff-ffffffffffff"
# In the last two only the controller is at fault, and the agents feel nothing.
_TAKE_WRITES = (StorageState.OK, StorageState.UNMOUNTED, StorageState.OLD_DATA)
_ALWAYS_SAY_OFF = (
    DeviceState.LYING,
    DeviceState.MISREADS,
    DeviceState.ALWAYS_OFF,
)


@functools.lru_cache(maxsize=4096)
def _timestamp(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat()


class Datacenter:
    def __init__(
        self,
        loop: VirtualLoop,
        storages: Mapping[str, HostSet],
        interval: float,
        timers: Timers | None = None,
    ) -> None:
        """With `timers`, each host that has two storages is armed."""
        self.loop = loop
        self.cloud = Cloud(loop.time)
        self.cloud.spend = loop.spend
        self.machines: dict[str, Machine] = {}
        self.ceph = Ceph(self.cloud, self.machines)
        self.volumes = {
            name: Volume(hosts, not place, name.startswith("rados"))
            for place, (name, hosts) in enumerate(storages.items())
        }
        self.interval = interval
        self._timers = timers
        self.bus_works = self.ceph_works = self.probe_network_works = True
        self.witnesses = {"rbd": WitnessState.OK, "tcp": WitnessState.OK}
        #: Gives a new host's `disks`, where nothing else is said.
        self.usual_disks: Callable[[str], str] = lambda _host: ""
        #: Told each host that a change concerns.
        self.on_change: Callable[[str], None] = lambda _host: None
        #: Told each host just before its watchdog resets it.
        self.on_reset: Callable[[str], None] = lambda _host: None

    def add_host(self, name: str, capacity: int = 1000, **facts: Any) -> None:
        """`facts` are those of the cloud's Host."""
        self.cloud.add_host(name, capacity=capacity, **facts)
        self.cloud.hosts[name].disks = facts.get(
            "disks", self.usual_disks(name)
        )
        now = self.loop.time()
        machine = Machine(name, len(self.machines) + 1, next_write=now)
        self.machines[name] = machine
        if self._timers and len(self._storages_of(name)) > 1:
            machine.watchdog = Watchdog(self._timers, now)
            self._tend(machine, machine.watchdog)

    def change(self, host: str, **facts: object) -> None:
        """Change a machine from now on, and let Nova feel it."""
        self.catch_up()
        machine = self.machines[host]
        was_writing = machine.running and machine.agent
        if machine.watchdog and was_writing:
            machine.watchdog.feed_until(self.loop.time())
            if facts.get("agent") is False:
                machine.watchdog.agent_killed(self.loop.time())
        if machine.running and facts.get("running") is False:
            machine.stopped_at = self.loop.time()
        if "device" in facts:
            machine.told_off = False
        for name, value in facts.items():
            setattr(machine, name, value)
        if machine.running and machine.agent and not was_writing:
            machine.next_write = self.loop.time()
        if machine.reaches_ceph:
            machine.left_ceph_at = self.loop.time()
        machine.reaches_ceph = (
            machine.running and machine.reaches_storage and self.ceph_works
        )
        connected = self.bus_works and machine.reaches_management
        computes = machine.compute and machine.serves
        self.cloud.set_reporting(host, computes and connected)
        self.on_change(host)

    def change_all(self, **facts: object) -> None:
        """Change what concerns every machine."""
        for name, value in facts.items():
            setattr(self, name, value)
        for host in self.machines:
            self.change(host)

    def set_bus(self, works: bool) -> None:
        self.change_all(bus_works=works)

    def set_blocklist(self, addresses: set[str]) -> None:
        self.catch_up()
        self.ceph.blocklist = addresses
        for host, machine in self.machines.items():
            since = min(machine.refused_at, self.loop.time())
            machine.refused_at = since if self.ceph.refuses(host) else math.inf
        self.change_all()

    def end_ceph_outage(self, lasted: float) -> None:
        self.catch_up()
        for host, machine in self.machines.items():
            wait = next_retry(host, lasted)
            machine.away_from_ceph_until = self.loop.time() + wait
            self.loop.call_later(wait + 1, self.on_change, host)
        self.change_all(ceph_works=True)

    def set_storage(self, name: str, state: StorageState) -> None:
        self.catch_up()
        self.volumes[name].state = state
        for host in self.machines:
            self.on_change(host)

    def end_outage(self, name: str, lasted: float) -> None:
        """The storage answers again, and each host finds out in its time."""
        self.catch_up()
        for host in self.machines:
            wait = next_retry(host, lasted)
            self.volumes[name].away_until[host] = self.loop.time() + wait
            # Later than that by more than the clock's grain.
            self.loop.call_later(wait + 1, self.on_change, host)
        self.set_storage(name, StorageState.OK)

    def start_agent(self, host: str) -> None:
        machine = self.machines[host]
        self.change(host, agent=True, run=machine.run + 1, sequence=0)

    def stop_agent(self, host: str) -> None:
        """It releases the watchdog only once it has written that it will."""
        machine = self.machines[host]
        self.catch_up()
        if machine.watchdog and self._can_write(host):
            machine.watchdog.armed = False
            machine.next_write = self.loop.time()
        self.change(host, agent=False)

    def restart_guest(self, server_id: str) -> None:
        host = self.cloud.instances[server_id].host or ""
        crashed = self.machines[host].domains
        self.change(
            host, domains={s: x for s, x in crashed.items() if s != server_id}
        )

    def crash(self, host: str) -> None:
        """The kernel stops for good; the power stays on."""
        boots = self.machines[host].boots + 1
        self.change(
            host, running=False, starting=False, boots=boots, dumps_since=None
        )
        self.cloud.guests.halt(host)

    def lose_power(self, host: str) -> None:
        """The machine goes dark, and its BMC with it."""
        self.switch(host, False)
        self.change(host, device=DeviceState.DEAD)

    def switch(
        self, host: str, on: bool, boot_time: float = BOOT_TIME
    ) -> None:
        machine = self.machines[host]
        self.crash(host)
        if machine.watchdog:
            machine.watchdog.machine_reset()
        self.change(host, powered=on, starting=on)
        if on:
            machine.boots_at = self.loop.time() + boot_time
            self.loop.call_later(boot_time, self._booted, host, machine.boots)

    def reads_off(self, host: str) -> bool:
        """Return what the host's device says, if it answers."""
        machine = self.machines[host]
        return (
            not self.machines[machine.wired_to or host].powered
            or machine.told_off
            or machine.device in _ALWAYS_SAY_OFF
        )

    def identity(self, host: str) -> tuple[str, ...]:
        machine = self.machines[host]
        return (f"board{machine.number}",) if machine.has_identity else ()

    def store(self, host: str) -> str:
        return self.cloud.hosts[host].disks or LOCAL

    def obeys(self, host: str) -> bool:
        device = self.machines[host].device
        return device in (DeviceState.OK, DeviceState.MISREADS)

    def command(self, host: str, on: bool) -> None:
        """Give the host's device a command."""
        machine = self.machines[host]
        if self.obeys(host):
            self.switch(machine.wired_to or host, on)
        elif machine.device is DeviceState.PRETENDS:
            machine.told_off = not on

    def domains(self, host: str) -> dict[str, str]:
        machine, own = self.machines[host], self.cloud.guests.on[host]
        if not machine.has_disks:
            own = own | {g: "io_error" for g in own if own[g] == "running"}
        return own | machine.domains

    def writes(self, host: str, volume: Volume) -> bool:
        """Whether the controller can see the host's record advance there."""
        return volume.state is StorageState.OK and self._reaches(host, volume)

    def is_in_ceph(self, server_id: str) -> bool:
        """Servers that boot from a volume are; the others' disks are files."""
        server = self.cloud.instances.get(server_id)
        return server is not None and server.boots_from_volume

    def answers_ceph(self, host: str, server_id: str) -> bool:
        """Whether the server's QEMU on that host lives and reaches Ceph."""
        machine = self.machines[host]
        return (
            self._is_served_by_ceph(machine, server_id)
            and server_id not in machine.domains
            and self.cloud.guests.writes(server_id, host)
            and self.cloud.guests.on[host].get(server_id) in LIVE
        )

    def answers_probe(self, host: str) -> bool:
        machine = self.machines[host]
        connected = machine.reaches_probe and self.probe_network_works
        return machine.running and connected

    def catch_up(self) -> None:
        """Do the agents' writes that are due."""
        now = self.loop.time()
        self.cloud.catch_up()
        for host, machine in self.machines.items():
            if machine.next_write <= now and machine.running and machine.agent:
                due = int((now - machine.next_write) / self.interval) + 1
                if machine.watchdog and self._can_write(host):
                    last = machine.next_write + (due - 1) * self.interval
                    machine.watchdog.wrote(machine.next_write, last)
                machine.sequence += due
                machine.next_write += due * self.interval
                record = self._record(machine)
                for volume in self.volumes.values():
                    if self.writes(host, volume):
                        volume.records[host] = record
            if machine.twin:
                self._write_as_twin(machine)

    def _storages_of(self, host: str) -> tuple[str, ...]:
        return tuple(n for n, v in self.volumes.items() if host in v.hosts)

    def _reaches(self, host: str, volume: Volume) -> bool:
        machine = self.machines[host]
        return (
            machine.running
            and machine.agent
            and machine.reaches_storage
            and host in volume.hosts
            and self.loop.time() >= volume.away_until.get(host, -math.inf)
            and not (volume.first and machine.misses_first_storage)
            and (not volume.in_ceph or self._is_served_by_ceph(machine))
        )

    def _can_write(self, host: str) -> bool:
        """Whether its agent's writes succeed on some storage."""
        return any(
            volume.state in _TAKE_WRITES and self._reaches(host, volume)
            for volume in self.volumes.values()
        )

    def _is_served_by_ceph(self, machine: Machine, guest: str = "") -> bool:
        return (
            machine.running
            and machine.reaches_storage
            and self.ceph_works
            and self.loop.time() >= machine.away_from_ceph_until
            and not self.ceph.refuses(machine.name, guest)
        )

    def _tend(self, machine: Machine, watchdog: Watchdog) -> None:
        """Reset the host, or open its gate and arm it, if that is due."""
        self.catch_up()
        host, now = machine.name, self.loop.time()
        if machine.running and machine.agent:
            watchdog.feed_until(now)
        due = now + 1e-6 >= watchdog.resets_at
        if due and not watchdog.fires:
            watchdog.has_failed = True
        elif due:
            self.on_reset(host)
            self.switch(host, True)
        elif self._can_write(host) and watchdog.may_arm:
            watchdog.arm(now)
            watchdog.has_failed = False
            self.change(host)
        wait = watchdog.resets_at - now
        wait = wait if 0 < wait < math.inf else self.interval
        self.loop.call_later(wait, self._tend, machine, watchdog)

    def _write_as_twin(self, machine: Machine) -> None:
        """The twin writes half an interval after the host's own agent."""
        turns = (self.loop.time() - machine.next_write) / self.interval
        record = dataclasses.replace(
            self._record(machine),
            run="twin",
            sequence=int(self.loop.time() / self.interval),
            hypervisor_ok=True,
            domains={_TWINS_GUEST: "running"},
            boot="twin",
        )
        for volume in self.volumes.values():
            works = volume.state is StorageState.OK
            overwritten = self.writes(machine.name, volume) and turns < -0.5
            if works and machine.name in volume.hosts and not overwritten:
                volume.records[machine.name] = record

    def _record(self, machine: Machine) -> Record:
        wall = _EPOCH + self.loop.time() + machine.clock_offset
        watchdog, arming = machine.watchdog, None
        if watchdog and watchdog.armed:
            arming = Arming(*watchdog.timers, self._storages_of(machine.name))
        host, guests = machine.name, self.cloud.guests
        shown = Shown(self.store(host), self.identity(host))
        unwritten = [x for x in guests.bound_to if not guests.writes(x, host)]
        return Record(
            machine.name,
            str(machine.run),
            machine.sequence,
            self.interval,
            _timestamp(int(wall)),
            machine.libvirt,
            self.domains(machine.name) if machine.shows_domains else {},
            # Each agent finds the other's record in place of its own.
            contested=machine.twin and machine.running and machine.agent,
            boot=str(machine.boots),
            watchdog=arming,
            shown=NOTHING if machine.old_agent else shown,
            unwritten=None if machine.old_agent else unwritten,
        )

    def _booted(self, host: str, boots: int) -> None:
        if self.machines[host].boots == boots:
            self.change(host, running=True, libvirt=True, domains={})
            self.start_agent(host)
            later = self.loop.call_later
            later(COMPUTE_STARTS_IN, self._compute_started, host, boots)

    def _compute_started(self, host: str, boots: int) -> None:
        if self.machines[host].boots == boots:
            self.change(host, starting=False, compute=True)
