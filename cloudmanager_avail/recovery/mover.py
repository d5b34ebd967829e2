"""Seeing one server's evacuation through to its end."""

import asyncio
import dataclasses
import logging
from typing import Any

from cloudmanager_avail.background import now
from cloudmanager_avail.cloud import Migration, Server
from cloudmanager_avail.errors import NovaError, NovaRefused
from cloudmanager_avail.incident import Move, Outcome
from cloudmanager_avail.log import Fault
from cloudmanager_avail.recovery import eligibility
from cloudmanager_avail.recovery.fence import Fence
from cloudmanager_avail.recovery.job import Job
from cloudmanager_avail.recovery.reserves import Reserves
from cloudmanager_avail.recovery.steps import Do, Rules, Step, next_step
from cloudmanager_avail.recovery.traffic import Traffic

LOG = logging.getLogger(__name__)
# A destination that is dead, but still up in Nova, never claims its server,
# and would get the next ones too. Nova's service_down_time is 60 s.
_PLACEMENT_WAIT = 75
_PLACEMENT_POLL = 0.1
_LOOK_KEEPS = 2
_LONGEST_RETRY_DELAY = 600
_BAD = (Outcome.LEFT, Outcome.FAILED)


class Mover:
    def __init__(
        self,
        job: Job,
        fence: Fence,
        traffic: Traffic,
        reserves: Reserves,
        move: Move,
    ) -> None:
        self.move = move
        self._job = job
        self._fence = fence
        self._traffic = traffic
        self._reserves = reserves
        settings = job.settings
        self._rules = Rules(
            job.host,
            settings.shared_disk_hosts,
            settings.evacuation_timeout,
            doubt=job.nova.timeout,
        )
        self._server: Server | None = None
        self._migration: Migration | None = None
        self._since: float | None = None
        self._enlisted_at_send = reserves.enlisted
        self._put_back = False
        self._looked_at = 0.0

    async def run(self) -> None:
        fault = Fault(LOG, f"Evacuating server {self.move.server_id}")
        while not self.move.ended:
            try:
                if self.move.outcome is Outcome.QUEUED:
                    await self._take_turn()
                else:
                    await self._carry_out(await self._look())
            except NovaError as error:
                fault.start(error)
                loop_time = self._job.tools.observer.policy.tracker.loop_time
                await asyncio.sleep(loop_time)
            else:
                fault.end()

    async def _take_turn(self) -> None:
        await self._await_destination()
        limit = self._job.settings.evacuation_concurrency
        group = self.move.server_group
        async with self._traffic.turn(group, limit, self._look) as step:
            await self._fence.keep_confirmed()
            if now() - self._looked_at > _LOOK_KEEPS:
                step = await self._look()
            if step.do is Do.SEND:
                step = await self._send()
        await self._carry_out(step)

    async def _await_destination(self) -> None:
        while not self._has_destination():
            if not await self._reserves.enlist(
                self._job, self._reserves.enlisted
            ):
                text = "waiting, since no other host is up and enabled"
                if self.move.detail != text:
                    await self._save(logging.ERROR, detail=text)
                await asyncio.sleep(1)

    def _has_destination(self) -> bool:
        return self._job.tools.observer.tracker.has_destination()

    async def _look(self) -> Step:
        job, server_id = self._job, self.move.server_id
        self._looked_at = now()
        self._migration = await self._last_evacuation()
        self._server = await job.ask(job.nova.server, server_id)
        return next_step(
            self.move,
            self._server,
            self._migration,
            self._waited(),
            self._rules,
        )

    async def _last_evacuation(self) -> Migration | None:
        job = self._job
        return await job.ask(
            job.nova.last_evacuation, self.move.server_id, job.host
        )

    def _waited(self) -> float:
        if self._since is None:
            self._since = now()
        return now() - self._since

    async def _send(self) -> Step:
        job, move, server = self._job, self.move, self._server
        assert server is not None
        tries = move.tries + 1
        await self._save(
            outcome=Outcome.SENT,
            detail="evacuating" + (f", try {tries}" if tries > 1 else ""),
            wanted_state=move.wanted_state or eligibility.wanted_state(server),
            tries=tries,
            after_migration=self._migration.id if self._migration else 0,
        )
        self._enlisted_at_send = self._reserves.enlisted
        try:
            if server.vm_state not in eligibility.EVACUABLE:
                await job.command(job.nova.reset_to_error, server.id)
            await job.command(job.nova.evacuate, server.id)
        except NovaRefused as error:
            return Step(Do.RETRY, str(error))
        finally:
            self._since = now()
        await self._await_placement()
        return Step(Do.FOLLOW)

    async def _await_placement(self) -> None:
        tracker = self._job.tools.observer.tracker
        up, patience = tracker.up, min(_PLACEMENT_WAIT, self._rules.timeout)
        while self._waited() < patience and up <= tracker.up:
            await asyncio.sleep(min(_PLACEMENT_POLL + self._waited() / 10, 2))
            migration = await self._last_evacuation()
            if not (migration and migration.unplaced):
                return

    async def _carry_out(self, step: Step) -> None:
        if step.do is Do.FOLLOW:
            await asyncio.sleep(min(0.5 + self._waited() / 10, 5))
        elif step.do is Do.PUT_BACK:
            await self._put_back_in_state(step)
        elif step.do is Do.END:
            await self._end(step.outcome, step.text)
        else:
            await self._retry(step)

    async def _put_back_in_state(self, step: Step) -> None:
        job, move = self._job, self.move
        if self._put_back:
            text = f"evacuated, but Nova did not make it {move.wanted_state}"
            await self._end(Outcome.FAILED, text)
            return
        if move.detail != step.text:
            await self._save(detail=step.text)
        try:
            await job.command(
                job.nova.put_in_state, move.server_id, move.wanted_state
            )
        except NovaRefused as error:
            LOG.warning("%s", error)
        self._put_back, self._since = True, None

    async def _retry(self, step: Step) -> None:
        settings, tries = self._job.settings, self.move.tries
        self._since = None
        if not self._has_destination():
            await self._queue(f"{step.text}; no try is spent", tries - 1)
        elif step.do is Do.NO_ROOM and await self._more_room():
            await self._queue("no room; trying again on a reserve", tries - 1)
        elif tries > settings.evacuation_retries:
            await self._end(Outcome.FAILED, f"try {tries} failed: {step.text}")
        else:
            delay = settings.evacuation_retry_delay * 2 ** (tries - 1)
            delay = min(delay, _LONGEST_RETRY_DELAY)
            await self._queue(
                f"try {tries} failed: {step.text}; again in {delay:g} s", tries
            )
            await asyncio.sleep(delay)

    async def _more_room(self) -> bool:
        # It is no longer in flight, and a reserve takes minutes to start.
        self._traffic.forget(self.move)
        return await self._reserves.enlist(
            self._job, self._enlisted_at_send, self.move.server_id
        )

    async def _queue(self, text: str, tries: int) -> None:
        await self._save(
            logging.WARNING, outcome=Outcome.QUEUED, detail=text, tries=tries
        )

    async def _end(self, outcome: Outcome, text: str) -> None:
        host = self._server and self._server.host
        await self._save(
            logging.ERROR if outcome in _BAD else logging.INFO,
            outcome=outcome,
            detail=text,
            destination=None if host == self._job.host else host,
        )

    async def _save(self, level: int = logging.INFO, **changes: Any) -> None:
        move = dataclasses.replace(self.move, **changes)
        await self._job.write(self._job.entry_for(move, level))
        self.move = move
        self._traffic.note(move, self._rules.timeout)
