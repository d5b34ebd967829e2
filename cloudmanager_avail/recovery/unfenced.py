"""Servers that the proof does not cover, and that wait for a wider one."""

import dataclasses
import logging

from cloudmanager_avail.common.text import counted
from cloudmanager_avail.compute.calls import NovaCalls
from cloudmanager_avail.db.recorder import Interrupted, Recorder
from cloudmanager_avail.fencing.fence import Fence
from cloudmanager_avail.model.incident import State
from cloudmanager_avail.model.move import Move, Outcome
from cloudmanager_avail.model.proof import UNFENCED


async def wait_if_any(moves: list[Move], recorder: Recorder) -> None:
    if count := sum(move.cause == UNFENCED for move in moves):
        number = recorder.incident.id
        text = (
            f"the {recorder.incident.proof} does not cover "
            f"{counted(count, 'server')}; see "
            f"`incident show {number}`. Trying again; if you know that it is "
            f"off, `incident confirm-off {number}`"
        )
        await recorder.enter(State.WAITING, UNFENCED, text, logging.ERROR)
        raise Interrupted(text)


async def queue_again(
    nova: NovaCalls, recorder: Recorder, fence: Fence
) -> None:
    """Raise Interrupted while nothing has changed for any of them."""
    left = [move for move in await recorder.moves() if move.cause == UNFENCED]
    servers = []
    for move in left:
        server = await nova.server(move.server_id)
        if server and server.host == recorder.host:
            servers.append(await nova.inspect(server))
    all_stay = left and len(servers) == len(left)
    if all_stay and not await fence.covers_more(servers):
        raise Interrupted("no proof covers the servers that are left")
    await recorder.save(
        *(
            dataclasses.replace(
                move, outcome=Outcome.QUEUED, cause="", detail="queued again"
            )
            for move in left
        )
    )
