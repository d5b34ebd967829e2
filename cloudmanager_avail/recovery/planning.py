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


async def plan(
    shared_disks: HostGroups, nova: NovaCalls, recorder: Recorder
) -> list[tuple[Move, Server | None]]:
    """Return the moves that have not ended, each with its server if listed."""
    known = {move.server_id for move in await recorder.moves()}
    servers = {each.id: each for each in await nova.servers(recorder.host)}
    if new := [each for each in servers.values() if each.id not in known]:
        groups, *moves = await together(
            nova.server_groups(),
            *(_first_move(server, shared_disks, nova) for server in new),
        )
        moves = [
            dataclasses.replace(
                m, server_group=(groups or {}).get(m.server_id)
            )
            for m in moves
        ]
        await recorder.save(*(move for move in moves if move.ended))
        queued = (move for move in moves if not move.ended)
        await recorder.save(*queued, level=logging.DEBUG)
    return [
        (move, servers.get(move.server_id))
        for move in await recorder.moves()
        if not move.ended
    ]


async def _first_move(
    server: Server, shared_disks: HostGroups, nova: NovaCalls
) -> Move:
    move = Move(server.id, server.name, priority(server), detail="queued")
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
