"""The controller's side of the journal: its lease, and what is open."""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Iterator,
    Mapping,
    Sequence,
)
from datetime import datetime

from cloudmanager_avail.common.background import call, now, together
from cloudmanager_avail.common.log import Fault
from cloudmanager_avail.db.rows import Row
from cloudmanager_avail.db.store import JournalStore
from cloudmanager_avail.errors import IncidentClosed, JournalError, NotLeader
from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.model.flags import FlagKind, HostFlags
from cloudmanager_avail.model.incident import Entry, Incident, Lease, State
from cloudmanager_avail.model.move import Move
from cloudmanager_avail.model.outage import End, Outage
from cloudmanager_avail.model.records import Drain, Drill
from cloudmanager_avail.model.settings import JournalSettings

LOG = logging.getLogger(__name__)
_PURGE_EVERY = 3600
_DOUBT_FOR_LEASES = 4


class LeaderJournal:
    def __init__(self, store: JournalStore, settings: JournalSettings) -> None:
        #: The open incidents by host, and the flags. Empty unless we lead.
        self.incidents: dict[str, Incident] = {}
        self.flags = HostFlags()
        #: The open incidents of single servers, by the server's id.
        self.crashes: dict[str, Incident] = {}
        self.epoch: int | None = None
        #: Changes whenever an operator has changed something.
        self.revision: int | None = None
        #: The moves that were in flight when we took the lead.
        self.inherited: Sequence[Move] = ()
        #: Told of each entry once it is journalled.
        self.listeners: list[Callable[[Entry], None]] = []
        self._store = store
        self._settings = settings
        # Held while the copy above changes, so that it follows the database.
        self._lock = asyncio.Lock()
        # Writers wait here, so that at most one is ahead of a refresh.
        self._queue = asyncio.Lock()
        self._refreshing = asyncio.Lock()
        self._clock: Callable[[], float] = time.monotonic
        self._fault = Fault(LOG, "The journal")
        self._doubted_until = -math.inf
        self._valid_until = -math.inf
        self._outdated = True
        self._watched: Lease | None = None
        self._watched_since = 0.0
        self._purge_at = -math.inf

    @property
    def leading(self) -> bool:
        return self.epoch is not None and self._clock() < self._valid_until

    @property
    def works(self) -> bool:
        """False while the journal cannot be read or written."""
        return self._fault.cause is None

    def require_lead(self) -> None:
        """Called from any thread, just before a command is sent."""
        if not self.leading:
            raise NotLeader("this controller's lease has run out")

    async def run(self) -> None:
        self._clock = asyncio.get_running_loop().time
        renewals = min(self._settings.lease_time / 10, 1)
        await together(
            self._repeat(self._keep_lease, renewals),
            self._repeat(self._purge, 10 * renewals),
        )

    async def refresh(self) -> None:
        """Renew the lease, and take in what operators have changed."""
        async with self._refreshing:
            with self._as_leader() as epoch:
                started = now()
                lease = await call(self._store.renew, epoch)
                if self._outdated or lease.revision != self.revision:
                    async with self._lock:
                        incidents, self.flags = await call(self._store.load)
                        self._take_in(incidents)
                        self.revision, self._outdated = lease.revision, False
            if self.epoch == epoch:
                # The successor waits the whole time; half is our margin.
                self._valid_until = started + self._settings.lease_time / 2
            self._note_lease_works()

    async def write(
        self, *entries: Entry, incident_id: int | None = None
    ) -> None:
        """Journal and log the entries; for that incident, if one is given."""
        if self._outdated:
            await self.refresh()
        async with self._session() as epoch:
            if incident_id is not None:
                self.incident(entries[0].host, incident_id)
            # An operator may have closed one since its entry was made.
            for entry in entries:
                if entry.kind != "down" and entry.host not in self.incidents:
                    raise IncidentClosed(f"{entry.host} has no open incident")
            touched = await call(
                self._store.append, epoch, self.incidents, entries
            )
            for host, incident in touched.items():
                self.incidents[host] = incident
                if incident.state is State.CLOSED:
                    del self.incidents[host]
        for entry in entries:
            self._announce(entry, touched[entry.host])

    async def write_crash(self, server_id: str, entry: Entry) -> Incident:
        """Journal and log an entry in the incident of one server."""
        if self._outdated:
            await self.refresh()
        async with self._session() as epoch:
            before = self.crashes.get(server_id)
            if before is None and entry.kind != "crashed":
                raise IncidentClosed(f"server {server_id} has no incident")
            after = await call(self._store.append_to, epoch, before, entry)
            self.crashes[server_id] = after
            if after.state is State.CLOSED:
                del self.crashes[server_id]
        self._announce(entry, after)
        return after

    def _announce(self, entry: Entry, incident: Incident) -> None:
        for listener in self.listeners:
            listener(entry)
        told = entry.host, incident.id, entry.text
        LOG.log(entry.level, "%s, incident %d: %s", *told)

    def _take_in(self, incidents: Sequence[Incident]) -> None:
        self.incidents = {i.host: i for i in incidents if not i.server_id}
        self.crashes = {i.server_id: i for i in incidents if i.server_id}

    def incident(self, host: str, incident_id: int) -> Incident:
        found = self.incidents.get(host)
        if found is None or found.id != incident_id:
            raise IncidentClosed(f"incident {incident_id} is closed")
        return found

    async def moves(self, incident_id: int) -> list[Move]:
        async with self._session():
            return await call(self._store.moves, incident_id)

    async def count_outages(self) -> dict[str, int]:
        return await call(self._store.count_outages)

    async def outages_on(self, host: str) -> list[Outage]:
        return await call(self._store.outages_on, host)

    async def begin_outages(
        self, incident: Incident, servers: Sequence[Server], since: datetime
    ) -> None:
        async with self._session() as epoch:
            begin = self._store.begin_outages
            await call(begin, epoch, incident, servers, since)

    async def end_outages(self, ends: Mapping[int, End]) -> None:
        async with self._session() as epoch:
            await call(self._store.end_outages, epoch, ends)

    async def change_flag(
        self, host: str, old: FlagKind | None, new: FlagKind | None
    ) -> None:
        async with self._session() as epoch:
            self.flags = await call(
                self._store.change_flag, epoch, host, old, new
            )

    async def clear_requests(
        self, incident_id: int, servers: Sequence[str]
    ) -> None:
        async with self._session() as epoch:
            await call(self._store.clear_requests, epoch, incident_id, servers)

    async def set_flags(
        self, kind: FlagKind, words: Mapping[str, str | None]
    ) -> None:
        async with self._session() as epoch:
            self.flags = await call(self._store.set_flags, epoch, kind, words)

    async def set_trust(self, host: str, device: str, trusted: bool) -> None:
        async with self._session() as epoch:
            self.flags = await call(
                self._store.set_trust, epoch, host, device, trusted
            )

    async def save_drill(self, drill: Drill) -> None:
        async with self._session() as epoch:
            await call(self._store.save_drill, epoch, drill)

    async def save_drain(self, drain: Drain) -> None:
        async with self._session() as epoch:
            await call(self._store.save_drain, epoch, drain)

    async def drains(self) -> list[Drain]:
        """Return those that run."""
        return await call(self._store.drains)

    async def publish(self, settings: Mapping[str, str]) -> None:
        async with self._session() as epoch:
            await call(self._store.publish, epoch, settings)

    async def publish_hosts(self, hosts: Mapping[str, Row | None]) -> None:
        async with self._session() as epoch:
            await call(self._store.publish_hosts, epoch, hosts)

    async def published_hosts(self) -> list[str]:
        return await call(self._store.published_hosts)

    async def unmoved(self) -> dict[int, int]:
        return await call(self._store.unmoved) if self.incidents else {}

    async def report(self, seen: Row) -> None:
        async with self._session() as epoch:
            await call(self._store.report, epoch, seen)

    async def resign(self) -> None:
        """Let a successor, or our own next run, lead without waiting."""
        epoch, self.epoch = self.epoch, None
        if epoch is not None:
            with contextlib.suppress(JournalError, TimeoutError):
                await asyncio.wait_for(call(self._store.release, epoch), 3)

    async def _repeat(
        self, step: Callable[[], Awaitable[None]], pause: float
    ) -> None:
        while True:
            due = now() + pause
            with contextlib.suppress(JournalError):
                await step()
            # After a slow step, the writes that waited still get their turn.
            await asyncio.sleep(max(due - now(), pause / 4))

    async def _keep_lease(self) -> None:
        if self.epoch is None:
            await self._stand_by()
        if self.epoch is not None:
            await self.refresh()

    async def _stand_by(self) -> None:
        lease = None
        try:
            lease = await call(self._store.lease)
            self._note_lease_works()
            before = self._watched
            if not before or (before.epoch, before.beat) != (
                lease.epoch,
                lease.beat,
            ):
                self._watched, self._watched_since = lease, now()
            if lease.holder and (not before or before.epoch != lease.epoch):
                LOG.info("Standing by: %s holds the lease", lease.holder)
            if lease.holder and now() - self._watched_since < lease.duration:
                return
            duration = self._settings.lease_time
            if epoch := await call(self._store.take, lease, duration):
                self.inherited = await call(self._store.moves_in_flight)
                self.epoch, self._outdated = epoch, True
                self._valid_until = -math.inf
                LOG.info("Leading, in epoch %d", epoch)
        except JournalError as error:
            self._fault.start(error)
            if lease:
                self._doubt()

    async def _purge(self) -> None:
        days = self._settings.keep_days
        if days and self.leading and now() >= self._purge_at:
            self._purge_at = now() + _PURGE_EVERY
            async with self._session() as epoch:
                if await call(self._store.purge, epoch, days):
                    self._purge_at = now()

    @contextlib.asynccontextmanager
    async def _session(self) -> AsyncIterator[int]:
        """One call at a time, and none starts ahead of a refresh."""
        async with self._queue:
            async with self._refreshing:
                await self._lock.acquire()
            try:
                with self._as_leader() as epoch:
                    yield epoch
            except JournalError as error:
                if not isinstance(error, NotLeader):
                    self._doubt()
                raise
            finally:
                self._lock.release()
            self._doubted_until = -math.inf
            self._fault.end()

    @contextlib.contextmanager
    def _as_leader(self) -> Iterator[int]:
        epoch = self.epoch
        if epoch is None:
            raise NotLeader("another controller leads")
        try:
            yield epoch
        except NotLeader as error:
            if self.epoch == epoch:
                LOG.warning("No longer leading: %s", error)
                self.epoch = None
            raise
        except BaseException as error:
            # The write may have been committed all the same.
            self._outdated = True
            if isinstance(error, JournalError):
                self._fault.start(error)
            raise
        finally:
            # The lead may also have been lost while this call was under way.
            if self.epoch != epoch:
                self.incidents, self.crashes, self.flags = {}, {}, HostFlags()
                self._outdated = True

    def _doubt(self) -> None:
        """Keep the fault open: the lease may work while writes fail."""
        leases = _DOUBT_FOR_LEASES * self._settings.lease_time
        self._doubted_until = now() + leases

    def _note_lease_works(self) -> None:
        if now() >= self._doubted_until:
            self._fault.end()
