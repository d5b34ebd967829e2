"""Switching a host through its devices, and reading the result back."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from typing import TypeVar

from cloudmanager_avail.background import call, now
from cloudmanager_avail.errors import Error, PowerError
from cloudmanager_avail.power.devices import Device, Devices
from cloudmanager_avail.text import one_line

T = TypeVar("T")
_READ_BACK_EVERY = 0.5


class _Operation:
    """Calls to one device, under one deadline."""

    def __init__(self, device: Device, host: str, timeout: float) -> None:
        self._driver = device.driver(host)
        self._timeout = timeout
        self._deadline = now() + timeout

    async def is_off(self) -> bool:
        return await self._call(self._driver.is_off) is True

    async def switch(self, on: bool, permit: Callable[[], None]) -> None:
        def send(timeout: float) -> None:
            permit()
            self._driver.switch(on, timeout)

        if await self.is_off() != on:
            return
        try:
            await self._call(send)
        except PowerError:
            # Some devices refuse to switch off what is already off.
            if await self.is_off() == on:
                raise
            return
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

    async def _call(self, work: Callable[[float], T]) -> T:
        late = PowerError(f"no answer within {self._timeout:g} s")
        left = self._deadline - now()
        if left <= 0:
            raise late
        try:
            return await asyncio.wait_for(call(work, left), left)
        except TimeoutError:
            raise late from None
        except Error:
            raise
        except Exception as error:
            raise PowerError(
                f"the driver failed: {one_line(error)}"
            ) from error


async def read_device(
    device: Device, host: str, patience: float | None = None
) -> bool:
    """Return whether the device says off."""
    timeout = min(device.timeout, patience or device.timeout)
    return await _Operation(device, host, timeout).is_off()


class Switch:
    """A host's devices, tried in order. If all fail, PowerError says why."""

    def __init__(
        self, devices: Devices, host: str, all_hosts: Collection[str]
    ) -> None:
        self._host = host
        self._all = devices
        self._all_hosts = all_hosts
        #: What went wrong with the devices before the one that answered.
        self.failures: list[str] = []

    async def turn(self, on: bool, permit: Callable[[], None]) -> str:
        """Return the device that read back the wanted state.

        `permit` runs just before each command, and raises to stop it.
        """

        async def work(device: Device) -> str:
            await _Operation(device, self._host, device.timeout).switch(
                on, permit
            )
            return device.name

        return await self._first(work)

    async def read(self, patience: float | None = None) -> tuple[str, bool]:
        """Return the first device that answers, and whether it says off."""

        async def work(device: Device) -> tuple[str, bool]:
            return device.name, await read_device(device, self._host, patience)

        return await self._first(work)

    async def _first(self, work: Callable[[Device], Awaitable[T]]) -> T:
        devices = self._all.of(self._host)
        if not devices:
            raise PowerError(f"no [power:NAME] section reaches {self._host}")
        shared = await call(self._all.sharing, list(self._all_hosts))
        self.failures = []
        for device in devices:
            try:
                if other := shared.get((device.name, self._host)):
                    raise PowerError(f"{other} has the same address")
                return await work(device)
            except PowerError as error:
                self.failures.append(f"{device.name}: {error}")
        raise PowerError("; ".join(self.failures))
