"""The permit against a plain statement of its rules, and every way round."""

import ast
import itertools
import traceback
from pathlib import Path

import pytest

import cloudmanager_avail
from cloudmanager_avail.decision import permit
from cloudmanager_avail.decision.permit import Findings, Need, Orders
from cloudmanager_avail.model.verdict import Kind
from cloudmanager_avail.simulator.hardware import DeviceState
from cloudmanager_avail.tests.unit.queries import (
    add,
    incident,
    powered_off,
    run_until,
)

YES_OR_NO, WHY_OR_NOT = (False, True), ("", "why")


def every(kind, **choices):
    assert set(choices) == set(kind.__slots__), "the search must be whole"
    values = itertools.product(*choices.values())
    return [kind(**dict(zip(choices, each, strict=True))) for each in values]


def plainly(need, orders, found):
    """The rules of admin/how-it-decides, each as one sentence."""
    stopped = (orders.paused or orders.maintenance) and not orders.approved
    if orders.observe or stopped or need is Need.NONE:
        return False
    if need is Need.END_COPY:
        return True
    if need is Need.KEEP_OFF:
        harmless = found.verdict == "lost" or found.idle
        return harmless and not found.would_strand
    if not found.movable:
        return False
    if orders.approved:
        return found.verdict in ("lost", "unknown")
    in_doubt = found.check_off or found.unheard or found.would_strand
    sure = found.off or not in_doubt
    return found.verdict == "lost" and not found.barred and sure


def test_every_input_gets_what_the_rules_say(record_property):
    inputs = list(
        itertools.product(
            Need,
            every(
                Orders,
                observe=YES_OR_NO,
                maintenance=WHY_OR_NOT,
                paused=WHY_OR_NOT,
                approved=YES_OR_NO,
            ),
            every(
                Findings,
                verdict=Kind,
                movable=YES_OR_NO,
                idle=YES_OR_NO,
                off=YES_OR_NO,
                barred=[(), (("too_many", "why"),)],
                check_off=WHY_OR_NOT,
                unheard=WHY_OR_NOT,
                would_strand=WHY_OR_NOT,
            ),
        )
    )
    given = {each for each in inputs if not permit.refusals(*each)}
    assert given == {each for each in inputs if plainly(*each)}
    assert {need for need, *_ in given} == set(Need) - {Need.NONE}
    record_property("inputs of the permit", f"{len(given)} of {len(inputs)}")


BOTH = {"fencing": {"methods": "power, blocklist"}}


def first_power_off(world):
    world.datacenter.crash("c1")


def first_blocklisting(world):
    world.datacenter.lose_power("c1")


def late_power_off(world):
    world.datacenter.crash("c1")
    world.datacenter.change("c1", device=DeviceState.DEAD)
    run_until(world, lambda: world.cloud.evacuations)
    world.datacenter.change("c1", device=DeviceState.OK)


def fenced_with_nowhere_to_go(world):
    for host in ("c2", "c3", "c4"):
        world.cloud.hosts[host].enabled = False
    world.datacenter.crash("c1")
    run_until(world, lambda: world.cloud.changes)


def on_again_in_mid_recovery(world):
    fenced_with_nowhere_to_go(world)
    world.datacenter.switch("c1", True)


def another_method_after_a_restart(world):
    fenced_with_nowhere_to_go(world)
    world.processes[0].kill()
    world.datacenter.change("c1", device=DeviceState.DEAD)
    world.start_controller()


def on_again_while_a_request_waits(world):
    stopped = add(world, "stopped", vm_state="stopped")
    world.datacenter.crash("c1")
    world.cloud.owner.ask(stopped, "start")
    run_until(world, lambda: world.cloud.evacuations)
    run_until(world, lambda: incident(world).state == "recovered")
    world.datacenter.switch("c1", True, boot_time=1000)


@pytest.mark.parametrize(
    "story",
    [
        first_power_off,
        first_blocklisting,
        late_power_off,
        on_again_in_mid_recovery,
        another_method_after_a_restart,
        on_again_while_a_request_waits,
    ],
)
@pytest.mark.parametrize("refuses", [False, True])
def test_no_cut_is_sent_that_the_permit_refuses_at_the_last_moment(
    make_world, monkeypatch, story, refuses
):
    """It agrees to all but the question asked on the sending thread."""
    world = make_world(BOTH)
    story(world)

    def cuts():
        return len(powered_off(world)) + len(world.datacenter.ceph.blocklist)

    def refusals(*facts, real=permit.refusals):
        callers = (f.f_code.co_name for f, _ in traceback.walk_stack(None))
        last = refuses and not {"send", "ask"}.isdisjoint(callers)
        return {"planted": "no"} if last else real(*facts)

    before = cuts()
    monkeypatch.setattr(permit, "refusals", refusals)
    world.run(150)
    assert (cuts() > before) != refuses


def calls_of(name):
    """Return the product's modules that call a method of that name."""
    root = Path(cloudmanager_avail.__file__).parent
    return {
        str(path.relative_to(root))
        for path in root.rglob("*.py")
        if not {"tests", "simulator"} & set(path.relative_to(root).parts)
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Attribute) and node.attr == name
    }


def test_those_are_all_the_places_that_can_send_one():
    # The reserves only switch on, `host power` and the drill of an empty host
    # are an operator's own acts, and an evacuation waits its turn.
    assert calls_of("turn") == {
        "controller/drill.py",
        "fencing/methods.py",
        "recovery/reserves.py",
        "operations/hosts.py",
        "recovery/evacuation.py",
    }
    assert calls_of("block") == {"fencing/methods.py"}
    assert calls_of("switch") == {
        "power/switch.py",
        "fencing/methods.py",
        "fencing/device_patrol.py",
        "recovery/reserves.py",
    }
