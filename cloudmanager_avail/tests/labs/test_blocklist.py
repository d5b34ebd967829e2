"""A real Ceph's blocklist, with the manual's key and real QEMUs."""

import time

import pytest

from cloudmanager_avail.errors import Error
from cloudmanager_avail.fencing import ceph_placement
from cloudmanager_avail.fencing.ceph import CephCluster
from cloudmanager_avail.model.cloud import Server, ServerDetails
from cloudmanager_avail.model.proof import Disk
from cloudmanager_avail.tests import ceph
from cloudmanager_avail.tests.helpers import load_config
from cloudmanager_avail.tests.labs.rbd_rig import Rig, disk, new_guest
from tools.lab import namespaces
from tools.lab.report import Failure

C1, C2 = namespaces.address(1), namespaces.address(2)
HOSTS = {"c1": C1, "c2": C2, "twin": C2, "osd": "127.0.0.1"}
# Without a lock, only the blocklist keeps a QEMU from writing.
LAYERING = 1


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    directory, page = tmp_path_factory.mktemp("fence"), ceph.BLOCKLIST_PAGE
    with (
        namespaces.inside(),
        ceph.set_up(directory, 26460, "vms", "volumes", page=page) as made,
    ):
        try:
            for number in (1, 2):
                namespaces.add_client(directory / f"c{number}", number)
            yield made
        finally:
            for number in (1, 2):
                namespaces.remove(directory / f"c{number}")


@pytest.fixture
def rig(cluster, tmp_path, stack):
    stack.callback(cluster.ceph, "osd", "blocklist", "clear")
    return Rig(cluster, tmp_path, stack)


@pytest.fixture
def fence(cluster, tmp_path):
    table = tmp_path / "addresses"
    table.write_text("".join(f"{h} {a}\n" for h, a in HOSTS.items()))
    section = ceph.blocklist_section(cluster, table)
    return CephCluster(load_config(tmp_path, {"ceph": section}))


def boot(rig, place, host, **options):
    prefix = namespaces.enter(rig.cluster.directory / host)
    return rig.boot(place, prefix=prefix, **options)


def server(vm, **fields):
    details = ServerDetails(volumes=vm.volumes)
    return Server(vm.id, "vm", "c1", details=details, **fields)


def content(rig, place):
    with rig.image(place, read_only=True) as image:
        return image.read(0, image.size())


def test_a_woken_qemu_writes_nothing_and_others_go_on(rig, fence):
    place = disk(new_guest())
    old = boot(rig, place, "c1", features=LAYERING)
    bystander = boot(rig, disk(new_guest()), "c2")
    old.freeze()
    fence.block([C1])
    before = content(rig, place)
    old.thaw()
    time.sleep(3)
    bystander.wait_writing()
    assert content(rig, place) == before
    [until] = rig.cluster.ceph("osd", "dump")["blocklist"].values()
    assert int(until[:4]) >= time.gmtime().tm_year + 9
    assert fence.blocked() == {C1}
    fence.unblock([C1])
    assert fence.blocked() == set()
    boot(rig, disk(new_guest()), "c1")


def test_an_entry_that_would_expire_is_made_to_last(rig, fence):
    rig.cluster.ceph("osd", "blocklist", "add", C1)
    assert fence.blocked() == set()
    fence.block([C1])
    assert fence.blocked() == {C1}
    fence.unblock([C1])
    boot(rig, disk(new_guest()), "c1")


def test_each_disk_is_told_with_all_who_use_it(rig, fence):
    vm = new_guest(volumes=2)
    boot(rig, disk(vm), "c1")
    boot(rig, disk(vm, 0), "c2", features=LAYERING)
    rig.open(disk(vm))
    assert fence.disks(server(vm)) == [
        Disk("its root disk", True, frozenset([C1, "127.0.0.1"])),
        Disk(f"volume {vm.volumes[0]}", True, frozenset([C2])),
        Disk(f"volume {vm.volumes[1]}", False),
    ]
    assert fence.disks(server(new_guest())) == [Disk("its root disk", False)]


def test_a_clone_is_told_though_the_key_reads_no_data(rig, fence):
    vm, call = new_guest(), rig.cluster.call
    rig.cluster.add_pool("images")
    call("rbd", "create", "--size=1", "images/parent")
    call("rbd", "snap", "create", "images/parent@snap")
    call("rbd", "snap", "protect", "images/parent@snap")
    call("rbd", "clone", "images/parent@snap", "/".join(disk(vm)))
    rig.open(disk(vm), job="write")
    assert fence.disks(server(vm))[0].users == {"127.0.0.1"}
    with pytest.raises(Failure, match="not permitted"):
        call("rbd", "--id=avail-fence", "export", "/".join(disk(vm)), "-")


def test_a_dead_qemus_lock_still_shows_its_address(rig, fence):
    vm = new_guest()
    boot(rig, disk(vm), "c1").kill()
    fence.block([C1])
    assert fence.disks(server(vm))[0].users == {C1}


def test_an_address_that_others_need_is_refused(fence):
    assert fence.addresses("c1", HOSTS) == [C1]
    for host, said in (
        ("c2", "also cut off twin"),
        ("osd", "also cut off Ceph's osd.0"),
        ("c9", "no address for c9"),
    ):
        with pytest.raises(Error, match=said):
            fence.addresses(host, HOSTS)


def test_the_names_reach_every_placement_group(cluster):
    cluster.ceph("osd", "pool", "create", "odd", "6")
    names = ceph_placement.one_name_per_group(6)
    placed = [cluster.ceph("osd", "map", "odd", n)["pgid"] for n in names]
    assert [int(each.split(".")[1], 16) for each in placed] == [*range(6)]
