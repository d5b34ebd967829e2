"""Keeping our picture of the cloud current. It changes nothing."""

import asyncio
import contextlib
import dataclasses
import heapq
import logging
import math
from collections import Counter
from collections.abc import (
    Callable,
    Collection,
    Iterator,
    Mapping,
    Sequence,
    Set,
)

from cloudmanager_avail.check.base import (
    PENDING,
    Kind,
    Reason,
    Suspect,
    Verdict,
)
from cloudmanager_avail.check.runner import TICK, Checker
from cloudmanager_avail.check.vigil import Vigil
from cloudmanager_avail.common.background import call, now
from cloudmanager_avail.common.log import Fault
from cloudmanager_avail.common.text import counted
from cloudmanager_avail.compute.listing import servers_on
from cloudmanager_avail.compute.nova import Nova
from cloudmanager_avail.decision.eligibility import ServerSummary, obstacle
from cloudmanager_avail.decision.origins import Taken
from cloudmanager_avail.decision.tracker import Tracker, witnesses_needed
from cloudmanager_avail.errors import NovaError
from cloudmanager_avail.model.cloud import Server, Service, guests_of
from cloudmanager_avail.model.flags import HostFlags
from cloudmanager_avail.model.settings import Policy
from cloudmanager_avail.observation import census
from cloudmanager_avail.observation.membership import Membership

LOG = logging.getLogger(__name__)
LISTINGS_AT_ONCE = 3
# A down host's servers are listed again after this many polls.
_RELIST_POLLS = 6
# While a host is about to be shown down, Nova is polled this much faster.
_HURRY = 5
# A host whose report is late is asked about this often.
_LOOK_AT_LATE = 2
_MANY = 1000
_IRONIC_KEEPS = 3600
_IRONIC_RETRY = 60


