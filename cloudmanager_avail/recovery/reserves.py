"""Bringing a reserve host into service when there is no room."""

import asyncio
import logging

from cloudmanager_avail.background import now
from cloudmanager_avail.errors import PowerError
from cloudmanager_avail.incident import MarkKind
from cloudmanager_avail.recovery.job import Job

_LOOK_EVERY = 0.5


class Reserves:
    """Shared by all recoveries, so that one shortage wakes one reserve."""

    def __init__(self) -> None:
        #: How many have been enlisted by this controller.
        self.enlisted = 0
        self._lock = asyncio.Lock()
        self._woken_for: set[tuple[Job, str | None]] = set()
        self._passed_over_until: dict[str, float] = {}

    async def enlist(
        self, job: Job, enlisted_before: int, server_id: str | None = None
    ) -> bool:
        """Return whether there is more room than at `enlisted_before`."""
        async with self._lock:
            for host in self._waiting(job):
                # A server that fits nowhere must not wake one after another.
                if (
                    self.enlisted > enlisted_before
                    or (job, server_id) in self._woken_for
                ):
                    break
                try:
                    await self._wake(job, host)
                except PowerError as error:
                    timeout = job.settings.reserve_timeout
                    self._passed_over_until[host] = now() + timeout
                    text = f"reserve {host} is passed over: {error}"
                    await job.note("reserve", text, logging.ERROR)
                else:
                    self.enlisted += 1
                    if server_id:
                        self._woken_for.add((job, server_id))
            return self.enlisted > enlisted_before

    def _waiting(self, job: Job) -> list[str]:
        """Return the unused reserves, those that already run first."""
        observer, marks = job.tools.observer, job.tools.ledger.marks
        found = []
        for host, tracked in observer.tracker.hosts.items():
            service, roster = tracked.service, observer.rosters.get(host)
            switched_off = not service.up and roster and not roster.total
            if (
                host in job.settings.reserve_hosts
                and (service.disabled_by_hand or switched_off)
                and not service.forced_down
                and not marks.by(MarkKind.ENLISTED, host)
                and not marks.by(MarkKind.MAINTENANCE, host)
                and self._passed_over_until.get(host, now()) <= now()
            ):
                found.append((not service.up, host))
        return [host for _, host in sorted(found)]

    async def _wake(self, job: Job, host: str) -> None:
        await job.note("reserve", f"no room: waking reserve {host}")
        timeout = job.settings.reserve_timeout
        deadline = now() + timeout
        if not job.service(host).up:
            await job.switch(host).turn(True, job.permit)
        while not job.service(host).up:
            if now() > deadline:
                raise PowerError(f"not up in Nova after {timeout:g} s")
            await asyncio.sleep(_LOOK_EVERY)
        await job.note("reserve", f"reserve {host} is up: enabling it")
        await job.command(job.nova.enable, job.service(host))
        await job.tools.ledger.change_mark(host, None, MarkKind.ENLISTED)
        await job.tools.observer.poll()
