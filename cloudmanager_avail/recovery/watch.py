"""Watching a fenced host until it is restored.

Hosts boot when their power returns, and other tools switch them on. Such a
host is cut again only while it could do harm. Otherwise it is left on, since
somebody is repairing it.
"""

import asyncio
import contextlib
import logging
import math
from collections.abc import Awaitable, Callable

from cloudmanager_avail.common.background import call, now, together
from cloudmanager_avail.common.log import Fault
from cloudmanager_avail.db.recorder import Recorder
from cloudmanager_avail.decision import dangers, eligibility, entries, wiring
from cloudmanager_avail.decision.permit import Need
from cloudmanager_avail.decision.tracker import REPORTS_WITHIN
from cloudmanager_avail.errors import Error, NovaError
from cloudmanager_avail.fencing.methods import (
    Disproved,
    NoProof,
    Power,
    Proof,
    boot_heard,
)
from cloudmanager_avail.fencing.permits import (
    Interrupted,
    Means,
    Permit,
    Refused,
)
from cloudmanager_avail.model.flags import FlagKind
from cloudmanager_avail.model.incident import ENDED, Incident, State
from cloudmanager_avail.model.move import Move, Outcome
from cloudmanager_avail.model.proof import ProofKind
from cloudmanager_avail.model.verdict import PENDING
from cloudmanager_avail.observation.duplicates import Duplicates

LOG = logging.getLogger(__name__)
# Far less than any machine takes from its power-on to nova-compute.
_READ_EVERY = 2
_REPEAT_OFF_EVERY = 15
_READ_PATIENCE = 5
_AFTER_FAULT = 10
_RETRY_EVERY = 30
# For a device that has just failed.
_REST = 30
_SILENCE_SHOWS_WITHIN = 300
# Its last write may still look fresh, and a storage may show one more late.
_WRITES_TO_BE_SURE = 3
#: Nova ends these by itself, when it gives up on the dead host.
_PASSING = ("migrating", "state")


async def watch_forever(means: Means, twice: Duplicates) -> None:
    """Each host has a task, so that a hung device delays no other."""
    tasks: dict[str, asyncio.Task[None]] = {}
    async with asyncio.TaskGroup() as group:
        while True:
            tasks = {h: t for h, t in tasks.items() if not t.done()}
            for host, incident in means.journal.incidents.items():
                if host not in tasks and incident.is_watched:
                    watch = _Watch(means, incident, twice)
                    tasks[host] = group.create_task(watch.run())
            await asyncio.sleep(_READ_EVERY)


