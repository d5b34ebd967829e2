"""Servers that are not ours to recover, and what their owners tell us."""

import pytest

from cloudmanager_avail.decision.eligibility import (
    ALLOW_REBUILD,
    PRIORITY,
    priority,
    unreadable,
)
from cloudmanager_avail.model.cloud import Server, ServerDetails
from cloudmanager_avail.tests.unit.queries import (
    add,
    evacuated,
    moves,
    standing,
)

AMPHORA = "amphora-5f1c9e0a-7d3b-4c52-9a41-0e6b8d2f7c1"


def test_an_amphora_is_left_to_octavia_unless_it_has_a_priority(make_world):
    world = make_world(servers=(0, 0, 0))
    add(world, AMPHORA + "0")
    add(world, AMPHORA + "1", metadata={PRIORITY: "9"})
    add(world, "amphora-shop")
    world.datacenter.crash("c1")
    world.run(120)
    assert evacuated(world) == [AMPHORA + "1", "amphora-shop"]
    assert "Octavia" in moves(world)[AMPHORA + "0"].detail
    assert standing(world) == ("recovered", "skipped")


def test_an_operator_skips_servers_by_project_and_by_name(make_world):
    skip = {"skip_servers": "AB12, cd34, CI run-*, db, ab1*"}
    world = make_world({"host_tasks": skip}, servers=(0, 0, 0))
    add(world, "theirs", details=ServerDetails(project="ab12"))
    add(world, "ci Run-7", metadata={PRIORITY: "10"})
    add(world, "db-2", details=ServerDetails(project="ab123"))
    world.datacenter.crash("c1")
    world.run(120)
    assert evacuated(world) == ["db-2"]
    assert "its project is in" in moves(world)["theirs"].detail
    assert "its name is in" in moves(world)["ci Run-7"].detail
    assert standing(world) == ("recovered", "skipped")


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        *((PRIORITY, no, 0) for no in ("never", " None", "OFF", "-1", "0.0")),
        (PRIORITY, "+7", 7),
        (PRIORITY, "99", 10),
        ("recovery_priority", "never", 0),
        ("HA_Enabled", "never", 0),
    ],
)
def test_a_priority_is_read_as_it_was_meant(tmp_path, key, value, expected):
    server = Server("a", "a", "c1", metadata={key: value})
    assert priority(server) == expected
    assert unreadable(server) == []


@pytest.mark.parametrize("key", [PRIORITY, ALLOW_REBUILD, "ha_enabled"])
def test_a_value_that_cannot_be_read_is_reported(make_world, tmp_path, key):
    world = make_world(servers=(0, 0, 0))
    server = world.cloud.instances[add(world, "a", metadata={key: "nevr"})]
    world.datacenter.crash("c1")
    world.run(120)
    assert evacuated(world) == ["a"]
    assert f"{key}=nevr" in moves(world)["a"].detail
    assert unreadable(server) == [f"{key}=nevr"]
