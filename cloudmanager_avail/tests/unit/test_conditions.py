"""A host's conditions, and the doctor's findings, from given facts."""

import dataclasses
from collections import Counter
from datetime import datetime

import pytest

from cloudmanager_avail.conf import metrics, policy
from cloudmanager_avail.decision.conditions import (
    CloudFacts,
    HostFacts,
    InCeph,
    assess,
)
from cloudmanager_avail.decision.forecast import Prospect
from cloudmanager_avail.errors import ConfigError, Error
from cloudmanager_avail.fencing.survey import in_ceph
from cloudmanager_avail.model.cloud import Server, ServerDetails, Service
from cloudmanager_avail.model.hearing import Hearing
from cloudmanager_avail.model.proof import Disk
from cloudmanager_avail.operations.doctor.diagnosis import Facts, diagnose
from cloudmanager_avail.tests.helpers import CHECK, load_config

RECORD = Hearing("record", "nfs1", hears=True, could_condemn=True)
STOPPED = Hearing("record", "nfs2", hears=False, problem="stopped")
LOCAL_DISKS = Hearing("rbd", hears=False, problem="cannot_tell")
PROBE = Hearing("tcp:a", sees_guests=False, hears=True)
NOT_LISTED = InCeph("it has no address")


def room(outlook, **more):
    return {"prospect": Prospect(1, 1, (), (), Counter({outlook: 1}), **more)}


def but(hearing, **changes):
    return {"hearings": [dataclasses.replace(hearing, **changes)]}


def settings(tmp_path, methods="power", **tasks):
    layer = {
        CHECK: {"enabled": True, "max_down_hosts": 1},
        "fencing": {"methods": methods},
        "host_tasks": tasks,
    }
    return policy.read(load_config(tmp_path, layer))


def sound(**changes):
    usual = {"hearings": [RECORD], "power": {"bmc": "on"}} | room("fits")
    return HostFacts(Service("c1", "c1", True), **usual | changes)


def findings(cloud, host, servers=()):
    facts = Facts(cloud, {"c1": host}, {"c1": servers}, leader="a")
    return diagnose(facts, datetime(2030, 1, 1))


@pytest.mark.parametrize(
    ("methods", "facts", "faults"),
    [
        ("power", {}, {}),
        ("power", room("reserve"), {}),
        ("power", room("tight"), {"room": "unknown"}),
        ("power", room("unknown"), {"room": "unknown"}),
        ("power", room("no_room"), {"room": "false"}),
        ("power", room("unknown", no_destination=1), {"room": "false"}),
        ("power", {"prospect": None}, {"not_asked": "unknown"}),
        ("power", {"hearings": [STOPPED]}, {"record_stopped": "false"}),
        ("power", {"hearings": [RECORD, STOPPED]}, {"record_stopped": "true"}),
        ("power", {"hearings": [RECORD, LOCAL_DISKS]}, {}),
        ("power", {"hearings": [LOCAL_DISKS]}, {"no_storage": "false"}),
        ("power", but(LOCAL_DISKS, problem="no_guests"), {}),
        ("power", {"hearings": [PROBE]}, {"no_storage": "false"}),
        ("power", {"hearings": [Hearing("rbd")]}, {"not_asked": "unknown"}),
        ("power", but(RECORD, could_condemn=False), {"lone_host": "false"}),
        ("power", but(RECORD, two_writers=True), {"two_agents": "false"}),
        ("power", {"hearings": [], "unheard": "x"}, {"no_storage": "false"}),
        ("power", {"power": {}}, {"no_power": "false"}),
        ("power", {"power": {"a": None}}, {"not_asked": "unknown"}),
        ("power", {"power": {"a": "no answer"}}, {"power_fails": "false"}),
        ("power", {"power": {"a": "no", "b": "on"}}, {"power_fails": "true"}),
        (
            "power",
            {"shared_outlets": {"bmc": "c2"}},
            {"power_shared": "false"},
        ),
        ("watchdog", {}, {}),
        ("watchdog", {"unarmed": "it is not"}, {"watchdog": "false"}),
        ("power, blocklist", {}, {}),
        ("power, blocklist", {"power": {}, "in_ceph": InCeph()}, {}),
        ("power, blocklist", {"in_ceph": NOT_LISTED}, {"blocklist": "true"}),
        (
            "power, blocklist",
            {"power": {}, "in_ceph": NOT_LISTED},
            {"no_power": "false", "blocklist": "false"},
        ),
        (
            "power, blocklist",
            {"power": {"a": "no answer"}, "in_ceph": InCeph()},
            {"power_fails": "true"},
        ),
        (
            "power, blocklist",
            {"power": {"a": "off"}, "in_ceph": InCeph()},
            {"power_wrong": "false"},
        ),
        ("blocklist", {}, {"not_asked": "unknown"}),
        ("blocklist", {"in_ceph": InCeph("", ["x"])}, {"blocklist": "false"}),
        (
            "blocklist",
            {"in_ceph": InCeph(blocked=True)},
            {"blocklisted": "false"},
        ),
    ],
)
def test_the_summary_and_the_doctor_follow_the_faults(
    tmp_path, methods, facts, faults
):
    cloud, host = CloudFacts(settings(tmp_path, methods)), sound(**facts)
    found = assess(host, cloud)
    assert faults == {
        each.cause: each.status
        for own in found.faults.values()
        for each in own
    }
    assert found.protected == (set(faults.values()) <= {"true"})
    assert {
        x["check"]: x["level"]
        for x in findings(cloud, host)
        if x["level"] != "ok"
    } == {c: "error" if s == "false" else "warning" for c, s in faults.items()}


