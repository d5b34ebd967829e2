"""One set of tests for every power driver, each on a real emulator."""

import asyncio
import re
import shutil
import signal
import ssl

import pytest

from cloudmanager_avail.errors import PowerError
from cloudmanager_avail.power.devices import Devices
from cloudmanager_avail.power.switch import Switch
from cloudmanager_avail.tests.helpers import (
    cli,
    cli_json,
    load_config,
    write_config,
)
from cloudmanager_avail.tests.integration import bmc
from cloudmanager_avail.tests.integration.rig import CRASHED
from cloudmanager_avail.tests.redfish_device import RedfishDevice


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
    return cli_json(config, "host", "power", "c1", action)[0]["power"]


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
    # The driver's own time-out ends at the same moment.
    assert re.search("a: (no answer|.*timed out)", done.stderr)
    (tmp_path / "outlet").write_text("on")
    second = {
        "agent": "fence_dummy",
        "parameters": f"status_file:{tmp_path}/outlet",
    }
    [found] = cli_json(config(a=hung, b=second), "host", "power", "c1", "off")
    assert (found["device"], (tmp_path / "outlet").read_text()) == ("b", "off")


def test_redfish_refuses_a_certificate_it_does_not_know(
    config, tmp_path, stack
):
    _, section = bmc.start(bmc.redfish, tmp_path / "bmc", stack)
    del section["ca_file"]
    done = cli(config(bmc=section), "host", "power", "c1", "status", status=1)
    assert "certificate verify failed" in done.stderr
    assert power(config(bmc=section | {"insecure": True}), "status") == "on"


def test_redfish_offers_old_ciphers_only_when_told(config, tmp_path, stack):
    certificate, key = bmc.make_certificate(tmp_path)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    tls.maximum_version = ssl.TLSVersion.TLSv1_2
    tls.set_ciphers("AES256-SHA")
    section = RedfishDevice(stack, tls).section

    def status(expected, **more):
        path = config(bmc=section | more)
        return cli(path, "host", "power", "c1", "status", status=expected)

    assert "SSL" in status(1, ca_file=certificate).stderr
    status(0, ciphers="DEFAULT", ca_file=certificate)
    status(0, ciphers="AES256-SHA", insecure=True)
    assert "verify failed" in status(1, ciphers="DEFAULT").stderr
    misnamed = section["address"].replace("127.0.0.1", "localhost")
    done = status(1, ciphers="DEFAULT", ca_file=certificate, address=misnamed)
    assert "mismatch" in done.stderr


def test_an_ipmi_operator_can_switch(config, tmp_path, stack, monkeypatch):
    # ipmi_sim grants any level that is asked for, so note the one granted.
    levels, wrapper = tmp_path / "levels", tmp_path / "ipmitool"
    real = shutil.which("ipmitool")
    wrapper.write_text(f'#!/bin/sh\nexec {real} -vv "$@" 2>>{levels}\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    _, section = bmc.start(bmc.ipmi, tmp_path / "bmc", stack)
    login = {"username": "operator"}
    path = config(bmc=section | login)
    assert [power(path, action) for action in ("off", "on")] == ["off", "on"]
    granted = re.findall(
        r"Session Privilege Level to (\w+)", levels.read_text()
    )
    assert set(granted) == {"OPERATOR"}


def test_one_bmc_by_name_and_by_address_is_not_switched(tmp_path, stack):
    _, first = bmc.start(bmc.fence_agent, tmp_path / "bmc", stack)
    port = first["parameters"].partition(",")[0].removeprefix("ipport:")
    second = {"driver": "ipmi", "address": f"localhost:{port}", "hosts": "c2"}
    sections = {"power:a": first | {"hosts": "c1"}, "power:b": second}
    devices = Devices(load_config(tmp_path, sections))
    switch = Switch(devices, "c1", ["c1", "c2"])
    with pytest.raises(PowerError, match="c2 has the same address"):
        asyncio.run(switch.turn(False, lambda: None))
    assert (tmp_path / "bmc/power").read_text() == "1"


def test_a_real_agent_does_not_show_a_misspelt_secret(config):
    section = {"agent": "fence_dummy", "parameters": "pasword:s3cret, delay:x"}
    path = config(bmc=section)
    done = cli(path, "-vv", "host", "power", "c1", "status", status=1)
    assert "pasword=***" in done.stderr
    assert "s3cret" not in done.stderr + done.stdout


def test_a_fence_agents_bad_arguments_do_not_read_as_off(config):
    path = config(bmc={"agent": "fence_ipmilan"})
    assert (
        "exit status"
        in cli(path, "host", "power", "c1", "status", status=1).stderr
    )


@pytest.mark.parametrize(
    "kind",
    [
        bmc.ipmi,
        pytest.param(bmc.redfish, marks=pytest.mark.slow),
        pytest.param(bmc.fence_agent, marks=pytest.mark.slow),
    ],
)
def test_a_device_of_some_other_machine_halts_the_recovery(rig, kind):
    rig.boot("compute-1", 1)
    _, section = bmc.start(kind, rig.directory / "bmc", rig.stack)
    rig.layers[0]["power:bmc"] = section | {"hosts": "compute-1"}
    rig.start_agent("compute-1", state=CRASHED)
    controller = rig.start_controller()
    before = rig.snapshot()
    rig.kill_compute("compute-1")
    controller.wait_for_log("ANOTHER MACHINE")
    assert rig.json("incident", "show", 1)["state"] == "halted"
    assert bmc.PASSWORD not in controller.log
    assert rig.snapshot() == before
