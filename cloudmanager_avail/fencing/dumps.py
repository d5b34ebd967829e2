"""Leaving a host its power while it writes a kernel dump."""

import asyncio
from collections.abc import Callable
from typing import Protocol

from cloudmanager_avail.common.background import call, now
from cloudmanager_avail.db.recorder import Recorder

# fence_kdump_send announces every 10 s, and a datagram can be lost.
ENDED_AFTER = 25
_LOOK_EVERY = 1


class Announcements(Protocol):
    def announced_at(self, host: str) -> float | None:
        """Return when it last announced a dump. This may block briefly."""


class DumpWait:
    """Anyone can send an announcement, so it only delays, and not for ever."""

    def __init__(self, heard: Announcements | None, longest: float) -> None:
        self._heard = heard if longest else None
        self._longest = longest
        #: By host: the incident, and when its dump was first waited for.
        self._began: dict[str, tuple[int, float]] = {}

    async def is_due(self, recorder: Recorder) -> bool:
        host, number = recorder.host, recorder.incident.id
        if self._heard is None:
            return False
        at = await call(self._heard.announced_at, host)
        if at is None or now() - at > ENDED_AFTER:
            return False
        if self._began.get(host, (0, 0))[0] != number:
            self._began[host] = number, now()
        return now() - self._began[host][1] < self._longest

    async def wait(
        self, recorder: Recorder, permit: Callable[[], None]
    ) -> bool:
        """Return whether there was a dump to wait for."""
        if not await self.is_due(recorder):
            return False
        text = f"it writes a crash dump; waiting at most {self._longest:g} s"
        await recorder.note("guard", text)
        while await self.is_due(recorder):
            permit()
            await asyncio.sleep(_LOOK_EVERY)
        return True
