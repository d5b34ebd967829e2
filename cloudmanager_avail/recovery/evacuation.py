"""Giving each server its turn, and seeing its evacuation through."""

import asyncio
import contextlib
import dataclasses
import functools
import logging
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from cloudmanager_avail.common.background import now
from cloudmanager_avail.common.log import Fault
from cloudmanager_avail.compute.calls import NovaCalls
from cloudmanager_avail.decision import eligibility, steps
from cloudmanager_avail.decision.destinations import Destinations
from cloudmanager_avail.decision.steps import FOLLOW, Do, Look, Step
from cloudmanager_avail.errors import NovaError, NovaRefused
from cloudmanager_avail.fencing.fence import Fence
from cloudmanager_avail.fencing.permits import Interrupted, Permit
from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.model.move import Move, Outcome
from cloudmanager_avail.model.settings import Policy

LOG = logging.getLogger(__name__)
# How long others wait for this server's placement, and for the fence.
_PLACEMENT_WAIT = 10
_RENEWAL_WAIT = 5
_PLACEMENT_POLL = 0.1
_LOOK_KEEPS = 2
_HOSTS_PER_TRY = 20
_REFUSALS_PER_TRY = 3
_LOOK_EVERY = 0.05
# By then Nova shows a dead destination down: its service_down_time is 60 s.
_SHOWS_DOWN_WITHIN = 90


class EvacuationQueue:
    """Servers are placed one at a time, and then rebuild side by side.

    Nova's scheduler sees a server only once its destination has claimed it,
    so requests that are sent together all land on the same host.
    """

    def __init__(self) -> None:
        self._placing = asyncio.Lock()
        self._next_in_line = asyncio.Lock()
        self._flying: dict[str, tuple[str | None, float]] = {}
        self._unanswered: dict[str, float] = {}

    @property
    def unanswered_since(self) -> float | None:
        """When the last request was sent that no host has taken up."""
        latest = max(self._unanswered.values(), default=-math.inf)
        return latest if now() - latest < _SHOWS_DOWN_WITHIN else None

    def note(self, move: Move) -> None:
        self.forget(move)
        if move.outcome is Outcome.SENT:
            # It expires, since a halted recovery follows its moves no further.
            expires = now() + steps.STUCK_AFTER
            self._flying[move.server_id] = move.server_group, expires

    def note_unanswered(self, move: Move, sent_at: float) -> None:
        self.forget(move)
        self._unanswered[move.server_id] = sent_at

    def note_answered(self, move: Move) -> None:
        self._unanswered.pop(move.server_id, None)

    def forget(self, move: Move) -> None:
        """Let no other server wait for this one."""
        self._flying.pop(move.server_id, None)
        self.note_answered(move)

    @contextlib.asynccontextmanager
    async def turn(
        self,
        group: str | None,
        limit: int,
        look: Callable[[], Awaitable[Step]],
    ) -> AsyncIterator[Step]:
        """First come, first served; a group's members go one at a time.

        The next in line looks at its server while the one before it is placed.
        """
        while True:
            while group and group in self._groups():
                await asyncio.sleep(_LOOK_EVERY)
            async with self._next_in_line:
                step = await look()
                await self._placing.acquire()
            try:
                while len(self._groups()) >= limit:
                    await asyncio.sleep(_LOOK_EVERY)
                if not (group and group in self._groups()):
                    yield step
                    return
            finally:
                self._placing.release()

    def _groups(self) -> list[str | None]:
        """Return the group of each server in flight."""
        moment = now()
        return [g for g, expires in self._flying.values() if expires > moment]


