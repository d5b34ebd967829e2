"""Bringing a reserve host into service when there is no room."""

import asyncio
import logging
import weakref

from cloudmanager_avail.common.background import now
from cloudmanager_avail.compute.listing import servers_on
from cloudmanager_avail.compute.nova import Nova
from cloudmanager_avail.db.recorder import Note
from cloudmanager_avail.decision import destinations
from cloudmanager_avail.errors import PowerError
from cloudmanager_avail.fencing.permits import Means, Permit
from cloudmanager_avail.model.cloud import Server, Service
from cloudmanager_avail.model.flags import FlagKind
from cloudmanager_avail.observation.census import Census

_LOOK_EVERY = 0.5
_STARTS_WITHIN = 900


class Reserves:
    """Shared by all recoveries, so that one shortage wakes one reserve."""

    def __init__(self, means: Means) -> None:
        self._observer, self._journal = means.observer, means.journal
        self._nova, self._patrol = means.nova, means.patrol
        #: Those that this controller has put into service, and when.
        self._enlisted: list[tuple[Service, float]] = []
        self._waking: dict[str, asyncio.Event] = {}
        self._woken_by: weakref.WeakSet[object] = weakref.WeakSet()
        self._passed_over_until: dict[str, float] = {}

    async def enlist(
        self,
        permit: Permit,
        note: Note,
        choice: destinations.Destinations,
        server: Server,
        since: float,
        asker: object = None,
    ) -> bool:
        """Return whether one that may take the server has come since then.

        An `asker` wakes one at most: its server may fit nowhere.
        """
        while not choice.suitable(
            server, (s for s, at in self._enlisted if at >= since)
        ):
            waiting = choice.suitable(server, self._waiting(permit.host))
            hosts = [each.host for each in waiting]
            if not hosts or (asker and asker in self._woken_by):
                return False
            if others := [self._waking[h] for h in hosts if h in self._waking]:
                await others[0].wait()
            elif await self._wake(permit, note, hosts[0], "no room") and asker:
                self._woken_by.add(asker)
        return True

    async def enlist_ahead(
        self, permit: Permit, note: Note, source: Service
    ) -> None:
        """A reserve takes minutes to start, so do not wait for a failure."""
        if self._waking or not self._waiting(source.host):
            return
        services, flags = self._services(), self._journal.flags

        def needed(nova: Nova) -> list[str]:
            census = Census(nova, self._observer.policy)
            census.add(source, servers_on(nova, source.host))
            forecast = census.forecast(services, flags)
            return forecast.reserves_for(
                source.host, census.demands[source.host]
            )

        hosts = await self._nova.optional("capacity", needed, self._nova.api)
        if not hosts:
            return
        aggregates = await self._nova.aggregates() or {}
        waiting = {each.host: each for each in self._waiting(source.host)}
        # The most alike is likeliest to pass filters that are not modelled.
        best = min(
            (waiting[host] for host in hosts if host in waiting),
            key=lambda each: destinations.distance(each, source, aggregates),
            default=None,
        )
        if best and not self._waking:
            await self._wake(
                permit, note, best.host, "the room will not suffice"
            )

    def _services(self) -> list[Service]:
        return [each.service for each in self._observer.tracker.hosts.values()]

    def _waiting(self, source: str) -> list[Service]:
        """Return that host's reserves, with those that are being woken."""
        observer, services = self._observer, self._services()
        policy, flags = observer.policy, self._journal.flags
        waiting = {
            each.host
            for each in destinations.reserves(services, policy, flags)
            if each.disabled_by_hand or observer.is_empty(each.host)
            if self._passed_over_until.get(each.host, now()) <= now()
        }.union(self._waking)
        return [
            each
            for each in services
            if each.host in waiting and policy.serves(each.host, source)
        ]

    async def _wake(
        self, permit: Permit, note: Note, host: str, why: str
    ) -> bool:
        self._waking[host] = asyncio.Event()
        try:
            await note("reserve", f"{why}: waking reserve {host}")
            service = await self._start(host, permit)
            await note("reserve", f"reserve {host} is up: enabling it")
            await self._nova.command(
                permit.to_act, lambda n: n.enable(service)
            )
            await self._journal.change_flag(host, None, FlagKind.ENLISTED)
            await self._observer.poll()
            self._enlisted.append((service, now()))
        except PowerError as error:
            self._passed_over_until[host] = now() + _STARTS_WITHIN
            text = f"reserve {host} is passed over: {error}"
            await note("reserve", text, logging.ERROR)
            return False
        finally:
            self._waking.pop(host).set()
        return True

    async def _start(self, host: str, permit: Permit) -> Service:
        tracker, deadline = self._observer.tracker, now() + _STARTS_WITHIN
        if host not in tracker.up:
            async with self._patrol.commands:
                await self._patrol.switch(host).turn(True, permit.to_act)
        while host not in tracker.up:
            if now() > deadline:
                raise PowerError(f"not up in Nova after {_STARTS_WITHIN} s")
            await asyncio.sleep(_LOOK_EVERY)
        return tracker.hosts[host].service
