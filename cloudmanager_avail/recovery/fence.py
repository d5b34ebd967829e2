"""Making sure that a host is off, and stays off."""

import asyncio
import logging
import math
from typing import NoReturn

from cloudmanager_avail.background import now
from cloudmanager_avail.errors import PowerError
from cloudmanager_avail.incident import State
from cloudmanager_avail.pipeline.entries import WITHDRAWN
from cloudmanager_avail.pipeline.guard import Action
from cloudmanager_avail.pipeline.observer import TICK
from cloudmanager_avail.recovery.job import Interrupted, Job

CONFIRMATION_KEEPS = 30
# An operator vouches when the devices are dead, so do not wait long for them.
_PATIENCE_IF_VOUCHED = 3


class Fence:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._confirmed_at = -math.inf

    async def cut_power(self) -> None:
        job = self._job
        if actor := job.incident.confirmed_off_by:
            await self._confirm(f"{actor} vouches that it is off")
            return
        switch = job.switch(job.host)
        try:
            device = await switch.turn(False, self._permit_power_off)
        except PowerError as error:
            await self._wait(error)
        failures = "".join(f" ({failure})" for failure in switch.failures)
        await self._confirm(f"device {device} reads back off{failures}")

    async def keep_confirmed(self) -> None:
        """A confirmation does not keep: renew it if it is old."""
        if now() - self._confirmed_at < CONFIRMATION_KEEPS:
            return
        job = self._job
        actor = job.incident.confirmed_off_by
        try:
            device, off = await job.switch(job.host).read(
                _PATIENCE_IF_VOUCHED if actor else None
            )
        except PowerError as error:
            if not actor:
                await self._wait(error)
            await self._confirm(f"{actor} vouches that it is off")
            return
        if not off:
            # It may be alive by now, so only the guard can have it cut again.
            text = f"device {device} says that it is on again; checking anew"
            await self._give_up(State.WATCHING, "powered_on", text)
        await self._confirm(f"device {device} still reads off")

    def _permit_power_off(self) -> None:
        self._job.permit()
        decision = self._job.tools.decision(self._job.host)
        if decision.action is not Action.RECOVER:
            raise Interrupted("it is no longer to be powered off")

    async def _confirm(self, how: str) -> None:
        job, since = self._job, now()
        driver = job.tools.observer.checker.driver
        while (writes := driver.writes_after(job.host, since)) is None:
            await asyncio.sleep(TICK)
        if writes:
            text = (
                f"{how}, yet its record still advances: ANOTHER MACHINE may "
                "have been switched off. Correct its power device, then "
                f"`incident retry {job.incident.id}`"
            )
            await self._give_up(State.HALTED, "wrong_machine", text)
        incident = job.incident
        first = self._confirmed_at == -math.inf
        self._confirmed_at = now()
        if first or incident.state is not State.EVACUATING:
            text = f"power-off confirmed: {how}"
            await job.enter(State.EVACUATING, "", text, fenced=True)

    async def _wait(self, error: PowerError) -> NoReturn:
        text = (
            f"no device confirms that it is off ({error}). Trying again; if "
            "you know that it is off, `incident confirm-off "
            f"{self._job.incident.id}`"
        )
        await self._job.enter(
            State.WAITING, "unconfirmed", text, logging.ERROR
        )
        raise Interrupted(text)

    async def _give_up(self, state: State, cause: str, text: str) -> NoReturn:
        await self._job.enter(
            state, cause, text, logging.CRITICAL, fenced=False, **WITHDRAWN
        )
        raise Interrupted(text)
