"""Bringing a reserve host into service when there is no room."""

import asyncio
import logging
import weakref
from collections.abc import Callable

from cloudmanager_avail.common.background import now
from cloudmanager_avail.compute.calls import NovaCalls
from cloudmanager_avail.compute.listing import servers_on
from cloudmanager_avail.compute.nova import Nova
from cloudmanager_avail.db.leader import LeaderJournal
from cloudmanager_avail.db.recorder import Recorder
from cloudmanager_avail.decision import placement
from cloudmanager_avail.decision.protection import is_waiting_reserve
from cloudmanager_avail.errors import PowerError
from cloudmanager_avail.model.cloud import Service
from cloudmanager_avail.model.flags import FlagKind
from cloudmanager_avail.observation.census import Census
from cloudmanager_avail.observation.observer import Observer
from cloudmanager_avail.power.switch import Switch

_LOOK_EVERY = 0.5


class Reserves:
    """Shared by all recoveries, so that one shortage wakes one reserve."""

    def __init__(
        self,
        observer: Observer,
        journal: LeaderJournal,
        nova: NovaCalls,
        switch_of: Callable[[str], Switch],
    ) -> None:
        #: Those that this controller has put into service, in order.
        self.enlisted: list[Service] = []
        self._observer = observer
        self._journal = journal
        self._nova = nova
        self._switch_of = switch_of
        self._waking: dict[str, asyncio.Event] = {}
        self._woken_by: weakref.WeakSet[object] = weakref.WeakSet()
        self._passed_over_until: dict[str, float] = {}

    async def enlist(
        self,
        recorder: Recorder,
        suitable: Callable[[list[Service]], list[Service]],
        known: int,
        asker: object | None,
    ) -> bool:
        """Return whether a suitable one came after the first `known`.

        `suitable` picks those that may take the server, the likeliest first.
        An `asker` wakes one at most: its server may fit nowhere.
        """
        while not suitable(self.enlisted[known:]):
            hosts = [
                each.host for each in suitable(self._waiting(recorder.host))
            ]
            if not hosts or (asker and asker in self._woken_by):
                return False
            if others := [self._waking[h] for h in hosts if h in self._waking]:
                await others[0].wait()
                continue
            if await self._wake(recorder, hosts[0], "no room") and asker:
                self._woken_by.add(asker)
        return True

    async def enlist_ahead(self, recorder: Recorder, source: Service) -> None:
        """A reserve takes minutes to start, so do not wait for a failure."""
        observer, flags = self._observer, self._journal.flags
        services = [each.service for each in observer.tracker.hosts.values()]

        def needed(nova: Nova) -> list[str]:
            census = Census(nova, observer.policy)
            census.add(source, servers_on(nova, source.host))
            forecast = census.forecast(services, flags)
            return forecast.reserves_for(
                source.host, census.demands[source.host]
            )

        if self._waking or not self._waiting(source.host):
            return
        if not (hosts := await self._nova.optional("capacity", needed)):
            return
        aggregates = await self._nova.aggregates() or {}
        waiting = {each.host: each for each in self._waiting(source.host)}
        # The most alike is likeliest to pass filters that are not modelled.
        best = min(
            (waiting[host] for host in hosts if host in waiting),
            key=lambda each: placement.distance(each, source, aggregates),
            default=None,
        )
        if best and not self._waking:
            await self._wake(recorder, best.host, "the room will not suffice")

    def _waiting(self, source: str) -> list[Service]:
        observer, flags = self._observer, self._journal.flags
        reserves = observer.policy.tasks.reserve_hosts
        return [
            tracked.service
            for host, tracked in observer.tracker.hosts.items()
            if observer.policy.serves(host, source)
            if host in self._waking
            or (
                is_waiting_reserve(
                    tracked.service, reserves, flags, observer.is_empty(host)
                )
                and not flags.by(FlagKind.MAINTENANCE, host)
                and self._passed_over_until.get(host, now()) <= now()
            )
        ]

    async def _wake(self, recorder: Recorder, host: str, why: str) -> bool:
        self._waking[host] = asyncio.Event()
        try:
            await recorder.note("reserve", f"{why}: waking reserve {host}")
            return await self._put_in_service(recorder, host)
        finally:
            self._waking.pop(host).set()

    async def _put_in_service(self, recorder: Recorder, host: str) -> bool:
        timeout = self._observer.policy.tasks.reserve_timeout
        try:
            service = await self._start(host, recorder.permit, timeout)
        except PowerError as error:
            self._passed_over_until[host] = now() + timeout
            text = f"reserve {host} is passed over: {error}"
            await recorder.note("reserve", text, logging.ERROR)
            return False
        await recorder.note("reserve", f"reserve {host} is up: enabling it")
        await self._nova.command(recorder.permit, lambda n: n.enable(service))
        await self._journal.change_flag(host, None, FlagKind.ENLISTED)
        await self._observer.poll()
        self.enlisted.append(service)
        return True

    async def _start(
        self, host: str, permit: Callable[[], None], timeout: float
    ) -> Service:
        tracker, deadline = self._observer.tracker, now() + timeout
        if host not in tracker.up:
            await self._switch_of(host).turn(True, permit)
        while host not in tracker.up:
            if now() > deadline:
                raise PowerError(f"not up in Nova after {timeout:g} s")
            await asyncio.sleep(_LOOK_EVERY)
        return tracker.hosts[host].service
