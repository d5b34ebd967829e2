"""A drill: the loss of an empty host, on purpose, with a canary on it.

The leader runs it, so it ends in a clean-up whatever becomes of the operator's
terminal. One that another leader has begun is only cleaned up.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from cloudmanager_avail.common.background import call, now
from cloudmanager_avail.common.log import Fault
from cloudmanager_avail.common.text import counted, one_line
from cloudmanager_avail.db.database import Database
from cloudmanager_avail.db.jobs import DRILLS
from cloudmanager_avail.db.operator import OperatorJournal
from cloudmanager_avail.db.rows import utc_now
from cloudmanager_avail.decision import eligibility, protection, wiring
from cloudmanager_avail.decision.tracker import Tracked
from cloudmanager_avail.errors import (
    Error,
    JournalError,
    NotLeader,
    PowerError,
)
from cloudmanager_avail.fencing.permits import Means
from cloudmanager_avail.model import records
from cloudmanager_avail.model.cloud import DRAINED, IN_DRILL, Server
from cloudmanager_avail.model.flags import FlagKind, HostFlags
from cloudmanager_avail.model.incident import ENDED, State
from cloudmanager_avail.model.move import Outcome, Sight, Verified
from cloudmanager_avail.observation import census
from cloudmanager_avail.operations import restore
from cloudmanager_avail.power.switch import Switch
from cloudmanager_avail.recovery import verification

LOG = logging.getLogger(__name__)
#: For each step. The longest is the boot of a machine.
_PATIENCE = 900
# For the witnesses to show where the canary's disk is, and who fell silent.
_STORE_SHOWS_WITHIN, _SILENCE_SHOWS_WITHIN = 10, 30
_AGAIN_AFTER = 2


class _Failed(Error):
    def __init__(self, cause: str, text: str) -> None:
        super().__init__(text)
        self.cause = cause


async def run_forever(means: Means, database: Database) -> None:
    fault, journal, seen = Fault(LOG, "The drill"), means.journal, None
    while True:
        await asyncio.sleep(1)
        orders = journal.epoch, journal.revision
        if journal.leading and means.observer.sees_nova and orders != seen:
            with fault.catching(foreseen=Error):
                for drill in await call(database.run, DRILLS.running):
                    await _Run(means, database, drill).carry_out()
                seen = orders


class _Run:
    def __init__(
        self, means: Means, database: Database, drill: records.Drill
    ) -> None:
        self._means, self._drill, self._host = means, drill, drill["host"]
        self._observer, self._journal = means.observer, means.journal
        self._nova, self._canaries = means.nova, means.nova.api.canaries
        self._database = database
        self._operator = OperatorJournal(database, drill["actor"])
        self._epoch = means.journal.epoch
        self._revision: int | None = None
        spent = drill["steps"][-1]["seconds"] if drill["steps"] else 0
        self._began = self._switched_on_at = now()
        self._began -= spent

    async def carry_out(self) -> None:
        drill = self._drill
        try:
            if not drill["steps"]:
                await self._try_it()
            elif drill["result"] == "running":
                raise _Failed("interrupted", "its leader was lost")
        except (NotLeader, JournalError):
            raise
        except Error as error:
            cause = error.cause if isinstance(error, _Failed) else "error"
            drill["result"], drill["cause"] = "failed", cause
            drill["detail"] = one_line(error, 1000)
            await self._tell(f"FAILED: {drill['detail']}")
        await self._clean_up()
        drill["ended_at"] = records.timestamp(utc_now())
        await self._tell(f"the drill has {drill['result']}")

    async def _try_it(self) -> None:
        await self._observer.poll()
        drained = self._tracked.service.disabled_reason == DRAINED
        self._require_fit(drained)
        self._require_empty(await self._nova.servers(self._host))
        if drained:
            await self._undrain()
        await self._require_room(await self._boot_canary())
        cut = await self._cut()
        await self._see_who_falls_silent(cut)
        await self._follow_recovery(cut)

    async def _undrain(self) -> None:
        """The scheduler and the recovery must treat it like any other."""
        note = self._journal.flags.notes.get(self._host.lower())
        self._drill["drained_for"] = (note and note.reason) or "drained"
        await self._tell("it is drained: enabling it for the drill")
        service = self._tracked.service
        await self._nova.command(
            self._require_lead, lambda n: n.enable(service)
        )
        await self._journal.change_flag(self._host, FlagKind.MAINTENANCE, None)
        await self._observer.poll()

    def _require_fit(self, drained: bool = False) -> None:
        """It is also the permit of the power-off."""
        self._require_lead()
        service, flags = self._tracked.service, self._journal.flags
        if drained:
            service = replace(service, enabled=True)
            flags = flags.without(FlagKind.MAINTENANCE, self._host)
        if why := protection.bar_to_drill(
            service,
            self._observer.policy,
            flags,
            bool(self._means.patrol.devices.of(self._host)),
            self._means.guard.lost.get("", 0),
        ):
            raise _Failed("refused", why)

    def _require_empty(self, servers: Sequence[Server]) -> None:
        if servers:
            has = (
                f"{counted(len(servers), 'server')}, such as {servers[0].name}"
            )
            raise _Failed("refused", f"it has {has}: move them away first")

    async def _boot_canary(self) -> Server:
        drill, host = self._drill, self._host
        await self._tell("booting a canary")
        wanted = drill["image"], drill["flavor"], drill["network"]
        await call(self._canaries.boot, host, *wanted)
        deadline = now() + _PATIENCE
        while not (found := await self._settled_canaries()):
            await self._rest(deadline, "the canary does not start")
        canary = found[0]
        if canary.vm_state != "active":
            raise _Failed("canary", f"the canary fails: {canary.fault}")
        # So that no other server lands there before the power is cut.
        service = self._tracked.service
        await self._nova.command(
            self._require_fit, lambda nova: nova.disable(service, IN_DRILL)
        )
        seen = await self._unless_stopped(
            verification.watch(self._means, canary.id, host)
        )
        if seen.verified is Verified.NO:
            text = f"give it an image that writes as it boots: {seen.detail}"
            raise _Failed("canary", f"the canary does not work; {text}")
        await self._tell(f"the canary is active: {seen.detail}")
        return canary

    async def _settled_canaries(self) -> list[Server]:
        found = await call(self._canaries.find)
        return [
            x for x in found if x.vm_state != "building" and not x.task_state
        ]

    async def _require_room(self, canary: Server) -> None:
        observer, host = self._observer, self._host
        await observer.list_servers(host)
        deadline = now() + _STORE_SHOWS_WITHIN
        while host not in observer.policy.tasks.shared_disk_hosts:
            if now() > deadline:
                text = "no host is known to share its disks, so the canary is "
                await self._tell(f"{text}allowed to be rebuilt")
                allowed = eligibility.ALLOW_REBUILD, "true"
                await call(self._canaries.note, canary.id, *allowed)
                break
            await self._rest()
        servers = await self._nova.servers(host)
        self._require_empty([x for x in servers if x.id != canary.id])
        services = observer.tracker.services
        facts = self._nova.api, observer.policy, self._journal.flags, services
        if why := await call(census.stranded, *facts, host, servers, servers):
            raise _Failed("no_room", f"the canary could go nowhere: {why}")

    async def _cut(self) -> wiring.Cut:
        self._drill["cut"] = True
        await self._tell("cutting the power")
        await self._rest()
        sent: list[bool] = []

        def permit() -> None:
            self._require_fit()
            sent.append(True)

        # A drill is how a device that is under suspicion gets cleared.
        switch, began = self._switch(self._journal.flags), now()
        try:
            self._drill["device"] = await switch.turn(False, permit)
        except PowerError as error:
            text = f"no device confirms that it is off ({error})"
            raise _Failed("device", text) from None
        finally:
            self._drill["cut"] = bool(sent)
        cut = wiring.Cut(began, now())
        failures = "".join(f" ({each})" for each in switch.failures)
        await self._tell(f"device {self._drill['device']} reads off{failures}")
        return cut

    async def _see_who_falls_silent(self, cut: wiring.Cut) -> None:
        deadline = now() + _PATIENCE
        while self._host not in self._observer.tracker.down:
            await self._require_right_device(cut)
            await self._rest(deadline, "Nova does not show it down")
        await self._means.patrol.mark(FlagKind.MISWIRED, self._host, None)
        await self._tell("it is silent, and counts as down")

    async def _require_right_device(self, cut: wiring.Cut) -> None:
        lives = self._tracked.alive_after > cut.ended
        if not (lives or self._others_silenced(cut)):
            return
        device, patrol = self._drill["device"], self._means.patrol
        await patrol.mark(FlagKind.MISWIRED, self._host, device)
        await patrol.mark(FlagKind.DRILLED, self._host, None)
        # Whichever machine is dark, it must not wait for us.
        await self._switch().turn(True, self._require_lead)
        patrol_interval = self._observer.policy.check.patrol_interval
        deadline = cut.ended + patrol_interval + _SILENCE_SHOWS_WITHIN
        while not (others := self._others_silenced(cut)) and now() < deadline:
            await asyncio.sleep(1)
        # Its own device then leads elsewhere too, as a rule.
        for other in others if lives else ():
            await patrol.mark(FlagKind.MISWIRED, other, device)
        told = [f"{self._host} runs on"] if lives else []
        told += [f"{each} FELL SILENT, see to its servers" for each in others]
        text = f"device {device} is not this host's alone: {'; '.join(told)}"
        raise _Failed("wrong_device", f"{text}. It has been switched on again")

    def _others_silenced(self, cut: wiring.Cut) -> list[str]:
        verdicts, hosts = self._observer.verdicts, self._observer.tracker.hosts
        found = wiring.silenced(cut, verdicts, hosts)
        return [each for each in found if each != self._host]

    async def _follow_recovery(self, cut: wiring.Cut) -> None:
        drill, told = self._drill, None
        patience = _PATIENCE + self._observer.policy.tasks.verify_timeout
        deadline = now() + patience
        while True:
            await self._require_right_device(cut)
            if incident := self._journal.incidents.get(self._host):
                drill["incident"] = incident.id
                if incident.state is not told:
                    told = incident.state
                    await self._tell(f"incident {incident.id} is {told}")
                if told in ENDED or records.needs_decision(incident):
                    break
            await self._rest(deadline, "the recovery does not end")
        await self._means.patrol.mark(
            FlagKind.DRILLED, self._host, drill["device"]
        )
        moves = await self._journal.moves(incident.id)
        for move in moves:
            if move.outcome is not Outcome.MOVED or move.cause:
                raise _Failed(move.cause, f"the canary: {move.detail}")
        if not (moves and told is State.RECOVERED):
            raise _Failed(incident.cause, incident.detail)
        drill["result"], drill["detail"] = "passed", moves[0].detail
        seconds = f"{now() - cut.began:.0f} s after the cut"
        await self._tell(f"the canary is {moves[0].detail}, {seconds}")

    async def _clean_up(self) -> None:
        """The canary goes last, so that its old host removes its own part."""
        steps = (
            {
                "switched on": self._switch_on,
                "restored": self._restore,
            }
            if self._drill["cut"]
            else {}
        )
        if self._drill["cut"] or len(self._drill["steps"]) > 1:
            if self._drill["drained_for"]:
                steps["drained again"] = self._drain_again
            else:
                steps["enabled"] = self._enable
            steps["rid of its canary"] = self._delete
        for name, step in steps.items():
            if why := await self._insist(step):
                self._drill["left"].append(f"it is not {name}: {why}")
                self._drill["result"] = "failed"
                self._drill["cause"] = self._drill["cause"] or "clean_up"
            await self._tell(f"the host is {'NOT ' if why else ''}{name}")

    async def _insist(self, step: Callable[[], Awaitable[None]]) -> str:
        """Repeat it until it raises no Error, or return the last one."""
        deadline = now() + _PATIENCE
        while True:
            self._require_lead()
            try:
                await step()
            except Error as error:
                if now() > deadline:
                    return one_line(error)
                await asyncio.sleep(_AGAIN_AFTER)
            else:
                return ""

    async def _switch_on(self) -> None:
        incident = self._journal.incidents.get(self._host)
        if incident and incident.state not in ENDED:
            await call(self._operator.close, [str(incident.id)])
        await call(self._operator.announce_power, self._host, True)
        await self._journal.refresh()
        await self._switch().turn(True, self._require_lead)
        self._switched_on_at = now()

    async def _restore(self) -> None:
        operator, cluster = self._operator, self._means.cluster
        found = await call(operator.incidents, True, self._host)
        if cluster and (blocked := [x for x in found if x.blocklisted]):
            await call(restore.lift, operator, cluster, blocked, None, True)
        if self._tracked.alive_after < self._switched_on_at:
            raise Error("its nova-compute does not report")
        if self._drill["drained_for"]:
            # First, so that it is not enabled even for a moment.
            await self._drain_again()
        if ours := [x for x in found if x.forced_down or x.disabled]:
            undo = operator, self._nova.api, ours, self._tracked.service
            await call(restore.undo_in_nova, *undo)
        if self._host not in self._observer.tracker.up:
            raise Error("Nova does not show it up")
        # If it was never shown down, its next death would pass for this boot.
        for kind in (FlagKind.BOOTING, FlagKind.DOWN_EXPECTED):
            await self._journal.change_flag(self._host, kind, None)

    async def _drain_again(self) -> None:
        reason = self._drill["drained_for"]
        await call(self._operator.begin_maintenance, self._host, reason, None)
        await call(self._nova.api.disable, self._tracked.service, DRAINED)
        await self._observer.poll()

    async def _enable(self) -> None:
        for each in await self._nova.services():
            if (each.host, each.disabled_reason) == (self._host, IN_DRILL):
                await call(self._nova.api.enable, each)

    async def _delete(self) -> None:
        for each in await call(self._canaries.find):
            if each.task_state != "deleting":
                await call(self._canaries.delete, each.id)
            raise Error(f"server {each.id} is still there")

    @property
    def _tracked(self) -> Tracked:
        if found := self._observer.tracker.hosts.get(self._host):
            return found
        raise _Failed("refused", f"Nova does not list {self._host}")

    def _switch(self, flags: HostFlags | None = None) -> Switch:
        observer, unmarked = (
            self._observer,
            replace(flags or HostFlags(), outlets={}),
        )
        devices, hosts = self._means.patrol.devices, observer.tracker.hosts
        machines = observer.membership.machines
        return Switch(devices, self._host, hosts, unmarked, machines=machines)

    def _require_lead(self) -> None:
        self._journal.require_lead()
        if self._journal.epoch != self._epoch:
            raise NotLeader("the lead has changed hands")

    async def _unless_stopped(self, work: Awaitable[Sight]) -> Sight:
        task = asyncio.ensure_future(work)
        try:
            while not task.done():
                await self._rest()
            return task.result()
        finally:
            task.cancel()

    async def _rest(
        self, deadline: float | None = None, why: str = ""
    ) -> None:
        await asyncio.sleep(0.5)
        self._require_lead()
        if self._revision != (revision := self._journal.revision):
            for found in await call(self._database.run, DRILLS.running):
                if actor := found["stopped_by"]:
                    raise _Failed("stopped", f"{actor} stopped it")
            self._revision = revision
        if deadline and now() > deadline:
            raise _Failed("timeout", why)

    async def _tell(self, text: str) -> None:
        LOG.info("Drill of %s: %s", self._host, text)
        seconds = round(now() - self._began, 1)
        self._drill["steps"].append({"seconds": seconds, "text": text})
        await self._journal.save_drill(self._drill)
