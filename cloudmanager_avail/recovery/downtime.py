"""Journalling each server's outage, whether or not a recovery begins.

An outage outlasts its incident, and is followed until the server runs.
"""

import asyncio
import contextlib
import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta

from cloudmanager_avail.common.background import now
from cloudmanager_avail.common.log import Fault
from cloudmanager_avail.db.rows import utc_now
from cloudmanager_avail.decision import downtime, entries
from cloudmanager_avail.decision.downtime import Loss
from cloudmanager_avail.errors import JournalError, NovaError
from cloudmanager_avail.fencing.permits import Means
from cloudmanager_avail.model.cloud import Guest, Server, guests_of
from cloudmanager_avail.model.hearing import Reboot
from cloudmanager_avail.model.incident import Entry, Incident, State
from cloudmanager_avail.model.move import Outcome, Verified
from cloudmanager_avail.model.outage import End, Outage
from cloudmanager_avail.model.verdict import PENDING

LOG = logging.getLogger(__name__)
_TICK = 1
# A host is looked at each poll for a minute after any news of it, then every
# few polls, and after an hour with no incident seldom.
_EAGER_FOR, _POLLS, _STALE_AFTER, _SELDOM = 60, 4, 3600, 600


@dataclass
class _Host:
    #: When this changes, a VM may have stopped or started.
    signs: object = None
    changed_at: float = 0
    due: float = 0


