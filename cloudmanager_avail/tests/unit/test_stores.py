"""Who shares disks: what an agent shows, and what follows from that."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloudmanager_avail.agent import stores
from cloudmanager_avail.agent.evidence import Evidence
from cloudmanager_avail.agent.hypervisor import Disk, DomainState, Hypervisor
from cloudmanager_avail.check.history import Answers, Roster
from cloudmanager_avail.decision import disks
from cloudmanager_avail.model.cloud import Guest
from cloudmanager_avail.model.hosts import HostGroups, HostSet
from cloudmanager_avail.model.shown import LOCAL, MIXED, Shown
from cloudmanager_avail.storage import record as records
from cloudmanager_avail.tests.helpers import record
from cloudmanager_avail.tests.unit.queries import add, moves, standing, where

FSID = "0b5a3f0e-8c7d-4a51-9e1c-2f6d8a4b7c90"
VMS = f"pool vms of Ceph {FSID}"
EVERY = HostGroups((HostSet(["*"]),))


def grouped(declared, **found):
    shown = {host: Shown(store) for host, store in found.items()}
    groups, refuted = disks.groups(declared, found, shown)
    return sorted(map(str, groups.groups)), sorted(refuted)


@pytest.mark.parametrize(
    ("declared", "found", "groups", "refuted"),
    [
        ("", ["x", "x", "y", "y"], ["a, b", "c, d"], ""),
        ("", ["x", "x", "", "y"], ["a, b"], ""),
        ("", [LOCAL, LOCAL, MIXED, MIXED], [], ""),
        ("*", ["x", "x", "", ""], ["a, b, c, d"], ""),
        ("*", ["x", "x", LOCAL, ""], ["a, b"], "abcd"),
        ("*", ["x", "y", "", ""], [], "abcd"),
        ("*", [LOCAL, "", "", ""], [], "abcd"),
        ("*", ["x", "not in x", "", ""], [], "abcd"),
        ("*", ["not in x", "not in x", "", ""], ["a, b, c, d"], ""),
        ("c d", ["x", "x", "", ""], ["a, b", "c, d"], ""),
        ("b c", ["x", "x", "", ""], ["a, b, c"], ""),
    ],
)
def test_a_declaration_stands_only_for_what_is_not_shown(
    declared, found, groups, refuted
):
    listed = HostGroups((HostSet(declared.split()),))
    told = dict(zip("abcd", found, strict=True))
    assert grouped(listed, **told) == (groups, list(refuted))


WORDS = st.sampled_from(["", "x", "y", LOCAL, MIXED, "not in x"])


@given(st.lists(WORDS, min_size=4, max_size=4), st.booleans())
def test_no_word_of_others_joins_two_hosts_that_show_different_disks(
    found, declared
):
    told = dict(zip("abcd", found, strict=True))
    listed = EVERY if declared else HostGroups()
    shown = {host: Shown(store) for host, store in told.items()}
    for group in disks.groups(listed, told, shown)[0].groups:
        words = {told[host] for host in told if host in group}
        assert not words & {LOCAL, MIXED}
        assert not words >= {"x", "y"}
        assert not words >= {"x", "not in x"}
        assert declared or "" not in words


@pytest.mark.parametrize(
    ("old", "new", "kept"),
    [
        ("x", "", "x"),
        ("x", LOCAL, LOCAL),
        ("x", "not in y", "x"),
        ("x", "not in x", "not in x"),
        ("", "not in x", "not in x"),
    ],
)
def test_what_was_shown_lasts_until_something_else_is(old, new, kept):
    assert Shown(old).then(Shown(new)).store == kept


@pytest.mark.parametrize(
    ("mount", "store"),
    [
        ("/ /srv rw - nfs4 nas:/nova rw", "nas:/nova/instances"),
        ("/ /srv rw shared:7 - nfs nas:/nova/ rw", "nas:/nova/instances"),
        ("/ /srv/instances rw - nfs4 nas:/ rw", "nas:"),
        ("/a\\040b /srv rw - ceph 192.0.2.1:/ rw", "192.0.2.1:/a b/instances"),
        ("/ /srv rw - fuse.glusterfs g1:vms rw", "g1:vms/instances"),
        ("/ /srv rw - cifs //nas/nova rw", "//nas/nova/instances"),
        ("/ / rw - ext4 /dev/disk/by-path/pci-0000:00 rw", LOCAL),
        ("/ /srv rw - zfs tank:a/nova rw", LOCAL),
        ("/ /srv rw - fuse.glusterfs localhost:/vms rw", ""),
        ("/ /srv rw - gfs2 /dev/mapper/vg-nova rw", ""),
        ("/ /srv rw - fuse.ceph-fuse ceph-fuse rw", ""),
    ],
)
def test_only_a_mount_that_names_its_server_is_shared(mount, store):
    table = f"7 1 8:1 / / rw - xfs /dev/sda1 rw\n41 7 0:50 {mount}\n"
    assert stores.of_mount("41", Path("/srv/instances"), table) == store


@pytest.fixture(autouse=True)
def _own_home(tmp_path, monkeypatch):
    """oslo.config looks there for nova.conf, before it looks in /etc."""
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.fixture
def nova(tmp_path):
    (ceph := tmp_path / "ceph.conf").write_text(
        f"[global]\n\tfsid = {FSID.upper()}\n"
        "\tmon_host = [v2:192.0.2.1:3300/0,v1:192.0.2.1:6789/0]\n"
    )

    def read(kind=None):
        if kind is None:
            return stores.Nova(None, str(ceph))
        (tmp_path / "nova.conf").write_text(
            f"[DEFAULT]\nstate_path = /dev/shm\n"
            "instances_path = $state_path\ntransport_url = a$b\n"
            f"[libvirt]\nimages_type = {kind}\nimages_rbd_pool = vms\n"
            f"images_rbd_ceph_conf = {ceph}\n"
        )
        return stores.read_nova()

    return read


OURS = Disk(pool="vms", monitors=("192.0.2.1",))
OTHERS = Disk(pool="vms", monitors=("192.0.2.11",))


@pytest.mark.parametrize(
    ("kind", "used", "store"),
    [
        (None, [], ""),
        ("rbd", [], VMS),
        ("qcow2", [], LOCAL),
        ("lvm", [], LOCAL),
        (None, [OURS, OURS], VMS),
        (None, [OTHERS], ""),
        (None, [OURS, Disk(folder="/no/such/folder")], ""),
        (None, [OURS, Disk()], MIXED),
        (None, [Disk("/dev/shm", "a server that is not there")], ""),
        ("rbd", [OTHERS], VMS),
        ("rbd", [Disk(folder="/dev/shm")], MIXED),
        ("rbd", [Disk(pool="ssd")], MIXED),
    ],
)
def test_its_vms_and_its_nova_conf_must_agree(nova, kind, used, store):
    assert stores.store(used, nova(kind)) == store


@pytest.mark.parametrize("text", [None, b"password s3cret", b"\xff[a"])
def test_a_nova_conf_that_cannot_be_read_shows_nothing(tmp_path, text):
    if text:
        (tmp_path / "nova.conf").write_bytes(text)
    assert stores.read_nova() == stores.Nova()


class Guests(Hypervisor):
    def __init__(self):
        self.writers, self.calls = set(), 0

    def domains(self):
        raise NotImplementedError

    def own_disks(self, domain):
        self.calls += 1
        return [Disk()]

    def has_written(self, domain):
        self.calls += 1
        return domain in self.writers


def test_each_start_of_a_vm_must_be_followed_by_a_write():
    guests, running = Guests(), {"a": DomainState.RUNNING}
    evidence = Evidence(guests)
    assert evidence.unwritten(running) is None
    evidence.gather(running, 0)
    assert (evidence.unwritten(running), evidence.shown.store) == (
        ["a"],
        LOCAL,
    )
    guests.writers.add("a")
    evidence.gather(running, 2)
    later = running | {"b": DomainState.RUNNING, "c": DomainState.STOPPED}
    assert evidence.unwritten(later) == ["b"]
    guests.writers.clear()
    evidence.gather({"a": DomainState.STOPPED}, 4)
    evidence.gather(running, 6)
    assert evidence.unwritten(running) == ["a"]


def test_a_quiet_hosts_hypervisor_is_seldom_asked():
    guests = Guests()
    guests.writers.add("a")
    evidence = Evidence(guests)
    for now in range(0, 3600, 2):
        evidence.gather(dict.fromkeys("ab", DomainState.RUNNING), now)
    # Two for the disks, one for the writer, and the idle one's now and then.
    assert 3 < guests.calls < 120


@pytest.mark.parametrize("field", ["store", "machine", "unwritten"])
@pytest.mark.parametrize("value", [7, "x\n" * 200, [7], ["x"] * 999, {}])
def test_a_new_field_that_is_wrong_costs_only_itself(field, value):
    fields = json.loads(records.body_of(records.encode(record())) + b"}")
    body = json.dumps(fields | {field: value}).encode()[:-1]
    assert records.decode(records.with_checksum(body), "c1") == record()


def test_a_disk_counts_only_while_nova_still_has_its_vm_there():
    seen = Answers(stores={"a": ("x", 5), "b": ("not in x", 5)})
    both = [Guest("a"), Guest("b")]
    assert seen.own_stores(Roster(both, 4)) == set()
    assert seen.own_stores(Roster(both, 6)) == {"x", "not in x"}
    deleting = [Guest("a"), Guest("b", counts=False)]
    assert seen.own_stores(Roster(deleting, 6)) == {"x"}


def cloud_with(make_world, kinds, declared=""):
    """Each host but the second has a server with a disk of its own."""
    tasks = {"host_tasks": {"shared_disk_hosts": declared}}
    world = make_world(tasks, servers=(0,) * len(kinds), start=False)
    for host, kind in zip(world.cloud.hosts.values(), kinds, strict=True):
        host.disks = kind
        if host.name != "c2":
            add(world, f"of {host.name}", host.name, boots_from_volume=False)
    world.start_controller()
    world.run(30)
    return world


@pytest.mark.parametrize("declared", ["", "*", "c1, c4"])
def test_a_server_goes_where_its_disk_is_shown_to_be(make_world, declared):
    world = cloud_with(make_world, ["nfs", "rbd", "nfs", "rbd"], declared)
    world.datacenter.crash("c1")
    world.run(120)
    assert moves(world)["of c1"].destination == "c3"
    assert standing(world) == ("recovered", "")


def test_a_local_disk_is_left_whatever_is_declared(make_world):
    world = cloud_with(make_world, ["", "rbd", "rbd"], "*")
    [server] = world.cloud.on_host("c1")
    world.datacenter.crash("c1")
    world.run(200)
    assert standing(world) == ("watching", "unmovable")
    assert where(world, server.id) == ("c1", "active")


def test_a_successor_knows_the_disks_of_a_host_that_tells_no_more(make_world):
    world = cloud_with(make_world, ["nfs", "nfs", "rbd"])
    world.processes[0].kill()
    world.datacenter.change("c2", old_agent=True)
    world.start_controller()
    world.run(60)
    world.datacenter.crash("c1")
    world.run(120)
    assert moves(world)["of c1"].destination == "c2"
