"""A real Ceph's blocklist, with the manual's key and real QEMUs."""

import time

import pytest

from cloudmanager_avail.decision import coverage
from cloudmanager_avail.errors import Error
from cloudmanager_avail.fencing import ceph_blocklist
from cloudmanager_avail.fencing.cluster import CephCluster
from cloudmanager_avail.model.cloud import Server, ServerDetails
from cloudmanager_avail.tests import ceph
from cloudmanager_avail.tests.functional.test_nova_adapter import Services
from cloudmanager_avail.tests.helpers import load_config, wait_until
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
def make_fence(cluster, tmp_path):
    table = tmp_path / "addresses"
    table.write_text("".join(f"{h} {a}\n" for h, a in HOSTS.items()))
    section = {"ceph": ceph.blocklist_section(cluster, table)}
    return lambda *more: CephCluster(load_config(tmp_path, section, *more))


@pytest.fixture
def fence(make_fence):
    return make_fence()


def boot(rig, place, host, **options):
    prefix = namespaces.enter(rig.cluster.directory / host)
    return rig.boot(place, prefix=prefix, **options)


def server(vm, **fields):
    details = ServerDetails(volumes=vm.volumes)
    return Server(vm.id, "vm", "c1", details=details, **fields)


def gap(fence, vm, **fields):
    return coverage.gap(fence.disks(server(vm, **fields)), {C1})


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
    told = [(d.name, d.in_cluster, d.users) for d in fence.disks(server(vm))]
    assert told == [
        ("its root disk", True, {C1, "127.0.0.1"}),
        (f"volume {vm.volumes[0]}", True, {C2}),
        (f"volume {vm.volumes[1]}", False, set()),
    ]
    assert "is not in the Ceph cluster" in gap(fence, new_guest())


def test_an_unused_image_of_its_name_covers_no_server_that_may_run(rig, fence):
    rig.create(disk(vm := new_guest()))
    assert "may be in another Ceph cluster" in gap(fence, vm)
    with rig.image(disk(vm)):
        assert "in use from 127.0.0.1" in gap(fence, vm)
    assert "may be in another Ceph cluster" in gap(fence, vm)
    assert not gap(fence, vm, vm_state="stopped")
    assert gap(fence, vm, vm_state="stopped", task_state="powering-on")


def test_a_watch_from_before_the_entry_speaks_for_all_own_disks(rig, fence):
    vm = new_guest()
    boot(rig, disk(vm), "c1", features=LAYERING)
    rig.create(("vms", f"{vm.id}_disk.eph0"))
    assert not gap(fence, vm, ephemeral=True)
    fence.block([C1])
    wait_until(lambda: not rig.watchers(disk(vm)))
    assert not gap(fence, vm, ephemeral=True)


def test_a_data_pool_must_know_of_the_entry_too(rig, fence):
    vm, cluster = new_guest(), rig.cluster
    cluster.add_pool("data")
    place = "/".join(disk(vm))
    cluster.call("rbd", "create", "--size=1", "--data-pool=data", place)
    assert not gap(fence, vm, vm_state="stopped")
    # With too few copies, its placement groups serve nothing.
    for option in ("size", "min_size"):
        cluster.ceph("osd", "pool", "set", "data", option, "2")
    fence.block([C1])
    with pytest.raises(Error, match="all of the pool data obeys"):
        gap(fence, vm, vm_state="stopped")
    cluster.ceph("osd", "pool", "set", "data", "min_size", "1")
    assert not gap(fence, vm, vm_state="stopped")


def test_a_mirror_daemon_is_not_taken_for_the_old_copy(rig, fence):
    vm = new_guest()
    boot(rig, disk(vm), "c1")
    rig.cluster.call("rbd", "mirror", "pool", "enable", "vms", "image")
    rig.open(disk(vm), job="mirror")
    assert len(rig.watchers(disk(vm))) == 2
    assert not gap(fence, vm)
    # A backup on the mirror's machine.
    rig.open(disk(vm))
    assert "in use from 127.0.0.1" in gap(fence, vm)


def test_another_servers_use_of_a_shared_volume_is_no_gap(
    rig, make_fence, tmp_path, stack
):
    vm, services = new_guest(volumes=1), Services(tmp_path, stack)
    boot(rig, disk(vm, 0), "c1", features=LAYERING)
    rig.start(
        disk(vm, 0), prefix=namespaces.enter(rig.cluster.directory / "c2")
    )
    services.catalog = ["volumev3"]
    login = dict.fromkeys(("user_id", "password", "project_id"), "x")
    login |= {"auth_type": "v3password", "auth_url": f"{services.url}/v3"}
    fence = make_fence({"nova": login})
    attachment = {
        "volume_id": vm.volumes[0],
        "connection_info": {
            "driver_volume_type": "rbd",
            "name": "/".join(disk(vm, 0)),
            "hosts": ["127.0.0.1"],
            "ports": [str(rig.cluster.port)],
        },
    }

    def with_attachments(*servers, other_host="c2"):
        services.answers = {
            "/volumev3/attachments/detail": {
                "attachments": [attachment | {"instance": s} for s in servers]
            },
            "/compute/servers/other": {
                "server": {"OS-EXT-SRV-ATTR:host": other_host}
            },
        }
        return gap(fence, vm, boots_from_volume=True)

    assert not with_attachments(vm.id, "other")
    assert C2 in with_attachments(vm.id)
    assert C2 in with_attachments(vm.id, "other", other_host="c1")
    assert C2 in with_attachments(vm.id, "other", other_host="c9")
    # It is being migrated, perhaps to c2.
    assert C2 in with_attachments(vm.id, vm.id, "other")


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


def test_a_host_with_a_daemon_in_the_service_map_is_refused(rig, make_fence):
    prefix = namespaces.enter(rig.cluster.directory / "c2")
    rig.create(place := disk(new_guest()))
    rig.open(place, job="serve", prefix=prefix)
    wait_until(
        lambda: "rgw" in rig.cluster.ceph("status")["servicemap"]["services"]
    )
    with pytest.raises(Error, match=r"also cut off Ceph's rgw\.gateway"):
        make_fence().addresses("c2", ["c1", "c2"])
    assert make_fence().addresses("c1", ["c1", "c2"]) == [C1]


def test_the_names_reach_every_placement_group(cluster):
    cluster.ceph("osd", "pool", "create", "odd", "6")
    names = ceph_blocklist.one_name_per_group(6)
    placed = [cluster.ceph("osd", "map", "odd", n)["pgid"] for n in names]
    assert [int(each.split(".")[1], 16) for each in placed] == [*range(6)]