class Downtime:
    def __init__(self, means: Means, busy: Mapping[str, object]) -> None:
        """`busy` has the hosts whose recovery is running."""
        #: By host, how many of the servers there are down.
        self.counts: Mapping[str, int] = {}
        self._observer, self._journal = means.observer, means.journal
        self._guard, self._nova, self._busy = means.guard, means.nova, busy
        self._hosts: dict[str, _Host] = {}
        self._changes = 0
        self._counted_for: object = None
        means.journal.listeners.append(self._note)

    def _note(self, entry: Entry) -> None:
        self._changes += bool(entry.move)

    async def run(self) -> None:
        fault = Fault(LOG, "Following the outages")
        while True:
            await asyncio.sleep(_TICK)
            if not self._journal.leading:
                self._hosts, self.counts, self._counted_for = {}, {}, None
            elif not self._observer.gives_way:
                with fault.catching(), contextlib.suppress(JournalError):
                    await self._pass()

    async def open_for(
        self, server: Server, reboot: Reboot | None
    ) -> Incident:
        """Return the incident of a server whose VM alone has ended."""
        journal, policy = self._journal, self._observer.policy
        if incident := journal.crashes.get(server.id):
            return incident
        ago = reboot and round(now() - reboot.ended_by, 1)
        entry = entries.of_crash(server, policy, ago)
        incident = await journal.write_crash(server.id, entry)
        await journal.begin_outages(incident, [server], incident.lived_until)
        self._changes += 1
        return incident

    async def _pass(self) -> None:
        journal, began = self._journal, now()
        as_of = journal.epoch, journal.revision, self._changes
        if self._counted_for != as_of:
            self.counts = await journal.count_outages()
            self._counted_for = as_of
        hosts = sorted(journal.incidents.keys() | self.counts.keys())
        self._hosts = {h: self._hosts.get(h) or _Host() for h in hosts}
        due = [host for host in hosts if self._take_news(host)]
        for host in sorted(due, key=lambda each: self._hosts[each].due):
            await self._look(host)
            if now() > began + _TICK:
                break
        # Leave Nova, and the other loops, at least half of the time.
        await asyncio.sleep(min(now() - began, _TICK))

    def _loss(self, host: str) -> Loss | None:
        incident = self._journal.incidents.get(host)
        verdict = self._observer.verdicts.get(host, PENDING)
        loss = incident and Loss(incident, verdict, self._guard.findings(host))
        return loss if loss and loss.has_any else None

    def _take_news(self, host: str) -> bool:
        """Return whether the host is to be looked at now."""
        observer, own = self._observer, self._hosts[host]
        loss = self._loss(host)
        loop_time = observer.policy.tracker.loop_time
        verdict, signs = observer.verdicts.get(host, PENDING), None
        silent = bool(loss) and verdict.running is None
        if loss or host in self.counts:
            heard = () if silent else observer.checker.heard(host, now())
            signs = (
                loss and (loss.is_whole, verdict.running),
                host in observer.tracker.up,
                [(each.hears, each.running) for each in heard],
            )
        if signs != own.signs:
            own.signs, own.changed_at, own.due = signs, now(), now()
            if silent and host in self._busy:
                # A listing would slow its recovery, whose moves will tell.
                own.due += loop_time
        gives_way = self._is_moving(host) * (_POLLS - 1) * loop_time
        return bool(signs) and now() >= own.due + gives_way

    def _is_moving(self, host: str) -> bool:
        incident = self._journal.incidents.get(host)
        evacuating = incident and incident.state is State.EVACUATING
        return bool(evacuating) and host in self._busy

    async def _look(self, host: str) -> None:
        own, listed = self._hosts[host], None
        own.due = now() + self._pause(host, now() - own.changed_at)
        if self._observer.sees_nova:
            with contextlib.suppress(NovaError):
                listed = {s.id: s for s in await self._nova.servers(host)}
        outages, down = await self._journal.outages_on(host), set()
        if loss := self._loss(host):
            if listed is None:
                return
            down = await self._begin(loss, listed.values(), outages)
        ends = {}
        for each in outages:
            if each.server_id not in down and not self._is_under_way(each):
                with contextlib.suppress(NovaError):
                    if how := await self._end(each, listed):
                        ends[each.id] = how
        if ends:
            await self._journal.end_outages(ends)
            self._changes += 1

    async def _begin(
        self, loss: Loss, servers: Iterable[Server], known: Iterable[Outage]
    ) -> set[str]:
        """Journal the new outages, and return all servers that are down."""
        incident, old = loss.incident, {each.server_id for each in known}
        heard = self._observer.checker.heard(incident.host, now())
        down = [each for each in servers if loss.takes(each, heard)]
        if new := [each for each in down if each.id not in old]:
            since = incident.lived_until
            if (ran_at := loss.ran_at(heard)) is not None:
                since = utc_now() - timedelta(seconds=now() - ran_at)
            await self._journal.begin_outages(incident, new, since)
            self._changes += 1
        return {each.id for each in down}

    def _is_under_way(self, outage: Outage) -> bool:
        """Its recovery verifies it, and ends its outage."""
        incident = self._journal.incidents.get(outage.host)
        own = incident and incident.id == outage.latest_incident
        sent = outage.outcome in (Outcome.SENT, Outcome.MOVED)
        return bool(own) and sent and self._is_moving(outage.host)

    def _pause(self, host: str, calm_for: float) -> float:
        loop_time = self._observer.policy.tracker.loop_time
        if calm_for > _STALE_AFTER and host not in self._journal.incidents:
            return _SELDOM
        eager = calm_for < _EAGER_FOR or self._is_moving(host)
        return loop_time if eager else _POLLS * loop_time

    async def _end(
        self, outage: Outage, listed: Mapping[str, Server] | None
    ) -> End | None:
        host, guests, server = outage.place, [Guest(outage.server_id)], None
        if listed is not None:
            server = listed.get(outage.server_id)
            server = server or await self._nova.server(outage.server_id)
            actions = None
            if server and downtime.may_be_stopped(server):
                actions = await self._nova.actions(server.id)
            if how := downtime.given_up(server, actions or ()):
                return how
            assert server is not None
            host, guests = server.host or "", guests_of([server]) or guests
        if (loss := self._loss(host)) and loss.is_whole:
            return None
        sight = self._observer.checker.sight(guests[0], host)
        if sight.verified is Verified.PENDING:
            own = self._hosts[outage.place]
            own.due = min(own.due, now() + _TICK)
        tracker = self._observer.tracker
        is_up = host in tracker.unsuspected
        return downtime.came_back(outage, server, sight, is_up)
