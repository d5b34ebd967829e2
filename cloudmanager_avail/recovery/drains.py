"""Live-migrating servers off a host, and back. Any leader carries on with it.

Servers go one at a time, as nova-compute sends them by default. So the
scheduler sees each member of a group in its new place before the next.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import Sequence

from cloudmanager_avail.common.background import call, now
from cloudmanager_avail.common.log import Fault
from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.db.rows import utc_now
from cloudmanager_avail.decision import drains, eligibility
from cloudmanager_avail.decision.destinations import Destinations
from cloudmanager_avail.errors import (
    Error,
    JournalError,
    NotLeader,
    NovaError,
    NovaRefused,
)
from cloudmanager_avail.fencing.permits import Means
from cloudmanager_avail.model.cloud import DRAINED, Server, Service
from cloudmanager_avail.model.move import Outcome
from cloudmanager_avail.model.records import Drain, Transfer, timestamp

LOG = logging.getLogger(__name__)
_LOOK_EVERY = 1
_HOSTS_PER_SERVER = 20
_AFTER_A_STOP = 300


class Drains:
    def __init__(self, means: Means) -> None:
        #: By host, those that run here.
        self.running: dict[str, Drain] = {}
        #: How many servers have met each Outcome.
        self.outcomes = Counter[str]()
        self._means = means

    async def run(self) -> None:
        journal, seen = self._means.journal, None
        fault = Fault(LOG, "Reading the drains")
        async with asyncio.TaskGroup() as group:
            while True:
                await asyncio.sleep(_LOOK_EVERY)
                news = journal.epoch, journal.revision, set(self.running)
                sees_nova = self._means.observer.sees_nova
                if journal.leading and sees_nova and news != seen:
                    with fault.catching(foreseen=Error):
                        await self._take_in(group)
                        seen = *news[:2], set(self.running)

    async def _take_in(self, group: asyncio.TaskGroup) -> None:
        # One that ends during the read must not be begun again.
        known = dict(self.running)
        for job in await self._means.journal.drains():
            if own := known.get(job["host"]):
                own["stopped_by"] = job["stopped_by"]
            else:
                self.running[job["host"]] = job
                group.create_task(self._carry_out(job))

    async def _carry_out(self, job: Drain) -> None:
        fault = Fault(LOG, f"The {job['kind']} of {job['host']}")
        with fault.catching(foreseen=Error):
            await _Run(self._means, job, self.outcomes).carry_out()
        del self.running[job["host"]]


class _Run:
    def __init__(
        self, means: Means, job: Drain, outcomes: Counter[str]
    ) -> None:
        self._job, self._host, self._outcomes = job, job["host"], outcomes
        self._observer, self._journal = means.observer, means.journal
        self._nova, self._epoch = means.nova, means.journal.epoch
        self._named = Counter[str]()

    async def carry_out(self) -> None:
        job, failure = self._job, ""
        try:
            await (self._empty() if job["kind"] == "drain" else self._move())
        except JournalError:
            raise
        except Error as error:
            failure = one_line(error, 1000)
        complete, job["detail"] = drains.summary(job, failure)
        job["result"] = "done" if complete else "incomplete"
        job["ended_at"] = timestamp(utc_now())
        await self._save(job["detail"], complete)

    async def _empty(self) -> None:
        job, service = self._job, self._service(self._host)
        if not service.disabled_by_hand:
            await self._nova.command(
                self._permit, lambda nova: nova.disable(service, DRAINED)
            )
        # One may have landed on it meanwhile, or be back since the last drain.
        seen = {x["id"] for x in job["servers"] if x["host"] == self._host}
        while True:
            servers = await self._nova.servers(self._host)
            new = [each for each in servers if each.id not in seen]
            new.sort(key=lambda x: (-eligibility.priority(x), x.name))
            seen |= (ids := {each.id for each in new})
            job["servers"] = [x for x in job["servers"] if x["id"] not in ids]
            job["servers"] += map(drains.queued, new)
            await self._move()
            if not new:
                return

    async def _move(self) -> None:
        for each in self._job["servers"]:
            if each["outcome"] == Outcome.QUEUED:
                self._permit()
            if each["outcome"] in (Outcome.QUEUED, Outcome.SENT):
                outcome, text = await self._transfer(each)
                self._outcomes[outcome] += 1
                await self._tell(each, outcome, text)

    async def _transfer(self, row: Transfer) -> tuple[Outcome, str]:
        server, source = await self._settled(row["id"]), row["host"]
        refills = self._job["kind"] == "refill"
        if server and server.host == source:
            if why := await self._try_hosts(row, server, refills):
                return Outcome.LEFT, why
            server = await self._settled(row["id"])
        if not (server and server.host):
            return Outcome.GONE, "it was deleted or shelved"
        if refills and server.host != self._host:
            return Outcome.GONE, f"it has moved on to {server.host}, and stays"
        row["host"] = server.host
        if server.vm_state == "error":
            return Outcome.FAILED, f"in error on {server.host}: {server.fault}"
        return Outcome.MOVED, f"it is on {server.host}"

    async def _try_hosts(
        self, row: Transfer, server: Server, refills: bool
    ) -> str:
        """Return why it stays, if it does."""
        server = drains.as_kept(await self._nova.inspect(server))
        if why := drains.obstacle(server):
            return why
        why = "no host that reaches its disk is up and enabled in its zone"
        shared = self._observer.policy.tasks.shared_disk_hosts
        # Then Nova refuses a host that does not see the disk.
        stays = eligibility.has_own_disk(server) and row["host"] in shared
        for host in await self._hosts_for(server, refills):
            self._permit()
            self._named[host or ""] += 1
            text = f"migrating to {host}" if host else "migrating"
            await self._tell(row, Outcome.SENT, text)
            try:
                await self._send(server, host, stays)
            except NovaRefused as error:
                return str(error)
            after = await self._settled(server.id)
            if after is None or after.host != server.host:
                return ""
            why = await self._why_it_failed(after)
            if after.vm_state != server.vm_state:
                break
        return why

    async def _hosts_for(
        self, server: Server, refills: bool
    ) -> Sequence[str | None]:
        observer = self._observer
        shared = observer.policy.tasks.shared_disk_hosts
        groups = drains.disk_groups(server, shared, observer.membership.shown)
        source = self._service(server.host or "")
        aggregates = await self._nova.aggregates() or {}
        # `host restore` has enabled it only a moment ago.
        await observer.poll()
        choice = Destinations(
            observer.tracker, source, lambda: groups, aggregates, self._named
        )
        if not refills:
            return choice.for_migration(server)[:_HOSTS_PER_SERVER]
        home = self._service(self._host)
        return [x.host for x in choice.suitable(server, [home]) if x.enabled]

    async def _send(
        self, server: Server, host: str | None, stays: bool
    ) -> None:
        def permit() -> None:
            self._permit()
            self._service(server.host or "")

        await self._nova.command(
            permit, lambda nova: nova.live_migrate(server.id, host, stays)
        )

    async def _why_it_failed(self, server: Server) -> str:
        last = self._nova.api.last_evacuation
        found = await call(last, server.id, server.host, "live-migration")
        why = "Nova found no host with room for it, in its group and its CPU"
        if found and found.destination:
            why = f"its migration to {found.destination} has failed"
        return f"{why}; it is {server.vm_state} where it was"

    async def _settled(self, server_id: str) -> Server | None:
        """Nova itself gives up a migration that does not converge.

        After a stop it is still followed, or a refill would not know of it.
        """
        patience = self._nova.timeout
        deadline, unstopped_at = now() + patience, now()
        while True:
            self._require_lead()
            if not self._job["stopped_by"]:
                unstopped_at = now()
            elif now() > unstopped_at + _AFTER_A_STOP:
                self._permit()
            try:
                server = await self._nova.server(server_id)
            except NovaError:
                if now() > deadline:
                    raise
            else:
                if not (server and server.task_state == "migrating"):
                    return server
                self._service(server.host or "")
                deadline = now() + patience
            await asyncio.sleep(_LOOK_EVERY)

    def _service(self, host: str) -> Service:
        """A request for a silent host would wait for it on the bus."""
        tracker = self._observer.tracker
        if host not in tracker.unsuspected:
            raise Error(f"{host} is silent, or down")
        return tracker.hosts[host].service

    def _permit(self) -> None:
        self._require_lead()
        if actor := self._job["stopped_by"]:
            raise Error(f"{actor} stopped it")

    def _require_lead(self) -> None:
        self._journal.require_lead()
        if self._journal.epoch != self._epoch:
            raise NotLeader("the lead has changed hands")

    async def _tell(self, row: Transfer, outcome: Outcome, text: str) -> None:
        row["outcome"], row["detail"] = outcome, one_line(text, 1000)
        well = outcome not in (Outcome.LEFT, Outcome.FAILED)
        await self._save(f"server {row['name']}: {row['detail']}", well)

    async def _save(self, text: str, well: bool) -> None:
        self._require_lead()
        await self._journal.save_drain(self._job)
        level = logging.INFO if well else logging.ERROR
        LOG.log(level, "%s, %s: %s", self._host, self._job["kind"], text)
