"""The forecast of capacity, against what the real Nova then does."""

import contextlib
import random
from collections import Counter

import pytest

from cloudmanager_avail.tests.helpers import CHECK
from cloudmanager_avail.tests.integration.rig import Rig

SOURCE, TRAIT = "compute-1", "CUSTOM_FAST"
# Each host of Nova's fake driver has 1,000 CPUs and 800,000 MB.
FLAVORS = {
    "small": (10, 60_000, {}),
    "large": (10, 190_000, {}),
    "wide": (300, 60_000, {}),
    "fast": (10, 100_000, {f"trait:{TRAIT}": "required"}),
}


def placement(admin, method, path, body=None):
    url = admin.cloud.url("placement", path)
    return admin.call("placement", method, url, body)


def edit_provider(admin, host, part, edit):
    found = admin.placement(f"/resource_providers?name={host}")
    path = (
        f"/resource_providers/{found['resource_providers'][0]['uuid']}/{part}"
    )
    body = admin.placement(path)
    edit(body[part])
    placement(admin, "PUT", path, body)


def equip(admin, host, memory=1.0, cpus=4.0, fast=False):
    """Give it allocation ratios and a trait."""

    def ratios(inventories):
        inventories["MEMORY_MB"]["allocation_ratio"] = memory
        inventories["VCPU"]["allocation_ratio"] = cpus

    def traits(names):
        names[:] = sorted({*names, TRAIT} - (set() if fast else {TRAIT}))

    edit_provider(admin, host, "inventories", ratios)
    edit_provider(admin, host, "traits", traits)


@pytest.fixture
def flavors(rig, stack):
    admin = rig.admin
    placement(admin, "PUT", f"/traits/{TRAIT}")
    for name, (vcpus, ram, specs) in FLAVORS.items():
        fields = {
            "id": name,
            "name": name,
            "vcpus": vcpus,
            "ram": ram,
            "disk": 1,
        }
        admin.nova("POST", "/flavors", {"flavor": fields})
        stack.callback(admin.nova, "DELETE", f"/flavors/{name}")
        admin.nova(
            "POST", f"/flavors/{name}/os-extra_specs", {"extra_specs": specs}
        )
    for host in rig.cloud.hosts:
        stack.callback(equip, admin, host)


def build(rig, dice):
    hosts, admin = rig.cloud.hosts, rig.admin
    zoned = dice.random() < 0.4
    zones = {h: "a" if h == SOURCE else dice.choice("aab") for h in hosts}
    equip(admin, SOURCE, 2.0, fast=True)
    for host in hosts:
        if host != SOURCE:
            ratios = dice.choice([0.25, 0.5, 1.0]), dice.choice([0.4, 1.0])
            equip(admin, host, *ratios, fast=dice.random() < 0.5)
        if zoned:
            rig.set_zone(host, zones[host])
    sharing = [h for h in hosts if h == SOURCE or dice.random() < 0.85]
    rig.share_disks(sharing)
    rig.layers.append(
        {"host_tasks": {"shared_disk_hosts": ", ".join(sharing)}}
    )
    rules = {"max_server_per_host": 2}
    body = {"name": "apart", "policy": "anti-affinity", "rules": rules}
    group = admin.nova("POST", "/os-server-groups", {"server_group": body})
    group = group["server_group"]["id"]
    rig.stack.callback(admin.nova, "DELETE", f"/os-server-groups/{group}")
    grouped = Counter()
    for host in [SOURCE] * dice.randint(3, 6) + dice.choices(hosts[1:], k=2):
        choices = FLAVORS if host == SOURCE else ["small"]
        fields = {"flavorRef": dice.choice(list(choices))}
        if zoned and dice.random() < 0.6:
            fields["availability_zone"] = zones[host]
        if dice.random() < 0.4 and grouped[host] < 2:
            grouped[host] += 1
            fields["group"] = group
        rig.boot(host, 1, **fields)


def compare(directory, seed):
    """Return each server's outlook, and whether it then found room."""
    directory.mkdir()
    with contextlib.ExitStack() as stack:
        rig = Rig(directory, stack)
        stack.callback(rig.reset)
        tasks = {"evacuation_retries": 1, "disk_lock_time": 0}
        rig.layers.append({CHECK: {"enabled": False}, "host_tasks": tasks})
        build(rig, random.Random(seed))
        controller = rig.start_controller()
        told = rig.json("capacity", "--lose", SOURCE, status=(0, 3))
        rig.kill_compute(SOURCE)
        controller.wait_for_log("recovery ended", 240)
        where = rig.placement()
    return [(x["outlook"], where[x["id"]][0] != SOURCE) for x in told]


@pytest.mark.slow
def test_what_is_said_to_fit_finds_room(flavors, tmp_path, record_property):
    servers, clouds = Counter(), Counter()
    for seed in range(30):
        found = compare(tmp_path / str(seed), seed)
        print(seed, found, flush=True)
        assert ("fits", False) not in found
        servers.update(found)
        said = {outlook for outlook, _ in found}
        worst = next(x for x in ("no_room", "tight", "fits") if x in said)
        clouds[worst, all(moved for _, moved in found)] += 1
    assert servers["fits", True]
    record_property("servers by outlook, and whether moved", dict(servers))
    record_property("clouds by outlook, and whether all moved", dict(clouds))
