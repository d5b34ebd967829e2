"""Single VMs that crash on a host that is up."""

import dataclasses

import pytest

from cloudmanager_avail.model.cloud import ServerAction, ServerDetails
from cloudmanager_avail.model.flags import FlagKind
from cloudmanager_avail.tests.unit.queries import (
    add,
    once,
    outages,
    run_until,
    said,
)

ON = {"instance_tasks": {"restart_crashed": True}}


@pytest.fixture
def world(make_world):
    return make_world(ON)


def crash(world, *ids, state="crashed"):
    ids = ids or [world.cloud.on_host("c1")[0].id]
    world.datacenter.change("c1", domains=dict.fromkeys(ids, state))
    return ids[0]


def reboots(world):
    return [id_ for call, id_ in world.cloud.changes if call == "reboot"]


def crash_until_given_up(world):
    for _ in range(4):
        crash(world)
        world.run(20)
    return world.operator.incidents()[0]


def test_it_is_restarted_once_and_its_incident_closes(world):
    began, server_id = world.loop.time(), crash(world)
    run_until(world, lambda: reboots(world))
    assert world.loop.time() - began < 13
    world.run(60)
    [found] = world.operator.incidents()
    assert (found.server_id, found.cause) == (server_id, "restarted")
    world.run(600)
    assert (reboots(world), world.operator.incidents()) == ([server_id], [])
    assert not world.power_calls


def test_it_is_off_by_default(make_world):
    crash(world := make_world())
    world.run(120)
    assert not world.cloud.changes


@pytest.mark.parametrize("state", ["stopped", "paused", "off", "io_error"])
def test_only_a_crash_counts(world, state):
    crash(world, state=state)
    world.run(120)
    assert not world.cloud.changes


@pytest.mark.parametrize(
    "facts",
    [
        {"metadata": {"cloudmanager:recovery_priority": "0"}},
        {"metadata": {"HA_Enabled": "False"}},
        {"metadata": {"cloudmanager:recovery_priority": "never"}},
        {"task_state": "migrating"},
        {"task_state": "powering-off"},
        {"vm_state": "stopped"},
        {"vm_state": "error"},
        {"vm_state": "rescued"},
    ],
)
def test_some_servers_are_left_alone(world, facts):
    crash(world, add(world, "other", **facts))
    world.run(120)
    assert (world.cloud.changes, world.operator.incidents()) == ([], [])


@pytest.mark.parametrize("by_user", [True, False])
def test_only_novas_own_stop_is_undone(world, by_user):
    server_id = add(world, "other", vm_state="stopped")
    world.cloud.history[server_id] = [ServerAction("stop", "req", by_user)]
    world.cloud.owner.wishes[server_id] = "stopped" if by_user else "active"
    crash(world, server_id)
    world.run(60)
    assert len(reboots(world)) == (not by_user)


def test_a_reboot_by_its_owner_is_not_repeated(world):
    server_id = crash(world)

    def owner_reboots():
        world.cloud.owner.ask(server_id, "reboot")
        world.datacenter.restart_guest(server_id)

    once(world, "before", "actions", owner_reboots)
    world.run(60)
    assert not reboots(world)


def test_the_highest_priority_goes_first(world):
    low = add(world, "low", metadata={"cloudmanager:recovery_priority": "1"})
    high = add(world, "high", metadata={"cloudmanager:recovery_priority": "9"})
    crash(world, low, high)
    world.run(30)
    assert reboots(world) == [high, low]


@pytest.mark.parametrize(
    "flag", [(FlagKind.MAINTENANCE, "c1"), (FlagKind.PAUSE, "")]
)
def test_an_operators_mark_holds_it(world, flag):
    world.operator.set_flag(*flag, True)
    crash(world)
    world.run(120)
    assert not reboots(world)
    world.operator.set_flag(*flag, False)
    world.run(20)
    assert len(reboots(world)) == 1


def test_a_crash_loop_is_given_up_even_by_a_successor(world):
    crash(world)
    world.run(20)
    world.processes[0].kill()
    world.start_controller()
    world.run(40)
    found = crash_until_given_up(world)
    world.run(1000)
    assert (found.state, found.cause) == ("incomplete", "crash_loop")
    assert (len(reboots(world)), len(said(world, "given up"))) == (3, 1)
    world.operator.retry([str(found.id)])
    world.run(20)
    assert len(reboots(world)) == 4


def test_closing_it_starts_no_new_round_and_hides_no_death(world):
    world.operator.close([str(crash_until_given_up(world).id)])
    world.run(120)
    assert len(reboots(world)) == 3
    world.datacenter.crash("c1")
    world.run(150)
    assert said(world, "recovery ended: 3 moved")


def test_a_host_that_dies_meanwhile_is_recovered(world):
    crash(world)
    world.run(20)
    world.datacenter.crash("c1")
    world.run(200)
    [found] = world.operator.incidents()
    assert (found.server_id, found.state) == (None, "recovered")


def test_a_reboot_that_fails_is_reported(world):
    server_id = crash(world)

    def fail():
        server = world.cloud.instances[server_id]
        world.cloud.instances[server_id] = dataclasses.replace(
            server, vm_state="error", fault="no disk"
        )

    once(world, "after", "hard_reboot", fail)
    world.run(30)
    [found] = world.operator.incidents()
    assert (found.state, found.cause) == ("incomplete", "error")


def watchdog(flavor, image=None):
    facts = {"specs": (("hw:watchdog_action", flavor),)}
    if image:
        facts["properties"] = (("hw_watchdog_action", image),)
    return facts


@pytest.mark.parametrize(
    ("details", "reason"),
    [
        ({"vtpm": True}, "vTPM"),
        ({"properties": (("hw_tpm_version", "2.0"),)}, "vTPM"),
        (watchdog("pause"), "watchdog action pause"),
        (watchdog("poweroff"), "watchdog action poweroff"),
        (watchdog("reset", image="pause"), "watchdog action pause"),
    ],
)
def test_a_reboot_that_would_do_harm_is_not_sent(world, details, reason):
    crash(world, add(world, "vm", details=ServerDetails(**details)))
    world.run(200)
    assert (reboots(world), world.operator.incidents()) == ([], [])
    assert len(said(world, reason)) == 1
    assert [x["server"] for x in outages(world, down="now")] == ["vm"]


def test_the_images_watchdog_action_overrides_the_flavors(world):
    details = ServerDetails(**watchdog("pause", image="reset"))
    server_id = crash(world, add(world, "vm", details=details))
    world.run(30)
    assert reboots(world) == [server_id]


def test_a_restart_waits_until_the_image_can_be_read(world):
    unread = ServerDetails(properties=None)
    server_id = crash(world, add(world, "vm", details=unread))
    world.run(100)
    assert not reboots(world)
    world.cloud.update(server_id, details=ServerDetails())
    world.run(60)
    assert reboots(world) == [server_id]
