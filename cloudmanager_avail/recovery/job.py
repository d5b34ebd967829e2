"""What every part of one host's recovery works with."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from cloudmanager_avail.background import call
from cloudmanager_avail.cloud import Service
from cloudmanager_avail.errors import Error, NovaError
from cloudmanager_avail.incident import Entry, Incident, Move, State
from cloudmanager_avail.nova import Nova
from cloudmanager_avail.pipeline.guard import Decision
from cloudmanager_avail.pipeline.ledger import Ledger
from cloudmanager_avail.pipeline.observer import Observer
from cloudmanager_avail.power.devices import Devices
from cloudmanager_avail.power.switch import Switch

T = TypeVar("T")
REQUESTS_AT_ONCE = 6


class Interrupted(Error):
    """The recovery cannot go on now. The journal says why."""


@dataclass
class Tools:
    """Shared by all recoveries."""

    observer: Observer
    ledger: Ledger
    nova: Nova
    devices: Devices
    #: The guard's present decision on a host. Safe from any thread.
    decision: Callable[[str], Decision]
    #: Has the check and the guard look at all that is known now.
    review: Callable[[], Awaitable[None]]
    requests: asyncio.Semaphore = field(
        default_factory=lambda: asyncio.Semaphore(REQUESTS_AT_ONCE)
    )


class Job:
    def __init__(self, tools: Tools, incident: Incident) -> None:
        self.tools = tools
        self.nova = tools.nova
        self.host = incident.host
        self.settings = tools.observer.policy.tasks
        self._id = incident.id
        self._epoch = tools.ledger.epoch

    @property
    def incident(self) -> Incident:
        """Raises IncidentClosed once an operator has closed it."""
        return self.tools.ledger.incident(self.host, self._id)

    def service(self, host: str) -> Service:
        tracked = self.tools.observer.tracker.hosts.get(host)
        if tracked is None:
            raise NovaError(f"Nova no longer lists {host}")
        return tracked.service

    def switch(self, host: str) -> Switch:
        hosts = self.tools.observer.tracker.hosts
        return Switch(self.tools.devices, host, hosts)

    def permit(self) -> None:
        """Raise unless a command may be sent at this very moment."""
        ledger = self.tools.ledger
        ledger.require_lead()
        # Another controller may have led, and acted, in between.
        if ledger.epoch != self._epoch:
            raise Interrupted("the lead has changed hands")
        if not self.tools.observer.policy.tasks.allow_evacuate_host:
            raise Interrupted("allow_evacuate_host has been switched off")
        ledger.incident(self.host, self._id)

    async def ask(self, question: Callable[..., T], *args: object) -> T:
        async with self.tools.requests:
            return await call(question, *args)

    async def command(self, order: Callable[..., None], *args: object) -> None:
        def send() -> None:
            self.permit()
            order(*args)

        await self.ask(send)

    async def write(self, *entries: Entry) -> None:
        if entries:
            await self.tools.ledger.write(*entries, incident_id=self._id)

    async def note(
        self,
        kind: str,
        text: str,
        level: int = logging.INFO,
        data: Mapping[str, Any] | None = None,
        **changes: object,
    ) -> None:
        await self.write(
            Entry(self.host, kind, text, changes, data, level=level)
        )

    async def enter(
        self,
        state: State,
        cause: str,
        text: str,
        level: int = logging.INFO,
        **changes: object,
    ) -> None:
        """Change state; the same news again is logged only at debug level."""
        if cause and (state, cause) == (
            self.incident.state,
            self.incident.cause,
        ):
            level = logging.DEBUG
        await self.note(
            state,
            text,
            level,
            None,
            state=state,
            cause=cause,
            detail=text,
            **changes,
        )

    def entry_for(self, move: Move, level: int = logging.INFO) -> Entry:
        text = f"server {move.name} ({move.server_id}): {move.detail}"
        data = {"server_id": move.server_id, "outcome": move.outcome}
        return Entry(self.host, "move", text, {}, data, move, level)
