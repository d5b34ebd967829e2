"""Letting a world run until nothing more will happen in it."""

from cloudmanager_avail.simulator.journal_tables import Row
from cloudmanager_avail.simulator.world import World

LONGEST_AFTERMATH = 1800
# A recovery that stopped is tried again within two minutes.
_LONGEST_PAUSE = 150
# After an outage, the hosts take up to two minutes to return to a witness.
_LONGEST_DOUBT = 200
_IMPAIRMENT_SHOWS_IN = 90


def run_until_at_rest(world: World) -> None:
    deadline = world.loop.time() + LONGEST_AFTERMATH
    check_time = world.policy.check.delay * (world.policy.check.attempts + 2)
    rest_since = world.loop.time()
    while world.loop.time() < deadline:
        world.run(5)
        now = world.loop.time()
        news_at = world.timeline[-1][0] if world.timeline else 0
        if not _is_at_rest(world, now - news_at):
            rest_since = now
        if now - max(rest_since, news_at) >= check_time:
            return


def _is_at_rest(world: World, quiet_for: float) -> bool:
    """Every silent host has an incident that will stay as it is."""
    running = [p.controller for p in world.processes if p.reaches_journal]
    if running and not any(
        each.journal.leading and each.observer.sees_nova for each in running
    ):
        return False
    machines = world.datacenter.machines.values()
    if world.referee.strands.pending or any(m.starting for m in machines):
        return False
    journal = world.referee.journal
    incidents, lost = journal.incidents(), world.truth.illness.lost
    now, patience = world.loop.time(), world.truth.limits.impaired_after
    if (running and journal.is_draining()) or any(
        each.holds and each.lasted(now) < patience + _IMPAIRMENT_SHOWS_IN
        for host, each in lost.items()
        if world.truth.illness.is_shown(host)
    ):
        return False
    return all(
        _stays(world, incidents[name], quiet_for)
        if name in incidents
        else host.reporting
        or host.cell in world.cloud.broken_cells
        or world.truth.never_counts(name)
        or journal.marked(name, "down_expected", "down_explained")
        for name, host in world.cloud.hosts.items()
    )


def _stays(world: World, incident: Row, quiet_for: float) -> bool:
    state, cause = incident["state"], incident["cause"]
    # After an outage of its storage, a lost host is checked anew.
    checked = state in ("watching", "held", "waiting")
    if checked and incident["verdict"] == "pending":
        return False
    if state == "waiting":
        # Another method may yet give a proof.
        broken = world.policy.fencing.only_power and (
            world.datacenter.machines[incident["host"]].device != "ok"
        )
        return cause != "retry" and (broken or quiet_for > _LONGEST_PAUSE)
    if cause in ("unknown", "unheard", "would_strand"):
        return quiet_for > _LONGEST_DOUBT
    if state == "watching":
        return cause not in ("", "others")
    if state == "evacuating":
        causes = {
            move["cause"]
            for move in world.referee.journal.moves(incident).values()
            if move["outcome"] in ("queued", "sent")
        }
        return causes == {"no_destination"} and quiet_for > _LONGEST_PAUSE
    return bool(state != "fencing" and cause != "settling")
