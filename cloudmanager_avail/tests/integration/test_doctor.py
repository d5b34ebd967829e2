"""Set-up mistakes on the real cloud, one at a time."""

import contextlib

import pytest

from cloudmanager_avail.storage import files
from cloudmanager_avail.tests.helpers import CHECK, wait_until
from cloudmanager_avail.tests.integration.rig import CRASHED


@pytest.mark.slow
def test_doctor_names_each_mistake_and_is_clean_without(rig):
    rig.boot("compute-1", 2)
    controller = rig.start_all()

    def finds(check, *layers, host=None, status=3):
        kept, rig.layers = rig.layers, [*rig.layers, *layers]
        found = rig.json("doctor", status=status)
        rig.layers = kept
        named = [
            f for f in found if f["check"] == check and f["level"] != "ok"
        ]
        assert named, (check, found)
        assert named[0]["remedy"]
        assert host is None or host in named[0]["hosts"]

    def is_clean():
        assert {each["level"] for each in rig.json("doctor")} == {"ok"}

    @contextlib.contextmanager
    def agent_of_compute_1(*layers, **state):
        rig.agents["compute-1"].kill()
        with rig.start_agent("compute-1", *layers, **state):
            yield
        rig.start_agent("compute-1")

    before = rig.snapshot()
    is_clean()
    assert rig.snapshot() == before
    wait_until(lambda: rig.json("status", status=(0, 3))["protected"])
    hosts = rig.json("host", "list")
    assert [(h["vms"], h["protected"]) for h in hosts[:2]] == [
        ("2/2", True),
        ("0/0", True),
    ]
    assert rig.json("host", "show", "compute-1")["power"] == [
        {"name": "bmc", "state": "on"}
    ]

    finds("config", {CHECK: {"atempts": 3}})
    finds("not_loaded", {CHECK: {"max_down_hosts": 0}}, status=0)
    finds("nova", {"nova": {"password": "wrong"}})
    finds("nova", {"nova": rig.new_member()})
    finds("journal", {"DEFAULT": {"state_path": rig.directory / "elsewhere"}})
    finds(
        "no_storage",
        {"storage:nfs1": {"hosts": "compute-1"}},
        host="compute-2",
    )
    other = {"storage:nfs1": {"controller_path": rig.directory / "other"}}
    finds("storage_unreadable", other)
    files.initialise(rig.directory / "other", "nfs1")
    finds("storage_unwritten", other)
    finds("no_power", {"power:bmc": {"hosts": "compute-1"}}, host="compute-2")
    finds("power_fails", {"power:bmc": {"agent": "false"}})
    one_outlet = f"status_file:{rig.outlet('compute-1')}"
    finds("power_shared", {"power:bmc": {"parameters": one_outlet}})
    rig.outlet("compute-3").write_text("off")
    finds("power_wrong", host="compute-3")
    rig.outlet("compute-3").write_text("on")

    with agent_of_compute_1({"DEFAULT": {"host": "compute-1.example.org"}}):
        finds("name_mismatch", host="compute-1")
    (rig.root / "hosts/compute-1.example.org.json").unlink()
    twin = {"DEFAULT": {"host": "compute-2"}, "agent": {"interval": 0.37}}
    with agent_of_compute_1(twin):
        finds("two_agents", host="compute-2")
        finds("record_stopped", host="compute-1")
    rig.agents["compute-2"].kill()
    rig.start_agent("compute-2")
    with agent_of_compute_1(
        {"agent": {"connection_uri": "test:///no/such.xml"}}
    ):
        finds("hypervisor_silent", host="compute-1")
    with agent_of_compute_1(state=CRASHED):
        finds("servers_differ", host="compute-1", status=0)

    for number in (2, 3, 4):
        rig.set_service(f"compute-{number}", status="disabled")
    finds("room", host="compute-1")
    rig.set_service("compute-2", status="enabled")
    wait_until(lambda: rig.json("host", "list")[0]["vms"] == "2/2")
    is_clean()
    controller.kill()
    wait_until(lambda: not rig.json("status", status=(0, 3))["leader"])
    finds("no_leader")
    # With no leader, the file is all that there is to go by.
    finds("check_disabled", {CHECK: {"enabled": False}})
    finds("standstill", {CHECK: {"max_down_hosts": 0}})
    finds("timers", {"node_tracker": {"settle_time": 1}})
    finds(
        "left_behind",
        {"host_tasks": {"shared_disk_hosts": ""}},
        host="compute-1",
    )
