"""No complaint about the configuration shows a part of a password."""

import subprocess
import traceback

import pytest
from keystonemiddleware import auth_token
from oslo_config import cfg

from cloudmanager_avail.conf import nova
from cloudmanager_avail.conf.load import load
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.power.devices import Devices
from cloudmanager_avail.tests.helpers import (
    command,
    free_port,
    load_config,
    write_config,
)

DOLLARS = ["ab$hunter", "a${hunter.c}", "a${b.hunter}", "hunter$password"]
POWER = "[power:p]\ndriver = redfish\naddress = bmc\n"


def told(caught):
    """All that a traceback would print, but for the lines of source."""
    lines = traceback.format_exception(caught.value, limit=0)
    return "".join(lines)


def guard(conf):
    auth_token.AuthProtocol(None, {"oslo_config_config": conf})


@pytest.mark.parametrize("password", DOLLARS)
@pytest.mark.parametrize(
    ("section", "read"), [("keystone_authtoken", guard), ("nova", nova.read)]
)
def test_a_dollar_sign_is_explained(tmp_path, section, read, password):
    values = {"auth_type": "password", "auth_url": "http://127.0.0.1:1"}
    conf = load_config(tmp_path, {section: values | {"password": password}})
    with pytest.raises(ConfigError) as caught:
        read(conf)
    assert f"[{section}] password: write $$" in str(caught.value)
    assert "hunter" not in told(caught)


@pytest.mark.parametrize(
    ("opt", "value", "said"),
    [
        (cfg.URIOpt("x", secret=True), "//u:hunter@[bus", "a valid uri"),
        (cfg.IntOpt("x", min=1), "1 password = hunter", "at least 1"),
        (cfg.StrOpt("x", choices=["a", "b"]), "hunter", "one of a, b"),
        (cfg.StrOpt("x", quotes=True), '"hunter', "a valid string"),
        (cfg.DictOpt("x"), "a:b,hunter:1,hunter:2", "no name twice"),
        (cfg.ListOpt("x"), "a, u:b$hunter@c", "write $$"),
    ],
)
def test_no_library_quotes_a_value(tmp_path, opt, value, said):
    conf = load_config(tmp_path, {"library": {"x": value}})
    conf.register_opt(opt, "library")
    with pytest.raises(ValueError, match=r"^\[library\] x: ") as caught:
        _ = conf.library.x
    assert said in str(caught.value)
    assert "hunter" not in told(caught)


@pytest.mark.parametrize(
    "lines",
    [
        "password_file = hunter",
        "timeout = 9 password = hunter",
        "password hunter=",
        "password hunter:2",
        "password =\n  hunter==",
    ],
)
def test_a_password_in_the_wrong_place_is_not_shown(tmp_path, lines):
    (path := tmp_path / "a.conf").write_text(POWER + lines)
    with pytest.raises(ConfigError, match=r"^\[power:p\] ") as caught:
        Devices(load([f"--config-file={path}"]))
    assert "hunter" not in told(caught)


def test_a_dollar_sign_still_refers_to_another_option(tmp_path):
    lines = "username = admin\npassword = a$$b-$username"
    (path := tmp_path / "a.conf").write_text(POWER + lines)
    [device] = Devices(load([f"--config-file={path}"]))
    assert device.driver("c1").target.password == "a$b-admin"


def test_the_api_stops_with_one_line(tmp_path):
    login = {"auth_type": "password", "auth_url": "http://127.0.0.1:1"}
    nowhere = f"http://127.0.0.1:{free_port()}"
    path = write_config(
        tmp_path / "a.conf",
        {"DEFAULT": {"state_path": tmp_path}},
        {"nova": {"auth_type": "none", "endpoint": nowhere}},
        {"keystone_authtoken": login | {"password": "ab$hunter"}},
        {"availability_api": {"address": "127.0.0.1", "port": free_port()}},
    )
    argv = [*command("api"), f"--config-file={path}"]
    done = subprocess.run(argv, capture_output=True, text=True, timeout=120)
    assert done.returncode == 1
    assert done.stderr.endswith("] password: write $$ for a dollar sign\n")
    assert "hunter" not in done.stdout + done.stderr
