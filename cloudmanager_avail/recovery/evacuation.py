"""Seeing one server's evacuation through to its end."""

import asyncio
import dataclasses
import functools
import logging
from typing import Any

from cloudmanager_avail.common.background import now
from cloudmanager_avail.common.log import Fault
from cloudmanager_avail.compute.calls import NovaCalls
from cloudmanager_avail.db.recorder import Recorder
from cloudmanager_avail.decision import eligibility, steps
from cloudmanager_avail.decision.destinations import Destinations, Route
from cloudmanager_avail.decision.steps import FOLLOW, Do, Look, Step
from cloudmanager_avail.errors import NovaError, NovaRefused
from cloudmanager_avail.fencing.fence import Fence
from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.model.move import Move, Outcome
from cloudmanager_avail.model.settings import Policy
from cloudmanager_avail.recovery.queue import EvacuationQueue
from cloudmanager_avail.recovery.reserves import Reserves

LOG = logging.getLogger(__name__)
# How long others wait for this server's placement, and for the fence.
_PLACEMENT_WAIT = 10
_RENEWAL_WAIT = 5
_PLACEMENT_POLL = 0.1
_LOOK_KEEPS = 2
_HOSTS_PER_TRY = 20
_REFUSALS_PER_TRY = 3


@dataclasses.dataclass(eq=False)
class Evacuation:
    move: Move
    #: As the dead host's listing showed it, if it did.
    listed: Server | None
    policy: Policy
    nova: NovaCalls
    recorder: Recorder
    fence: Fence
    queue: EvacuationQueue
    destinations: Destinations
    reserves: Reserves

    def __post_init__(self) -> None:
        self._seen = Look(None, None, self.listed)
        self._settings = settings = self.policy.tasks
        self._loop_time = self.policy.tracker.loop_time
        self._rules = steps.Rules(
            self.recorder.host,
            settings.shared_disk_hosts,
            settings.evacuation_timeout,
            doubt=self.nova.timeout,
        )
        self._inspected: Server | None = None
        self._looked_at = 0.0
        self._since: float | None = None
        self._route = Route()
        self._tried: set[str] = set()
        self._hosts_left = _HOSTS_PER_TRY
        self._refusals = 0
        self._reserves_known = len(self.reserves.enlisted)
        self._put_in: str | None = None

    async def run(self) -> None:
        fault = Fault(LOG, f"Evacuating server {self.move.server_id}")
        while not self.move.ended:
            with fault.catching(NovaError):
                queued = self.move.outcome is Outcome.QUEUED
                step = await (self._take_turn() if queued else self._look())
                await self._carry_out(step)
            if fault.cause:
                await asyncio.sleep(self._loop_time)

    async def finish(self) -> None:
        """See a request that was already sent through, and send no other."""
        while self.move.outcome is Outcome.SENT:
            self.recorder.permit()
            try:
                step = await self._look()
                if step.do not in (Do.FOLLOW, Do.PUT_BACK, Do.END):
                    return
                await self._carry_out(step)
            except NovaError:
                await asyncio.sleep(self._loop_time)

    async def _take_turn(self) -> Step:
        server = self._seen.server
        if server and not self.destinations.any_ready(server):
            return await self._await_destination()
        limit = self._settings.evacuation_concurrency
        group = self.move.server_group
        async with self.queue.turn(group, limit, self._look) as step:
            if await self.fence.keep_confirmed(_RENEWAL_WAIT):
                if now() - self._looked_at > _LOOK_KEEPS:
                    step = await self._look()
                return await self._send() if step.do is Do.SEND else step
        await self.fence.keep_confirmed()
        return FOLLOW

    async def _await_destination(self) -> Step:
        step = await self._look()
        if step.do is not Do.SEND:
            return step
        if self.destinations.any_ready(self._server):
            return FOLLOW
        if found := self.destinations.obstacle(self._server):
            return steps.ending(found)
        known = len(self.reserves.enlisted)
        if not await self._enlist_reserve(known, asker=None):
            if self.move.cause != "no_destination":
                await self._save(
                    logging.ERROR,
                    cause="no_destination",
                    detail="waiting, since no other host that may take it is "
                    "up and enabled",
                )
            # Look at the server again now and then: it may be deleted.
            while now() < self._looked_at + 6 * self._loop_time:
                if self.destinations.any_ready(self._server):
                    break
                await asyncio.sleep(1)
        return FOLLOW

    @property
    def _server(self) -> Server:
        assert self._seen.server is not None
        return self._seen.server

    async def _look(self) -> Step:
        nova, move, source = self.nova, self.move, self._rules.source
        migration = await nova.last_evacuation(move.server_id, source)
        # The age of the migration matters least, and it can come slowly.
        self._looked_at = now()
        running = migration and migration.in_flight
        actions = None
        if not (running and steps.is_ours(move, migration)):
            actions = await nova.actions(move.server_id)
        server = await nova.server(move.server_id)
        if server and server.host == source:
            self._inspected = self._inspected or await nova.inspect(server)
            server = dataclasses.replace(
                server,
                boots_from_volume=self._inspected.boots_from_volume,
                refusal=self._inspected.refusal,
            )
        self._seen = Look(migration, actions, server)
        return steps.next_step(move, self._seen, self._waited(), self._rules)

    def _waited(self) -> float:
        if self._since is None:
            self._since = now()
        return now() - self._since

    async def _send(self) -> Step:
        server, destinations = self._server, self.destinations
        if gap := await self.fence.gap(server):
            return steps.ending(eligibility.unfenced(gap))
        if not destinations.any_ready(server, self._tried):
            self._tried.clear()
        unanswered = self.queue.unanswered_since
        route = destinations.route(server, self._tried, unanswered)
        if route is None:
            return FOLLOW
        self._route, self._reserves_known = route, len(self.reserves.enlisted)
        if route.host:
            self._tried.add(route.host)
        await self._record(steps.as_sent(self.move, self._seen, route.host))
        # An older Nova refuses a server that has a task.
        clear_task = bool(server.task_state and self._refusals)
        command = functools.partial(self.nova.command, self.fence.permit)
        try:
            if clear_task or server.vm_state not in eligibility.EVACUABLE:
                await command(lambda nova: nova.reset_to_error(server.id))
            await command(
                lambda nova: nova.evacuate(server.id, route.host, route.shared)
            )
        except NovaRefused as error:
            return await self._on_refusal(error, server)
        finally:
            self._since = now()
        await self._await_placement()
        return FOLLOW

    async def _on_refusal(self, error: NovaRefused, sent: Server) -> Step:
        """Tell a server that has changed from a refusal that cannot pass."""
        self._refusals += 1
        server = await self.nova.server(sent.id)
        if self._refusals <= _REFUSALS_PER_TRY and steps.has_changed(
            sent, server
        ):
            await self._queue_again(f"{error}; looking again", spend=False)
            return FOLLOW
        if error.status in (400, 409) and not (server and server.task_state):
            services = await self.nova.services()
            if any(s.host == sent.host and not s.up for s in services):
                return steps.ending(eligibility.refused(str(error)))
        return Step(Do.RETRY, str(error))

    async def _await_placement(self) -> None:
        server_id, sent_at = self.move.server_id, now()
        while self._waited() < _PLACEMENT_WAIT:
            await asyncio.sleep(min(_PLACEMENT_POLL + self._waited() / 10, 1))
            if migration := await self.nova.last_evacuation(
                server_id, self._rules.source
            ):
                placed = not migration.unplaced
            else:
                server = await self.nova.server(server_id)
                placed = not (server and server.unplaced)
            if placed:
                return
        self.queue.note_unanswered(self.move, sent_at)

    async def _carry_out(self, step: Step) -> None:
        if step.do is Do.FOLLOW:
            await self._follow()
        elif step.do is Do.PUT_BACK:
            await self._put_back(step)
        elif step.do is Do.END:
            await self._end(step)
        else:
            await self._retry(step)

    async def _follow(self) -> None:
        migration = self._seen.migration
        if migration and not migration.unplaced:
            self.queue.note_answered(self.move)
            host = migration.destination
            ours = steps.is_ours(self.move, migration)
            if ours and host and not self.destinations.is_up(host):
                self.queue.forget(self.move)
        if self.move.outcome is Outcome.QUEUED:
            await asyncio.sleep(0.5)
        else:
            await asyncio.sleep(min(0.5 + self._waited() / 10, 5))

    async def _put_back(self, step: Step) -> None:
        """It takes two looks that agree, lest its owner acted during one."""
        state, server_id = step.state, self.move.server_id
        if self._put_in == state:
            text = f"evacuated, but Nova did not make it {state}"
            await self._end(Step(Do.END, text, cause="state"))
        elif self.move.cause != "putting_back":
            await self._save(cause="putting_back", detail=step.text)
        else:
            try:
                await self.nova.command(
                    self.recorder.permit,
                    lambda nova: nova.put_in_state(server_id, state),
                )
            except NovaRefused as error:
                LOG.warning("%s", error)
            self._put_in, self._since = state, None

    async def _retry(self, step: Step) -> None:
        """A try is spent only when no other host is left to try at once."""
        server, tries = self._server, self.move.tries
        no_room = step.do is Do.NO_ROOM
        self._since = None
        # It is no longer in flight, and a reserve takes minutes to start.
        self.queue.forget(self.move)
        self._hosts_left -= 1
        if not self.destinations.any_ready(server):
            await self._queue_again(f"{step.text}; no try is spent", False)
        elif (
            step.do is not Do.RETRY
            and self._route.host
            and self._hosts_left > 0
            and self.destinations.any_ready(server, self._tried)
        ):
            text = f"{self._route.host} did not take it: {step.text}"
            await self._queue_again(text, spend=False)
        elif no_room and await self._enlist_reserve(
            self._reserves_known, self
        ):
            await self._queue_again("no room; trying a reserve", spend=False)
        elif tries > self._settings.evacuation_retries:
            text = f"try {tries} failed: {step.text}"
            cause = "no_room" if no_room else "error"
            await self._end(Step(Do.END, text, cause=cause))
        else:
            since_off = None if no_room else now() - self.fence.since
            delay = steps.retry_delay(tries, self._settings, since_off)
            text = f"try {tries} failed: {step.text}; again in {delay:.0f} s"
            self._hosts_left, self._refusals = _HOSTS_PER_TRY, 0
            await self._queue_again(text, spend=True)
            await asyncio.sleep(delay)

    async def _enlist_reserve(self, known: int, asker: object) -> bool:
        suitable = functools.partial(self.destinations.suitable, self._server)
        return await self.reserves.enlist(
            self.recorder, suitable, known, asker
        )

    async def _queue_again(self, text: str, spend: bool) -> None:
        tries = self.move.tries - (not spend)
        await self._save(
            logging.WARNING, outcome=Outcome.QUEUED, detail=text, tries=tries
        )

    async def _end(self, step: Step) -> None:
        move = steps.as_ended(self.move, self._seen, step, self._rules.source)
        await self._record(move)

    async def _save(self, level: int = logging.INFO, **changes: Any) -> None:
        await self._record(dataclasses.replace(self.move, **changes), level)

    async def _record(self, move: Move, level: int = logging.INFO) -> None:
        await self.recorder.save(move, level=level)
        self.move = move
        self.queue.note(move, self._rules.timeout)
