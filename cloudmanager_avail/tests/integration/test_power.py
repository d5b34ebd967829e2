"""One set of tests for every power driver, each on a real emulator."""

import signal

import pytest

from cloudmanager_avail.tests.helpers import cli, cli_json, write_config
from cloudmanager_avail.tests.integration import bmc
from cloudmanager_avail.tests.integration.rig import CRASHED


@pytest.fixture
def config(tmp_path):
    def write(**sections):
        path = write_config(
            tmp_path / "a.conf",
            {"DEFAULT": {"state_path": tmp_path}},
            {f"power:{name}": each for name, each in sections.items()},
        )
        cli(path, "db", "sync")
        return path

    return write


@pytest.fixture(params=bmc.KINDS)
def device(request, tmp_path, stack):
    return bmc.start(request.param, tmp_path / "bmc", stack)


def power(config, action):
    return cli_json(config, "host", "power", "c1", action)["power"]


def test_off_and_on_are_read_back(config, device):
    path = config(bmc=device[1])
    actions = ["status", "off", "status", "off", "on", "status"]
    states = ["on", "off", "off", "off", "on", "on"]
    assert [power(path, action) for action in actions] == states


def test_a_wrong_password_confirms_nothing_and_is_not_shown(config, device):
    section = device[1]
    path = config(bmc=section)
    section["password_file"].write_text("hunter2")
    done = cli(path, "-vv", "host", "power", "c1", "off", status=1)
    assert "no device confirms" in done.stderr
    assert "hunter2" not in done.stderr + done.stdout
    section["password_file"].write_text(bmc.PASSWORD)
    assert power(path, "status") == "on"


def test_a_device_that_hangs_gives_way_to_the_next(config, device, tmp_path):
    daemon, section = device
    daemon.process.send_signal(signal.SIGSTOP)
    hung = section | {"timeout": 2}
    done = cli(config(a=hung), "host", "power", "c1", "off", status=1)
    assert "a: no answer" in done.stderr
    (tmp_path / "outlet").write_text("on")
    second = {
        "agent": "fence_dummy",
        "parameters": f"status_file:{tmp_path}/outlet",
    }
    found = cli_json(config(a=hung, b=second), "host", "power", "c1", "off")
    assert (found["device"], (tmp_path / "outlet").read_text()) == ("b", "off")


def test_redfish_refuses_a_certificate_it_does_not_know(
    config, tmp_path, stack
):
    _, section = bmc.start(bmc.redfish, tmp_path / "bmc", stack)
    del section["ca_file"]
    done = cli(config(bmc=section), "host", "power", "c1", "status", status=1)
    assert "certificate verify failed" in done.stderr
    assert power(config(bmc=section | {"insecure": True}), "status") == "on"


def test_a_fence_agents_bad_arguments_do_not_read_as_off(config):
    path = config(bmc={"agent": "fence_ipmilan"})
    assert (
        "exit status"
        in cli(path, "host", "power", "c1", "status", status=1).stderr
    )


def test_a_device_of_some_other_machine_halts_the_recovery(rig):
    rig.boot("compute-1", 1)
    rig.start_agent("compute-1", state=CRASHED)
    rig.kill_compute("compute-1")
    before = rig.snapshot()
    for kind in bmc.KINDS:
        name = kind.__name__
        _, section = bmc.start(kind, rig.directory / name, rig.stack)
        rig.layers[0]["power:bmc"] = section | {"hosts": "compute-1"}
        with rig.start_controller(name) as controller:
            controller.wait_for_log("ANOTHER MACHINE")
        assert rig.json("incident", "show", 1)["state"] == "halted"
        assert bmc.PASSWORD not in controller.log
        rig.cli("incident", "retry", 1)
    assert rig.snapshot() == before
