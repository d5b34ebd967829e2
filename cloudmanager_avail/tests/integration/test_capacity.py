"""The forecast of capacity, against what the real Nova then does."""

import contextlib
import random
import uuid
from collections import Counter

import pytest

from cloudmanager_avail.tests.helpers import CHECK, wait_until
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


def add_provider(admin, stack, name, inventories, **fields):
    path = f"/resource_providers/{(id_ := str(uuid.uuid4()))}"
    body = {"name": name, "uuid": id_, **fields}
    placement(admin, "POST", "/resource_providers", body)
    stack.callback(placement, admin, "DELETE", path)
    edit_provider(admin, name, "inventories", lambda x: x.update(inventories))


def restart_computes(rig, *hosts):
    for host in hosts:
        rig.kill_compute(host)
    rig.start_computes(*hosts)


@pytest.mark.slow
def test_a_hosts_devices_count_as_room(stack, rig):
    """Two servers with a vGPU each, and another host with one to spare."""
    admin = rig.admin
    # A nova-compute that remembers a deleted provider builds no server.
    stack.callback(restart_computes, rig, SOURCE, "compute-2")
    fields = {"id": "gpu", "name": "gpu", "vcpus": 1, "ram": 64, "disk": 1}
    admin.nova("POST", "/flavors", {"flavor": fields})
    stack.callback(admin.nova, "DELETE", "/flavors/gpu")
    specs = {"extra_specs": {"resources:VGPU": "1"}}
    admin.nova("POST", "/flavors/gpu/os-extra_specs", specs)

    def add_card(name, host, total):
        found = admin.placement(f"/resource_providers?name={host}")
        parent = found["resource_providers"][0]["uuid"]
        vgpus = {"VGPU": {"total": total}}
        add_provider(admin, stack, name, vgpus, parent_provider_uuid=parent)

    def outlooks():
        told = rig.json("capacity", "--lose", SOURCE, status=(0, 3))
        return sorted(each["outlook"] for each in told)

    rig.cli("db", "sync")
    add_card("own", SOURCE, 2)
    add_card("first", "compute-2", 1)
    ids = rig.boot(SOURCE, 2, flavorRef="gpu")
    assert outlooks() == ["no_room", "tight"]
    add_card("second", "compute-2", 1)
    assert outlooks() == ["fits", "fits"]

    add_provider(admin, stack, "pool", {"DISK_GB": {"total": 100}})
    sharing = "MISC_SHARES_VIA_AGGREGATE"
    edit_provider(admin, "pool", "traits", lambda x: x.append(sharing))
    aggregate = str(uuid.uuid4())
    for name in ("pool", "compute-2"):
        edit_provider(admin, name, "aggregates", lambda x: x.append(aggregate))
    assert outlooks() == ["unknown", "unknown"]
    edit_provider(
        admin, "compute-2", "aggregates", lambda x: x.remove(aggregate)
    )

    rig.kill_compute(SOURCE)
    rig.set_service(SOURCE, forced_down=True)
    # One at a time, as the controller does: together they ask for one card.
    for each in ids:
        admin.nova("POST", f"/servers/{each}/action", {"evacuate": {}})
        wait_until(lambda id_=each: rig.placement()[id_][0] == "compute-2")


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
        said = [outlook for outlook, _ in found]
        assert said.count("no_room") <= sum(not moved for _, moved in found)
        worst = min(said, key=["no_room", "tight", "unknown", "fits"].index)
        clouds[worst, all(moved for _, moved in found)] += 1
    assert servers["fits", True]
    record_property("servers by outlook, and whether moved", dict(servers))
    record_property("clouds by outlook, and whether all moved", dict(clouds))
