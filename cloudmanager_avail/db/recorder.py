"""One incident's journal, and whether its recovery may act."""

import logging
from collections.abc import Callable

from cloudmanager_avail.db.leader import LeaderJournal
from cloudmanager_avail.errors import Error
from cloudmanager_avail.model.incident import Entry, Incident, State
from cloudmanager_avail.model.move import Move, Outcome

_LEVELS = {Outcome.LEFT: logging.ERROR, Outcome.FAILED: logging.ERROR}


class Interrupted(Error):
    """The recovery cannot go on now. The journal says why."""


class Recorder:
    """Each step is journalled before it is taken."""

    def __init__(
        self,
        journal: LeaderJournal,
        incident: Incident,
        allowed: Callable[[], bool],
    ) -> None:
        """`allowed` gives the present value of allow_evacuate_host."""
        self.host = incident.host
        self._journal = journal
        self._id = incident.id
        self._epoch = journal.epoch
        self._allowed = allowed

    @property
    def incident(self) -> Incident:
        """Raises IncidentClosed once an operator has closed it."""
        return self._journal.incident(self.host, self._id)

    def permit(self) -> None:
        """Raise unless a command may be sent at this very moment."""
        self._journal.require_lead()
        # Another controller may have led, and acted, in between.
        if self._journal.epoch != self._epoch:
            raise Interrupted("the lead has changed hands")
        if not self._allowed():
            raise Interrupted("allow_evacuate_host has been switched off")
        self._journal.incident(self.host, self._id)

    async def moves(self) -> list[Move]:
        return await self._journal.moves(self._id)

    async def write(self, *entries: Entry) -> None:
        if entries:
            await self._journal.write(*entries, incident_id=self._id)

    async def note(
        self,
        kind: str,
        text: str,
        level: int = logging.INFO,
        **changes: object,
    ) -> None:
        await self.write(Entry(self.host, kind, text, changes, level=level))

    async def enter(
        self,
        state: State,
        cause: str,
        text: str,
        level: int = logging.INFO,
        **changes: object,
    ) -> None:
        """Change state; the same news again is logged only at debug level."""
        before = self.incident
        if cause and (state, cause) == (before.state, before.cause):
            level = logging.DEBUG
        changes |= {"state": state, "cause": cause, "detail": text}
        await self.write(Entry(self.host, state, text, changes, level=level))

    async def save(self, *moves: Move, level: int = logging.INFO) -> None:
        """A server that stays down is an error, whatever the level."""
        await self.write(
            *(
                Entry(
                    self.host,
                    "move",
                    f"server {move.name} ({move.server_id}): {move.detail}",
                    data={
                        "server_id": move.server_id,
                        "outcome": move.outcome,
                    },
                    move=move,
                    level=_LEVELS.get(move.outcome, level),
                )
                for move in moves
            )
        )
