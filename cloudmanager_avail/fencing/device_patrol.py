"""Reading the power devices in the background, before they are needed."""

import asyncio
import contextlib
import heapq
import logging
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from cloudmanager_avail.common.background import call, now, together
from cloudmanager_avail.db.leader import LeaderJournal
from cloudmanager_avail.decision import wiring
from cloudmanager_avail.decision.guard import Guard
from cloudmanager_avail.errors import JournalError, PowerError
from cloudmanager_avail.model.flags import FlagKind
from cloudmanager_avail.model.incident import Origin, State
from cloudmanager_avail.observation.observer import Observer
from cloudmanager_avail.power.devices import Device, Devices
from cloudmanager_avail.power.switch import Switch, read_device

LOG = logging.getLogger(__name__)
# Each has a bound of its own, so that no kind of read delays a power-off.
_UP_AT_ONCE, _HELD_AT_ONCE, _FENCED_AT_ONCE, _COMMANDS_AT_ONCE = 4, 12, 8, 16
_PER_PASS = 64
_REST, _WHILE_LATE = 5, 0.25
#: How often the device of a host that is up is read.
USUAL_INTERVAL = 900
# For the devices of held hosts, and those that are distrusted or have failed.
_CLOSE_INTERVAL = 60
_HELD_PATIENCE = 15
_RESOLVER_PATIENCE = 5
# Nova shows a host up for a while after its power has gone, and the first
# report that we see may have been on its way.
_REPORTS_TO_BE_SURE = 2
_WOKEN = (
    ". If nobody has switched it on, Ironic or Metal3 may be the cause: they "
    "undo a power-off that is not their own"
)


class _Reading(NamedTuple):
    """Of one device, while its host was up."""

    at: float = -_CLOSE_INTERVAL
    #: "on", "off", or what went wrong.
    said: str | None = None
    #: Once its host has made so many reports, an "off" was wrong.
    wrong_by: float = math.inf
    machine: tuple[str, ...] = ()


