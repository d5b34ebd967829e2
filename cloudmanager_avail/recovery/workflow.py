"""One host's recovery, from top to bottom. It can start again at any point."""

import asyncio
import contextlib
import logging
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from cloudmanager_avail.common.background import now, together
from cloudmanager_avail.compute.calls import NovaCalls
from cloudmanager_avail.db.leader import LeaderJournal
from cloudmanager_avail.db.recorder import Interrupted, Recorder
from cloudmanager_avail.decision import entries
from cloudmanager_avail.decision.destinations import Destinations
from cloudmanager_avail.decision.guard import Action, Guard
from cloudmanager_avail.errors import Error, NovaError
from cloudmanager_avail.fencing.fence import Fence, FenceLost
from cloudmanager_avail.fencing.fences import Fences
from cloudmanager_avail.model.cloud import Server, Service
from cloudmanager_avail.model.incident import Incident, State
from cloudmanager_avail.model.move import Move, Outcome, requests_warning
from cloudmanager_avail.model.proof import UNFENCED
from cloudmanager_avail.observation.observer import Observer
from cloudmanager_avail.power.switch import Switch
from cloudmanager_avail.recovery import unfenced
from cloudmanager_avail.recovery.evacuation import Evacuation
from cloudmanager_avail.recovery.head_start import HeadStart, give_way
from cloudmanager_avail.recovery.planning import Todo, plan
from cloudmanager_avail.recovery.queue import EvacuationQueue
from cloudmanager_avail.recovery.reserves import Reserves

_MEMBERSHIP_WITHIN = 5


class CalledOff(Interrupted):
    """The guard has changed its mind before the power-off."""


@dataclass
class Workflow:
    """Holds what all recoveries share, and gives each step its part."""

    observer: Observer
    journal: LeaderJournal
    nova: NovaCalls
    switch_of: Callable[[str], Switch]
    fences: Fences
    guard: Guard
    #: Has the check and the guard look at all that is known now.
    review: Callable[[], Awaitable[None]]

    def __post_init__(self) -> None:
        self.queue = EvacuationQueue()
        self._finishing: dict[str, asyncio.Task[None]] = {}
        self.reserves = Reserves(
            self.observer, self.journal, self.nova, self.switch_of
        )

    async def recover(self, recorder: Recorder) -> None:
        host, nova, policy = recorder.host, self.nova, self.observer.policy
        fence = self.fences.of(recorder)
        head_start = HeadStart(nova, recorder)
        try:
            # The decision that started us may be older than the incident.
            await self.review()
            if self._resumes(recorder.incident):
                if recorder.incident.cause == UNFENCED:
                    await unfenced.queue_again(nova, recorder, fence)
                await fence.keep_confirmed()
            else:
                self._require_guard(host)
                await wait_for_crash_dump(
                    policy.tasks.power_off_delay, recorder
                )
                servers = await self._look_once_more(recorder)
                shared_disks = self.observer.policy.tasks.shared_disk_hosts
                head_start.begin(servers, shared_disks)
                await fence.prove(lambda: self._require_guard(host))
            source = await self._service(host)
            await take_out_of_service(source, nova, recorder, fence)
            await wait_for_locks(policy.tasks.evacuation_delay, recorder)
            # No sooner: a second fence may never be proved.
            self._stop_finishing(host)
            first = await head_start.take()
            await together(
                self._evacuate_all(first, source, recorder, fence),
                self.reserves.enlist_ahead(recorder, source),
            )
        except FenceLost:
            self._stop_finishing(host)
            # Apart, since a host that is on again may have to be cut again.
            work = asyncio.create_task(self._finish_sent(recorder, fence))
            self._finishing[host] = work
            raise
        finally:
            head_start.close()
            fence.close()
        await conclude(recorder)

    def _stop_finishing(self, host: str) -> None:
        if finishing := self._finishing.pop(host, None):
            finishing.cancel()

    def _resumes(self, incident: Incident) -> bool:
        """The guard judges only down hosts; a blocklisted one may be up."""
        return self.guard.action(incident.host) is Action.RESUME or bool(
            incident.blocklisted and incident.moving
        )

    def _require_guard(self, host: str) -> None:
        if self.guard.action(host) is not Action.RECOVER:
            raise CalledOff

    async def _look_once_more(self, recorder: Recorder) -> list[Server]:
        """Raise unless Nova, the check and the orders still agree."""
        observer, host = self.observer, recorder.host
        looked, listed = await together(
            observer.checker.look_again(host), self._look_at_nova(host)
        )
        # It may have moved to another segment a moment ago.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_MEMBERSHIP_WITHIN):
                await observer.membership.ask()
        await self.journal.refresh()
        await self.review()
        self._require_guard(host)
        decision = self.guard.decisions[host]
        if not looked:
            text = "not powered off: the check driver took no last look"
            await recorder.note("guard", text, logging.ERROR, detail=text)
            raise Interrupted(text)
        if recorder.incident.state is State.WAITING:
            text = "trying to fence it again"
            await recorder.note("fencing", text, logging.DEBUG)
        else:
            verdict, policy = observer.verdicts[host], observer.policy
            await recorder.write(
                entries.of_verdict(host, verdict, policy, now(), True)
            )
            text = decision.text
            await recorder.enter(State.FENCING, "", text, logging.WARNING)
        return list(listed)

    async def _look_at_nova(self, host: str) -> list[Server]:
        await self._service(host)
        return await self.observer.list_servers(host)

    async def _service(self, host: str) -> Service:
        if not await self.observer.poll():
            raise NovaError("Nova does not list its services")
        if tracked := self.observer.tracker.hosts.get(host):
            return tracked.service
        raise NovaError(f"Nova no longer lists {host}")

    async def _evacuate_all(
        self, first: Todo, source: Service, recorder: Recorder, fence: Fence
    ) -> None:
        shared_disks = self.observer.policy.tasks.shared_disk_hosts
        evacuation = await self._evacuator(source, recorder, fence)
        ahead = {move.server_id: evacuation(move, s) for move, s in first}

        async def the_rest() -> None:
            await give_way(ahead.values())
            # Until a listing shows no server that is unaccounted for.
            while todo := [
                (move, server)
                for move, server in await plan(
                    shared_disks, self.nova, recorder
                )
                if move.server_id not in ahead
            ]:
                await together(*(evacuation(*each).run() for each in todo))

        await together(*map(Evacuation.run, ahead.values()), the_rest())

    async def _finish_sent(self, recorder: Recorder, fence: Fence) -> None:
        """Those that Nova is already moving still need their state back."""
        source = self.observer.tracker.hosts.get(recorder.host)
        with contextlib.suppress(Error):
            if source and recorder.incident.forced_down:
                make = await self._evacuator(source.service, recorder, fence)
                each = [make(move, None) for move in await recorder.moves()]
                await together(*map(Evacuation.finish, each))

    async def _evacuator(
        self, source: Service, recorder: Recorder, fence: Fence
    ) -> Callable[[Move, Server | None], Evacuation]:
        tracker, policy = self.observer.tracker, self.observer.policy
        groups, aggregates = (
            policy.tasks.shared_disk_hosts,
            self.nova.aggregates(),
        )
        destinations = Destinations(
            tracker, source, groups, await aggregates or {}
        )
        nova, rest = self.nova, (self.queue, destinations, self.reserves)
        return lambda move, server: Evacuation(
            move, server, policy, nova, recorder, fence, *rest
        )


