"""One incident's journal. Each step is written here before it is taken."""

import logging
from collections.abc import Awaitable, Callable

from cloudmanager_avail.db.leader import LeaderJournal
from cloudmanager_avail.model.incident import Entry, Incident, State
from cloudmanager_avail.model.move import Move

#: `Recorder.note`, for a step that announces itself but changes no state.
Note = Callable[..., Awaitable[None]]


class Recorder:
    def __init__(self, journal: LeaderJournal, incident: Incident) -> None:
        self._journal = journal
        self._host, self._id = incident.host, incident.id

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
        await self.write(Entry(self._host, kind, text, changes, level=level))

    async def enter(
        self,
        state: State,
        cause: str,
        text: str,
        level: int = logging.INFO,
        **changes: object,
    ) -> None:
        """Change state; the same news again is logged only at debug level."""
        before = self._journal.incident(self._host, self._id)
        if cause and (state, cause) == (before.state, before.cause):
            level = logging.DEBUG
        changes |= {"state": state, "cause": cause, "detail": text}
        await self.note(state, text, level, **changes)

    async def save(self, *moves: Move, level: int = logging.INFO) -> None:
        await self.write(*(Entry.of_move(self._host, m, level) for m in moves))
