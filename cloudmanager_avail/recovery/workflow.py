"""One host's recovery, from top to bottom. It can start again at any point."""

import asyncio
import contextlib
import functools
import logging
from collections.abc import Callable
from dataclasses import replace

from cloudmanager_avail.common.background import now, together
from cloudmanager_avail.common.text import counted
from cloudmanager_avail.db.recorder import Recorder
from cloudmanager_avail.decision import eligibility, entries
from cloudmanager_avail.decision.case import rival_text
from cloudmanager_avail.decision.destinations import Destinations
from cloudmanager_avail.decision.guard import Action
from cloudmanager_avail.errors import Error, NovaError
from cloudmanager_avail.fencing.fence import Fence
from cloudmanager_avail.fencing.methods import Disproved
from cloudmanager_avail.fencing.permits import Interrupted, Means, Permit
from cloudmanager_avail.model.cloud import Server, Service
from cloudmanager_avail.model.hosts import HostGroups
from cloudmanager_avail.model.incident import Incident, State
from cloudmanager_avail.model.move import Move, Outcome
from cloudmanager_avail.model.proof import UNFENCED
from cloudmanager_avail.recovery.evacuation import Evacuation, EvacuationQueue
from cloudmanager_avail.recovery.reserves import Reserves
from cloudmanager_avail.recovery.verification import Verifier

_MEMBERSHIP_WITHIN = 5
_LONGEST_CLAIM = 5
# A draft that is slower may be waiting for a hung cell.
_WORTH_WAITING = 1
_GIVE_WAY_FOR = 2
_LOOK_EVERY = 0.05