async def wait_for_crash_dump(delay: float, recorder: Recorder) -> None:
    incident = recorder.incident
    begun = incident.state in (State.FENCING, State.WAITING)
    if delay and not begun and not incident.confirmed_off_by:
        await recorder.note("guard", f"waiting {delay:g} s, for a crash dump")
        await asyncio.sleep(delay)


async def take_out_of_service(
    service: Service, nova: NovaCalls, recorder: Recorder, fence: Fence
) -> None:
    """Force down first: disabling a dead service that looks up blocks."""
    permit, reason = fence.permit, recorder.incident.disable_reason
    if not service.forced_down:
        await recorder.note(
            "nova", "forcing it down in Nova", forced_down=True
        )
        await nova.command(permit, lambda api: api.force_down(service))
    if not service.disabled_by_hand:
        await recorder.note("nova", "disabling it in Nova", disabled=True)
        await nova.command(permit, lambda api: api.disable(service, reason))


async def wait_for_locks(delay: float, recorder: Recorder) -> None:
    if delay and not await recorder.moves():
        text = f"waiting {delay:g} s, for its locks to expire"
        await recorder.note("guard", text)
        await asyncio.sleep(delay)


async def conclude(recorder: Recorder) -> None:
    moves = await recorder.moves()
    await unfenced.wait_if_any(moves, recorder)
    counts = Counter(move.outcome for move in moves)
    totals = ", ".join(f"{counts[o]} {o}" for o in Outcome if counts[o])
    told = [f"recovery ended: {totals or 'no servers'}"]
    if warning := requests_warning(recorder.host, moves):
        told.append(warning)
    if counts[Outcome.LEFT] or counts[Outcome.FAILED]:
        told.append(f"See `incident show {recorder.incident.id}`")
        state, cause, level = State.INCOMPLETE, "servers_down", logging.ERROR
    else:
        told.append("Once it is repaired and on, run `host restore`")
        level = logging.WARNING if warning else logging.INFO
        state, cause = State.RECOVERED, ""
    await recorder.enter(state, cause, ". ".join(told), level)
