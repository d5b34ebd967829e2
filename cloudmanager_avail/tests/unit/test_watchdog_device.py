"""Watchdog devices that would act before their time-out, or never."""

import fcntl
import os
import struct
from pathlib import Path

import pytest

from cloudmanager_avail.agent.device import Device, why_unfit
from cloudmanager_avail.errors import Error

# From linux/watchdog.h.
GETSUPPORT, SETTIMEOUT, SETPRETIMEOUT, GETPRETIMEOUT = 0, 6, 8, 9
MAGICCLOSE, PRETIMEOUT, ALARMONLY = 0x100, 0x200, 0x400


class Driver:
    """It answers as Linux 6.1 does for hpwdt, unless told otherwise."""

    def __init__(self, options=PRETIMEOUT, pretimeout=9, stubborn=False):
        self.options, self.stubborn = options | MAGICCLOSE, stubborn
        self.timeout, self.pretimeout = 30, pretimeout

    def ioctl(self, _fd, request, argument):
        number, [value] = request & 0xFF, struct.unpack_from("i", argument)
        if number == GETSUPPORT:
            return struct.pack("II32s", self.options, 0, b"")
        if number == SETTIMEOUT:
            self.timeout = value
        elif number == GETPRETIMEOUT:
            value = self.pretimeout
        elif number == SETPRETIMEOUT and not self.stubborn:
            self.pretimeout = 9 if value else 0
        else:
            raise OSError("Invalid argument")
        return struct.pack("i", value)


@pytest.fixture
def start(tmp_path, monkeypatch):
    def run(driver):
        (path := tmp_path / "watchdog").touch()
        monkeypatch.setattr(fcntl, "ioctl", driver.ioctl)
        device = Device(path)
        try:
            return device.set_timeout(10)
        finally:
            device.release()

    return run


@pytest.mark.parametrize("driver", [Driver(), Driver(0, 0, stubborn=True)])
def test_nothing_happens_before_the_time_out(start, driver):
    assert start(driver) == driver.timeout - driver.pretimeout == 10


@pytest.mark.parametrize(
    ("driver", "said"),
    [
        (Driver(stubborn=True), "keeps a pretimeout of 9 s"),
        (Driver(ALARMONLY, 0), "never resets"),
    ],
)
def test_a_device_that_would_break_the_promise_is_refused(start, driver, said):
    with pytest.raises(Error, match=said):
        start(driver)


@pytest.mark.parametrize(
    ("identity", "refused"), [("Software Watchdog", True), ("iTCO_wdt", False)]
)
def test_only_a_software_watchdog_is_unfit(monkeypatch, identity, refused):
    described = {"identity": identity, "nowayout": "0"}
    monkeypatch.setattr(Path, "read_text", lambda path: described[path.name])
    assert ("software watchdog" in why_unfit(Path(os.devnull))) is refused
