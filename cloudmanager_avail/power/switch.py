"""Switching a host through its devices, and reading the result back."""

import asyncio
import contextlib
import functools
from collections.abc import Awaitable, Callable, Collection
from typing import NamedTuple, Self, TypeVar

from cloudmanager_avail.common.background import call, now
from cloudmanager_avail.decision import wiring
from cloudmanager_avail.errors import PowerError
from cloudmanager_avail.model.flags import HostFlags
from cloudmanager_avail.model.shown import NO_MACHINES, Machines, identity
from cloudmanager_avail.power.devices import Device, Devices

T = TypeVar("T")
Hook = Callable[[], None]
_READ_BACK_EVERY = 0.5
_SEND_AGAIN_AFTER = 2
_CLOSE_WITHIN = 2
# Comparing all hosts' outlets takes long, so only a command does it anew.
_COMPARISON_KEEPS = 60
# A device that read off all along cannot show when the command took effect.
_UNSEEN_OFF_TAKES = 5
_NO_FLAGS = HostFlags()


def _nothing() -> None:
    pass


class Reading(NamedTuple):
    off: bool
    #: Of the machine that the device says it switches.
    machine: tuple[str, ...]


class _Operation:
    """Calls to one device, under one deadline. Use it with `async with`."""

    def __init__(self, device: Device, host: str, timeout: float) -> None:
        self._driver = device.driver(host)
        self._told = functools.partial(device.told, host=host)
        self._timeout = timeout
        self._deadline = now() + timeout

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_error: object) -> None:
        with contextlib.suppress(Exception):
            await asyncio.wait_for(call(self._driver.close), _CLOSE_WITHIN)

    async def is_off(self) -> bool:
        return await self._call(self._driver.is_off) is True

    async def read(self) -> Reading:
        off = await self.is_off()
        return Reading(off, identity(await self._call(self._driver.identity)))

    async def switch(
        self, on: bool, permit: Hook, was_off: bool, seen_on: bool
    ) -> None:
        """An off is sent even to a device that reads off: it may be wrong."""
        if self._driver.ONLY_REMEMBERS:
            # No reading could excuse a refusal, or spare the command.
            await self._call(
                functools.partial(self._driver.switch, on), permit
            )
        elif (was_off or not on) and await self._send(on, permit):
            if was_off and not (on or seen_on):
                left = self._deadline - now()
                await asyncio.sleep(min(_UNSEEN_OFF_TAKES, left / 2))
            await self._read_back(on)

    async def _send(self, on: bool, permit: Hook) -> bool:
        """Return False if it refused, but is in the wanted state.

        Some devices refuse to switch off what is off, and some refuse to
        switch on for several seconds after an off.
        """
        send = functools.partial(self._driver.switch, on)
        may_repeat = True
        while True:
            try:
                await self._call(send, permit)
            except PowerError:
                in_time = now() + 2 * _SEND_AGAIN_AFTER < self._deadline
                if again := may_repeat and in_time:
                    await asyncio.sleep(_SEND_AGAIN_AFTER)
                if (on or not again) and await self.is_off() != on:
                    return False
                if not again:
                    raise
                may_repeat = on
            else:
                return True

    async def _read_back(self, on: bool) -> None:
        last = f"still {'off' if on else 'on'} after {self._timeout:g} s"
        while now() + _READ_BACK_EVERY < self._deadline:
            try:
                if await self.is_off() != on:
                    return
            except PowerError as error:
                # A device may be deaf for a moment while it switches.
                if now() < self._deadline:
                    last = str(error)
            await asyncio.sleep(_READ_BACK_EVERY)
        raise PowerError(last)

    async def _call(
        self, work: Callable[[float], T], permit: Hook = _nothing
    ) -> T:
        def ask() -> T:
            permit()
            try:
                return work(left)
            except Exception as error:
                raise PowerError(self._told(error)) from None

        with contextlib.suppress(TimeoutError):
            if (left := self._deadline - now()) > 0:
                return await asyncio.wait_for(call(ask), left)
        raise PowerError(f"no answer within {self._timeout:g} s")


