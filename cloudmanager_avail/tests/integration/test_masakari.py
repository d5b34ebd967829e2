"""The task inside a real Masakari, which is given the manual's own lines."""

import configparser
import subprocess
import time

import pytest

from cloudmanager_avail.tests.helpers import CHECK, examples_in, wait_until
from tools.minicloud import masakari as peer
from tools.minicloud.cloud import Cloud

FLOWS = "taskflow_driver_recovery_flows"


def from_the_manual():
    parser = configparser.RawConfigParser(default_section="")
    parser.read_string(*examples_in("admin/masakari.rst"))
    return [
        *((FLOWS, name, value) for name, value in parser[FLOWS].items()),
        ("DEFAULT", "duplicate_notification_detection_interval", "1"),
    ]


def settings(rig, **storage):
    storage = {"controller_path": str(rig.root)} | storage
    return [
        *from_the_manual(),
        (CHECK, "delay", "1"),
        *(("storage:nfs1", *option) for option in storage.items()),
    ]


def notify(masakari, host="compute-1"):
    """Return what the notification's progress details say."""
    time.sleep(2)
    ended = masakari.wait_ended(masakari.notify(host))
    assert ended["status"] == "finished", masakari.log[-5000:]
    return " | ".join(
        step["message"]
        for task in ended["recovery_workflow_details"]
        for step in task["progress_details"]
    )


def kill_compute(rig):
    rig.kill_compute("compute-1")
    wait_until(lambda: rig.admin.services()["compute-1"]["state"] == "down")


def verify(status):
    argv = peer.command("cloudmanager-avail-masakari-verify")
    done = subprocess.run(argv, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (status, ""), done.stdout
    return " ".join(done.stdout.split())


def assert_evacuated(rig, ids):
    assert rig.evacuations(ids) == [{"done": 1}] * len(ids)
    for host, status in rig.placement().values():
        assert (host != "compute-1", status) == (True, "ACTIVE")


@pytest.fixture
def masakari(stack):
    made = peer.Masakari(Cloud.load())
    stack.callback(made.stop)
    return made


@pytest.mark.slow
def test_without_the_task_a_live_host_is_evacuated(rig, masakari):
    ids = rig.boot("compute-1", 2)
    rig.start_agents()
    masakari.start(
        [
            (group, name, value.replace("availability_check", "availabilty"))
            for group, name, value in settings(rig)
        ]
    )
    assert verify(3).count("does not begin with the check") == 2
    kill_compute(rig)
    assert "shared storage" not in notify(masakari)
    assert_evacuated(rig, ids)


@pytest.mark.parametrize(
    "method", ["auto", pytest.param("reserved_host", marks=pytest.mark.slow)]
)
def test_only_a_host_that_is_surely_dead_is_evacuated(rig, masakari, method):
    ids = rig.boot("compute-1", 2)
    rig.start_agents()
    masakari.start(settings(rig))
    assert verify(0).count("begins with the check") == 2
    segment = {"segment": {"recovery_method": method}}
    masakari.call("PUT", masakari.segment, segment)
    reserve = (
        f"{masakari.segment}/hosts/{masakari.hosts()['compute-4']['uuid']}"
    )
    masakari.call("PUT", reserve, {"host": {"reserved": method != "auto"}})
    kill_compute(rig)
    before = rig.snapshot()

    def assert_stopped(why):
        assert f"compute-1 is stopped: {why}" in notify(masakari)
        assert f"compute-1 is stopped: {why}" in masakari.log
        assert rig.snapshot() == before
        assert not masakari.hosts()["compute-1"]["on_maintenance"]

    assert_stopped("alive (running)")
    rig.agents["compute-1"].kill()
    if method == "auto":
        masakari.configure(settings(rig, controller_path="nfs1"))
        assert "[storage:nfs1] controller_path" in verify(3)
        assert_stopped("the check failed: [storage:nfs1] controller_path")
        masakari.configure(settings(rig))
    assert "compute-1 goes on: lost (stale)" in notify(masakari)
    assert_evacuated(rig, ids)
    if method != "auto":
        assert set(rig.placement().values()) == {("compute-4", "ACTIVE")}