def test_errors_come_first_and_each_cause_has_its_own_remedy(tmp_path):
    missing = Hearing("record", "nfs3", hears=False, problem="missing")
    blind = dataclasses.replace(RECORD, hypervisor_ok=False)
    power = {"a": "off", "b": "no answer", "c": "on"}
    host = sound(
        hearings=[blind, STOPPED, missing],
        power=power,
        shared_outlets={"c": "c2"},
    )
    found = findings(CloudFacts(settings(tmp_path)), host)
    levels = [each["level"] for each in found]
    assert levels == ["error"] * 3 + ["warning"] * 3 + ["ok"] * len(found[6:])
    assert len({each["remedy"] for each in found[:6]}) == 6


class Ceph:
    def __init__(self, users):
        self.users = frozenset(users)

    def addresses(self, host, hosts):
        if not self.users:
            raise Error("it has no address")
        return ["192.0.2.1"]

    def disks(self, server):
        return [Disk(f"{server.name}'s root", server.id == "a", self.users)]

    def blocked(self):
        return set()


@pytest.mark.parametrize(
    ("users", "problem", "gaps"),
    [
        (["192.0.2.1"], "", ["b's root is not in the Ceph cluster"]),
        (["192.0.2.9"], "a's root is in use from 192.0.2.9", ()),
        ([], "it has no address", ()),
    ],
)
def test_what_the_blocklist_would_cover(tmp_path, users, problem, gaps):
    servers = [Server(x, x, "c1", boots_from_volume=True) for x in "ab"]
    tasks = settings(tmp_path).tasks
    found = in_ceph(Ceph(users), "c1", ["c1"], servers, tasks)
    assert found == InCeph(problem, gaps)


def test_what_is_written_for_us_and_has_no_effect_is_named(tmp_path):
    cloud = CloudFacts(settings(tmp_path, skip_servers="ab12, lb, x*"))
    server = Server(
        "a",
        "web",
        "c1",
        vm_state="stopped",
        metadata={"cloudmanager:recovery_priority": "high"},
        details=ServerDetails(project="AB12"),
    )
    host = sound(prospect=Prospect.of([server], cloud.policy.tasks))
    texts = {x["check"]: x["text"] for x in findings(cloud, host, [server])}
    assert texts["unmatched_servers"].endswith("no server matches lb")
    assert "priority=high of server web" in texts["metadata"]


@pytest.mark.parametrize("rate", ["100", "0", "33.333333333333%"])
def test_published_settings_read_back_the_same(tmp_path, rate):
    layer = {
        CHECK: {"instance_rate": rate, "delay": 0.01, "enabled": True},
        "host_tasks": {"shared_disk_hosts": "a, b* | c", "deny_evacuate": "x"},
    }
    default = policy.read(load_config(tmp_path, {}))
    wanted = policy.read(load_config(tmp_path, layer))
    assert policy.with_texts(default, policy.as_texts(wanted)) == wanted


@pytest.mark.parametrize("name", ["capacity_interval", "stuck_after"])
def test_a_removed_option_of_the_metrics_is_refused(tmp_path, name):
    with pytest.raises(ConfigError, match=f"{name}.*remove it"):
        metrics.read(load_config(tmp_path, {"metrics": {name: 60}}))