class DevicePatrol:
    """Only the leader reads."""

    def __init__(
        self, devices: Devices, observer: Observer, journal: LeaderJournal
    ) -> None:
        #: By held host, why none of its devices could confirm an off.
        self.faults: dict[str, str] = {}
        #: By host in doubt or held, whether a trusted device reads off.
        self.reads_off: dict[str, bool] = {}
        #: Those of them for which that device had read on while they ran.
        self.gone_off: set[str] = set()
        #: Hold it while a host is switched.
        self.commands = asyncio.Semaphore(_COMMANDS_AT_ONCE)
        #: By host, its last power-off through a device that nothing vouches
        #: for, if that found the power on.
        self.unproven_cuts: dict[str, wiring.Cut] = {}
        self._tracker, self._journal = observer.tracker, journal
        self._membership = observer.membership
        self._up_reads = asyncio.Semaphore(_UP_AT_ONCE)
        self._held_reads = asyncio.Semaphore(_HELD_AT_ONCE)
        self._fenced_reads = asyncio.Semaphore(_FENCED_AT_ONCE)
        #: By fenced host, when it last read off and when on.
        self._last_read: dict[tuple[str, bool], float] = {}
        self.reconfigure(devices)

    def reconfigure(self, devices: Devices) -> None:
        self.devices = devices
        #: These two are by device and host.
        self._readings: dict[tuple[str, str], _Reading] = {}
        self._shared: Mapping[tuple[str, str], str] = {}
        self._compared_as_of: object = None
        #: By host, the devices that have read on while it was up.
        self._seen_on: dict[str, set[str]] = defaultdict(set)

    def readings(self, host: str) -> dict[str, str | None]:
        """By device: "on", "off", what went wrong, or None if not read yet."""
        return {
            each.name: f"{other} has the same address"
            if (other := self._shared.get((each.name, host)))
            else self._reading(host, each).said
            for each in self.devices.of(host)
        }

    def wirings(self, host: str) -> dict[str, wiring.Wiring]:
        machines, flags = self._membership.machines, self._journal.flags
        found = {}
        for each in self.devices.of(host):
            owner = machines.owner(host, self._reading(host, each).machine)
            found[each.name] = wiring.of(host, each.key(host), owner, flags)
        return found

    def is_miswired(self, host: str, device: str | None) -> bool:
        marked = self._journal.flags.outlet(FlagKind.MISWIRED, host)
        return marked is not None and marked == self._key(host, device)

    async def mark(
        self, kind: FlagKind, host: str, device: str | None
    ) -> None:
        """Note the host's outlet on that device. With none, forget it."""
        await self._journal.set_flags(kind, {host: self._key(host, device)})

    def _key(self, host: str, name: str | None) -> str | None:
        own = (each for each in self.devices.of(host) if each.name == name)
        return next((each.key(host) for each in own), None)

    def switch(self, host: str) -> Switch:
        def found_on() -> None:
            self.reads_off[host] = False
            self.gone_off.discard(host)

        known = self._journal.flags, found_on, self._membership.machines
        switch = Switch(self.devices, host, self._tracker.hosts, *known)
        switch.seen_on = self._seen_on[host] if host in self.gone_off else ()
        return switch

    async def read(
        self, host: str, patience: float, only: str | None
    ) -> bool | None:
        """Return whether a fenced host's device says off, if it answers.

        A remembered "on" is news only from the device that took the off.
        """
        live = [x.name for x in self.devices.of(host) if not x.only_remembers]
        asked = [only] if only else live
        with contextlib.suppress(PowerError):
            async with self._fenced_reads:
                _, off = await self.switch(host).read(patience, asked)
            self.note_read(host, off)
            return off
        return None

    def note_read(self, host: str, off: bool) -> None:
        self._last_read[host, off] = now()

    def who_woke(self, host: str, device: str | None) -> str:
        """Return a clause for a fenced host that is found on."""
        repaired = self._journal.flags.by(FlagKind.IN_REPAIR, host)
        return "" if repaired or self.only_remembers(host, device) else _WOKEN

    def only_remembers(self, host: str, device: str | None) -> bool:
        own = self.devices.of(host)
        return any(each.only_remembers for each in own if each.name == device)

    def last_off(self, host: str) -> float:
        return self._last_read.get((host, True), -math.inf)

    def is_on_again(self, host: str) -> bool:
        last_on = self._last_read.get((host, False), -math.inf)
        return last_on > self.last_off(host)

    async def read_up_hosts_forever(self) -> None:
        """Find each device that says off while its host runs."""
        while True:
            due = heapq.nsmallest(_PER_PASS, self._due(), key=lambda d: d[:2])
            if due:
                await self._compare_addresses()
                await together(*(self._read_up(h, d) for _, h, d in due))
            await asyncio.sleep(0 if len(due) == _PER_PASS else _REST)

    async def read_held_hosts_forever(self, guard: Guard) -> None:
        """Learn whether it is off already, and if an approval would do."""
        read_at: dict[str, float] = {}
        while True:
            doubted = self._doubted(guard) if self._journal.leading else ()
            read_at = {host: read_at.get(host, -math.inf) for host in doubted}
            self.gone_off &= read_at.keys()
            for known in (self.faults, self.reads_off):
                for host in known.keys() - read_at.keys():
                    del known[host]
            oldest = heapq.nsmallest(_PER_PASS, read_at, read_at.__getitem__)
            due = [h for h in oldest if now() >= read_at[h] + _CLOSE_INTERVAL]
            await together(*map(self._read_held, due))
            read_at |= dict.fromkeys(due, now())
            rest = _WHILE_LATE if self._tracker.late else 1
            await asyncio.sleep(_REST if len(due) == _PER_PASS else rest)

    def _doubted(self, guard: Guard) -> Iterator[str]:
        """However many fall silent, only a few are suspect at a time."""
        yield from self._tracker.suspect
        for host, origin in self._tracker.taken.items():
            if origin is Origin.OFF:
                yield host
        for host, incident in self._journal.incidents.items():
            if incident.state is State.HELD or guard.findings(host).doubts:
                yield host

    async def _compare_addresses(self) -> None:
        """This also looks the names up, so that no fence need wait for it."""
        hosts = list(self._tracker.hosts)
        as_of = hosts, now() // USUAL_INTERVAL
        if as_of != self._compared_as_of:
            self._compared_as_of, sharing = as_of, self.devices.sharing
            self._shared = await call(sharing, hosts, _RESOLVER_PATIENCE)

    def _reading(self, host: str, device: Device) -> _Reading:
        return self._readings.get((device.name, host)) or _Reading()

    def _was_wrong(self, host: str, reading: _Reading) -> bool:
        tracked = self._tracker.hosts.get(host)
        return tracked is not None and tracked.reports >= reading.wrong_by

    def _due(self) -> Iterator[tuple[float, str, Device]]:
        moment = now()
        for host in self._tracker.up if self._journal.leading else ():
            distrusted = self._journal.flags.distrusted(host)
            for device in self.devices.of(host):
                last = self._reading(host, device)
                due = last.at + USUAL_INTERVAL
                if device.name in distrusted or last.said not in ("on", "off"):
                    due = last.at + _CLOSE_INTERVAL
                elif self._was_wrong(host, last):
                    due = -math.inf
                if due <= moment:
                    yield due, host, device

    async def _read_up(self, host: str, device: Device) -> None:
        async with self._up_reads:
            began, wrong_by = now(), math.inf
            machine = self._reading(host, device).machine
            was_wrong = self._was_wrong(host, self._reading(host, device))
            try:
                off, machine = await read_device(device, host)
            except PowerError as error:
                said = str(error)
            else:
                said = "off" if off else "on"
                if not off:
                    self._seen_on[host].add(device.name)
                if off and not was_wrong and host in self._tracker.up:
                    reports = self._tracker.hosts[host].reports
                    wrong_by = reports + _REPORTS_TO_BE_SURE
                if was_wrong or not off:
                    with contextlib.suppress(JournalError):
                        await self._trust(host, device.name, not off)
            reading = _Reading(began, said, wrong_by, machine)
            self._readings[device.name, host] = reading

    async def _trust(self, host: str, device: str, trusted: bool) -> None:
        if trusted != (device in self._journal.flags.distrusted(host)):
            return
        await self._journal.set_trust(host, device, trusted)
        if trusted:
            LOG.info("Power device %s of %s reads on again", device, host)
        else:
            LOG.error(
                "Power device %s reads off while %s runs: it proves nothing "
                "until it has read on",
                device,
                host,
            )

    async def _read_held(self, host: str) -> None:
        try:
            async with self._held_reads:
                device, off = await self.switch(host).read(_HELD_PATIENCE)
            if off and device in self._journal.flags.distrusted(host):
                raise PowerError(f"{device} read off while the host was up")
            self.faults.pop(host, None)
        except PowerError as error:
            self.faults[host], off = str(error), False
        self.reads_off[host] = off
        if off and device in self._seen_on[host]:
            self.gone_off.add(host)
        else:
            self.gone_off.discard(host)
