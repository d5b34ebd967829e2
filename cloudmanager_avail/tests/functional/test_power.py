"""Devices from their sections, and the protocol of fence agents."""

import asyncio
import os
import sys

import pytest

from cloudmanager_avail.errors import PowerError
from cloudmanager_avail.power.devices import Devices
from cloudmanager_avail.power.switch import Switch
from cloudmanager_avail.tests.helpers import load_config, wait_until

AGENT = """#!{python}
import pathlib, subprocess, sys, time
here = pathlib.Path(__file__).parent
said = dict(line.rstrip("\\n").split("=", 1) for line in sys.stdin)
(here / "said").write_text(repr((sys.argv[1:], said)))
action, sent = said["action"], (here / "sent").exists()
if action == "off":
    (here / "sent").touch()
{behaviour}
"""


@pytest.fixture
def turn_off(tmp_path):
    def turn(behaviour, host="c1", **section):
        agent = tmp_path / "agent"
        agent.write_text(
            AGENT.format(python=sys.executable, behaviour=behaviour)
        )
        agent.chmod(0o755)
        usual = {
            "agent": agent,
            "address": "{host}-bmc",
            "password": "hunter2",
        }
        section = {k: v for k, v in (usual | section).items() if v}
        devices = Devices(load_config(tmp_path, {"power:bmc": section}))
        return asyncio.run(Switch(devices, host, []).turn(False, lambda: None))

    return turn


def test_everything_goes_on_standard_input(turn_off, tmp_path):
    turn_off("exit(2 if sent else 0)", parameters="lanplus:1")
    said = {
        "action": "status",
        "ip": "c1-bmc",
        "password": "hunter2",
        "lanplus": "1",
    }
    assert (tmp_path / "said").read_text() == repr(([], said))


def test_off_is_off_whatever_the_command_answered(turn_off):
    assert (
        turn_off("exit(1 if action == 'off' else 2 if sent else 0)") == "bmc"
    )


def test_success_is_not_off_until_it_reads_so(turn_off):
    with pytest.raises(PowerError, match="still on after 3 s"):
        turn_off("exit(0)", timeout=3)


def test_a_complaint_is_not_off_and_hides_the_password(turn_off):
    with pytest.raises(PowerError, match=r"exit status 2: bad \*\*\*"):
        turn_off("print('bad', said['password'], file=sys.stderr); exit(2)")


@pytest.mark.parametrize(
    "parameter",
    [
        "community:s3cret",
        "snmp-priv-passwd:s3cret'{host}",
        "pasword:s3cret" + "x" * 400,
        "proxy:http://admin:s3cret@proxy",
    ],
)
def test_a_complaint_hides_secret_parameters(turn_off, parameter):
    with pytest.raises(PowerError, match="'ipport': '1623'") as caught:
        turn_off("exit(repr(said))", parameters=f"ipport:1623, {parameter}")
    assert "s3cret" not in str(caught.value)


def test_a_hung_agent_is_killed_with_its_children(turn_off, tmp_path):
    child = "subprocess.Popen(['sleep', '600'])"
    with pytest.raises(PowerError, match="no answer"):
        turn_off(
            f"(here / 'pid').write_text(str({child}.pid)); time.sleep(600)",
            timeout=3,
        )
    pid = (tmp_path / "pid").read_text()
    # A zombie has no program either.
    wait_until(lambda: not os.path.exists(f"/proc/{pid}/exe"))


@pytest.mark.parametrize(
    "host", ["a\naction=reboot", "evil.example/", "-H", "a@b"]
)
def test_an_odd_host_name_reaches_no_device(turn_off, tmp_path, host):
    with pytest.raises(PowerError, match="not a plain host name"):
        turn_off("exit(2)", host)
    assert not (tmp_path / "said").exists()


@pytest.mark.parametrize("name", ["ip", "plug"])
def test_an_agent_that_ignores_where_to_go_is_sent_no_off(
    turn_off, tmp_path, name
):
    # The words of the agents' common library.
    warning = f"WARNING: Parse error: Ignoring unknown option '{name}=x'"
    behaviour = f"print({warning!r}, file=sys.stderr); exit(0)"
    with pytest.raises(PowerError, match=f"ignores its parameter {name}"):
        turn_off(behaviour, plug="4", timeout=3)
    assert not (tmp_path / "sent").exists()


def test_a_parameter_that_a_hosts_name_makes_octal_is_not_sent(
    turn_off, tmp_path
):
    with pytest.raises(PowerError, match="no leading zeros"):
        turn_off("exit(2)", "010", address="", parameters="ip:127.0.0.{host}")
    assert not (tmp_path / "said").exists()


def test_a_password_file_is_read_however_it_was_saved(turn_off, tmp_path):
    (secret := tmp_path / "secret").write_text("\ufeffp$w #1 \r\n\r\n")
    turn_off("exit(2 if sent else 0)", password="", password_file=secret)
    assert "'password': 'p$w #1'" in (tmp_path / "said").read_text()