async def read_device(
    device: Device, host: str, patience: float | None = None
) -> Reading:
    timeout = min(device.timeout, patience or device.timeout)
    async with _Operation(device, host, timeout) as operation:
        return await operation.read()


class Switch:
    """A host's devices, tried in order. If all fail, PowerError says why."""

    def __init__(
        self,
        devices: Devices,
        host: str,
        all_hosts: Collection[str],
        flags: HostFlags = _NO_FLAGS,
        found_on: Hook = _nothing,
        machines: Machines = NO_MACHINES,
    ) -> None:
        """A device that is another machine's is neither believed nor used.

        `found_on` is told if a device reads on just before its command.
        """
        self._found_on = found_on
        self._host = host
        self._all = devices
        self._all_hosts = all_hosts
        self._flags, self._machines = flags, machines
        #: What went wrong with the devices before the one that answered.
        self.failures: list[str] = []
        #: Whether the last `turn` found it in the other state.
        self.changed = False
        #: Of the device that answered last.
        self.wiring = wiring.Wiring()
        #: The devices that were seen to go from on to off by themselves.
        self.seen_on: Collection[str] = ()

    async def turn(
        self, on: bool, permit: Hook, last: Collection[str] = ()
    ) -> str:
        """Return the device that read back the wanted state.

        `permit` runs just before each command, and raises to stop it. The
        devices named in `last` are tried after the others.
        """
        distrusted = self._flags.distrusted(self._host)

        async def work(device: Device) -> str:
            async with _Operation(device, self._host, device.timeout) as each:
                was_off = self._believed(device, await each.read())
                if not was_off:
                    self._found_on()
                elif not on and device.name in distrusted:
                    raise PowerError(
                        "it read off while the host was up, and has not read "
                        "on since"
                    )
                await each.switch(
                    on, permit, was_off, device.name in self.seen_on
                )
                self.changed = was_off == on
            return device.name

        own = self._all.of(self._host)
        return await self._first(
            sorted(own, key=lambda device: device.name in last), work
        )

    async def read(
        self,
        patience: float | None = None,
        only: Collection[str] | None = None,
    ) -> tuple[str, bool]:
        """Return the first device that answers, and whether it says off."""

        async def work(device: Device) -> tuple[str, bool]:
            reading = await read_device(device, self._host, patience)
            if reading.off and device.only_remembers:
                raise PowerError(
                    "it is noted as off, which only a power-off can prove"
                )
            return device.name, self._believed(device, reading)

        own = self._all.of(self._host)
        asked = [
            device for device in own if only is None or device.name in only
        ]
        return await self._first(asked, work, _COMPARISON_KEEPS)

    def _believed(self, device: Device, reading: Reading) -> bool:
        host, key = self._host, device.key(self._host)
        owner = self._machines.owner(host, reading.machine)
        self.wiring = wiring.of(host, key, owner, self._flags)
        if self.wiring.wrong:
            raise PowerError(self.wiring.wrong)
        return reading.off

    async def _first(
        self,
        devices: list[Device],
        work: Callable[[Device], Awaitable[T]],
        max_age: float = 0,
    ) -> T:
        if not devices:
            raise PowerError(f"no [power:NAME] section reaches {self._host}")
        # This host's names are looked up first.
        first = [self._host] if self._host in self._all_hosts else []
        compare = functools.partial(self._all.sharing, max_age=max_age)
        shared = await call(compare, [*first, *self._all_hosts])
        self.failures = []
        for device in devices:
            try:
                # One that cannot be compared may be another host's too.
                device.outlet(self._host)
                if other := shared.get((device.name, self._host)):
                    raise PowerError(f"{other} has the same address")
                return await work(device)
            except PowerError as error:
                self.failures.append(f"{device.name}: {error}")
        raise PowerError("; ".join(self.failures))
