"""Reading the power devices in the background, before they are needed."""

import asyncio
import contextlib
import heapq
import logging
import math
from collections.abc import Iterator

from cloudmanager_avail.common.background import call, now
from cloudmanager_avail.db.leader import LeaderJournal
from cloudmanager_avail.decision.tracker import Tracker
from cloudmanager_avail.errors import JournalError, PowerError
from cloudmanager_avail.model.incident import State
from cloudmanager_avail.power.devices import Device, Devices
from cloudmanager_avail.power.switch import Switch, read_device

LOG = logging.getLogger(__name__)
_AT_ONCE = 4
_PER_PASS = 64
_REST = 5
# For the devices of held hosts, and the distrusted ones.
_CLOSE_INTERVAL = 60
_HELD_PATIENCE = 15
# Nova shows a host up for a while after its power has gone, and the first
# report that we see may have been on its way.
_REPORTS_TO_BE_SURE = 2


class DevicePatrol:
    """Only the leader reads."""

    def __init__(
        self, devices: Devices, tracker: Tracker, journal: LeaderJournal
    ) -> None:
        self.devices = devices
        #: By held host, why none of its devices could confirm an off.
        self.faults: dict[str, str] = {}
        self._tracker = tracker
        self._journal = journal
        self._read_at: dict[tuple[str, str], float] = {}
        #: For a device that last read off, its host's count of reports then.
        self._off_at: dict[tuple[str, str], int] = {}

    def reconfigure(self, devices: Devices) -> None:
        self.devices, self._read_at, self._off_at = devices, {}, {}

    def switch(self, host: str) -> Switch:
        distrusted = self._journal.flags.distrusted(host)
        return Switch(self.devices, host, self._tracker.hosts, distrusted)

    async def read_up_hosts_forever(self) -> None:
        """Find each device that says off while its host runs."""
        while True:
            due = sorted(self._due(), key=lambda d: d[:2])[:_PER_PASS]
            if due:
                # So that a fence need not wait to compare addresses.
                await call(self.devices.look_up, [host for _, host, _ in due])
                waiting = ((host, device) for _, host, device in due)
                await asyncio.gather(
                    *(self._read_each(waiting) for _ in range(_AT_ONCE))
                )
            await asyncio.sleep(0 if len(due) == _PER_PASS else _REST)

    async def read_held_hosts_forever(self) -> None:
        """Learn whether an approval would be enough."""
        read_at: dict[str, float] = {}
        while True:
            read_at = {
                host: read_at.get(host, -math.inf)
                for host, incident in self._journal.incidents.items()
                if incident.state is State.HELD
            }
            self.faults = {
                h: f for h, f in self.faults.items() if h in read_at
            }
            due = [
                host
                for host in heapq.nsmallest(
                    _PER_PASS, read_at, key=read_at.__getitem__
                )
                if now() >= read_at[host] + _CLOSE_INTERVAL
            ]
            if due:
                await asyncio.gather(*map(self._read_held, due))
                read_at |= dict.fromkeys(due, now())
            await asyncio.sleep(_REST)

    def _due(self) -> Iterator[tuple[float, str, Device]]:
        moment = now()
        for host in self._tracker.up if self._journal.leading else ():
            for device in self.devices.of(host):
                if (at := self._due_at(host, device)) <= moment:
                    yield at, host, device

    def _due_at(self, host: str, device: Device) -> float:
        key, interval = (host, device.name), device.check_interval
        if device.name in self._journal.flags.distrusted(host):
            interval = _CLOSE_INTERVAL
        elif not interval:
            return math.inf
        elif self._has_reported_since_off(host, device):
            return -math.inf
        return self._read_at.get(key, -interval) + interval

    def _has_reported_since_off(self, host: str, device: Device) -> bool:
        tracked = self._tracker.hosts.get(host)
        before = self._off_at.get((host, device.name), math.inf)
        return bool(
            tracked and tracked.reports >= before + _REPORTS_TO_BE_SURE
        )

    async def _read_each(self, waiting: Iterator[tuple[str, Device]]) -> None:
        for host, device in waiting:
            with contextlib.suppress(PowerError, JournalError):
                await self._read(host, device)

    async def _read(self, host: str, device: Device) -> None:
        key = host, device.name
        wrong_before = self._has_reported_since_off(host, device)
        self._read_at[key] = now()
        self._off_at.pop(key, None)
        off = await read_device(device, host)
        distrusted = device.name in self._journal.flags.distrusted(host)
        if distrusted and not off:
            await self._journal.set_trust(host, device.name, True)
            LOG.info("Power device %s of %s reads on again", device.name, host)
        elif off and wrong_before and not distrusted:
            await self._journal.set_trust(host, device.name, False)
            LOG.error(
                "Power device %s reads off while %s runs: it proves nothing "
                "until it has read on",
                device.name,
                host,
            )
        elif off and not distrusted and host in self._tracker.up:
            self._off_at[key] = self._tracker.hosts[host].reports

    async def _read_held(self, host: str) -> None:
        try:
            device, off = await self.switch(host).read(_HELD_PATIENCE)
        except PowerError as error:
            self.faults[host] = str(error)
        else:
            self.faults.pop(host, None)
            if off and device in self._journal.flags.distrusted(host):
                self.faults[host] = f"{device} read off while the host was up"
