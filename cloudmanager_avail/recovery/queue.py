"""Whose turn it is to be evacuated, across all incidents."""

import asyncio
import contextlib
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TypeVar

from cloudmanager_avail.common.background import now
from cloudmanager_avail.model.move import Move, Outcome

T = TypeVar("T")
_LOOK_EVERY = 0.05
# By then Nova shows a dead destination down: its service_down_time is 60 s.
_SHOWS_DOWN_WITHIN = 90


class EvacuationQueue:
    """Servers are placed one at a time, and then rebuild side by side.

    Nova's scheduler sees a server only once its destination has claimed it,
    so requests that are sent together all land on the same host.
    """

    def __init__(self) -> None:
        self._placing = asyncio.Lock()
        self._next_in_line = asyncio.Lock()
        self._flying: dict[str, tuple[str | None, float]] = {}
        self._unanswered: dict[str, float] = {}

    @property
    def unanswered_since(self) -> float | None:
        """When the last request was sent that no host has taken up."""
        latest = max(self._unanswered.values(), default=-math.inf)
        return latest if now() - latest < _SHOWS_DOWN_WITHIN else None

    def note(self, move: Move, timeout: float) -> None:
        self.forget(move)
        if move.outcome is Outcome.SENT:
            # It expires, since a halted recovery follows its moves no further.
            self._flying[move.server_id] = move.server_group, now() + timeout

    def note_unanswered(self, move: Move, sent_at: float) -> None:
        self.forget(move)
        self._unanswered[move.server_id] = sent_at

    def note_answered(self, move: Move) -> None:
        self._unanswered.pop(move.server_id, None)

    def forget(self, move: Move) -> None:
        """Let no other server wait for this one."""
        self._flying.pop(move.server_id, None)
        self.note_answered(move)

    @contextlib.asynccontextmanager
    async def turn(
        self,
        group: str | None,
        limit: int,
        prepare: Callable[[], Awaitable[T]],
    ) -> AsyncIterator[T]:
        """First come, first served; a group's members go one at a time.

        The next in line prepares while the one before it is placed.
        """
        while True:
            while group and group in self._groups():
                await asyncio.sleep(_LOOK_EVERY)
            async with self._next_in_line:
                prepared = await prepare()
                await self._placing.acquire()
            try:
                while len(self._groups()) >= limit:
                    await asyncio.sleep(_LOOK_EVERY)
                if not (group and group in self._groups()):
                    yield prepared
                    return
            finally:
                self._placing.release()

    def _groups(self) -> list[str | None]:
        """Return the group of each server in flight."""
        moment = now()
        return [g for g, expires in self._flying.values() if expires > moment]
