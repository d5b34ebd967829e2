"""The main job on a real Nova, with agents that read libvirt."""

import time
from collections import Counter

import pytest

from cloudmanager_avail.tests.helpers import wait_until

# Longer than a check and a power-off take with the rig's timers.
LONG_ENOUGH = 6


def test_a_live_host_is_spared_until_it_dies_and_then_recovered(rig):
    ids = rig.boot("compute-1", 6)
    controller = rig.start_all()
    before = rig.snapshot()
    rig.kill_compute("compute-1")
    controller.wait_for_log("alive (running): it writes to nfs1, and 6 of 6")
    assert rig.json("check", "compute-1")["expected"] == 6
    time.sleep(LONG_ENOUGH)
    assert rig.snapshot() == before

    rig.agents["compute-1"].kill()
    controller.wait_for_log("lost (stale)")
    controller.wait_for_log("recovery ended: 6 moved", 120)
    assert rig.powered_off() == ["compute-1"]
    service = rig.admin.services()["compute-1"]
    assert (service["forced_down"], service["status"]) == (True, "disabled")
    assert "cloudmanager-avail: incident 1 " in service["disabled_reason"]
    spread = Counter(rig.placement().values())
    assert spread.keys() == {(f"compute-{n}", "ACTIVE") for n in (2, 3, 4)}
    assert max(spread.values()) <= 3
    assert rig.evacuations(ids) == [{"done": 1}] * 6


@pytest.mark.slow
def test_more_dead_hosts_than_allowed_are_held(rig):
    for host in ("compute-1", "compute-2"):
        rig.boot(host, 1)
    controller = rig.start_all()
    before = rig.snapshot()
    for host in ("compute-1", "compute-2"):
        rig.kill_host(host)
    controller.wait_for_log("held: 2 hosts lost", times=2)
    time.sleep(LONG_ENOUGH)
    assert [i["state"] for i in rig.json("incident", "list")] == ["held"] * 2
    assert rig.snapshot() == before


def test_a_bus_outage_with_one_agent_dead_causes_no_power_call(rig):
    rig.boot("compute-1", 1)
    controller = rig.start_all()
    rig.agents["compute-1"].kill()
    time.sleep(8)
    before = rig.snapshot()
    with rig.bus_down():
        controller.wait_for_log("alive (running)", times=3)
        controller.wait_for_log("held: no witness heard it up to its last")
        time.sleep(LONG_ENOUGH)
    controller.wait_for_log("Nova shows it up again", 180, times=4)
    wait_until(lambda: rig.json("incident", "list") == [])
    assert rig.snapshot() == before
