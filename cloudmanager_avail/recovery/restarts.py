"""Restarting single servers whose VMs crash on hosts that are up."""

import asyncio
import dataclasses
import logging
from typing import NamedTuple

from cloudmanager_avail.check.storage import StorageCheck
from cloudmanager_avail.common.background import now
from cloudmanager_avail.common.log import Fault
from cloudmanager_avail.compute.calls import NovaCalls
from cloudmanager_avail.db.leader import LeaderJournal
from cloudmanager_avail.db.recorder import Interrupted
from cloudmanager_avail.decision import entries, requests, restarts
from cloudmanager_avail.decision.eligibility import priority
from cloudmanager_avail.errors import Error, NovaRefused
from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.model.incident import Entry, Incident, State
from cloudmanager_avail.model.move import Move, Outcome
from cloudmanager_avail.observation.observer import Observer

LOG = logging.getLogger(__name__)
_TICK = 0.5
_IDLE_TICK = 5
# Before Nova is asked again about a server that was left alone.
_REST = 30


class _Look(NamedTuple):
    """When Nova showed the server with no task, and its last action then."""

    at: float
    action: str | None


class Restarts:
    """A record may be older than a reboot that has just ended.

    So a crash counts only if it is recorded between two looks at Nova that
    show no task and no new action.
    """

    def __init__(
        self, observer: Observer, journal: LeaderJournal, nova: NovaCalls
    ) -> None:
        self._observer, self._journal, self._nova = observer, journal, nova
        self._looks: dict[str, _Look] = {}
        self._rest_until: dict[str, float] = {}
        #: By incident, when its server was last known to be down.
        self._down_at: dict[int, float] = {}
        self._follow_at: dict[int, float] = {}
        self._given_up: set[str] = set()

    async def run(self) -> None:
        fault = Fault(LOG, "Restarting crashed servers")
        while True:
            enabled = self._observer.policy.instances.restart_crashed
            await asyncio.sleep(_TICK if enabled else _IDLE_TICK)
            if self._journal.leading and self._observer.sees_nova:
                with fault.catching(foreseen=Error):
                    await self._pass()

    async def _pass(self) -> None:
        driver = self._observer.checker.driver
        records = driver.records if isinstance(driver, StorageCheck) else None
        crashed = records.crashed(self._observer.tracker.up) if records else {}
        self._given_up &= crashed.keys()
        self._looks = {s: x for s, x in self._looks.items() if s in crashed}
        self._rest_until = {
            s: t for s, t in self._rest_until.items() if t > now()
        }
        due = []
        for server_id, (host, after) in crashed.items():
            look = self._looks.get(server_id)
            if records and look and after <= look.at:
                records.hurry(host)
            elif server := await self._confirmed(server_id, host):
                due.append(server)
        for server in sorted(due, key=priority, reverse=True):
            await self._restart(server)
        for incident in list(self._journal.crashes.values()):
            await self._follow(incident, incident.server_id in crashed)

    def _may_act_on(self, host: str) -> bool:
        observer, journal = self._observer, self._journal
        return (
            host in observer.tracker.up
            and host not in journal.incidents
            and restarts.is_allowed_on(host, observer.policy, journal.flags)
        )

    async def _confirmed(self, server_id: str, host: str) -> Server | None:
        """Return the server if this is the second look, and it agrees."""
        first = self._looks.pop(server_id, None)
        incident = self._journal.crashes.get(server_id)
        if incident and incident.state is State.WAITING:
            self._given_up.discard(server_id)
        elif incident and incident.state is State.INCOMPLETE:
            self._given_up.add(server_id)
        resting = server_id in self._rest_until or server_id in self._given_up
        if resting or not self._may_act_on(host):
            return None
        self._rest_until[server_id] = now() + _REST
        actions = await self._nova.actions(server_id) or []
        server = await self._nova.server(server_id)
        if server and server.task_state:
            self._rest_until[server_id] = now() + 4 * _TICK
        if not (
            server
            and server.host == host
            and restarts.is_wanted(server, actions)
        ):
            return None
        del self._rest_until[server_id]
        look = _Look(now(), requests.newest(actions))
        if first and first.action == look.action:
            return server
        self._looks[server_id] = look
        return None

    async def _restart(self, server: Server) -> None:
        journal, host = self._journal, server.host or ""
        policy, epoch = self._observer.policy, journal.epoch
        incident = journal.crashes.get(server.id)
        if incident is None:
            incident = await journal.write_crash(
                server.id, entries.of_crash(server, policy)
            )
        moves = await journal.moves(incident.id)
        move = moves[0] if moves else Move.of(server, priority(server), "")
        self._down_at[incident.id] = now()
        if move.tries >= policy.instances.restart_limit:
            text = f"it has crashed again after restart {move.tries}"
            await self._give_up(incident, move, "crash_loop", text)
            return
        text = f"its VM has crashed: restart {move.tries + 1}"
        move = dataclasses.replace(move, tries=move.tries + 1, cause="")
        await self._save(incident, move, Outcome.SENT, text, "restarting")
        self._follow_at.pop(incident.id, None)

        def permit() -> None:
            journal.require_lead()
            if journal.epoch != epoch or not self._may_act_on(host):
                raise Interrupted("it may no longer be restarted")

        try:
            await self._nova.command(
                permit, lambda n: n.hard_reboot(server.id)
            )
        except NovaRefused as error:
            # Its owner was quicker, as a rule. The next crash is judged anew.
            LOG.warning("%s", error)

    async def _follow(self, incident: Incident, crashed: bool) -> None:
        number, server_id = incident.id, incident.server_id or ""
        if crashed or number not in self._down_at:
            self._down_at[number] = now()
        if now() < self._follow_at.get(number, 0):
            return
        restarting = incident.cause == "restarting"
        self._follow_at[number] = now() + (2 * _TICK if restarting else _REST)
        server = await self._nova.server(server_id)
        moves = await self._journal.moves(number)
        window = self._observer.policy.instances.restart_window
        calm = now() - self._down_at[number] >= window
        if server is None or server.host != incident.host:
            await self._close(incident, "gone", "it has left its host")
        elif server.task_state:
            return
        elif restarting and server.vm_state == "error":
            await self._give_up(incident, moves[0], "error", server.fault)
        elif restarting and server.vm_state == "active" and not crashed:
            text = "restarted"
            await self._save(incident, moves[0], Outcome.MOVED, text, text)
        elif calm and (
            server.vm_state == "active"
            or incident.state is not State.INCOMPLETE
        ):
            text = f"it has not crashed for {window:g} s"
            await self._close(incident, "calm", text)

    async def _give_up(
        self, incident: Incident, move: Move, cause: str, why: str
    ) -> None:
        text = f"given up: {why}. `incident retry {incident.id}` starts anew"
        move = dataclasses.replace(move, cause=cause)
        await self._save(incident, move, Outcome.FAILED, text, cause)

    async def _save(
        self,
        incident: Incident,
        move: Move,
        outcome: Outcome,
        text: str,
        cause: str,
    ) -> None:
        failed = outcome is Outcome.FAILED
        move = dataclasses.replace(move, outcome=outcome, detail=text)
        told = f"server {move.name} ({move.server_id}): {text}"
        state = State.INCOMPLETE if failed else State.WATCHING
        entry = Entry(
            incident.host,
            "restart",
            told,
            {"state": state, "cause": cause, "detail": told},
            {"server_id": move.server_id, "outcome": outcome},
            move,
            logging.ERROR if failed else logging.WARNING,
        )
        await self._journal.write_crash(move.server_id, entry)

    async def _close(self, incident: Incident, cause: str, text: str) -> None:
        entry = entries.closing(incident.host, cause, text)
        await self._journal.write_crash(incident.server_id or "", entry)
        self._down_at.pop(incident.id, None)
        self._follow_at.pop(incident.id, None)
