"""Switching a host through its devices, and reading the result back."""

import asyncio
import contextlib
import functools
from collections.abc import Awaitable, Callable, Collection
from typing import Self, TypeVar

from cloudmanager_avail.common.background import call, now
from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.errors import Error, PowerError
from cloudmanager_avail.power.devices import Device, Devices

T = TypeVar("T")
_READ_BACK_EVERY = 0.5
_SEND_AGAIN_AFTER = 2
_CLOSE_WITHIN = 2
# A device that read off all along cannot show when the command took effect.
_UNSEEN_OFF_TAKES = 5


class _Operation:
    """Calls to one device, under one deadline. Use it with `async with`."""

    def __init__(self, device: Device, host: str, timeout: float) -> None:
        self._driver = device.driver(host)
        self._hide = functools.partial(device.hide_secrets, host=host)
        self._timeout = timeout
        self._deadline = now() + timeout

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_error: object) -> None:
        with contextlib.suppress(Exception):
            await asyncio.wait_for(call(self._driver.close), _CLOSE_WITHIN)

    async def is_off(self) -> bool:
        return await self._call(self._driver.is_off) is True

    async def switch(
        self, on: bool, permit: Callable[[], None], distrusted: bool
    ) -> bool:
        """Return whether it read otherwise before.

        An off is sent even to a device that reads off: it may be wrong.
        """
        was_off = await self.is_off()
        if on and not was_off:
            return False
        if was_off and distrusted and not on:
            raise PowerError(
                "it read off while the host was up, and has not read on since"
            )
        if await self._send(on, permit):
            if was_off and not on:
                left = self._deadline - now()
                await asyncio.sleep(min(_UNSEEN_OFF_TAKES, left / 2))
            await self._read_back(on)
        return was_off == on

    async def _send(self, on: bool, permit: Callable[[], None]) -> bool:
        """Return False if it refused, but is in the wanted state.

        Some devices refuse to switch off what is off, and some refuse to
        switch on for several seconds after an off.
        """

        def send(timeout: float) -> None:
            permit()
            self._driver.switch(on, timeout)

        tried = False
        while True:
            try:
                await self._call(send)
            except PowerError:
                again = on or not tried
                if again and now() + 2 * _SEND_AGAIN_AFTER < self._deadline:
                    await asyncio.sleep(_SEND_AGAIN_AFTER)
                else:
                    again = False
                if (on or not again) and await self.is_off() != on:
                    return False
                if not again:
                    raise
                tried = True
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

    async def _call(self, work: Callable[[float], T]) -> T:
        late = PowerError(f"no answer within {self._timeout:g} s")
        left = self._deadline - now()
        if left <= 0:
            raise late
        try:
            return await asyncio.wait_for(call(work, left), left)
        except TimeoutError:
            raise late from None
        except PowerError as error:
            raise PowerError(self._hide(str(error))) from None
        except Error:
            raise
        except Exception as error:
            said = one_line(self._hide(str(error)))
            raise PowerError(f"the driver failed: {said}") from None


async def read_device(
    device: Device, host: str, patience: float | None = None
) -> bool:
    """Return whether the device says off."""
    timeout = min(device.timeout, patience or device.timeout)
    async with _Operation(device, host, timeout) as operation:
        return await operation.is_off()


class Switch:
    """A host's devices, tried in order. If all fail, PowerError says why."""

    def __init__(
        self,
        devices: Devices,
        host: str,
        all_hosts: Collection[str],
        distrusted: Collection[str] = (),
    ) -> None:
        """A `distrusted` device confirms an off only after reading on."""
        self._host = host
        self._all = devices
        self._all_hosts = all_hosts
        self._distrusted = distrusted
        #: What went wrong with the devices before the one that answered.
        self.failures: list[str] = []
        #: Whether the last `turn` found it in the other state.
        self.changed = False

    async def turn(
        self, on: bool, permit: Callable[[], None], last: Collection[str] = ()
    ) -> str:
        """Return the device that read back the wanted state.

        `permit` runs just before each command, and raises to stop it. The
        devices named in `last` are tried after the others.
        """

        async def work(device: Device) -> str:
            distrusted = device.name in self._distrusted
            async with _Operation(device, self._host, device.timeout) as each:
                self.changed = await each.switch(on, permit, distrusted)
            return device.name

        own = self._all.of(self._host)
        return await self._first(
            sorted(own, key=lambda device: device.name in last), work
        )

    async def read(
        self, patience: float | None = None, only: str | None = None
    ) -> tuple[str, bool]:
        """Return the first device that answers, and whether it says off."""

        async def work(device: Device) -> tuple[str, bool]:
            return device.name, await read_device(device, self._host, patience)

        own = self._all.of(self._host)
        return await self._first(
            [device for device in own if only in (None, device.name)], work
        )

    async def _first(
        self, devices: list[Device], work: Callable[[Device], Awaitable[T]]
    ) -> T:
        if not devices:
            raise PowerError(f"no [power:NAME] section reaches {self._host}")
        # This host's names are looked up first.
        hosts = sorted(self._all_hosts, key=lambda host: host != self._host)
        shared = await call(self._all.sharing, hosts)
        self.failures = []
        for device in devices:
            try:
                if other := shared.get((device.name, self._host)):
                    raise PowerError(f"{other} has the same address")
                return await work(device)
            except PowerError as error:
                self.failures.append(f"{device.name}: {error}")
        raise PowerError("; ".join(self.failures))
