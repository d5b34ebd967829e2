"""Segments on a real Nova, by its zones and its aggregates."""

import contextlib
import signal

import pytest

from cloudmanager_avail.tests.helpers import CHECK, wait_until
from tools.minicloud.places import ETC

ZONES = {
    CHECK: {"max_down_hosts": 2},
    "segment:a": {"availability_zones": "zone-a", "max_down_hosts": 1},
    "segment:b": {"availability_zones": "zone-b", "max_down_hosts": 0},
}
GPU = {
    "node_tracker": {"settle_time": 1},
    "segment:gpu": {"aggregates": "gpu", "max_down_hosts": 0},
    "segment:rest": {"hosts": "*"},
}


def standing(rig):
    found = rig.json("incident", "list")
    return {x["host"]: (x["segment"], x["state"], x["cause"]) for x in found}


@contextlib.contextmanager
def aggregates_failing():
    """A fault of their tables would fail the list of services too."""
    rules = ETC / "policy.yaml"
    rules.write_text('"os_compute_api:os-aggregates:index": "!"')
    try:
        yield
    finally:
        rules.write_text('"os_compute_api:os-aggregates:index": "role:admin"')


def test_one_zone_is_recovered_and_the_other_held(rig):
    for number, zone in enumerate("aabb", 1):
        rig.set_zone(f"compute-{number}", f"zone-{zone}")
    [moving] = rig.boot("compute-1", 1, availability_zone="zone-a")
    rig.boot("compute-3", 1, availability_zone="zone-b")
    rig.layers.append(ZONES)
    controller = rig.start_all()
    assert {row["outlook"] for row in rig.json("capacity")} == {
        "fits",
        "no_room",
    }
    rig.kill_host("compute-1")
    rig.kill_host("compute-3")
    controller.wait_for_log("recovery ended: 1 moved", 120)
    assert standing(rig) == {
        "compute-1": ("a", "recovered", ""),
        "compute-3": ("b", "held", "report_only"),
    }
    assert rig.powered_off() == ["compute-1"]
    moved, held = rig.json("incident", "report")
    assert (moved["server_id"], moved["destination"]) == (moving, "compute-2")
    assert (
        moved["project"]
        == held["project"]
        == rig.admin.servers()[0]["tenant_id"]
    )
    assert held["down_seconds"] >= 8
    assert held["up_at"] is None


@pytest.mark.slow
def test_a_host_changes_its_aggregate_and_nova_fails_to_tell(rig, stack):
    body = {"aggregate": {"name": "gpu"}}
    made = rig.admin.nova("POST", "/os-aggregates", body)["aggregate"]
    path = f"/os-aggregates/{made['id']}"
    stack.callback(rig.admin.nova, "DELETE", path)

    def move(verb):
        rig.admin.nova("POST", f"{path}/action", {verb: {"host": "compute-1"}})

    rig.boot("compute-1", 1)
    controller = rig.start_all()
    rig.layers.append(GPU)
    assert rig.config.exists()
    controller.process.send_signal(signal.SIGHUP)
    controller.wait_for_log("The configuration is reloaded")
    move("add_host")
    assert rig.json("segment", "show", "gpu")["members"] == ["compute-1"]
    rig.kill_host("compute-1")
    controller.wait_for_log("max_down_hosts is 0 in segment gpu")
    with aggregates_failing():
        controller.wait_for_log("Listing aggregates for the segments fails")
        assert standing(rig) == {"compute-1": ("gpu", "held", "report_only")}
        controller.kill()
        controller = rig.start_controller("second")
        controller.wait_for_log("Nova has not told which segment it is in")
        assert "does not tell" in rig.cli("segment", "list", status=1).stderr
    controller.wait_for_log("max_down_hosts is 0 in segment gpu")
    assert rig.powered_off() == []
    move("remove_host")
    controller.wait_for_log("recovery ended: 1 moved")
    wait_until(
        lambda: standing(rig) == {"compute-1": ("rest", "recovered", "")}
    )