@dataclasses.dataclass(eq=False)
class Evacuation:
    """Calls Nova for one server; `decision.steps` says what is next."""

    policy: Policy
    nova: NovaCalls
    fence: Fence
    queue: EvacuationQueue
    destinations: Destinations
    permit: Permit
    #: The permit of a command that rests on the proof.
    require_claim: Callable[[], None]
    #: `Recorder.save` and `Reserves.enlist`, for its incident.
    save: Callable[..., Awaitable[None]]
    enlist: Callable[..., Awaitable[bool]]
    move: Move

    def __post_init__(self) -> None:
        self._source = self.permit.host
        self._loop_time = self.policy.tracker.loop_time
        self._seen = Look(None, None, None)
        self._inspected: Server | None = None
        self._looked_at = self._routed_at = now()
        self._since: float | None = None
        self._named: str | None = None
        self._tried: set[str] = set()
        self._hosts_left = _HOSTS_PER_TRY
        self._refusals = 0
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
            self.permit.to_act()
            try:
                step = await self._look()
                if step.do not in (Do.FOLLOW, Do.PUT_BACK, Do.END):
                    return
                await self._carry_out(step)
            except NovaError:
                await asyncio.sleep(self._loop_time)

    async def _carry_out(self, step: Step) -> None:
        if step.do is Do.FOLLOW:
            await self._follow()
        elif step.do is Do.PUT_BACK:
            step = await self._put_back(step)
        elif step.do is not Do.END:
            step = await self._retry(step)
        if step.do is Do.END:
            move = steps.as_ended(self.move, self._seen, step, self._source)
            await self._record(move)

    async def _look(self) -> Step:
        nova, move = self.nova, self.move
        migration = await nova.last_evacuation(move.server_id, self._source)
        # The age of the migration matters least, and it can come slowly.
        self._looked_at = now()
        running = migration and migration.in_flight
        actions = None
        if not (running and steps.is_ours(move, migration)):
            actions = await nova.actions(move.server_id)
        server = await nova.server(move.server_id)
        if server and server.host == self._source:
            self._inspected = self._inspected or await nova.inspect(server)
            server = dataclasses.replace(
                server,
                boots_from_volume=self._inspected.boots_from_volume,
                refusal=self._inspected.refusal,
            )
        self._seen = Look(migration, actions, server)
        rules = steps.Rules(self._source, self.policy.tasks, nova.timeout)
        return steps.next_step(move, self._seen, self._waited(), rules)

    @property
    def _server(self) -> Server:
        assert self._seen.server is not None
        return self._seen.server

    def _waited(self) -> float:
        if self._since is None:
            self._since = now()
        return now() - self._since

    async def _take_turn(self) -> Step:
        if server := self._seen.server:
            if not self.destinations.any_ready(server):
                return await self._await_destination()
            await self._await_silent_hosts(server)
        limit = self.policy.tasks.evacuation_concurrency
        group = self.move.server_group
        async with self.queue.turn(group, limit, self._look) as step:
            if await self.fence.keep_confirmed(_RENEWAL_WAIT):
                if now() - self._looked_at > _LOOK_KEEPS:
                    step = await self._look()
                return await self._send() if step.do is Do.SEND else step
        await self.fence.keep_confirmed()
        return FOLLOW

    async def _await_silent_hosts(self, server: Server) -> None:
        text = (
            "waiting until a silent host reports or is down in Nova, so that "
            "Nova can check the disk"
        )
        while self.destinations.must_wait(server, self.queue.unanswered_since):
            if self.move.detail != text:
                await self._change(logging.WARNING, detail=text)
            # All that wait look on the full second, in order of priority.
            await asyncio.sleep(1.01 - now() % 1 - self.move.priority / 1000)

    async def _await_destination(self) -> Step:
        step = await self._look()
        if step.do is not Do.SEND:
            return step
        server, destinations = self._server, self.destinations
        if destinations.any_ready(server):
            return FOLLOW
        if found := destinations.obstacle(server):
            return steps.ending(found)
        if await self.enlist(destinations, server, since=now()):
            return FOLLOW
        if self.move.cause != "no_destination":
            await self._change(
                logging.ERROR,
                cause="no_destination",
                detail="waiting, since no other host that may take it is up "
                "and enabled",
            )
        # Look at the server again now and then: it may be deleted.
        deadline = self._looked_at + 6 * self._loop_time
        while now() < deadline and not destinations.any_ready(server):
            await asyncio.sleep(1)
        return FOLLOW

    async def _send(self) -> Step:
        server, destinations = self._server, self.destinations
        if not destinations.any_ready(server):
            return FOLLOW
        if gap := await self.fence.gap(server):
            return steps.ending(eligibility.unfenced(gap))
        if not destinations.any_ready(server, self._tried):
            self._tried.clear()
        unanswered = self.queue.unanswered_since
        route = destinations.route(server, self._tried, unanswered)
        if route is None:
            return FOLLOW
        self._named, self._routed_at = route.host, now()
        if route.host:
            self._tried.add(route.host)
        await self._record(steps.as_sent(self.move, self._seen, route.host))
        command = functools.partial(self.nova.command, self.require_claim)
        try:
            if steps.needs_reset(server, self._refusals > 0):
                await command(lambda nova: nova.reset_to_error(server.id))
            await command(
                lambda nova: nova.evacuate(server.id, route.host, route.shared)
            )
        except NovaRefused as error:
            return await self._on_refusal(error, server)
        except Interrupted as error:
            await self._queue_again(f"not sent, since {error}")
            raise
        finally:
            self._since = now()
        await self._await_placement(server.id)
        return FOLLOW

    async def _on_refusal(self, error: NovaRefused, sent: Server) -> Step:
        """Tell a server that has changed from a refusal that cannot pass."""
        self._refusals += 1
        server = await self.nova.server(sent.id)
        may_repeat = self._refusals <= _REFUSALS_PER_TRY
        if may_repeat and steps.has_changed(sent, server):
            return await self._queue_again(f"{error}; looking again")
        if error.status in (400, 409) and not (server and server.task_state):
            services = await self.nova.services()
            if any(s.host == sent.host and not s.up for s in services):
                return steps.ending(eligibility.refused(str(error)))
        return Step(Do.RETRY, str(error))

    async def _await_placement(self, server_id: str) -> None:
        sent_at = now()
        while self._waited() < _PLACEMENT_WAIT:
            await asyncio.sleep(min(_PLACEMENT_POLL + self._waited() / 10, 1))
            migration = await self.nova.last_evacuation(
                server_id, self._source
            )
            seen = migration or await self.nova.server(server_id)
            if not (seen and seen.unplaced):
                return
        self.queue.note_unanswered(self.move, sent_at)

    async def _follow(self) -> None:
        migration = self._seen.migration
        if migration and not migration.unplaced:
            self.queue.note_answered(self.move)
            host = migration.destination
            ours = steps.is_ours(self.move, migration)
            if ours and host and not self.destinations.is_up(host):
                self.queue.forget(self.move)
        sent = self.move.outcome is Outcome.SENT
        pause = min(0.5 + self._waited() / 10, 5) if sent else 0.5
        await asyncio.sleep(pause)

    async def _put_back(self, step: Step) -> Step:
        """It takes two looks that agree, lest its owner acted during one."""
        state, server_id = step.state, self.move.server_id
        if self._put_in == state:
            text = f"evacuated, but Nova did not make it {state}"
            return Step(Do.END, text, cause="state")
        if self.move.cause != "putting_back":
            await self._change(cause="putting_back", detail=step.text)
            return FOLLOW
        try:
            await self.nova.command(
                self.permit.to_act, lambda n: n.put_in_state(server_id, state)
            )
        except NovaRefused as error:
            LOG.warning("%s", error)
        self._put_in, self._since = state, None
        return FOLLOW

    async def _retry(self, failure: Step) -> Step:
        """A try is spent only when no other host is left to try at once."""
        server, any_ready = self._server, self.destinations.any_ready
        self._since = None
        # It is no longer in flight, and a reserve takes minutes to start.
        self.queue.forget(self.move)
        self._hosts_left -= 1
        another = self._hosts_left > 0 and any_ready(server, self._tried)
        named = self._named if another else None
        if text := steps.free_try(failure, any_ready(server), named):
            return await self._queue_again(text)
        wanted = steps.wants_reserve(failure, self._named, self.move.tries)
        if wanted and await self.enlist(
            self.destinations, server, since=self._routed_at, asker=self
        ):
            return await self._queue_again("no room; trying a reserve")
        since_off, tasks = now() - self.fence.since, self.policy.tasks
        step, delay = steps.spent_try(
            failure, self.move.tries, tasks, since_off
        )
        if step.do is Do.SEND:
            self._hosts_left, self._refusals = _HOSTS_PER_TRY, 0
            await self._queue_again(step.text, spend=True)
            await asyncio.sleep(delay)
        return step

    async def _queue_again(self, text: str, spend: bool = False) -> Step:
        tries = self.move.tries - (not spend)
        await self._change(
            logging.WARNING, outcome=Outcome.QUEUED, detail=text, tries=tries
        )
        return FOLLOW

    async def _change(self, level: int = logging.INFO, **changes: Any) -> None:
        await self._record(dataclasses.replace(self.move, **changes), level)

    async def _record(self, move: Move, level: int = logging.INFO) -> None:
        await self.save(move, level=level)
        self.move = move
        self.queue.note(move)
