"""Local disks, queued requests and cells that fail, on a real Nova."""

import re
import sys
import time

import pytest

from cloudmanager_avail.tests.helpers import wait_until

# A controller whose call to disable a host returns only when the test lets it:
# the host is then fenced, and its servers are still to be listed and moved.
HALTING = """
import pathlib, sys, time
from keystoneauth1.session import Session
from cloudmanager_avail.cmd.controller import main

halted = pathlib.Path(sys.argv.pop(1))
request = Session.request

def request_and_halt(*args, **options):
    answer = request(*args, **options)
    if "disabled_reason" in str(options.get("json")):
        Session.request = request
        halted.touch()
        while halted.exists():
            time.sleep(0.05)
    return answer

Session.request = request_and_halt
main()
"""
# Several times what a recovery of no servers takes with the rig's timers.
LONG_ENOUGH = 6


def stop_cell_in_mid_recovery(rig, host):
    halted = rig.directory / "halted"
    controller = rig.start_all(argv=[sys.executable, "-c", HALTING, halted])
    rig.kill_host(host)
    wait_until(halted.exists, describe=lambda: controller.log)
    rig.stop_cell()
    halted.unlink()
    return controller


def stopped_server(rig):
    [server] = rig.boot("compute-1", 1)
    rig.act(server, "os-stop", "SHUTOFF")
    return server


def queue_a_start(rig, server):
    """It waits on the bus for the dead compute-1."""
    rig.kill_compute("compute-1")
    rig.admin.nova("POST", f"/servers/{server}/action", {"os-start": None})


@pytest.mark.parametrize(
    "groups",
    [
        pytest.param([["compute-1", "compute-2"]], marks=pytest.mark.slow),
        [["compute-3", "compute-4"], ["compute-1", "compute-2"]],
    ],
    ids=["others_local", "two_groups"],
)
def test_servers_reach_only_hosts_that_share_their_disks(rig, groups):
    rig.share_disks(*groups)
    written = " | ".join(", ".join(group) for group in groups)
    rig.layers.append({"host_tasks": {"shared_disk_hosts": written}})
    ids = rig.boot("compute-1", 2)
    # Left to itself, the scheduler now prefers the two empty hosts.
    rig.boot("compute-2", 1)
    disks = [rig.disk(each) for each in ids]
    assert all(disks)
    controller = rig.start_all()
    rig.kill_host("compute-1")
    controller.wait_for_log("recovery ended", 120)
    assert [rig.disk(each) for each in ids] == disks
    placement = rig.placement()
    assert {placement[each] for each in ids} == {("compute-2", "ACTIVE")}
    assert rig.driver_calls("compute-3") == rig.driver_calls("compute-4") == []
    assert "recovery ended: 2 moved" in controller.log


@pytest.mark.slow
def test_nova_runs_a_queued_start_on_the_host_that_the_server_has_left(rig):
    server = stopped_server(rig)
    queue_a_start(rig, server)
    rig.set_service("compute-1", forced_down=True)
    rig.admin.nova("POST", f"/servers/{server}/action", {"evacuate": {}})
    wait_until(lambda: rig.evacuations([server]) == [{"done": 1}])
    assert ("power_on", server) not in rig.driver_calls("compute-1")
    rig.start_computes("compute-1")
    wait_until(lambda: ("power_on", server) in rig.driver_calls("compute-1"))
    assert rig.placement()[server][0] != "compute-1"


@pytest.mark.slow
def test_a_host_does_not_return_until_its_queued_start_is_cleared(rig):
    server = stopped_server(rig)
    controller = rig.start_all()
    queue_a_start(rig, server)
    rig.agents["compute-1"].kill()
    controller.wait_for_log("recovery ended: 1 moved", 120)
    destination, _ = rig.placement()[server]
    assert destination != "compute-1"

    power_on = ("host", "power", "compute-1", "on")
    restore = ("host", "restore", "compute-1")
    for order in (power_on, restore):
        assert "compute.compute-1" in rig.cli(*order, status=1).stderr
    assert rig.powered_off() == ["compute-1"]
    history = rig.cli("incident", "show", "compute-1").stdout
    assert re.search(r"\bstart\b|compute\.compute-1", history), history

    rig.purge_queue("compute-1")
    assert rig.json(*power_on, "--requests-cleared")[0]["power"] == "on"
    rig.start_computes("compute-1")
    assert "back in service" in rig.cli(*restore, "--requests-cleared").stdout
    # This request is behind whatever the queue still held.
    rig.boot("compute-1", 1)
    assert ("power_on", server) not in rig.driver_calls("compute-1")
    # The owner's wish is met, where the server now lives.
    assert rig.placement()[server] == (destination, "ACTIVE")


@pytest.mark.slow
def test_a_recovery_waits_for_the_hosts_own_cell(rig):
    source, destination = rig.add_far_host(), rig.add_far_host()
    ids = rig.boot(source, 2)
    controller = stop_cell_in_mid_recovery(rig, source)
    time.sleep(LONG_ENOUGH)
    assert "recovery ended" not in controller.log
    assert rig.json("incident", "show", source)["state"] != "recovered"
    rig.start_cell()
    controller.wait_for_log("recovery ended", 120)
    assert rig.placement() == dict.fromkeys(ids, (destination, "ACTIVE"))
    assert rig.json("incident", "show", source)["state"] == "recovered"
    assert rig.evacuations(ids) == [{"done": 1}] * 2
    assert rig.powered_off() == [source]


@pytest.mark.slow
def test_servers_move_while_another_cell_is_down(rig):
    far = rig.add_far_host()
    # Listing the groups fails only if one has a member in the failed cell.
    body = {"server_group": {"name": "far", "policy": "anti-affinity"}}
    made = rig.admin.nova("POST", "/os-server-groups", body)
    group = made["server_group"]["id"]
    rig.stack.callback(rig.admin.nova, "DELETE", f"/os-server-groups/{group}")
    [bystander] = rig.boot(far, 1, group=group)
    ids = rig.boot("compute-1", 2)
    controller = stop_cell_in_mid_recovery(rig, "compute-1")
    controller.wait_for_log("recovery ended: 2 moved")
    rig.start_cell()
    placement = rig.placement()
    assert placement.pop(bystander) == (far, "ACTIVE")
    assert "compute-1" not in {host for host, _ in placement.values()}
    assert {status for _, status in placement.values()} == {"ACTIVE"}
    assert rig.evacuations(ids) == [{"done": 1}] * 2
    assert rig.powered_off() == ["compute-1"]
