"""The doctor's findings about room and fences, from given facts."""

from collections import Counter

import pytest

from cloudmanager_avail.conf import policy
from cloudmanager_avail.model.cloud import Server, Service
from cloudmanager_avail.model.proof import Disk
from cloudmanager_avail.operations.doctor import fences
from cloudmanager_avail.operations.doctor.diagnosis import diagnose
from cloudmanager_avail.operations.doctor.facts import Facts
from cloudmanager_avail.operations.doctor.surveying import (
    CephSample,
    HostInCeph,
)
from cloudmanager_avail.tests.helpers import CHECK, load_config


@pytest.mark.parametrize(
    ("outlook", "level"),
    [
        ("fits", "ok"),
        ("reserve", "ok"),
        ("tight", "warning"),
        ("no_room", "error"),
    ],
)
def test_room_follows_the_forecast(tmp_path, outlook, level):
    found = Facts(policy.read(load_config(tmp_path, {})))
    found.services["c1"] = Service("c1", "c1", True)
    found.power["c1"], found.servers["c1"] = {"bmc": "on"}, []
    found.room = {"c1": Counter({outlook: 1})}
    assert [x.level for x in diagnose(found) if x.check == "room"] == [level]


@pytest.mark.parametrize("rate", ["100", "0", "33.333333333333%"])
def test_published_settings_read_back_the_same(tmp_path, rate):
    layer = {
        CHECK: {"instance_rate": rate, "delay": 0.01, "enabled": True},
        "host_tasks": {"shared_disk_hosts": "a, b* | c", "deny_evacuate": "x"},
    }
    default = policy.read(load_config(tmp_path, {}))
    settings = policy.read(load_config(tmp_path, layer))
    assert policy.with_texts(default, policy.as_texts(settings)) == settings


def of_fences(tmp_path, methods, power=None, users=("192.0.2.1",), blocked=()):
    """Return the level and the text of each finding about c1's fences."""
    layer = {CHECK: {"enabled": True}, "fencing": {"methods": methods}}
    found = Facts(policy.read(load_config(tmp_path, layer)))
    found.services["c1"] = Service("c1", "c1", True)
    found.power["c1"], found.power_time["c1"] = power or {}, 60 * bool(power)
    found.servers["c1"] = [
        Server(name, name, "c1", boots_from_volume=True) for name in "ab"
    ]
    disks = {
        "a": [Disk("its root", True, frozenset(users))],
        "b": [Disk("its vTPM", False)],
    }
    own = HostInCeph("", frozenset(["192.0.2.1"]), disks)
    found.ceph = CephSample(set(blocked), {"c1": own})
    findings = fences.of_hosts(found, ["c1"])
    return {each.check: (each.level, each.text) for each in findings}


def test_a_host_needs_no_device_if_the_blocklist_covers_it(tmp_path):
    [(level, text)] = of_fences(tmp_path, "power, blocklist").values()
    assert level == "ok"
    assert "by blocklist within 5 s. Not covered: 1 server (its vTPM" in text


@pytest.mark.parametrize(
    ("methods", "facts", "levels"),
    [
        ("power", {}, {"no_power": "error"}),
        ("watchdog", {}, {"watchdog": "error"}),
        (
            "power, blocklist",
            {"users": ["192.0.2.9"]},
            {"no_power": "error", "blocklist": "error"},
        ),
        (
            "power, blocklist",
            {"users": [], "power": {"bmc": "on"}},
            {"proof": "ok", "blocklist": "warning"},
        ),
        (
            "power, blocklist",
            {"power": {"bmc": "no answer"}},
            {"proof": "ok", "power_fails": "warning"},
        ),
        (
            "power, blocklist",
            {"power": {"bmc": "off"}},
            {"proof": "ok", "power_wrong": "error"},
        ),
        (
            "blocklist",
            {"blocked": ["192.0.2.1"]},
            {"proof": "ok", "blocklisted": "error"},
        ),
    ],
)
def test_a_failing_method_is_an_error_if_no_other_works(
    tmp_path, methods, facts, levels
):
    found = of_fences(tmp_path, methods, **facts)
    assert {check: level for check, (level, _) in found.items()} == levels
