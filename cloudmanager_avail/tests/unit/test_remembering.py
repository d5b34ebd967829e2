"""A power device that, like Ironic, only remembers its last command."""

import pytest

from cloudmanager_avail.check.runner import Checker
from cloudmanager_avail.errors import PowerError
from cloudmanager_avail.simulator.hardware import DeviceState
from cloudmanager_avail.simulator.world import World
from cloudmanager_avail.tests.unit.queries import (
    add,
    powered_off,
    run_until,
    said,
    standing,
    untouched,
)

HINT = "Ironic or Metal3 may be the cause"
ONE_BY_ONE = {"host_tasks": {"evacuation_concurrency": 1}}


@pytest.fixture
def noted_off(monkeypatch):
    """Give every world such devices. Return the hosts they have as off."""
    noted, usual = set(), World.power_driver

    def power_driver(world, journal):
        class Remembering(usual(world, journal)):
            ONLY_REMEMBERS = True

            def is_off(self, timeout):
                return self.target.host in noted

            def switch(self, on, timeout):
                super().switch(on, timeout)
                if super().is_off(timeout) == on:
                    raise PowerError("it has not switched")
                (noted.discard if on else noted.add)(self.target.host)

        return Remembering

    monkeypatch.setattr(World, "power_driver", power_driver)
    return noted


def test_a_proof_is_renewed_by_another_command(make_world, noted_off):
    world = make_world(ONE_BY_ONE, servers=(12, 0))
    world.datacenter.crash("c1")
    world.run(250)
    assert standing(world) == ("recovered", "")
    assert len(powered_off(world)) > 1
    assert set(powered_off(world)) == noted_off == {"c1"}
    assert not said(world, "still reads off")


def test_a_noted_off_lifts_no_hold(make_world, noted_off):
    world = make_world()
    world.datacenter.change("c1", agent=False)
    world.run(100)
    world.datacenter.change("c1", compute=False)
    world.run(30)
    noted_off.add("c1")
    world.run(400)
    assert standing(world) == ("held", "unheard")
    assert untouched(world)


def test_one_that_notes_off_while_its_host_runs_is_distrusted(
    make_world, noted_off
):
    noted_off.add("c1")
    world = make_world()
    world.run(60)
    world.datacenter.crash("c1")
    world.run(200)
    assert said(world, "it read off while the host was up")
    assert not world.cloud.evacuations


def test_a_noted_on_does_not_refute_an_operators_word(make_world, noted_off):
    world = make_world(ONE_BY_ONE, servers=(12, 0))
    world.datacenter.lose_power("c1")
    world.run(100)
    world.operator.confirm_off(["c1"])
    world.run(200)
    assert standing(world) == ("recovered", "")
    assert not said(world, "on again") + said(world, "cutting it again")


def test_a_host_that_boots_unseen_is_cut_while_a_request_waits(
    make_world, noted_off
):
    world = make_world()
    server = add(world, "db", vm_state="stopped")
    world.datacenter.crash("c1")
    world.cloud.owner.ask(server, "start")
    world.run(100)
    entries = len(world.operator.history("c1")[1])
    world.run(300)
    assert len(world.operator.history("c1")[1]) == entries
    world.datacenter.switch("c1", True)
    run_until(world, lambda: not world.datacenter.machines["c1"].powered, 20)
    assert len(world.cloud.guests.copies(server)) == 1

    world.cloud.purge("c1")
    world.operator.clear_requests("c1")
    world.run(5)
    sent = len(powered_off(world))
    world.run(100)
    assert len(powered_off(world)) == sent


def recover_with_a_request_waiting(world):
    server = add(world, "db", vm_state="stopped")
    world.datacenter.crash("c1")
    world.cloud.owner.ask(server, "start")
    world.run(150)
    assert standing(world) == ("recovered", "")


def test_a_repeat_that_fails_is_journalled_once(make_world, noted_off):
    recover_with_a_request_waiting(world := make_world())
    world.datacenter.change("c1", device=DeviceState.DEAD)
    world.run(200)
    assert len(said(world, "its power-off is not repeated")) == 1


def test_a_repeat_that_leaves_it_heard_ends_the_trust(
    make_world, noted_off, monkeypatch
):
    async def hears(*_arguments):
        return True

    recover_with_a_request_waiting(world := make_world())
    monkeypatch.setattr(Checker, "hears", hears)
    world.run(100)
    assert len(said(world, "ANOTHER MACHINE")) == 1
    assert world.operator.flags().distrusted("c1") == {"bmc"}


def switch_on_after_the_recovery(world):
    world.datacenter.crash("c1")
    world.run(150)
    assert standing(world) == ("recovered", "")
    assert not said(world, HINT)
    world.datacenter.switch("c1", True)
    world.run(300)


def test_ironic_is_suspected_once_when_a_host_returns(make_world):
    world = make_world()
    switch_on_after_the_recovery(world)
    assert len(said(world, HINT)) == 1


def test_and_when_it_has_to_be_cut_again(make_world):
    world = make_world(ONE_BY_ONE, servers=(12, 0))
    world.datacenter.crash("c1")
    run_until(world, lambda: world.cloud.evacuations)
    world.datacenter.switch("c1", True)
    world.run(10)
    assert said(
        world, f"cutting it again. If nobody has switched it on, {HINT}"
    )


def test_but_not_if_it_took_the_power_off_itself(make_world, noted_off):
    world = make_world()
    switch_on_after_the_recovery(world)
    assert not said(world, HINT)


def test_nor_if_an_operator_has_switched_it_on(make_world):
    world = make_world()
    world.datacenter.crash("c1")
    world.run(150)
    world.operator.announce_power("c1", True)
    world.datacenter.switch("c1", True)
    world.run(300)
    assert not said(world, HINT)