class Observer:
    def __init__(
        self,
        policy: Policy,
        nova: Nova,
        checker: Checker,
        flags: Callable[[], HostFlags] = HostFlags,
    ) -> None:
        self._flags = flags
        self.membership = Membership(policy, nova)
        self.checker, self.driver = checker, checker.driver
        self.tracker = Tracker()
        self.suspects: dict[str, Suspect] = {}
        self.summaries: dict[str, ServerSummary] = {}
        self.verdicts: dict[str, Verdict] = {}
        #: Whether the last poll succeeded.
        self.sees_nova = False
        #: When the last poll that succeeded began.
        self.seen_at = -math.inf
        #: Ironic's nova-computes. They run no VMs, and are not tracked.
        self.ironic: Set[str] = frozenset()
        #: While the journal is behind, only urgent listings are made.
        self.gives_way = False
        self._nova, self._vigil = nova, Vigil()
        self._polling = asyncio.Lock()
        self._polled_at = -math.inf
        self._poll_fault = Fault(LOG, "Polling Nova")
        self._listing_fault = Fault(LOG, "Listing servers")
        self._list_due: dict[str, float] = {}
        self._has_suspects = asyncio.Event()
        #: Hosts that are lost although some of their VMs run.
        self._failing: Set[str] = frozenset()
        self._disk_groups = policy.tasks.shared_disk_hosts

    @property
    def policy(self) -> Policy:
        """With each host's segment, as of Nova's last answers."""
        return self.membership.policy

    @property
    def is_behind(self) -> bool:
        """Whether some down host's servers have not been listed yet."""
        return len(self.summaries) < len(self.suspects)

    async def follow_aggregates_forever(self) -> None:
        while True:
            await self.membership.ask()
            for _ in range(_RELIST_POLLS):
                await asyncio.sleep(self.policy.tracker.loop_time)
                if self.membership.lacks_aggregates:
                    break

    async def poll_forever(self) -> None:
        while self.policy.tracker.enabled:
            started = now()
            await self.poll(regular=True)
            # However slow a poll was, Nova gets some rest before the next.
            loop_time = self.policy.tracker.loop_time
            due = max(started + loop_time, now() + loop_time / 2)
            while self.tracker.late or self.tracker.suspect:
                rest = max(loop_time / _HURRY, now() - started)
                if now() + 1.5 * rest >= due:
                    break
                await asyncio.sleep(rest)
                started = now()
                if self._expects_a_down():
                    await self.poll()
            await asyncio.sleep(due - now())
        LOG.warning("[node_tracker] enabled is False: no host is watched")

    async def poll(self, regular: bool = False) -> bool:
        """Return whether Nova answered a poll that began after this call."""
        asked = now()
        async with self._polling:
            if regular or self._polled_at <= asked:
                self._polled_at = now()
                with self._poll_fault.catching(NovaError):
                    self._take_in(await call(self._nova.services), regular)
                    self.seen_at = self._polled_at
                self.sees_nova = self._poll_fault.cause is None
                if not self.sees_nova:
                    self.tracker.miss()
        return self.sees_nova

    async def find_ironic_forever(self) -> None:
        """Ask once an hour, and whenever Nova has a new host."""
        fault = Fault(LOG, "Listing hypervisors")
        known: set[str] = set()
        due = math.inf
        while True:
            hosts = set(self.tracker.hosts)
            if hosts - known or now() >= due:
                known |= hosts
                with fault.catching(NovaError):
                    self.ironic = await call(self._nova.ironic_hosts)
                due = now() + (_IRONIC_RETRY if fault.cause else _IRONIC_KEEPS)
            await asyncio.sleep(self.policy.tracker.loop_time / 2)

    async def list_forever(self) -> None:
        """Keep the down hosts' lists of servers fresh, a few at a time."""
        while True:
            await self._has_suspects.wait()
            await asyncio.sleep(TICK)
            if not self._list_due:
                self._has_suspects.clear()
            if min(self._list_due.values(), default=math.inf) > now():
                continue
            due = heapq.nsmallest(10 * LISTINGS_AT_ONCE, self._due(now()))
            if not due:
                await asyncio.sleep(len(self._list_due) // _MANY * TICK)
            elif self.sees_nova:
                hosts = (host for *_, host in due)
                await asyncio.gather(
                    *(self._list_each(hosts) for _ in range(LISTINGS_AT_ONCE))
                )

    async def list_for_driver_forever(self) -> None:
        """List the hosts that the driver asks for, one at a time."""
        fault = Fault(LOG, "Listing servers for the witnesses")
        while True:
            started, rest = now(), self.policy.tracker.loop_time / 2
            with fault.catching():
                driver = self.checker.driver
                if self.sees_nova and (host := driver.wants_listed(started)):
                    with self._listing_fault.catching(NovaError):
                        await self._servers(host)
                    rest = min(now() - started, TICK)
            await asyncio.sleep(rest)

    async def list_servers(self, host: str) -> list[Server]:
        asked = now()
        # Two listings at once would each take twice as long.
        self._list_again(host, _RELIST_POLLS)
        servers = await self._servers(host)
        if self.verdicts.get(host, PENDING).kind is not Kind.ALIVE:
            await self._inspect_until_one_may_move(servers)
        stranded = None
        if host in self._failing:
            stranded = await self._stranded(host, servers)
        suspect = self.suspects.get(host)
        if suspect and suspect.since <= asked:
            summary = dataclasses.replace(
                ServerSummary.of(servers, self.policy.tasks), stranded=stranded
            )
            self.summaries[host] = summary
            self.suspects[host] = dataclasses.replace(
                suspect, expected=summary.expected
            )
            # One that is checked early is listed again by its last look.
            self._list_again(host, _RELIST_POLLS * (3 if suspect.early else 1))
            if stranded is None and host in self._failing:
                self._list_again(host, 0)
        return servers

    def running_on(self, host: str) -> Set[str] | None:
        """Return the VMs that a down host runs, if it writes its record."""
        return self.driver.running_on(host)

    def is_empty(self, host: str) -> bool:
        """Whether a down host is known to have no servers."""
        return host in self.summaries and not self.summaries[host].total

    def check(
        self,
        explained: Callable[[str], bool],
        kept: Collection[str],
        taken: Mapping[str, Taken],
    ) -> None:
        """Ask the driver once. `kept` stay suspects even if they come up."""
        tracker, silent = self.tracker, self.checker.fallen_silent()
        if pause := self._vigil.tick(now()):
            lost = {h for h, x in self.verdicts.items() if x.kind is Kind.LOST}
            tracker.take_pause(pause, lost, self.policy.check, now())
        for host in tracker.late:
            if host not in silent and host in tracker.unsuspected:
                self.checker.look(host, now() - _LOOK_AT_LATE)
        unexplained = {
            host: moment
            for host, moment in silent.items()
            if host in tracker.up and not explained(host)
        }
        tracker.take_silences(unexplained, self.policy, now())
        self._follow_phases(explained, kept)
        self.verdicts = self.checker.check(
            list(self.suspects.values()), self.tracker.unsuspected, now()
        )
        if others := taken.keys() & self.verdicts.keys():
            self.verdicts = self.verdicts | {
                host: taken[host].over(self.verdicts[host]) for host in others
            }
        self.membership.take_shown(self.checker.take_shown())
        self._follow_disk_groups()
        failing = {h for h, x in self.verdicts.items() if x.has_vms_to_lose}
        for host in failing - self._failing:
            self._list_again(host, 0)
        self._failing = failing

    def _follow_disk_groups(self) -> None:
        """Which of a down host's servers may move goes by its group."""
        before, groups = self._disk_groups, self.policy.tasks.shared_disk_hosts
        self._disk_groups = groups
        for host in () if groups is before else list(self.summaries):
            if (host in groups) != (host in before):
                del self.summaries[host]
                self._list_again(host, 0)

    async def _stranded(self, host: str, servers: list[Server]) -> str:
        """Without a record, each active server may be one that runs."""
        impaired = self.verdicts.get(host, PENDING).reason == Reason.IMPAIRED
        seen = None if impaired else self.running_on(host)
        running = [
            each
            for each in servers
            if (each.vm_state == "active" if seen is None else each.id in seen)
        ]
        facts = self._nova, self.policy, self._flags(), self.tracker.services
        try:
            return await call(census.stranded, *facts, host, servers, running)
        except NovaError as error:
            return (
                f"some of its VMs run, and Nova does not tell more ({error})"
            )

    def _due(self, moment: float) -> Iterator[tuple[bool, float, str]]:
        """A lost host's recovery waits for its listing, so that goes first.

        While thousands of verdicts are still to be drawn or journalled, the
        other listings wait, and so do these if too many are lost to recover.
        """
        kinds = Counter(each.kind for each in self.verdicts.values())
        busy = self.gives_way or kinds[Kind.PENDING] > _MANY
        if (
            busy
            and kinds[Kind.LOST] > self.policy.tracker.max_down_hosts + _MANY
        ):
            return
        for host, at in self._list_due.items():
            lost = self.verdicts.get(host, PENDING).kind is Kind.LOST
            urgent = lost and host not in self.summaries
            if at <= moment and (urgent or not busy):
                yield not urgent, at, host

    def _follow_phases(
        self, explained: Callable[[str], bool], kept: Collection[str]
    ) -> None:
        """Each host that is not up is a suspect, unless that is explained."""
        tracker, segment = self.tracker, self.policy.segment
        missing = tracker.down | tracker.suspect
        for host, suspect in list(self.suspects.items()):
            same = host in missing and missing[host].since == suspect.since
            if host not in kept and (not same or explained(host)):
                del self.suspects[host]
                self.summaries.pop(host, None)
                self._list_due.pop(host, None)
        for host in sorted(missing.keys() - self.suspects.keys()):
            since = missing[host].since
            if since is not None and not explained(host):
                self.suspects[host] = Suspect(host, since, early=True)
                self._list_due[host] = -math.inf
                self._has_suspects.set()
        for host, suspect in self.suspects.items():
            early = suspect.early and host in tracker.suspect
            rate = segment(host).instance_rate
            if (early, rate) != (suspect.early, suspect.instance_rate):
                self.suspects[host] = dataclasses.replace(
                    suspect, early=early, instance_rate=rate
                )

    def _expects_a_down(self) -> bool:
        return self.sees_nova and any(
            self.verdicts.get(host, PENDING).kind in (Kind.LOST, Kind.PENDING)
            for host in self.tracker.suspect
        )

    async def _servers(self, host: str) -> list[Server]:
        asked = now()
        servers = await call(servers_on, self._nova, host)
        self.checker.take_guests(host, guests_of(servers), asked)
        return servers

    def _take_in(self, services: Sequence[Service], regular: bool) -> None:
        before = self.tracker.hosts
        if before and not services:
            raise NovaError("it lists no host: no cell answers")
        self.tracker.observe(
            [each for each in services if each.host not in self.ironic],
            self._polled_at,
            now(),
            self.policy.tracker.down_after,
            regular,
            only_suspects=witnesses_needed(self.policy) > 1,
        )
        self.membership.take_hosts(self.tracker.hosts)
        if gone := before.keys() - self.tracker.hosts.keys() - self.ironic:
            LOG.warning(
                "Nova no longer lists %s, such as %s: deleted, or in a cell "
                "that does not answer",
                counted(len(gone), "host"),
                min(gone),
            )

    async def _inspect_until_one_may_move(self, servers: list[Server]) -> None:
        """One is reason enough to cut the power, and inspecting is dear."""
        for place, server in enumerate(servers):
            with contextlib.suppress(NovaError):
                servers[place] = await call(self._nova.inspect, server)
            if not obstacle(servers[place], self.policy.tasks):
                return

    async def _list_each(self, hosts: Iterator[str]) -> None:
        for host in hosts:
            with self._listing_fault.catching(NovaError):
                await self.list_servers(host)
            if self._listing_fault.cause:
                self._list_again(host, 1)

    def _list_again(self, host: str, polls: int) -> None:
        if host in self.suspects:
            self._list_due[host] = (
                now() + polls * self.policy.tracker.loop_time
            )
