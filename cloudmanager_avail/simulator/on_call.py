"""The operator whom the alerts call, after whose work servers must run."""

import contextlib
from collections.abc import Callable

from cloudmanager_avail.errors import Error
from cloudmanager_avail.simulator import rest, waits
from cloudmanager_avail.simulator.hardware import DeviceState
from cloudmanager_avail.simulator.rules import Assumption
from cloudmanager_avail.simulator.waits import Case, Remedy
from cloudmanager_avail.simulator.world import World

# One host may need an approval, a confirmation and a retry, one by one.
_ROUNDS = 6


def see_it_through(world: World, repair: Callable[[], object]) -> None:
    """Judge rule 5. `repair` ends the faults that still last, if any."""
    for _ in range(_ROUNDS):
        cases = explained_cases(world)
        if cases is None:
            return
        todo = [
            (case, wait.remedy)
            for case in cases
            if case.owed
            if (wait := case.wait) and wait.remedy is not Remedy.NONE
        ]
        if not todo:
            return
        for case, remedy in todo:
            text = f">>> an operator attends to {case}"
            world.timeline.append((world.loop.time(), text))
            with contextlib.suppress(Error):
                _apply(world, case, remedy, repair)
        rest.run_until_at_rest(world)
    for case in waits.cases(world.truth, world.journals()):
        troubles = {
            each.trouble
            for server in case.owed
            for each in world.truth.tries(server, case.host)[-1:]
        }
        what = f"an operator could not bring back {case}"
        if troubles == {"not_shared"} and _wrongly_grouped(world, case.host):
            world.referee.excuse(Assumption.SHARED_DISKS, what)
        elif case.owed:
            world.referee.breach(5, what)


def await_restarts(world: World) -> None:
    """Judge the half of rule 9 that says what must happen."""
    for _ in range(_ROUNDS):
        if world.referee.not_restarted():
            world.run(30)
    for server in world.referee.not_restarted():
        what = f"{server.name} stays off since {server.host} has rebooted"
        world.referee.breach(9, what)


def explained_cases(world: World) -> list[Case] | None:
    """Give the controller all the time it may need; None if that is vain."""
    deadline = world.loop.time() + rest.LONGEST_AFTERMATH / 2
    while True:
        cases = waits.cases(world.truth, world.journals())
        unexplained = [case for case in cases if not case.wait]
        untrue = waits.false_holds(world.truth, world.referee.journal)
        if not unexplained and not untrue:
            return cases
        if world.loop.time() >= deadline:
            for case in unexplained:
                world.referee.breach(5, f"no true cause keeps down {case}")
            for case in untrue:
                world.referee.breach(6, f"nothing would strand {case}")
            return None
        world.run(30)


def _wrongly_grouped(world: World, source: str) -> bool:
    group, hosts = world.truth.disk_group, world.cloud.hosts
    return any(
        group(name) == group(source) and not host.sees_disks_of(hosts[source])
        for name, host in hosts.items()
    )


def _apply(
    world: World, case: Case, remedy: Remedy, repair: Callable[[], object]
) -> None:
    [operator] = (s.operator for s in world.sites if s.tables is case.journal)
    if remedy is Remedy.APPROVE:
        operator.approve([case.host])
    elif remedy is Remedy.CONFIRM_OFF:
        world.datacenter.switch(case.host, False)
        operator.confirm_off([case.host])
    elif not repair() and remedy is Remedy.REPAIR_OR_APPROVE:
        operator.approve([case.host])
    if remedy is Remedy.REPAIR_AND_RETRY:
        world.datacenter.change(case.host, device=DeviceState.OK, wired_to="")
        _give_up_hung_evacuations(world, case)
        operator.retry([case.host])


def _give_up_hung_evacuations(world: World, case: Case) -> None:
    """As the runbook says: see that it cannot go on, and reset the server."""
    cloud = world.cloud
    for server in case.servers:
        for each in world.truth.tries(server, case.host):
            if each.ended_at is None:
                cloud.rebuilds.abandon(each)
                cloud.update(server.id, vm_state="error", task_state=None)
