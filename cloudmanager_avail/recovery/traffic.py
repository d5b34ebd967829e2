"""Whose turn it is to be evacuated, across all incidents."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from cloudmanager_avail.background import now
from cloudmanager_avail.incident import Move, Outcome

_LOOK_EVERY = 0.05


class Traffic:
    """Servers are placed one at a time, and then rebuild side by side.

    Nova's scheduler sees a server only once its destination has claimed it,
    so requests that are sent together all land on the same host.
    """

    def __init__(self) -> None:
        self._placing = asyncio.Lock()
        self._flying: dict[str, tuple[str | None, float]] = {}

    def note(self, move: Move, timeout: float) -> None:
        if move.outcome is Outcome.SENT:
            # It expires, since a halted recovery follows its moves no further.
            self._flying[move.server_id] = move.server_group, now() + timeout
        else:
            self.forget(move)

    def forget(self, move: Move) -> None:
        self._flying.pop(move.server_id, None)

    @contextlib.asynccontextmanager
    async def turn(self, group: str | None, limit: int) -> AsyncIterator[None]:
        """First come, first served; a group's members go one at a time."""
        while True:
            while group and group in self._groups():
                await asyncio.sleep(_LOOK_EVERY)
            async with self._placing:
                while len(self._groups()) >= limit:
                    await asyncio.sleep(_LOOK_EVERY)
                if not (group and group in self._groups()):
                    yield
                    return

    def _groups(self) -> list[str | None]:
        """Return the group of each server in flight."""
        moment = now()
        return [g for g, expires in self._flying.values() if expires > moment]
