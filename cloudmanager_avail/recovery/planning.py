"""Journalling what is to become of each server of a fenced host."""

import dataclasses
import logging

from cloudmanager_avail.common.background import together
from cloudmanager_avail.compute.calls import NovaCalls
from cloudmanager_avail.db.recorder import Recorder
from cloudmanager_avail.decision.eligibility import (
    LOCAL_DISK,
    obstacle,
    priority,
)
from cloudmanager_avail.errors import NovaError
from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.model.hosts import HostGroups
from cloudmanager_avail.model.move import Move

#: Moves that have not ended, each with its server if that was listed.
Todo = list[tuple[Move, Server | None]]


async def plan(
    shared_disks: HostGroups, nova: NovaCalls, recorder: Recorder
) -> Todo:
    """List the host, and journal a move for each server that has none."""
    known = {move.server_id for move in await recorder.moves()}
    servers = {each.id: each for each in await nova.servers(recorder.host)}
    if new := [each for each in servers.values() if each.id not in known]:
        await save(await draft(new, shared_disks, nova), recorder)
    return [
        (move, servers.get(move.server_id))
        for move in await recorder.moves()
        if not move.ended
    ]


async def draft(
    servers: list[Server], shared_disks: HostGroups, nova: NovaCalls
) -> list[Move]:
    """Return a move for each server. This only reads."""
    groups, *moves = await together(
        nova.server_groups(),
        *(_first_move(server, shared_disks, nova) for server in servers),
    )
    return [
        dataclasses.replace(m, server_group=(groups or {}).get(m.server_id))
        for m in moves
    ]


async def save(moves: list[Move], recorder: Recorder) -> None:
    await recorder.save(*(move for move in moves if move.ended))
    queued = (move for move in moves if not move.ended)
    await recorder.save(*queued, level=logging.DEBUG)


async def _first_move(
    server: Server, shared_disks: HostGroups, nova: NovaCalls
) -> Move:
    move = Move.of(server, priority(server), "queued")
    found = obstacle(server, shared_disks)
    if found is LOCAL_DISK:
        # Its root device may be a volume after all.
        try:
            found = obstacle(await nova.inspect(server), shared_disks)
        except NovaError:
            return move
    if found is None:
        return move
    return dataclasses.replace(
        move, outcome=found.outcome, cause=found.cause, detail=found.text
    )
