"""Choosing the first server to move while its host's power goes off."""

import asyncio
from collections.abc import Collection

from cloudmanager_avail.common.background import now
from cloudmanager_avail.compute.calls import NovaCalls
from cloudmanager_avail.db.recorder import Recorder
from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.model.hosts import HostGroups
from cloudmanager_avail.model.move import Outcome
from cloudmanager_avail.recovery import planning
from cloudmanager_avail.recovery.evacuation import Evacuation
from cloudmanager_avail.recovery.planning import Todo

# A choice that is slower than this may be waiting for a hung cell.
_WORTH_WAITING = 1
_GIVE_WAY_FOR = 2
_LOOK_EVERY = 0.05


class HeadStart:
    """The first server need not wait for the listing after the force-down.

    The choice decides only who goes first. That server is read afresh before
    it is sent, like any other, and the later listing accounts for the rest.
    """

    def __init__(self, nova: NovaCalls, recorder: Recorder) -> None:
        self._nova = nova
        self._recorder = recorder
        self._choice: asyncio.Task[Todo] | None = None

    def begin(self, servers: list[Server], shared_disks: HostGroups) -> None:
        self._choice = asyncio.create_task(self._choose(servers, shared_disks))

    async def take(self) -> Todo:
        """Journal and return the first server, if one has been chosen."""
        # In a recovery that was begun before, the journal has the order.
        if self._choice is None or await self._recorder.moves():
            return []
        await asyncio.wait([self._choice], timeout=_WORTH_WAITING)
        first = self._choice.result() if self._choice.done() else []
        await planning.save([move for move, _ in first], self._recorder)
        return first

    def close(self) -> None:
        if self._choice:
            self._choice.cancel()

    async def _choose(
        self, servers: list[Server], shared_disks: HostGroups
    ) -> Todo:
        moves = await planning.draft(servers, shared_disks, self._nova)
        todo: Todo = [
            (move, server)
            for move, server in zip(moves, servers, strict=True)
            if not move.ended
        ]
        todo.sort(key=lambda each: (-each[0].priority, each[0].name))
        return todo[:1]


async def give_way(ahead: Collection[Evacuation]) -> None:
    """A listing is dear, and would slow Nova's answers about the first."""
    deadline = now() + _GIVE_WAY_FOR
    while now() < deadline and any(
        each.move.outcome is Outcome.QUEUED for each in ahead
    ):
        await asyncio.sleep(_LOOK_EVERY)
