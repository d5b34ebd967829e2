"""The standard scenario. It can start again from any point."""

import asyncio
import dataclasses
import logging
from collections import Counter

from cloudmanager_avail.background import now
from cloudmanager_avail.cloud import Server
from cloudmanager_avail.errors import NovaError
from cloudmanager_avail.incident import Entry, Move, Outcome, State
from cloudmanager_avail.pipeline import entries
from cloudmanager_avail.pipeline.guard import Action
from cloudmanager_avail.pipeline.observer import TICK
from cloudmanager_avail.recovery import eligibility
from cloudmanager_avail.recovery.fence import Fence
from cloudmanager_avail.recovery.job import Job
from cloudmanager_avail.recovery.mover import Mover
from cloudmanager_avail.recovery.reserves import Reserves
from cloudmanager_avail.recovery.traffic import Traffic


async def recover(job: Job, traffic: Traffic, reserves: Reserves) -> None:
    fence = Fence(job)
    # The decision that started us may be older than the incident.
    await job.tools.review()
    action = job.tools.decision(job.host).action
    if action is Action.RESUME:
        await fence.keep_confirmed()
    elif action is Action.RECOVER and await _still_to_be_recovered(job):
        await fence.cut_power()
    else:
        return
    await _take_out_of_service(job)
    movers = [
        Mover(job, fence, traffic, reserves, move) for move in await _plan(job)
    ]
    try:
        async with asyncio.TaskGroup() as tasks:
            for mover in movers:
                tasks.create_task(mover.run())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    await _conclude(job, [mover.move for mover in movers])


async def _still_to_be_recovered(job: Job) -> bool:
    """Look once more at Nova, the record and the operators' orders."""
    observer, incident = job.tools.observer, job.incident
    delay = job.settings.power_off_delay
    begun = incident.state in (State.FENCING, State.WAITING)
    if delay and not begun and not incident.confirmed_off_by:
        await job.note("guard", f"waiting {delay:g} s, for a crash dump")
        await asyncio.sleep(delay)
    since = now()
    driver = observer.checker.driver
    driver.has_looked(job.host, since)
    if not await observer.poll():
        raise NovaError("Nova did not answer a last look")
    await observer.list_servers(job.host)
    await job.tools.ledger.refresh()
    while not driver.has_looked(job.host, since):
        await asyncio.sleep(TICK)
    await job.tools.review()
    decision = job.tools.decision(job.host)
    if decision.action is not Action.RECOVER:
        return False
    if job.incident.state is State.WAITING:
        await job.note("fencing", "trying its power again", logging.DEBUG)
        return True
    threshold = float(observer.policy.check.instance_rate)
    verdict = observer.verdicts[job.host]
    last_look = entries.of_verdict(job.host, verdict, threshold)
    await job.write(dataclasses.replace(last_look, level=logging.DEBUG))
    await job.enter(State.FENCING, "", decision.text, logging.WARNING)
    return True


async def _take_out_of_service(job: Job) -> None:
    """Force down first: disabling a dead service that looks up blocks."""
    if not await job.tools.observer.poll():
        raise NovaError("Nova did not answer after the power-off")
    service = job.service(job.host)
    if not service.forced_down:
        await job.note("nova", "forcing it down in Nova", forced_down=True)
        await job.command(job.nova.force_down, service)
    if not service.disabled_by_hand:
        await job.note("nova", "disabling it in Nova", disabled=True)
        await job.command(
            job.nova.disable, service, job.incident.disable_reason
        )


async def _plan(job: Job) -> list[Move]:
    """Return the journal's moves, after adding each server that has none."""
    ledger = job.tools.ledger
    known = {move.server_id for move in await ledger.moves(job.incident.id)}
    servers, groups = await asyncio.gather(
        job.ask(job.nova.servers, job.host), job.ask(job.nova.server_groups)
    )
    await job.write(
        *(
            _first_entry(job, server, groups.get(server.id))
            for server in servers
            if server.id not in known
        )
    )
    return await ledger.moves(job.incident.id)


def _first_entry(job: Job, server: Server, group: str | None) -> Entry:
    found = eligibility.obstacle(server, job.settings.shared_disk_hosts)
    outcome, detail = found or (Outcome.QUEUED, "queued")
    priority = eligibility.priority(server)
    move = Move(server.id, server.name, priority, group, outcome, detail)
    levels = {Outcome.QUEUED: logging.DEBUG, Outcome.LEFT: logging.ERROR}
    return job.entry_for(move, levels.get(outcome, logging.INFO))


async def _conclude(job: Job, moves: list[Move]) -> None:
    counts = Counter(move.outcome for move in moves)
    tally = ", ".join(f"{counts[o]} {o}" for o in Outcome if counts[o])
    text = f"recovery ended: {tally or 'no servers'}"
    if counts[Outcome.LEFT] or counts[Outcome.FAILED]:
        text += f". See `incident show {job.incident.id}`"
        await job.enter(State.INCOMPLETE, "servers_down", text, logging.ERROR)
    else:
        text += ". Once it is repaired and on, run `host restore`"
        await job.enter(State.RECOVERED, "", text)
