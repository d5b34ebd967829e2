"""The Redfish driver, on devices with awkward habits."""

import asyncio
import threading

import pytest

from cloudmanager_avail.errors import ConfigError, PowerError
from cloudmanager_avail.power.devices import Devices
from cloudmanager_avail.power.switch import Switch
from cloudmanager_avail.tests.helpers import load_config, wait_until
from cloudmanager_avail.tests.redfish_device import RedfishDevice


@pytest.fixture
def bmc(stack):
    return RedfishDevice(stack)


@pytest.fixture
def devices(bmc, tmp_path):
    return lambda **more: Devices(
        load_config(tmp_path, {"power:bmc": bmc.section | more})
    )


@pytest.fixture
def turn(devices):
    return lambda on, **more: asyncio.run(
        Switch(devices(**more), "c1", []).turn(on, lambda: None)
    )


def test_no_session_is_opened_where_none_is_needed(bmc, turn):
    turn(False)
    assert (bmc.commands, bmc.logins) == (["ForceOff"], 0)


def test_a_device_that_takes_only_sessions_is_left_with_none(bmc, turn):
    bmc.sessions_only = True
    turn(False)
    turn(True)
    assert bmc.commands == ["ForceOff", "On"]
    assert (bmc.logins, bmc.sessions) == (2, set())


def test_a_forbidden_command_leaves_no_session(bmc, turn):
    bmc.sessions_only, bmc.refusals = True, [403] * 9
    with pytest.raises(PowerError, match="refused"):
        turn(False)
    assert bmc.logins
    assert not bmc.sessions


def test_a_session_that_opens_too_late_is_closed(bmc, devices):
    asked, closed = threading.Event(), threading.Event()
    bmc.sessions_only = True
    bmc.on_login = lambda: (asked.set(), closed.wait(60))
    driver = devices().of("c1")[0].driver("c1")
    reading = threading.Thread(target=driver.is_off, args=[60])
    reading.start()
    wait_until(asked.is_set, 10)
    driver.close()
    closed.set()
    reading.join()
    assert (bmc.logins, bmc.sessions) == (1, set())


def test_a_session_that_the_device_ended_is_replaced(bmc, devices):
    bmc.sessions_only = True
    driver = devices().of("c1")[0].driver("c1")
    assert not driver.is_off(60)
    bmc.sessions.clear()
    with pytest.raises(PowerError):
        driver.is_off(60)
    assert not driver.is_off(60)
    driver.close()
    assert (bmc.logins, bmc.sessions) == (2, set())


def test_a_password_that_the_device_quotes_is_not_shown(turn):
    with pytest.raises(PowerError, match="Cannot use") as caught:
        turn(False, password="hunter\\2")
    assert "hunter" not in str(caught.value)


def test_a_system_needs_only_a_power_state_and_a_reset(bmc, turn):
    del bmc.system["Boot"], bmc.system["Id"]
    turn(False)
    assert bmc.system["PowerState"] == "Off"


@pytest.mark.parametrize("state", [None, "Standby", 0])
def test_an_unknown_power_state_confirms_nothing(bmc, turn, state):
    bmc.system["PowerState"] = state
    with pytest.raises(PowerError, match="no power state"):
        turn(False)


def test_an_on_that_is_refused_at_first_is_sent_again(bmc, turn):
    bmc.system["PowerState"], bmc.refusals = "Off", [409, 400]
    turn(True)
    assert (bmc.commands, bmc.system["PowerState"]) == (["On"] * 3, "On")


def test_an_off_is_sent_though_the_device_lists_only_on(bmc, turn):
    reset = bmc.system["Actions"]["#ComputerSystem.Reset"]
    reset["ResetType@Redfish.AllowableValues"] = ["On"]
    bmc.system["PowerState"] = "Off"
    turn(False)
    assert bmc.commands == ["ForceOff"]


@pytest.mark.parametrize(
    ("scheme", "path", "plug"),
    [
        ("http", "/redfish/v1/", ""),
        ("http", "/redfish/v1/Systems/System.Embedded.1", ""),
        ("redfish+http", "/redfish/v1/Systems/System.Embedded.1/", ""),
        ("idrac-virtualmedia+http", "/redfish/v1", "System.Embedded.1"),
        ("HTTP", "", "Systems/System.Embedded.1"),
        ("http", "", "/redfish/v1/Systems/System.Embedded.1"),
    ],
)
def test_addresses_work_as_ironic_and_metal3_write_them(
    stack, turn, scheme, path, plug
):
    dell = RedfishDevice(stack, system="System.Embedded.1")
    address = dell.section["address"].replace("http", scheme) + path
    turn(False, address=address, **({"plug": plug} if plug else {}))
    assert dell.commands == ["ForceOff"]


def test_no_system_is_cut_but_the_one_in_the_address(stack, turn):
    other = RedfishDevice(stack, system="2")
    address = other.section["address"] + "/redfish/v1/Systems/1"
    with pytest.raises(PowerError, match="Systems/1"):
        turn(False, address=address)
    with pytest.raises(ConfigError, match="names another system"):
        turn(False, address=address, plug="2")
    assert other.commands == []


def test_a_proxys_prefix_is_never_left(stack, bmc, turn):
    with pytest.raises(PowerError):
        turn(False, address=bmc.section["address"] + "/c1/redfish/v1")
    assert bmc.commands == []
    behind = RedfishDevice(stack, prefix="/c1")
    address = behind.section["address"] + "/c1/redfish/v1"
    turn(False, address=address)
    assert behind.commands == ["ForceOff"]
    behind.system["Actions"] = bmc.system["Actions"]
    with pytest.raises(PowerError, match="lead out of the path"):
        turn(True, address=address, timeout=3)


def test_metal3s_scheme_means_tls(bmc, turn):
    address = bmc.section["address"].replace("http", "redfish")
    with pytest.raises(PowerError, match="SSL"):
        turn(False, address=address)
