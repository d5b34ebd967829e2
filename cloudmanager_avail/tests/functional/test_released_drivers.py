"""Drivers written against the first release, in a package of their own."""

import os
import subprocess
import sys
import tomllib

import pytest

from cloudmanager_avail.tests.helpers import (
    CHECK,
    RELEASED,
    Daemon,
    cli_json,
    command,
    install_plugin,
    wait_until,
)

HOST = "c1.example.org"


def install(package, directory):
    """Return the environment that finds the package's drivers."""
    described = tomllib.loads((package / "pyproject.toml").read_text())
    entry_points = "".join(
        f"[{group}]\n{name} = {target}\n"
        for group, entries in described["project"]["entry-points"].items()
        for name, target in entries.items()
    )
    [module] = package.glob("*.py")
    return install_plugin(
        directory, entry_points, module.read_text(), module.stem
    )


@pytest.fixture
def env(tmp_path):
    return install(RELEASED / "drivers", tmp_path / "site")


@pytest.fixture
def pulse(tmp_path):
    return {CHECK: {"driver": "pulse"}, "pulse": {"folder": tmp_path}}


def test_its_check_and_power_drivers_recover_a_host(
    config, api, env, pulse, tmp_path, stack
):
    relay = {"driver": "relay", "address": "{host}.relay", "folder": tmp_path}
    own = {"node_tracker": {"loop_time": 0.3, "max_down_hosts": 1}}
    path = config(api.section, pulse, own, {"power:rack": relay})
    (tmp_path / f"{HOST}.relay").write_text("on")
    (tmp_path / HOST).touch()
    argv = [*command("controller"), f"--config-file={path}"]
    controller = stack.enter_context(Daemon(argv, tmp_path / "log", env))
    with api.lock:
        api.cloud.set_reporting(HOST, False)
    controller.wait_for_log("left alone, and kept under watch")
    (tmp_path / HOST).unlink()
    controller.wait_for_log("recovery ended: 1 moved")
    assert (tmp_path / f"{HOST}.relay").read_text() == "off"
    assert "Traceback" not in controller.log
    assert cli_json(path, "incident", "show", 1)["reason"] == "no_pulse"


def test_its_hypervisor_driver_feeds_the_agent(
    config, env, root, tmp_path, stack
):
    path = config({"agent": {"hypervisor": "listed"}})
    argv = [*command("agent"), f"--config-file={path}"]
    stack.enter_context(Daemon(argv, tmp_path / "log", env))
    wait_until((root / "hosts/c1.json").exists)
    found = cli_json(path, "check", "c1")
    assert (found["verdict"], found["running"]) == ("alive", 1)


def test_its_program_asks_for_one_verdict(config, env, pulse):
    argv = ["-m", "site_drivers", "c1", f"--config-file={config(pulse)}"]
    said = subprocess.check_output(
        [sys.executable, *argv], env=os.environ | env, text=True
    )
    assert said.splitlines() == ["lost", "still takes a message"]
