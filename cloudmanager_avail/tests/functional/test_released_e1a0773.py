"""What follows the manual of e1a0773 works, or has an upgrade note."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import yaml

from cloudmanager_avail.agent import gate
from cloudmanager_avail.cmd.options import list_opts
from cloudmanager_avail.conf import (
    agent,
    ceph,
    group,
    metrics,
    notifications,
    nova,
    policy,
    signing,
)
from cloudmanager_avail.conf import api as api_options
from cloudmanager_avail.conf.load import load
from cloudmanager_avail.db.database import Database
from cloudmanager_avail.db.operator import OperatorJournal
from cloudmanager_avail.db.outbox import Outbox
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.model.flags import FlagKind
from cloudmanager_avail.model.lease import Arming
from cloudmanager_avail.power.devices import Devices
from cloudmanager_avail.storage import sections
from cloudmanager_avail.tests.functional.test_released import upgraded_journal
from cloudmanager_avail.tests.functional.test_released_drivers import install
from cloudmanager_avail.tests.helpers import (
    CHECK,
    CHECKOUT,
    RELEASED,
    Daemon,
    assert_contains,
    cli,
    cli_json,
    command,
    load_config,
    wait_until,
)
from cloudmanager_avail.witness.tcp import Tcp

OLD = RELEASED / "e1a0773"
HOST = "c1.example.org"
HAD = {
    tuple(x.split()) for x in (OLD / "options.txt").read_text().splitlines()
}
HAS = {(section, opt.dest) for section, opts in list_opts() for opt in opts}
# CloudManager's spelling, which the reference gives under the other section.
HAS.add(("node_tracker", "max_down_hosts"))


def read_all(conf):
    for each in (policy, agent, api_options, ceph, metrics, signing):
        each.read(conf)
    notifications.is_enabled(conf)
    if group.sections(conf, "probe"):
        Tcp.configured(conf, 1)
    return sections.for_controller(conf), Devices(conf)


def upgrade_notes():
    notes = (CHECKOUT / "releasenotes/notes").glob("*.yaml")
    return [
        entry
        for note in notes
        for entry in yaml.safe_load(note.read_text()).get("upgrade", ())
    ]


@pytest.mark.parametrize(("section", "option"), sorted(HAD - HAS))
def test_an_option_that_has_gone_is_refused_with_a_remedy_and_a_note(
    tmp_path, section, option
):
    own = {"driver": "redfish", "address": "x"} if "power:" in section else {}
    with pytest.raises(ConfigError) as caught:
        read_all(load_config(tmp_path, {section: own | {option: 1}}))
    said, _, remedy = str(caught.value).partition("; ")
    assert said == f"[{section}] {option}: no such option"
    assert remedy
    assert "did you mean" not in remedy
    assert any(f"{option}``" in entry for entry in upgrade_notes())


@pytest.mark.parametrize("profile", [[], ["fast-profile.conf"]])
def test_its_examples_work_without_the_lines_that_are_refused(
    tmp_path, profile
):
    gone = {f"{option} =" for _, option in HAD - HAS if option != "enabled"}
    files = ["example.conf", *profile]
    for name in files:
        lines = (OLD / name).read_text().splitlines()
        kept = [x for x in lines if not x.startswith(tuple(gone))]
        (tmp_path / name).write_text("\n".join(kept))
    conf = load([f"--config-file={tmp_path / name}" for name in files])
    storages, devices = read_all(conf)
    assert [each.name for each in storages] == ["nfs1"]
    assert [each.name for each in devices.of("c1")] == ["bmc"]
    settings = policy.read(conf)
    assert (settings.check.enabled, settings.tracker.max_down_hosts) == (
        True,
        1,
    )
    assert bool(settings.tracker.down_after) == bool(profile)
    assert nova.read(conf).timeout == 30


def test_its_journal_opens_whole(config, tmp_path):
    upgraded_journal(config, tmp_path, OLD)
    [old] = json.loads((OLD / "incidents.json").read_text())
    assert_contains(cli_json(config(), "incident", "show", old["id"]), old)
    assert "no longer" in cli(config(), "maintenance", "unset", "c3").stdout
    database = Database(load([f"--config-file={config()}"]))
    assert OperatorJournal(database, "ann").flags().by(FlagKind.RESERVE, "c4")
    unsent = Outbox(database).oldest(9)
    assert [each.event_type for each in unsent] == [
        "incident.opened",
        "incident.fenced",
        "server.moved",
    ]


@pytest.fixture
def signed(root, tmp_path):
    shutil.rmtree(root)
    shutil.copytree(OLD / "storage", root)
    for name in ("master.key", "c1.key"):
        shutil.copyfile(OLD / name, tmp_path / name)
        (tmp_path / name).chmod(0o600)
    keys = {"master_key_file": tmp_path / "master.key", "required_hosts": "*"}
    return {"signing": keys | {"key_file": tmp_path / "c1.key"}}


def test_its_record_is_believed_only_with_its_key(config, signed, tmp_path):
    def first_read():
        found = cli_json(config(signed), "check", "c1", status=(3, 4))
        return found["evidence"][0]["result"]

    assert first_read() == "baseline"
    (tmp_path / "master.key").unlink()
    cli(config(signed), "key", "create")
    assert first_read() == "unknown_key"


def test_its_keys_still_sign_and_derive(config, signed, start, tmp_path):
    cli(config(signed), "key", "derive", "c1", tmp_path / "again.key")
    assert (tmp_path / "again.key").read_text() == (OLD / "c1.key").read_text()
    start(signed).wait_for_log("Writing the record")
    assert cli_json(config(signed), "check", "c1")["verdict"] == "alive"


def test_its_watchdogs_promise_holds_the_gate():
    assert gate.load(OLD).promise == Arming(60, 30, 90, ("nfs1", "ceph"))
    assert gate.why_shut(OLD, configured=False)


@pytest.fixture
def env(tmp_path):
    return install(OLD / "drivers", tmp_path / "later")


@pytest.mark.parametrize(
    "check",
    [{"driver": "pulse"}, {"witnesses": "pulse", "patrol_interval": 0.2}],
)
def test_its_check_driver_or_witness_and_power_driver_recover_a_host(
    config, api, env, tmp_path, stack, check
):
    relay = {"driver": "relay", "address": "{host}.relay", "folder": tmp_path}
    own = {
        CHECK: check | {"max_down_hosts": 1, "hold_unheard": False},
        "node_tracker": {"loop_time": 0.3, "settle_time": 0},
        "pulse": {"folder": tmp_path},
        "power:rack": relay | {"token": "hunter2"},
    }
    with api.lock:
        api.cloud.add_server("c2.example.org", "other", boots_from_volume=True)
    for host in (HOST, "c2.example.org"):
        (tmp_path / f"{host}.relay").write_text("on")
        (tmp_path / host).touch()
    argv = [
        *command("controller"),
        f"--config-file={config(api.section, own)}",
    ]
    controller = stack.enter_context(Daemon(argv, tmp_path / "log", env))
    controller.wait_for_log("Leading")
    with api.lock:
        api.cloud.set_reporting(HOST, False)
    controller.wait_for_log("left alone, and kept under watch")
    (tmp_path / HOST).unlink()
    controller.wait_for_log("recovery ended: 1 moved")
    assert (tmp_path / f"{HOST}.relay").read_text() == "off"
    assert (tmp_path / f"{HOST}.closed").exists()
    assert "Traceback" not in controller.log


def test_its_storage_driver_carries_the_record(config, env, tmp_path, stack):
    folder = {"driver": "folder", "folder": tmp_path}
    storage = folder | {"compute_path": None, "controller_path": None}
    path = config({"storage:nfs1": storage, "agent": {"hypervisor": "listed"}})
    cli(path, "storage", "init", "nfs1", env=env)
    argv = [*command("agent"), f"--config-file={path}"]
    writer = stack.enter_context(Daemon(argv, tmp_path / "log", env))
    wait_until((tmp_path / "c1.record").exists)
    assert cli_json(path, "check", "c1", env=env)["verdict"] == "alive"
    writer.kill()
    assert (
        cli_json(path, "check", "c1", env=env, status=3)["reason"] == "stale"
    )


def test_its_program_asks_its_witness_for_one_verdict(config, env, tmp_path):
    path = config(
        {CHECK: {"witnesses": "pulse"}, "pulse": {"folder": tmp_path}}
    )
    argv = [
        sys.executable,
        "-m",
        "later_drivers",
        "c1",
        f"--config-file={path}",
    ]
    said = subprocess.check_output(argv, env=os.environ | env, text=True)
    assert said.split() == ["lost", "0", "1"]
