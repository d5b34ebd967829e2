"""The leader's status: it gathers the facts, and publishes the conditions."""

import asyncio
import contextlib
import json
import logging
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from cloudmanager_avail.check.base import Readiness
from cloudmanager_avail.common import log
from cloudmanager_avail.common.background import call, now, together
from cloudmanager_avail.compute.nova import Nova
from cloudmanager_avail.controller.controller import Controller
from cloudmanager_avail.decision import overview
from cloudmanager_avail.decision.conditions import (
    CloudFacts,
    HostFacts,
    InCeph,
    Status,
    assess,
)
from cloudmanager_avail.decision.forecast import Prospect
from cloudmanager_avail.decision.overview import NAMED_AT_MOST, Overview
from cloudmanager_avail.errors import JournalError, NovaError
from cloudmanager_avail.fencing.cluster import Cluster
from cloudmanager_avail.fencing.survey import in_ceph
from cloudmanager_avail.model.incident import State
from cloudmanager_avail.model.proof import WATCHDOG_MARGIN
from cloudmanager_avail.model.shown import NOTHING
from cloudmanager_avail.model.verdict import Kind, Reason
from cloudmanager_avail.observation.census import Census

LOG = logging.getLogger(__name__)
_HOSTS_AT_ONCE = 200
# Each kind of work rests this many times as long as it took.
_REST = 5
# The least rest between two counts of the servers, in polls, and the most.
_COUNT_POLLS, _COUNT_WITHIN = 12, 3600


class Stocktaking:
    """Keeps each host's prospect current, and gives way to every recovery."""

    def __init__(
        self, controller: Controller, nova: Nova, cluster: Cluster | None
    ) -> None:
        self.prospects: Mapping[str, Prospect] = {}
        self.in_ceph: dict[str, InCeph] = {}
        self.made_at: float | None = None
        self._controller, self._nova, self._cluster = controller, nova, cluster
        self._observer = controller.observer
        self._census: Census | None = None
        self._counted_for: object = None
        self._forecast_for: object = None

    @property
    def room_unknown(self) -> str:
        if self._forecast_for != self._destinations():
            return "the cloud has changed since the last forecast"
        return str((self._census and self._census.failure) or "")

    def _contents(self) -> object:
        """When this changes, servers have moved, or may move differently."""
        journal, observer = self._controller.journal, self._observer
        moved = {
            (i.id, i.state) for i in journal.incidents.values() if i.fenced
        }
        return observer.policy, observer.tracker.hosts.keys(), moved

    def _destinations(self) -> object:
        services = self._observer.tracker.services
        states = [(each.up, each.enabled) for each in services]
        flags = self._controller.journal.flags.actors
        return self._contents(), states, flags

    async def run(self) -> None:
        fault, due = log.Fault(LOG, "Counting the servers"), -math.inf
        while True:
            loop_time = self._observer.policy.tracker.loop_time
            await asyncio.sleep(min(loop_time, 1))
            if not self._controller.journal.leading:
                self.prospects, self.in_ceph, self.made_at = {}, {}, None
                self._counted_for = self._forecast_for = None
            elif self._observer.sees_nova and not self._must_wait():
                with fault.catching(foreseen=NovaError):
                    if now() >= due or self._counted_for != self._contents():
                        began = now()
                        await self._count()
                        rest = min(_REST * (now() - began), _COUNT_WITHIN)
                        due = now() + max(_COUNT_POLLS * loop_time, rest)
                    elif self._forecast_for != self._destinations():
                        await self._forecast()
                if fault.cause:
                    self._forecast_for = None
                    await asyncio.sleep(loop_time)

    def _must_wait(self) -> bool:
        incidents = self._controller.journal.incidents.values()
        return self._observer.is_behind or any(
            each.state is State.EVACUATING for each in incidents
        )

    async def _count(self) -> None:
        observer, contents = self._observer, self._contents()
        census = await call(Census, self._nova, observer.policy)
        hosts, failure = dict(observer.tracker.hosts), None
        for host, tracked in hosts.items():
            while self._must_wait():
                await asyncio.sleep(observer.policy.tracker.loop_time)
            began = now()
            try:
                servers = await call(census.take, tracked.service)
            except NovaError as error:
                # One cell that is down leaves only its own hosts unknown.
                failure = error
                continue
            powered = "on" in self._controller.patrol.readings(host).values()
            if self._cluster and not powered:
                facts = host, hosts, servers, observer.policy.tasks
                self.in_ceph[host] = await call(in_ceph, self._cluster, *facts)
            else:
                self.in_ceph.pop(host, None)
            # Leave Nova at least half of the time.
            await asyncio.sleep(now() - began)
        self._census, self._counted_for = census, contents
        await self._forecast()
        self.made_at = now()
        if failure:
            LOG.warning("Some hosts' servers were not counted: %s", failure)

    async def _forecast(self) -> None:
        assert self._census
        destinations = self._destinations()
        services = self._observer.tracker.services
        flags = self._controller.journal.flags
        self.prospects = await call(self._census.prospects, services, flags)
        self._forecast_for = destinations


