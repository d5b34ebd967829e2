"""Making sure that a host is off, and stays off."""

import asyncio
import logging
import math
from collections.abc import Callable
from typing import NoReturn

from cloudmanager_avail.check.runner import Checker
from cloudmanager_avail.common.background import now
from cloudmanager_avail.db.recorder import Interrupted, Recorder
from cloudmanager_avail.decision.entries import WITHDRAWN
from cloudmanager_avail.errors import PowerError
from cloudmanager_avail.model.incident import State
from cloudmanager_avail.model.verdict import Kind
from cloudmanager_avail.power.switch import Switch

CONFIRMATION_KEEPS = 30
# Servers wait while a confirmation is renewed, so a device gets less time.
_PATIENCE = 10
# An operator vouches when the devices are dead.
_PATIENCE_IF_VOUCHED = 3


class FenceLost(Interrupted):
    """The host is on again, or was never off."""


class Fence:
    """Each method raises Interrupted unless it has a confirmation."""

    def __init__(
        self,
        recorder: Recorder,
        switch_of: Callable[[str], Switch],
        checker: Checker,
    ) -> None:
        #: When this run of the recovery first had its confirmation.
        self.since = math.inf
        self._recorder = recorder
        self._switch_of = switch_of
        self._checker = checker
        self._confirmed_at = -math.inf
        self._renewal: asyncio.Task[None] | None = None
        self._renewal_began = 0.0

    async def cut_power(self, require_guard: Callable[[], None]) -> None:
        def permit() -> None:
            self._recorder.permit()
            require_guard()

        if actor := self._recorder.incident.confirmed_off_by:
            await self._confirm(f"{actor} vouches that it is off")
        else:
            await self._switch_off(permit)

    async def keep_confirmed(self, within: float = math.inf) -> bool:
        """A confirmation does not keep: renew it if it is old.

        Return False once the renewal has taken longer than `within`.
        """
        if now() - self._confirmed_at < CONFIRMATION_KEEPS:
            return True
        if self._renewal is None:
            self._renewal = asyncio.create_task(self._renew())
            self._renewal_began = now()
        renewal, left = self._renewal, self._renewal_began + within - now()
        await asyncio.wait(
            [renewal], timeout=left if left < math.inf else None
        )
        if renewal.done():
            renewal.result()
        return renewal.done()

    def close(self) -> None:
        if self._renewal:
            self._renewal.cancel()

    async def _renew(self) -> None:
        """Only the device that obeyed the off shows that it has lasted."""
        incident = self._recorder.incident
        actor, device = incident.confirmed_off_by, incident.fence_device
        patience = _PATIENCE_IF_VOUCHED if actor else _PATIENCE
        try:
            switch = self._switch_of(incident.host)
            reader, off = await switch.read(patience, device)
        except PowerError:
            reader, off = None, True
        if not off:
            # It may be alive by now, so only the guard can have it cut again.
            text = f"device {reader} says that it is on again; checking anew"
            await self._give_up(State.WATCHING, "powered_on", text)
        if device and reader:
            await self._confirm(f"device {device} still reads off", again=True)
        elif actor:
            await self._confirm(f"{actor} vouches that it is off", again=True)
        elif (await self._checker.verdict(incident.host)).kind is Kind.LOST:
            await self._switch_off(self._recorder.permit)
        else:
            text = "its device is silent, and it may be alive"
            await self._wait("unconfirmed", text)
        self._renewal = None

    async def _switch_off(self, permit: Callable[[], None]) -> None:
        incident = self._recorder.incident
        switch = self._switch_of(incident.host)
        failed = incident.fence_device if incident.fenced else None
        try:
            device = await switch.turn(False, permit, [failed or ""])
        except PowerError as error:
            text = f"no device confirms that it is off ({error})"
            await self._wait("unconfirmed", text)
        failures = "".join(f" ({failure})" for failure in switch.failures)
        await self._confirm(
            f"device {device} reads back off{failures}", device
        )

    async def _confirm(
        self, how: str, device: str | None = None, again: bool = False
    ) -> None:
        """`device` is one that was sent the off just now."""
        recorder = self._recorder
        heard = await self._checker.hears(recorder.host, again)
        incident = recorder.incident
        if heard:
            text = (
                f"{how}, yet it is still heard: ANOTHER MACHINE may "
                "have been switched off. Correct its power device, then "
                f"`incident retry {incident.id}`"
            )
            await self._give_up(State.HALTED, "wrong_machine", text)
        if heard is None and not incident.confirmed_off_by:
            text = f"{how}, but the check cannot tell if it has fallen silent"
            await self._wait("unchecked", text)
        first = self.since == math.inf
        self._confirmed_at = now()
        self.since = min(self.since, now())
        if first or device or incident.state is not State.EVACUATING:
            await recorder.enter(
                State.EVACUATING,
                "",
                f"power-off confirmed: {how}",
                fenced=True,
                fence_device=device or incident.fence_device,
            )

    async def _wait(self, cause: str, problem: str) -> NoReturn:
        text = (
            f"{problem}. Trying again; if you know that it is off, `incident "
            f"confirm-off {self._recorder.incident.id}`"
        )
        await self._recorder.enter(State.WAITING, cause, text, logging.ERROR)
        raise Interrupted(text)

    async def _give_up(self, state: State, cause: str, text: str) -> NoReturn:
        undone = {"fenced": False, "fence_device": None, **WITHDRAWN}
        await self._recorder.enter(
            state, cause, text, logging.CRITICAL, **undone
        )
        raise FenceLost(text)
