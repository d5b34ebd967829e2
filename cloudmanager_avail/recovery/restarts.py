"""Restarting servers where they are: after a crash, or their host's reboot."""

import asyncio
import logging
from dataclasses import dataclass

from cloudmanager_avail.common.background import now
from cloudmanager_avail.common.log import Fault
from cloudmanager_avail.decision import entries, restarts, steps
from cloudmanager_avail.decision.eligibility import priority
from cloudmanager_avail.errors import Error, NovaRefused
from cloudmanager_avail.fencing.permits import Means
from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.model.hearing import Reboot
from cloudmanager_avail.model.incident import Incident, State
from cloudmanager_avail.model.move import Outcome
from cloudmanager_avail.recovery.downtime import Downtime
from cloudmanager_avail.recovery.reboots import Reboots

LOG = logging.getLogger(__name__)
_TICK = 0.5
_IDLE_TICK = 5
# Before Nova is asked again about a server that was left alone.
_REST = 30


@dataclass
class _Crash:
    """What is kept of a server while it is crashed, or has an incident."""

    down_at: float
    #: When Nova showed it with no task, and its last action then.
    looked_at: float | None = None
    action: str | None = None
    priority: int = 0
    #: Why it is not to be restarted.
    harm: str | None = None
    given_up: bool = False
    rest_until: float = 0
    follow_at: float = 0
    #: In which it was lost, if it has not crashed by itself.
    reboot: Reboot | None = None

    @property
    def due(self) -> float:
        return self.rest_until if self.reboot else self.follow_at