class StatusWatch:
    """Runs beside the controller, and changes nothing that it decides."""

    def __init__(
        self,
        controller: Controller,
        nova: Nova,
        cluster: Cluster | None = None,
    ) -> None:
        self.stock = Stocktaking(controller, nova, cluster)
        self.readiness = Readiness()
        #: As it was last published. None unless we lead.
        self.overview: Overview | None = None
        #: Called after each pass.
        self.listeners: list[Callable[[], None]] = []
        self._controller, self._nova = controller, nova
        self._observer, self._journal = controller.observer, controller.journal
        #: By host, the hash of its row in the journal, as of that epoch.
        self._written: dict[str, int] = {}
        self._epoch: int | None = None
        self._reported: object = None
        self._seen_at, self._poll_took = -math.inf, 0.0

    @property
    def sees_nova(self) -> bool:
        """A poll that hangs has not failed yet, but is overdue."""
        observer = self._observer
        if observer.seen_at != self._seen_at:
            self._seen_at = observer.seen_at
            self._poll_took = now() - observer.seen_at
        patience = 2 * (observer.policy.tracker.loop_time + self._poll_took)
        return observer.sees_nova and now() - self._seen_at < patience + 1

    async def run(self) -> None:
        await together(self.stock.run(), self._publish_forever())

    async def _publish_forever(self) -> None:
        fault, journal = log.Fault(LOG, "The status"), self._journal
        due, before = -math.inf, None
        while True:
            news = journal.leading, journal.revision, self.sees_nova
            if news != before or now() >= due:
                began, before = now(), news
                with fault.catching():
                    with contextlib.suppress(JournalError):
                        await self._publish()
                    for listener in self.listeners:
                        listener()
                if fault.cause:
                    await self._withdraw()
                least = min(self._observer.policy.tracker.loop_time / 2, 2)
                due = now() + max(least, _REST * (now() - began))
            await asyncio.sleep(0.25)

    async def _withdraw(self) -> None:
        """An old answer must not stand for the present."""
        self.overview = self._reported = None
        with contextlib.suppress(JournalError):
            await self._journal.report({})

    async def _publish(self) -> None:
        observer, journal = self._observer, self._journal
        self.readiness = observer.driver.readiness(now())
        if not journal.leading:
            self.overview = None
            return
        if self._epoch != (epoch := journal.epoch):
            self._written = dict.fromkeys(await journal.published_hosts(), 0)
            self._epoch, self._reported = epoch, None
        revision, cloud = journal.revision, self._cloud()
        summary, hosts = Overview(cloud), list(observer.tracker.hosts)
        gone = list(self._written.keys() - set(hosts)) if hosts else []
        for first in range(0, len(hosts) + len(gone), _HOSTS_AT_ONCE):
            rows: dict[str, dict[str, Any] | None] = {}
            for name in [*hosts, *gone][first : first + _HOSTS_AT_ONCE]:
                rows[name] = None
                if host := self._facts(name):
                    found = assess(host, cloud)
                    summary.add(host, found)
                    rows[name] = overview.row(host, cloud, found)
            await self._write(rows)
        summary.servers_down = sum(self._down(await journal.unmoved()))
        summary.run_twice = self._controller.supervisor.duplicates.alarms
        counts = {
            "servers_down": summary.servers_down,
            "hosts": summary.hosts,
            "unprotected_hosts": summary.unprotected,
        }
        report = {
            "revision": revision,
            "problems": summary.problems,
            # Until Nova has listed the hosts, zero would be a guess.
            **(counts if hosts else {}),
            "unprotected": {h: f.detail for h, f in summary.named.items()},
            "out_of_service": sorted(summary.out_of_service)[:100],
            "lost": dict(cloud.lost),
        }
        if report != self._reported:
            await journal.report(report)
            self._reported = report
        self._log(summary)
        self.overview = summary

    async def _write(self, rows: Mapping[str, dict[str, Any] | None]) -> None:
        hashes = {host: hash(json.dumps(row)) for host, row in rows.items()}
        news = {h: rows[h] for h in rows if self._written.get(h) != hashes[h]}
        # The verdicts of a wide outage go into the journal first.
        while news and self._observer.gives_way:
            await asyncio.sleep(1)
        if news:
            # The write may fail, and have been committed all the same.
            self._written |= dict.fromkeys(news, 0)
            await self._journal.publish_hosts(news)
        for host, row in news.items():
            self._written[host] = hashes[host]
            if row is None:
                del self._written[host]
        await asyncio.sleep(0)

    def _cloud(self) -> CloudFacts:
        return CloudFacts(
            self._observer.policy,
            self._journal.flags,
            self.sees_nova,
            self._controller.guard.lost,
            self.stock.room_unknown,
        )

    def _facts(self, host: str) -> HostFacts | None:
        driver, shown = self._observer.driver, self._observer.membership.shown
        if not (tracked := self._observer.tracker.hosts.get(host)):
            return None
        lease = driver.lease(host, WATCHDOG_MARGIN, now())
        return HostFacts(
            tracked.service,
            self._journal.incidents.get(host),
            tracked.long_down,
            driver.heard(host, now()),
            self.readiness.unheard.get(host, ""),
            self._controller.patrol.readings(host),
            unarmed=lease.refusal
            or lease.gate_refusal(self._nova.timeout, WATCHDOG_MARGIN),
            in_ceph=self.stock.in_ceph.get(host),
            prospect=self.stock.prospects.get(host),
            store=shown.get(host.lower(), NOTHING).store,
            wirings=self._controller.patrol.wirings(host),
        )

    def _down(self, unmoved: Mapping[int, int]) -> Iterator[int]:
        """Yield, host by host, the servers that should run and do not."""
        observer, journal = self._observer, self._journal
        for host, tracked in observer.tracker.down.items():
            incident = journal.incidents.get(host)
            verdict = observer.verdicts.get(host)
            if incident and incident.id in unmoved:
                yield unmoved[incident.id]
            elif summary := observer.summaries.get(host):
                if tracked.service.forced_down or (
                    incident and incident.fenced
                ):
                    yield len(summary.expected)
                elif (
                    verdict
                    and verdict.kind is Kind.LOST
                    and verdict.reason
                    not in (Reason.UNCHECKED, Reason.ORDERED)
                ):
                    yield max(
                        len(summary.expected) - (verdict.running or 0), 0
                    )
            elif tracked.service.forced_down and host in self.stock.prospects:
                yield self.stock.prospects[host].running
            elif not incident:
                yield self._controller.supervisor.downtime.counts.get(host, 0)
        yield sum(
            x.state is State.INCOMPLETE
            or (x.awaits_restart and x.host in observer.tracker.up)
            for x in journal.crashes.values()
        )

    def _log(self, summary: Overview) -> None:
        def sure(found: Overview | None) -> set[str]:
            return {
                host
                for host, fault in (found.faulty if found else {}).items()
                if fault.status is Status.FALSE and fault.cause != "host_down"
            }

        before, faulty = sure(self.overview), summary.faulty
        new = sorted(sure(summary) - before)
        for host in new[:NAMED_AT_MOST]:
            LOG.error("%s is unprotected: %s", host, faulty[host].detail)
        if more := new[NAMED_AT_MOST:]:
            LOG.error("So are %d more: see `host list`", len(more))
        for host in sorted(before - faulty.keys())[:NAMED_AT_MOST]:
            LOG.info("%s is no longer unprotected", host)
