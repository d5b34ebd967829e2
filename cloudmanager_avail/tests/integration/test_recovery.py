"""Every kind of server, reserves, crashes and takeovers, on a real Nova."""

import signal
import sys
import time

import pytest

from cloudmanager_avail.decision.eligibility import PRIORITY
from cloudmanager_avail.tests.helpers import CHECK, wait_until

# A controller that is killed just before or after it journals some words.
DYING = """
import os, signal, sys
from cloudmanager_avail.cmd.controller import main
from cloudmanager_avail.db.store import JournalStore

when, words = sys.argv.pop(1), sys.argv.pop(1)
append = JournalStore.append

def append_or_die(journal, epoch, incidents, entries):
    if not any(words in entry.text for entry in entries):
        return append(journal, epoch, incidents, entries)
    if when == "after":
        append(journal, epoch, incidents, entries)
    os.kill(os.getpid(), signal.SIGKILL)

JournalStore.append = append_or_die
main()
"""
STEPS = [
    ("after", "power it off"),
    ("before", "power-off confirmed"),
    ("after", "power-off confirmed"),
    ("after", "forcing it down"),
    ("before", "disabling it"),
    ("after", "disabling it"),
    ("before", ": queued"),
    ("after", ": queued"),
    ("after", ": evacuating"),
    ("before", ": evacuating"),
    ("before", "making it paused"),
    ("after", "making it paused"),
    ("before", ", paused"),
    ("before", "recovery ended"),
]


def test_kill_9_at_each_step_moves_each_server_exactly_once(rig):
    ids = rig.boot("compute-1", 4)
    rig.act(ids[3], "pause", "PAUSED")
    # Or each new controller first waits, in case a storage has just returned.
    rig.layers.append({CHECK: {"blind_grace": 0}})
    rig.start_all().kill()
    rig.kill_host("compute-1")
    for step in STEPS:
        dying = rig.start_controller(
            argv=[sys.executable, "-c", DYING, *step], wait=""
        )
        assert dying.process.wait(90) == -signal.SIGKILL, step
    rig.start_controller().wait_for_log("recovery ended: 4 moved")
    placement = rig.placement()
    assert [placement[each][1] for each in ids] == [*["ACTIVE"] * 3, "PAUSED"]
    assert "compute-1" not in {host for host, _ in placement.values()}
    assert rig.evacuations(ids) == [{"done": 1}] * 4


def test_a_killed_and_then_a_frozen_leader_are_taken_over(
    rig, record_property
):
    ids = rig.boot("compute-1", 12)
    rig.layers += [
        rig.new_database(),
        {"host_tasks": {"evacuation_concurrency": 2}},
    ]
    # The default lease, so that the times are those that operators get.
    del rig.layers[0]["journal"]
    rig.cli("db", "sync")
    first = rig.start_all()
    second = rig.start_controller("second", wait="Standing by")
    rig.kill_host("compute-1")

    def take_over(leader, how, standby):
        leader.wait_for_log(": evacuating", times=3)
        leader.process.send_signal(how)
        began = time.monotonic()
        standby.wait_for_log("Leading")
        seconds = time.monotonic() - began
        record_property(f"takeover after {how.name}", f"{seconds:.1f} s")

    take_over(first, signal.SIGKILL, second)
    third = rig.daemon("third", second.process.args[:-1], rig.config)
    take_over(second, signal.SIGSTOP, third)
    third.wait_for_log(": evacuating")
    second.process.send_signal(signal.SIGCONT)
    second.wait_for_log("No longer leading")
    third.wait_for_log("recovery ended: 12 moved", 120)
    assert rig.evacuations(ids) == [{"done": 1}] * 12
    assert len(rig.json("incident", "list", "--all")) == 1


def test_each_kind_of_server_and_the_hosts_return(rig):
    active, stopped, error, paused, suspended, rescued = rig.boot(
        "compute-1", 6
    )
    [never] = rig.boot("compute-1", 1, metadata={PRIORITY: "0"})
    rig.act(stopped, "os-stop", "SHUTOFF")
    rig.act(error, "os-resetState", "ERROR", {"state": "error"})
    rig.act(paused, "pause", "PAUSED")
    rig.act(suspended, "suspend", "SUSPENDED")
    rig.act(rescued, "rescue", "RESCUE")
    controller = rig.start_all()
    rig.kill_host("compute-1")
    controller.wait_for_log("recovery ended: 6 moved, 1 skipped", 120)
    placement = rig.placement()
    assert placement.pop(never)[0] == "compute-1"
    assert "compute-1" not in {host for host, _ in placement.values()}
    assert {key: status for key, (_, status) in placement.items()} == {
        active: "ACTIVE",
        stopped: "SHUTOFF",
        error: "ACTIVE",
        paused: "PAUSED",
        suspended: "SUSPENDED",
        rescued: "SHUTOFF",
    }

    refused = rig.cli("host", "restore", "compute-1", "--wait", 3, status=1)
    assert "has not reported" in refused.stderr
    assert rig.json("host", "power", "compute-1", "on")[0]["power"] == "on"
    rig.start_computes("compute-1")
    restored = rig.cli("host", "restore", "compute-1").stdout
    assert "back in service" in restored
    assert (stopped in restored, active in restored) == (True, False)
    service = rig.admin.services()["compute-1"]
    assert (service["state"], service["status"]) == ("up", "enabled")
    wait_until(lambda: rig.json("incident", "list") == [])


@pytest.mark.slow
def test_a_reserve_is_powered_on_when_capacity_runs_out(rig):
    # A fake host has 800,000 MB, so it holds one of these.
    flavor = {"name": "whole", "vcpus": 1, "ram": 500_000, "disk": 1}
    flavor_id = rig.admin.nova("POST", "/flavors", {"flavor": flavor})[
        "flavor"
    ]["id"]
    rig.stack.callback(rig.admin.nova, "DELETE", f"/flavors/{flavor_id}")
    [big], *_ = (
        rig.boot(f"compute-{n}", 1, flavorRef=flavor_id) for n in (1, 2, 3)
    )
    rig.layers.append({"host_tasks": {"reserve_hosts": "compute-4"}})
    rig.set_service("compute-4", status="disabled")
    controller = rig.start_all()
    rig.cli("host", "power", "compute-4", "off")
    rig.kill_host("compute-4")
    rig.kill_host("compute-1")
    controller.wait_for_log("waking reserve compute-4")
    wait_until(lambda: rig.powered_off() == ["compute-1"])
    rig.start_computes("compute-4")
    controller.wait_for_log("recovery ended: 1 moved")
    assert rig.placement()[big] == ("compute-4", "ACTIVE")
    assert rig.evacuations([big]) == [{"error": 1, "done": 1}]