class Workflow:
    """One run of one recovery."""

    def __init__(
        self,
        incident: Incident,
        means: Means,
        reserves: Reserves,
        queue: EvacuationQueue,
    ) -> None:
        self._means, self._reserves, self._queue = means, reserves, queue
        self._host = incident.host
        self._observer, self._nova = means.observer, means.nova
        self._recorder = Recorder(means.journal, incident)
        self._permit = Permit(means, incident)
        self._fence = Fence(means, self._permit, self._recorder)

    async def recover(self, claimed: Callable[[], None]) -> None:
        """`claimed` is told just before the servers are evacuated."""
        permit, note = self._permit, self._recorder.note
        draft = None
        try:
            # The decision that started us may be older than the incident.
            await self._means.review()
            incident = permit.incident
            takes_over = bool(incident.approved_by) and self._has_rival()
            resumes = self._means.guard.action(self._host) is Action.RESUME
            # The guard judges only down hosts; a blocklisted one may be up.
            if resumes or (incident.blocklisted and incident.moving):
                await self._queue_unfenced_again()
                await self._fence.keep_confirmed()
            elif incident.must_go_on:
                raise Interrupted("it cannot be resumed just now")
            else:
                servers = await self._look_once_more()
                draft = asyncio.create_task(self._draft(servers))
                await self._fence.prove()
            source = await self._claim(takes_over)
            claimed()
            groups = self._observer.policy.tasks.shared_disk_hosts
            await together(
                self._evacuate_all(await self._take_first(draft), source),
                self._reserves.enlist_ahead(permit, note, source),
            )
            # A reserve tells where its disks are only once it has booted.
            if groups != self._observer.policy.tasks.shared_disk_hosts:
                await self._try_local_disks_again(source)
        finally:
            if draft:
                draft.cancel()
            self._fence.close()
        await self._end()

    async def finish_sent(self) -> None:
        """After the proof is lost, those under way need their state back."""
        source = self._observer.tracker.hosts.get(self._host)
        with contextlib.suppress(Error):
            if source and self._permit.incident.forced_down:
                make = await self._evacuator(source.service)
                moves = await self._recorder.moves()
                await together(*(make(move).finish() for move in moves))

    async def _queue_unfenced_again(self) -> None:
        """Raise unless something has changed for those that a proof left."""
        if self._permit.incident.cause != UNFENCED:
            return
        left = [m for m in await self._recorder.moves() if m.cause == UNFENCED]
        servers = []
        for move in left:
            server = await self._nova.server(move.server_id)
            if server and server.host == self._host:
                servers.append(await self._nova.inspect(server))
        all_stay = left and len(servers) == len(left)
        if all_stay and not await self._fence.covers_more(servers):
            raise Interrupted("no proof covers the servers that are left")
        await self._recorder.save(*(move.queued_again() for move in left))

    async def _look_once_more(self) -> list[Server]:
        """Raise unless Nova, the check and the orders still agree."""
        observer, recorder, host = self._observer, self._recorder, self._host
        self._permit.to_cut()
        looked, servers = await together(
            observer.checker.look_again(host), self._look_at_nova()
        )
        # It may have moved to another segment a moment ago.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_MEMBERSHIP_WITHIN):
                await observer.membership.ask()
        await self._means.journal.refresh()
        await self._means.review()
        self._permit.to_cut()
        if not looked:
            text = "not powered off: the check driver took no last look"
            await recorder.note("guard", text, logging.ERROR, detail=text)
            raise Interrupted(text)
        if self._permit.incident.state is State.WAITING:
            text = "trying to fence it again"
            await recorder.note("fencing", text, logging.DEBUG)
        else:
            text = self._means.guard.decisions[host].text
            verdict, policy = observer.verdicts[host], observer.policy
            entry = entries.of_verdict(host, verdict, policy, now(), True)
            await recorder.write(entry)
            await recorder.enter(State.FENCING, "", text, logging.WARNING)
        return list(servers)

    async def _look_at_nova(self) -> list[Server]:
        await self._service()
        async with self._means.last_listings:
            return await self._observer.list_servers(self._host)

    async def _service(self) -> Service:
        if not await self._observer.poll():
            raise NovaError("Nova does not list its services")
        if tracked := self._observer.tracker.hosts.get(self._host):
            return tracked.service
        raise NovaError(f"Nova no longer lists {self._host}")

    async def _claim(self, takes_over: bool) -> Service:
        """Take it out of service, unless another controller has done so.

        Controllers with separate journals share only Nova. Each writes its
        own reason there, and the one whose reason stays goes on.
        """
        began, service = now(), await self._service()
        free = takes_over or not self._has_rival()
        if free and await self._take_out_of_service(service):
            # One that looked before we wrote needs as long as we did.
            await asyncio.sleep(min(now() - began, _LONGEST_CLAIM))
            service = await self._service()
        if self._has_rival():
            error = Disproved(f"standing down: {rival_text(service)}", "rival")
            await self._fence.give_up(error, forced_down=False, disabled=False)
        return service

    def _has_rival(self) -> bool:
        tracked = self._observer.tracker.hosts.get(self._host)
        incident = self._permit.incident
        return tracked is not None and incident.has_rival(tracked.service)

    def _require_claim(self) -> None:
        self._fence.require_proof()
        if self._has_rival():
            raise Interrupted("another controller has taken the host")

    async def _take_out_of_service(self, service: Service) -> bool:
        """Return whether it was disabled just now."""
        incident, note = self._permit.incident, self._recorder.note
        command, permit = self._nova.command, self._fence.require_proof
        reason = incident.disable_reason
        # First, since disabling a dead service that looks up blocks.
        if not service.forced_down:
            await note("nova", "forcing it down in Nova", forced_down=True)
            await command(permit, lambda nova: nova.force_down(service))
        if service.disabled_by_hand and not incident.has_rival(service):
            return False
        await note("nova", "disabling it in Nova", disabled=True)
        await command(permit, lambda nova: nova.disable(service, reason))
        return True

    async def _draft(self, servers: list[Server]) -> list[Move]:
        """Return a first move for each server. This only reads."""
        groups, *moves = await together(
            self._nova.server_groups(), *map(self._first_move, servers)
        )
        group_of = (groups or {}).get
        return [replace(m, server_group=group_of(m.server_id)) for m in moves]

    async def _first_move(self, server: Server) -> Move:
        tasks = self._observer.policy.tasks
        found = eligibility.obstacle(server, tasks)
        if found is eligibility.LOCAL_DISK:
            # Its root device may be a volume after all.
            try:
                inspected = await self._nova.inspect(server)
                found = eligibility.obstacle(inspected, tasks)
            except NovaError:
                found = None
        crash = self._means.journal.crashes.get(server.id)
        return eligibility.first_move(server, found, crash)

    async def _take_first(
        self, draft: asyncio.Task[list[Move]] | None
    ) -> list[Move]:
        """Drafted while the power went off, it need not wait for a listing.

        This decides only who goes first. That server is read afresh before
        it is sent, like any other, and the listing accounts for the rest.
        """
        # In a recovery that was begun before, the journal has the order.
        if draft is None or await self._recorder.moves():
            return []
        await asyncio.wait([draft], timeout=_WORTH_WAITING)
        drafted = draft.result() if draft.done() else []
        queued = [move for move in drafted if not move.ended]
        queued.sort(key=lambda move: (-move.priority, move.name))
        await self._recorder.save(*queued[:1], level=logging.DEBUG)
        return queued[:1]

    async def _evacuate_all(self, first: list[Move], source: Service) -> None:
        make = await self._evacuator(source)
        ahead = {move.server_id: make(move) for move in first}

        async def see_through(evacuation: Evacuation) -> None:
            await evacuation.run()
            verifier.add(evacuation.move)

        async def the_rest() -> None:
            # A listing is dear, and would slow Nova's answers about the first.
            deadline = now() + _GIVE_WAY_FOR
            for each in ahead.values():
                while each.move.outcome is Outcome.QUEUED and now() < deadline:
                    await asyncio.sleep(_LOOK_EVERY)
            # Until a listing shows no server that is unaccounted for.
            while todo := [
                m for m in await self._plan() if m.server_id not in ahead
            ]:
                await together(*map(see_through, map(make, todo)))

        async with Verifier(self._means, self._recorder) as verifier:
            await together(*map(see_through, ahead.values()), the_rest())

    async def _try_local_disks_again(self, source: Service) -> None:
        moves, cause = (
            await self._recorder.moves(),
            eligibility.LOCAL_DISK.cause,
        )
        if left := [m.queued_again() for m in moves if m.cause == cause]:
            await self._recorder.save(*left, level=logging.DEBUG)
            await self._evacuate_all([], source)

    async def _plan(self) -> list[Move]:
        """List the host, journal each new move, and return the open ones."""
        recorder = self._recorder
        known = {move.server_id for move in await recorder.moves()}
        servers = await self._nova.servers(self._host)
        if new := {each.id: each for each in servers if each.id not in known}:
            moves = await self._draft(list(new.values()))
            await recorder.save(*(move for move in moves if move.ended))
            queued = (move for move in moves if not move.ended)
            await recorder.save(*queued, level=logging.DEBUG)
        return [move for move in await recorder.moves() if not move.ended]

    async def _evacuator(
        self, source: Service
    ) -> Callable[[Move], Evacuation]:
        tracker, policy = self._observer.tracker, self._observer.policy
        aggregates = await self._nova.aggregates() or {}
        permit, note = self._permit, self._recorder.note

        def disks() -> HostGroups:
            return self._observer.policy.tasks.shared_disk_hosts

        return functools.partial(
            Evacuation,
            policy,
            self._nova,
            self._fence,
            self._queue,
            Destinations(tracker, source, disks, aggregates),
            permit,
            self._require_claim,
            self._recorder.save,
            functools.partial(self._reserves.enlist, permit, note),
        )

    async def _end(self) -> None:
        """Servers that the proof does not cover wait for a wider one."""
        recorder = self._recorder
        moves, incident = await recorder.moves(), self._permit.incident
        if count := sum(move.cause == UNFENCED for move in moves):
            text = (
                f"the {incident.proof} does not cover "
                f"{counted(count, 'server')}; see "
                f"`incident show {incident.id}`. Trying again; if you know "
                f"that it is off, `incident confirm-off {incident.id}`"
            )
            await recorder.enter(State.WAITING, UNFENCED, text, logging.ERROR)
            raise Interrupted(text)
        await recorder.write(entries.of_ending(incident, moves))
