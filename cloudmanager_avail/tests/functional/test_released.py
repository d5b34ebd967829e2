"""What the first release stored, or was configured with, still works."""

import contextlib
import json
import shutil
import sqlite3

import pytest

from cloudmanager_avail.conf import nova, policy
from cloudmanager_avail.conf.load import load
from cloudmanager_avail.power.devices import Devices
from cloudmanager_avail.storage import sections
from cloudmanager_avail.tests.helpers import (
    RELEASED,
    assert_contains,
    cli,
    cli_json,
    read_record,
)
from cloudmanager_avail.tests.unit.queries import evacuated, moves, standing


def upgraded_journal(config, tmp_path, release=RELEASED):
    path = tmp_path / "state/journal.sqlite"
    path.parent.mkdir()
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.executescript((release / "journal.sql").read_text())
    assert "db sync" in cli(config(), "incident", "list", status=1).stderr
    cli(config(), "db", "sync")
    return path


def test_its_journal_opens_whole(config, tmp_path):
    upgraded_journal(config, tmp_path)
    for old in json.loads((RELEASED / "incidents.json").read_text()):
        assert_contains(cli_json(config(), "incident", "show", old["id"]), old)
    assert cli_json(config(), "incident", "show", "c1")["proof"] == "power"
    assert "no longer" in cli(config(), "maintenance", "unset", "c3").stdout


@pytest.mark.parametrize("release", [RELEASED, RELEASED / "e1a0773"])
def test_its_moves_become_outages(config, tmp_path, release):
    upgraded_journal(config, tmp_path, release)
    found = cli_json(config(), "incident", "report", "c1")
    assert [(x["server"], x["destination"], x["ended_by"]) for x in found] == [
        ("vm-1", "c4", "moved"),
        ("vm-2", None, None),
        ("vm-3", None, None),
    ]
    assert found[0]["down_at"] == found[1]["down_at"] <= found[0]["up_at"]


@pytest.mark.parametrize("release", [RELEASED, RELEASED / "e1a0773"])
def test_a_recovery_that_it_began_is_finished(
    config, tmp_path, make_world, release
):
    world = make_world(start=False)
    path = upgraded_journal(config, tmp_path, release)
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.backup(world.sqlite)
    cloud = world.cloud
    world.datacenter.switch("c1", False)
    cloud.force_down(cloud.services()[0])
    for server in cloud.servers("c1")[:2]:
        cloud.evacuate(server.id)
    world.start_controller()
    world.run(120)
    assert standing(world) == ("recovered", "")
    assert evacuated(world) == ["vm-1", "vm-2", "vm-3"]
    assert {move.outcome for move in moves(world).values()} == {"moved"}


def test_its_storage_is_read_as_it_is(config, root):
    shutil.rmtree(root)
    shutil.copytree(RELEASED / "storage", root)
    record = read_record(root, "c1")
    assert (record.sequence, [*record.domains.values()]) == (5, ["running"])
    assert cli_json(config(), "check", "c1", status=3)["reason"] == "stale"


def test_its_configuration_means_the_same(tmp_path):
    own = tmp_path / "own.conf"
    own.write_text("[host_tasks]\nshared_disk_hosts = c1, rack-* ceph[12]\n")
    paths = RELEASED / "example.conf", RELEASED / "fast-profile.conf", own
    conf = load([f"--config-file={path}" for path in paths])
    settings = policy.read(conf)
    assert (settings.tracker.max_down_hosts, settings.check.blind_grace) == (
        1,
        180,
    )
    assert settings.tracker.down_after > 0
    group = settings.tasks.shared_disk_hosts.of("c1")
    assert all(host in group for host in ("rack-7", "ceph2"))
    assert [each.name for each in sections.for_controller(conf)] == ["nfs1"]
    assert [each.name for each in Devices(conf).of("c1")] == ["bmc"]
    assert nova.read(conf).timeout == 30