class Restarts:
    """A record may be older than a reboot that has just ended.

    So a crash counts only if it is recorded between two looks at Nova that
    show no task and no new action.
    """

    def __init__(self, means: Means, downtime: Downtime) -> None:
        self._observer, self._journal = means.observer, means.journal
        self._nova = means.nova
        self._crashes: dict[str, _Crash] = {}
        self._downtime, self._reboots = downtime, Reboots(means, downtime)

    async def run(self) -> None:
        fault = Fault(LOG, "Restarting crashed servers")
        while True:
            enabled = self._observer.policy.instances.restart_crashed
            busy = enabled or not all(
                each.given_up or now() + _IDLE_TICK < each.due
                for each in self._crashes.values()
            )
            await asyncio.sleep(_TICK if busy else _IDLE_TICK)
            with fault.catching(foreseen=Error):
                self._reboots.note_excuses()
                if self._journal.leading and self._observer.sees_nova:
                    await self._pass()

    async def _pass(self) -> None:
        driver, incidents = self._observer.driver, self._journal.crashes
        crashed = dict(driver.crashed(self._observer.tracker.up))
        lost_in: dict[str, Reboot] = {}
        for host, reboot in await self._reboots.take_in():
            lost = sorted(reboot.lost)
            crashed |= dict.fromkeys(lost, (host, reboot.asked_after))
            lost_in |= dict.fromkeys(lost, reboot)
        self._crashes = {
            server_id: self._crashes.get(server_id) or _Crash(now())
            for server_id in (*crashed, *incidents)
        }
        by_priority = sorted(
            self._crashes.items(), key=lambda each: -each[1].priority
        )
        for server_id, crash in by_priority:
            crash.reboot = lost_in.get(server_id)
            if server_id not in crashed:
                crash.looked_at, crash.given_up = None, False
                continue
            host, after = crashed[server_id]
            crash.down_at = now()
            if crash.looked_at is not None and after <= crash.looked_at:
                driver.look(host, now())
            elif server := await self._confirmed(server_id, host, crash):
                # At once, before anybody else can have acted on it.
                await self._restart(server, crash)
        for server_id, crash in self._crashes.items():
            incident = self._journal.crashes.get(server_id)
            if incident and now() >= crash.follow_at:
                await self._follow(incident, crash, server_id in crashed)

    def _may_act_on(self, host: str, crash: _Crash) -> bool:
        observer, journal = self._observer, self._journal
        return (
            host in observer.tracker.up
            and host not in journal.incidents
            and restarts.is_allowed_on(
                observer.tracker.hosts[host].service,
                observer.policy,
                journal.flags,
                bool(crash.reboot),
            )
        )

    async def _confirmed(
        self, server_id: str, host: str, crash: _Crash
    ) -> Server | None:
        """Return the server if this is the second look, and it agrees."""
        is_second = crash.looked_at is not None
        crash.looked_at = None
        incident = self._journal.crashes.get(server_id)
        if incident and incident.state in (State.WAITING, State.INCOMPLETE):
            crash.given_up = incident.state is State.INCOMPLETE
        resting = crash.given_up or now() < crash.rest_until
        if resting or not self._may_act_on(host, crash):
            return None
        crash.rest_until = now() + _REST
        actions = await self._nova.actions(server_id) or []
        server = await self._nova.server(server_id)
        if server and server.task_state:
            crash.rest_until = now() + 4 * _TICK
        if server is None or server.host != host:
            crash.given_up = bool(crash.reboot)
            return None
        if not restarts.is_wanted(server, actions, self._observer.policy):
            crash.given_up = bool(
                crash.reboot and actions and not server.task_state
            )
            return None
        action = steps.newest_action(actions)
        if is_second and crash.action == action:
            crash.rest_until = 0
            return server
        # Not at the second look, which must come just before the reboot.
        server = await self._nova.inspect(server)
        if server.details.properties is None:
            text = "Server %s is not restarted until its image can be read"
            LOG.warning(text, server_id)
        else:
            crash.looked_at, crash.rest_until = now(), 0
            crash.action, crash.priority = action, priority(server)
            crash.harm = restarts.harm(server, bool(crash.reboot))
        return None

    async def _restart(self, server: Server, crash: _Crash) -> None:
        journal, host = self._journal, server.host or ""
        epoch = journal.epoch
        incident = await self._downtime.open_for(server, crash.reboot)
        if crash.harm:
            crash.given_up = True
            entry = entries.leaving_alone(server, crash.harm)
        else:
            moves = await journal.moves(incident.id)
            entry = restarts.of_crash(incident, server, moves)
        await journal.write_crash(server.id, entry)
        if not (entry.move and entry.move.outcome is Outcome.SENT):
            return
        crash.follow_at = 0

        def permit() -> None:
            journal.require_lead()
            if journal.epoch != epoch or not self._may_act_on(host, crash):
                raise Error("it may no longer be restarted")

        try:
            await self._nova.command(
                permit, lambda n: n.hard_reboot(server.id)
            )
        except NovaRefused as error:
            # Its owner was quicker, as a rule. The next crash is judged anew.
            LOG.warning("%s", error)

    async def _follow(
        self, incident: Incident, crash: _Crash, crashed: bool
    ) -> None:
        server_id = incident.server_id or ""
        restarting = incident.cause == "restarting"
        crash.follow_at = now() + (2 * _TICK if restarting else _REST)
        server = await self._nova.server(server_id)
        moves = await self._journal.moves(incident.id)
        calm_for = now() - crash.down_at
        # With a task nothing follows, and a restart is looked at each second.
        never = None
        if server and not server.task_state:
            never = await self._why_never(incident, server)
        if entry := restarts.sequel(
            incident, server, moves, crashed, calm_for, never
        ):
            await self._journal.write_crash(server_id, entry)

    async def _why_never(
        self, incident: Incident, server: Server
    ) -> str | None:
        """While its host has an incident, a recovery may yet start it."""
        observer, journal, host = self._observer, self._journal, incident.host
        if incident.reason != entries.REBOOTED or not incident.awaits_restart:
            return None
        actions = await self._nova.actions(server.id)
        unwell = host in journal.incidents or host not in observer.tracker.up
        if actions is None or unwell:
            return None
        known = observer.tracker.hosts[host].service, observer.policy
        return restarts.never(server, actions, *known, journal.flags)
