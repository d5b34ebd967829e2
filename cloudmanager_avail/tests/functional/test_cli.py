"""The command line and the controller, as processes."""

import pytest

from cloudmanager_avail.simulator import demo
from cloudmanager_avail.simulator.demo_site import DemoSite
from cloudmanager_avail.tests.helpers import (
    CHECK,
    CHECKOUT,
    Daemon,
    cli,
    cli_json,
    command,
    install_plugin,
)

DRIVERS = """
from cloudmanager_avail.check.base import CheckDriver, Kind, Verdict

class Ping(CheckDriver):
    def check(self, suspects, up, now):
        return {s.host: Verdict(Kind.ALIVE, "pong") for s in suspects}
"""
ENTRIES = """[cloudmanager.availability_check]
ping = plugin:Ping
absent = no_such_module:Driver
"""


def one_line(done):
    [line] = done.stderr.splitlines()
    return line


def test_the_demo_ends_well():
    output = cli(None, "demo").stdout
    assert "3 of 3 cases ended as they should" in output
    assert max(map(len, output.splitlines())) < 80


def test_the_demo_fails_when_a_case_ends_wrongly(monkeypatch):
    monkeypatch.setattr(demo, "CASES", [demo.spared])
    monkeypatch.setattr(demo, "_PATIENCE", 1)
    monkeypatch.setattr(DemoSite, "kill_compute", lambda site, host: None)
    lines = []
    assert not demo.run(lines.append)
    assert any("WRONG: compute-1 did not become alive" in x for x in lines)


def test_storage_init_and_list(config, tmp_path):
    path = config(
        {
            "storage:new": {"controller_path": tmp_path / "new"},
            "storage:unmounted": {"controller_path": tmp_path / "no/mount"},
        }
    )
    assert "Created" in cli(path, "storage", "init", "new").stdout
    assert "already" in cli(path, "storage", "init", "NEW").stdout
    assert "No such file" in one_line(
        cli(path, "storage", "init", "unmounted", status=1)
    )
    assert "mean nfs1?" in one_line(
        cli(path, "storage", "init", "nfs", status=1)
    )
    listed = {
        s["name"]: s["status"] for s in cli_json(path, "storage", "list")
    }
    assert listed == {"new": "ok", "nfs1": "ok", "unmounted": "unmounted"}


def test_check_prints_the_designed_fields(config, root):
    (root / "hosts/c1.json").write_text('{"format": 2}')
    found = cli_json(config(), "check", "c1", status=4)
    assert found["reason"] == "newer_format"
    fields = "host verdict reason running expected storage attempts evidence"
    assert found.keys() >= set(fields.split())


def test_a_driver_from_another_package_is_chosen_by_name(config, tmp_path):
    env = install_plugin(tmp_path / "site", ENTRIES, DRIVERS)
    path = config({CHECK: {"driver": "ping"}})
    assert cli_json(path, "check", "c1", env=env)["reason"] == "pong"
    path = config({CHECK: {"driver": "absent"}})
    said = one_line(cli(path, "check", "c1", status=1, env=env))
    assert "driver: cannot load absent" in said


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["check", ""], "is not a host name"),
        (["check", "a\x1b[2J"], "is not a host name"),
        (["incident", "list"], "run `cloudmanager-avail db sync`"),
        (["host", "restore", "c1"], "[nova] auth_type"),
        (["host", "power", "c1", "status"], "no [power:NAME] section"),
    ],
)
def test_a_mistake_is_one_line_and_no_verdict(config, arguments, said):
    assert said in one_line(cli(config(), *arguments, status=1))


def test_a_near_miss_of_novas_name_is_named(config, api):
    said = one_line(cli(config(api.section), "check", "c1", status=1))
    assert said == "Nova has no compute host c1; did you mean c1.example.org?"


def test_maintenance_can_be_set_while_nova_is_away(config, api):
    path = config(api.section)
    api.close()
    cli(path, "db", "sync")
    done = cli(path, "maintenance", "set", "c1")
    assert "Going on without Nova" in one_line(done)
    assert "no longer" in cli(path, "maintenance", "unset", "C1").stdout


def test_an_operator_sees_an_incident_through(config, api, tmp_path, stack):
    path = config(api.section, {"node_tracker": {"loop_time": 0.3}})
    argv = [*command("controller"), f"--config-file={path}"]
    controller = stack.enter_context(Daemon(argv, tmp_path / "log"))
    host = "c1.example.org"
    with api.lock:
        api.cloud.set_reporting(host, False)
    controller.wait_for_log("`incident approve 1`")
    assert "retry cannot help" in one_line(
        cli(path, "incident", "retry", 1, status=1)
    )
    assert "no incident 9" in one_line(
        cli(path, "incident", "approve", 1, 9, status=1)
    )
    assert cli_json(path, "incident", "show", 1)["approved_by"] is None
    cli(path, "incident", "approve", host, env={"SUDO_USER": "ann"})
    controller.wait_for_log("`incident confirm-off 1`")
    cli(path, "incident", "confirm-off", 1)
    controller.wait_for_log("recovery ended: 1 moved")

    shown = cli(path, "incident", "show", 1, env={"COLUMNS": "80"}).stdout
    assert "ann approved its recovery" in shown
    assert "nfs1: missing" in shown
    assert "\x1b" not in shown + controller.log
    assert max(map(len, shown.splitlines())) < 80

    done = cli(path, "host", "restore", host, "--wait", 1, status=1)
    assert "has not reported" in done.stderr.splitlines()[-1]
    with api.lock:
        api.cloud.set_reporting(host, True)
    assert "back in service" in cli(path, "host", "restore", host).stdout
    assert "back in service" in cli(path, "host", "restore", host).stdout
    [listed] = cli_json(path, "incident", "list", "--all")
    assert (listed["state"], listed["reason"]) == ("closed", "storage_blind")

    api.close()
    controller.wait_for_log("Polling Nova fails")
    controller.process.terminate()
    assert controller.process.wait(30) == 0
    assert "Traceback" not in controller.log


def test_simulate_uses_the_operators_limits_and_none_of_their_things(
    config, tmp_path
):
    scenario = CHECKOUT / "etc/scenarios/host-dies.yaml"
    report_only = cli(config(), "simulate", scenario, status=3).stdout
    assert "WRONG: powered off: none, not c1" in report_only
    allowed = config({CHECK: {"max_down_hosts": 1}})
    told = cli(allowed, "simulate", scenario).stdout
    assert "Powered off: c1. Servers moved: 3." in told
    assert not (tmp_path / "state").exists()


def test_restore_names_a_server_that_nova_still_shows_running(
    config, api, tmp_path, stack
):
    path = config(api.section, {"node_tracker": {"loop_time": 0.3}})
    argv = [*command("controller"), f"--config-file={path}"]
    controller = stack.enter_context(Daemon(argv, tmp_path / "log"))
    host = "c1.example.org"
    with api.lock:
        left = api.cloud.add_server(host, boots_from_volume=False)
        api.cloud.set_reporting(host, False)
    for order in ("approve", "confirm-off"):
        controller.wait_for_log(f"`incident {order} 1`")
        cli(path, "incident", order, 1)
    controller.wait_for_log("recovery ended: 1 moved, 1 left")
    with api.lock:
        api.cloud.set_reporting(host, True)
    _, doubt = cli(path, "host", "restore", host).stdout.splitlines()
    assert doubt.startswith("Perhaps not running")
    assert left in doubt