class _Watch:
    def __init__(
        self, means: Means, incident: Incident, twice: Duplicates
    ) -> None:
        self._means, self._twice, self._host = means, twice, incident.host
        self._observer, self._journal = means.observer, means.journal
        self._recorder = Recorder(means.journal, incident)
        self._permit = Permit(means, incident, self._need)
        self._power = Power(means, self._permit, self._tell)
        self._moves: list[Move] = []
        self._moves_as_of: object = None
        self._copies: list[Move] = []
        self._alarmed: set[str] = set()
        self._rest_until = now() + (0 if incident.is_by_power else _REST)
        self._told: set[str] = set()
        self._vouched_since = math.inf
        #: From when on a report to Nova shows that it has booted.
        self._returns_after = now() + REPORTS_WITHIN
        self._retry_at = now()
        #: The times of its records of the old boot, seen since it is fenced.
        self._old_boots_writes: set[str] = set()

    async def run(self) -> None:
        """End when the incident does, or the lead."""
        fault = Fault(LOG, f"Watching {self._host}")
        with fault.catching(), contextlib.suppress(Error):
            await together(
                self._repeat(self._keep_off),
                self._repeat(self._tell_of_return),
                self._repeat(self._doubt_word),
                self._repeat(self._doubt_device),
                self._repeat(self._purge, "Purging the queue of"),
                self._repeat(self._retry_leftovers, "Retrying the servers of"),
            )

    async def _repeat(
        self, step: Callable[[], Awaitable[None]], subject: str = "Watching"
    ) -> None:
        fault = Fault(LOG, f"{subject} {self._host}")
        while self._incident.is_watched:
            self._permit.to_lead()
            with fault.catching(NovaError):
                await step()
            await asyncio.sleep(_AFTER_FAULT if fault.cause else _READ_EVERY)
        raise Interrupted("it is no longer fenced")

    @property
    def _incident(self) -> Incident:
        return self._permit.incident

    async def _keep_off(self) -> None:
        await self._look_for_copies()
        device = self._incident.fence_device
        if not self._danger() or not self._may_use_device():
            return
        if not self._incident.is_by_power:
            # Its device failed us, or it would have given the proof.
            self._rest_until = now() + _REST
            with contextlib.suppress(NoProof, Refused):
                await self._power.require_last_look()
                await self._journal_cut(self._power.cut())
        elif await self._is_on():
            # The last server may have moved since they were read.
            await self._known_moves(afresh=True)
            if danger := self._danger():
                await self._cut_again(danger)
        elif self._means.patrol.only_remembers(self._host, device):
            await self._repeat_off()
        else:
            self._told.clear()

    async def _repeat_off(self) -> None:
        """A device that only remembers would not show that it is on again."""
        if now() < self._means.patrol.last_off(self._host) + _REPEAT_OFF_EVERY:
            return
        try:
            await self._power.cut()
        except Disproved as error:
            await self._distrust(error)
        except (NoProof, Refused) as error:
            self._rest_until = now() + _REPEAT_OFF_EVERY
            text = f"its power-off is not repeated: {error}"
            await self._tell("power", text, logging.ERROR)
        else:
            self._told.clear()

    async def _look_for_copies(self) -> None:
        running = self._observer.running_on(self._host) or frozenset()
        moves = await self._known_moves(afresh=bool(running))
        self._copies = dangers.copies(moves, running)
        # The blocklist lets old copies run on, and keeps them from writing.
        for move in () if self._incident.blocklisted else self._copies:
            hosts = self._host, str(move.destination)
            self._twice.report(move.server_id, move.name, hosts)
            if move.server_id not in self._alarmed:
                await self._recorder.write(
                    entries.of_copy(self._incident, move)
                )
                self._alarmed.add(move.server_id)

    async def _known_moves(self, afresh: bool) -> list[Move]:
        incident = self._incident
        as_of = incident, self._journal.revision
        if as_of != self._moves_as_of or (afresh and incident.moving):
            self._moves = await self._recorder.moves()
            self._moves_as_of = as_of
        return self._moves

    def _danger(self) -> dangers.Danger | None:
        boot = boot_heard(self._observer, self._host)
        incident, flags = self._incident, self._journal.flags
        return dangers.of(incident, self._moves, self._copies, boot, flags)

    def _need(self) -> Need:
        """Asked anew each time: a need can end while a device is read."""
        danger = self._danger()
        return danger.need if danger else Need.NONE

    def _may_use_device(self) -> bool:
        return (
            now() >= self._rest_until
            and ProofKind.POWER in self._observer.policy.fencing.methods
            and not self._journal.flags.distrusted(self._host)
        )

    async def _is_on(self) -> bool:
        if self._observer.running_on(self._host) is not None:
            return True
        patrol, device = self._means.patrol, self._incident.fence_device
        return await patrol.read(self._host, _READ_PATIENCE, device) is False

    async def _cut_again(self, danger: dangers.Danger) -> None:
        back = f"it is on while {danger.why}"
        try:
            await self._journal_cut(self._power.cut_again(danger))
        except Refused as error:
            level = logging.ERROR if self._danger() else logging.INFO
            text = f"{back}, but is not cut: {error}"
            await self._tell("power", text, level)
        except NoProof as error:
            self._rest_until = now() + _REST
            await self._tell("power", f"{back}, and {error}", logging.CRITICAL)

    async def _journal_cut(self, cut: Awaitable[Proof]) -> None:
        try:
            proof = await cut
        except Disproved as error:
            await self._distrust(error)
        else:
            self._told.clear()
            kept = {"proof": proof.kind, "fence_device": proof.device}
            changes = kept if self._incident.fenced else {}
            await self._recorder.note(
                "power", proof.text, logging.INFO, **changes
            )

    async def _distrust(self, error: Disproved) -> None:
        assert self._power.device is not None
        await self._journal.set_trust(self._host, self._power.device, False)
        await self._recorder.note("power", str(error), logging.CRITICAL)

    async def _tell(
        self, kind: str, text: str, level: int = logging.INFO
    ) -> None:
        """Say each thing once, until the host is off again."""
        if text not in self._told:
            await self._recorder.note(kind, text, level)
            self._told.add(text)

    async def _tell_of_return(self) -> None:
        """A host that can do no harm is left on, but should not puzzle."""
        incident, patrol = self._incident, self._means.patrol
        tracked = self._observer.tracker.hosts.get(self._host)
        if not (incident.fenced and incident.is_by_power):
            self._returns_after = now() + REPORTS_WITHIN
        elif tracked and tracked.alive_after > self._returns_after:
            self._returns_after = math.inf
            if why := patrol.who_woke(self._host, incident.fence_device):
                text = f"it reports to Nova again{why}"
                await self._recorder.note("power", text)

    async def _doubt_word(self) -> None:
        """An operator's word holds until the host gives a sign of life."""
        vouched = self._incident.confirmed_off_by
        since = min(self._vouched_since, now()) if vouched else math.inf
        self._vouched_since = since
        tracked = self._observer.tracker.hosts.get(self._host)
        verdict = self._observer.verdicts.get(self._host, PENDING)
        if dangers.has_lived_since(since, tracked, verdict):
            text = "it has given a sign of life: confirm-off holds no more"
            await self._recorder.note(
                "guard", text, logging.WARNING, confirmed_off_by=None
            )

    async def _doubt_device(self) -> None:
        """What follows a power-off can show that it hit another machine."""
        incident, patrol = self._incident, self._means.patrol
        device = incident.fence_device
        if not (incident.fenced and device) or incident.confirmed_off_by:
            self._old_boots_writes.clear()
        elif patrol.is_miswired(self._host, device):
            if incident.state in ENDED:
                why = self._why_miswired() or "its device is distrusted"
                await self._recorder.write(
                    entries.of_wrong_device(incident, why)
                )
        elif why := self._why_miswired():
            await patrol.mark(FlagKind.MISWIRED, self._host, device)
            entry = entries.of_wrong_device(self._incident, why)
            await self._recorder.write(entry)

    def _why_miswired(self) -> str:
        observer, host = self._observer, self._host
        boot, writes = self._incident.boot_id, self._old_boots_writes
        heard = [
            each.written
            for each in observer.driver.heard(host, now())
            if each.hears
            and boot
            and each.boot == boot
            and not each.two_writers
        ]
        if heard and len(writes) < _WRITES_TO_BE_SURE:
            writes.add(max(heard))
        if len(writes) >= _WRITES_TO_BE_SURE:
            return f"{host} writes its record, and has not booted since"
        cut = self._means.patrol.unproven_cuts.get(host)
        if not cut or now() > cut.ended + _SILENCE_SHOWS_WITHIN:
            return ""
        hosts, incidents = observer.tracker.hosts, self._journal.incidents
        for other in wiring.silenced(cut, observer.verdicts, hosts):
            own = incidents.get(other)
            if not (own and (own.was_fenced or own.state is State.FENCING)):
                return f"{other} fell silent at that moment"
        return ""

    async def _purge(self) -> None:
        """Only a move that has ended can bring no further request."""
        bus, incident = self._means.bus, self._incident
        if not (bus and self._observer.policy.may_evacuate(self._host)):
            return
        moves = await self._known_moves(afresh=True)
        if ids := [m.server_id for m in moves if m.ended and m.queued_request]:
            async with self._means.slots:
                self._permit.to_act()
                dropped = await call(bus.purge, self._host)
            await self._journal.clear_requests(incident.id, ids)
            self._moves = await self._recorder.moves()
            entry = entries.of_purge(self._incident, self._moves, dropped)
            await self._recorder.write(entry)

    async def _retry_leftovers(self) -> None:
        """Do what `incident retry` would, while the host is still dead."""
        if now() < self._retry_at or not self._may_retry():
            return
        self._retry_at = now() + _RETRY_EVERY
        moves = await self._recorder.moves()
        freed = [m.queued_again() for m in moves if await self._is_freed(m)]
        if freed and self._may_retry():
            await self._recorder.save(*freed)
            text = f"server {freed[0].name} may move now; trying again"
            await self._recorder.enter(State.WAITING, "retry", text)

    def _may_retry(self) -> bool:
        observer, incident = self._observer, self._incident
        tracked = observer.tracker.hosts.get(self._host)
        if tracked is None or tracked.is_reporting(now()):
            return False
        verdict = observer.verdicts.get(self._host, PENDING)
        flags = self._journal.flags
        return dangers.may_retry(incident, verdict, observer.policy, flags)

    async def _is_freed(self, move: Move) -> bool:
        """Whether a server that was left for a passing reason may move now."""
        if not (move.outcome is Outcome.LEFT and move.cause in _PASSING):
            # One that is queued was freed just before a crash.
            return move.outcome is Outcome.QUEUED
        seen_on = self._observer.driver.last_host(move.server_id)
        server = await self._means.nova.server(move.server_id)
        return (
            server is not None
            and server.host == self._host
            and seen_on in (None, self._host)
            and not eligibility.obstacle(server, self._observer.policy.tasks)
        )
