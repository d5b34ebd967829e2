"""A forecast of capacity now and then, for the metrics."""

import asyncio
import logging
from collections import Counter

from cloudmanager_avail.common.background import call, now
from cloudmanager_avail.common.log import Fault
from cloudmanager_avail.compute.listing import servers_on
from cloudmanager_avail.compute.nova import Nova
from cloudmanager_avail.controller.controller import Controller
from cloudmanager_avail.decision.forecast import totals, worst
from cloudmanager_avail.errors import NovaError
from cloudmanager_avail.model.capacity import Outlook
from cloudmanager_avail.observation.census import Census

LOG = logging.getLogger(__name__)
# The first forecast waits, since a controller may start in an outage.
_FIRST_AFTER = 300


class CapacityWatch:
    """It lists one host at a time, and gives way to every down host."""

    def __init__(
        self, controller: Controller, nova: Nova, every: float
    ) -> None:
        #: By segment and outlook, the hosts whose worst outlook that is.
        self.hosts: Counter[tuple[str, Outlook]] = Counter()
        self.made_at: float | None = None
        self._controller, self._nova, self._every = controller, nova, every

    async def run(self) -> None:
        fault = Fault(LOG, "The forecast of capacity")
        await asyncio.sleep(min(self._every, _FIRST_AFTER))
        while self._every:
            if self._controller.journal.leading:
                with fault.catching(foreseen=NovaError):
                    self.hosts, self.made_at = await self._forecast(), now()
            else:
                self.hosts, self.made_at = Counter(), None
            failed = fault.cause or self.made_at is None
            await asyncio.sleep(
                min(self._every, _FIRST_AFTER) if failed else self._every
            )

    async def _forecast(self) -> Counter[tuple[str, Outlook]]:
        observer, nova = self._controller.observer, self._nova
        policy = observer.policy
        census = await call(Census, nova, policy)
        for tracked in list(observer.tracker.hosts.values()):
            while observer.is_behind or self._controller.supervisor.busy:
                await asyncio.sleep(policy.tracker.loop_time)
            began, service = now(), tracked.service
            census.add(service, await call(servers_on, nova, service.host))
            await asyncio.sleep(now() - began)
        services = [each.service for each in observer.tracker.hosts.values()]
        up, flags = observer.tracker.up, self._controller.journal.flags

        def judge() -> Counter[tuple[str, Outlook]]:
            forecast = census.forecast(services, flags)
            return Counter(
                (
                    policy.segment(host).name,
                    worst(totals(forecast.of({host}, own))),
                )
                for host, own in census.demands.items()
                if host in up
            )

        return await call(judge)
