"""The doctor's findings about room, from given facts."""

import pytest

from cloudmanager_avail.conf import policy
from cloudmanager_avail.model.cloud import Room, Server, Service
from cloudmanager_avail.operations.doctor.diagnosis import diagnose
from cloudmanager_avail.operations.doctor.facts import Facts
from cloudmanager_avail.tests.helpers import CHECK, load_config


@pytest.mark.parametrize(
    ("groups", "facts", "level"),
    [
        ("*", {}, "ok"),
        ("*", {"pinned_zone": "a"}, "error"),
        ("*", {"pinned_zone": None}, "error"),
        ("c1 | c2", {}, "error"),
        ("c1 | c2", {"boots_from_volume": True}, "ok"),
    ],
)
def test_room_counts_only_hosts_that_may_take_the_server(
    tmp_path, groups, facts, level
):
    tasks = {"host_tasks": {"shared_disk_hosts": groups}}
    found = Facts(policy.read(load_config(tmp_path, tasks)))
    for host, zone in (("c1", "a"), ("c2", "b")):
        found.services[host] = Service(host, host, True, zone=zone)
        found.power[host], found.servers[host] = {"bmc": "on"}, []
    found.servers["c1"] = [Server("1", "vm", "c1", ram=64, **facts)]
    found.room = {"c1": Room(8, 1024), "c2": Room(8, 1024)}
    [room] = [each for each in diagnose(found) if each.check == "room"]
    assert room.level == level
    assert level == "error" or "not checked" in room.text


@pytest.mark.parametrize("rate", ["100", "0", "33.333333333333%"])
def test_published_settings_read_back_the_same(tmp_path, rate):
    layer = {
        CHECK: {"instance_rate": rate, "delay": 0.01, "enabled": True},
        "host_tasks": {"shared_disk_hosts": "a, b* | c", "deny_evacuate": "x"},
    }
    default = policy.read(load_config(tmp_path, {}))
    settings = policy.read(load_config(tmp_path, layer))
    assert policy.with_texts(default, policy.as_texts(settings)) == settings
