"""Real guests in harder recoveries, and what Glance and Cinder tell us."""

import contextlib
import dataclasses
import signal
import time

import pytest

from cloudmanager_avail.compute import inspection
from cloudmanager_avail.compute.nova import Nova
from cloudmanager_avail.conf import nova as nova_options
from cloudmanager_avail.decision.eligibility import ALLOW_REBUILD
from cloudmanager_avail.tests.helpers import Daemon, load_config, wait_until
from cloudmanager_avail.tests.labs import guest_judge as judge
from cloudmanager_avail.tests.labs import guest_site
from cloudmanager_avail.tests.labs.guest_site import FAST, PATIENCE, Site
from tools.minicloud.places import IMAGE_ID
from tools.minicompute import guest as image
from tools.minicompute.ceph import CAPABILITIES, USER

pytestmark = pytest.mark.slow
TASK = "OS-EXT-STS:task_state"
ON_VOLUME = {"on_volume": True}


@pytest.fixture(scope="module")
def lab():
    with guest_site.running_lab() as running:
        yield running


@pytest.fixture
def make_site(lab, tmp_path):
    with contextlib.ExitStack() as stack:
        yield lambda *layers: Site(lab, tmp_path, stack, FAST, *layers)
    guest_site.reset(lab)


@pytest.fixture
def site(make_site):
    return make_site()


def hard_reboot(lab, guest):
    reboot = {"reboot": {"type": "HARD"}}
    lab.admin.nova("POST", f"/servers/{guest.id}/action", reboot)


def assert_resumed(guest, boots=2):
    wait_until(lambda: guest.boots_seen() == boots, PATIENCE)
    guest.wait_writing()
    assert guest.faults() == {}
    assert len(judge.boots(guest.log())) == boots


def test_a_frozen_host_loses_its_power_before_its_guests_move(site, lab):
    guests = site.boot(
        rbd="rbd-1", volume=("rbd-1", ON_VOLUME), folder="shared-1"
    )
    site.start()
    hosts = lab.hosts["rbd-1"], lab.hosts["shared-1"]
    old = [lab.qemus(g.id)[g.first_host.name] for g in guests.values()]
    for host in hosts:
        host.send(signal.SIGSTOP)
    for guest in guests.values():
        guest.witness()
    assert all(qemu.alive() for qemu in old)
    site.wait_for_log("): evacuating", times=3)
    assert not any(qemu.alive() for qemu in old)
    for guest in guests.values():
        assert_resumed(guest)


def test_hosts_that_return_harm_no_disk(site, lab):
    guests = site.boot(
        rbd="rbd-1",
        folder="shared-1",
        volume=("local-1", ON_VOLUME),
        local="local-1",
    )
    local = guests.pop("local")
    site.start()
    dead = ("rbd-1", "shared-1", "local-1")
    for name in dead:
        lab.hosts[name].kill()
    for guest in (local, *guests.values()):
        guest.witness()
    site.wait_for_log("recovery ended", times=3)
    said = "".join(site.restore(name).stdout for name in dead)
    assert local.id in said
    assert not any(guest.id in said for guest in guests.values())
    for guest in guests.values():
        assert_resumed(guest)
        assert list(lab.qemus(guest.id)) == [guest.host.name]
        assert guest.host != guest.first_host
    # By default Nova starts no guest when its host boots.
    assert lab.qemus(local.id) == {}
    wait_until(lambda: not lab.server(local.id)[TASK], PATIENCE)
    hard_reboot(lab, local)
    assert_resumed(local)


def test_stopped_and_paused_guests_keep_their_states_and_disks(site, lab):
    stopped, paused = site.boot(stopped="shared-1", paused="shared-1").values()
    site.act(stopped, "os-stop", "SHUTOFF")
    site.act(paused, "pause", "PAUSED")
    site.start()
    lab.hosts["shared-1"].kill()
    stopped.witness()
    paused.witness()
    site.wait_for_log("recovery ended: 2 moved")
    for guest, status, action in (
        (stopped, "SHUTOFF", "os-start"),
        (paused, "PAUSED", "unpause"),
    ):
        site.wait_for_status(guest, status)
        assert guest.host.name == "shared-2"
        guest.witness()
        site.act(guest, action, "ACTIVE")
        guest.wait_writing()
        assert guest.faults() == {}


def test_a_lock_that_lingers_delays_a_guest_and_costs_no_data(
    site, lab, tmp_path
):
    [guest] = site.boot(folder="shared-1").values()
    site.start()
    guest.first_host.kill()
    guest.witness()
    # A QEMU that never runs holds the lock, as an NFS server would.
    disk = guest.first_host.instances / guest.id / "disk"
    holder = [
        *("qemu-system-x86_64", "-S", "-nodefaults", "-display", "none"),
        *("-drive", f"file={disk},format=raw,if=virtio"),
    ]
    with Daemon(holder, tmp_path / "holder.log"):
        site.wait_for_status(guest, "ERROR")
        assert '"write" lock' in lab.server(guest.id)["fault"]["details"]
    site.wait_for_log("recovery ended: 1 moved")
    assert_resumed(guest)


def test_the_judge_sees_a_rebuild_that_the_owner_allowed(site, lab):
    allowed = {"metadata": {ALLOW_REBUILD: "true"}}
    [guest] = site.boot(local=("local-1", allowed)).values()
    site.start()
    guest.first_host.kill()
    site.wait_for_log("recovery ended: 1 moved")
    wait_until(lambda: guest.boots_seen() == 2, PATIENCE)
    assert guest.faults().keys() == {"lost"}


@pytest.mark.parametrize(
    ("destination", "ending", "faults"),
    [("shared-2", "1 failed", set()), ("rbd-2", "1 moved", {"lost"})],
)
def test_nova_catches_a_wrongly_listed_host_unless_the_other_is_on_rbd(
    make_site, lab, destination, ending, faults
):
    tasks = {"shared_disk_hosts": "*", "disk_lock_time": 0}
    site = make_site({"host_tasks": tasks})
    [guest] = site.boot(local="local-1").values()
    for name, service in lab.admin.services().items():
        if name not in ("local-1", destination):
            path = f"/os-services/{service['id']}"
            lab.admin.nova("PUT", path, {"status": "disabled"})
    site.start()
    guest.first_host.kill()
    site.wait_for_log("recovery ended")
    assert f"recovery ended: {ending}" in site.controller.log
    assert guest.faults().keys() == faults


def test_a_key_that_may_not_blocklist_leaves_an_active_guest_stuck(site, lab):
    """Nova, and so the product, cannot see that the dead lock is kept."""

    def allow(**changes):
        pairs = (CAPABILITIES | changes).items()
        words = [word for pair in pairs for word in pair]
        lab.ceph.ceph("auth", "caps", f"client.{USER}", *words)

    [guest] = site.boot(rbd="rbd-1").values()
    site.start()
    allow(mon="allow r")
    try:
        guest.first_host.kill()
        site.wait_for_log("recovery ended: 1 moved")
        # Ceph takes 30 s to drop the dead QEMU's watch.
        time.sleep(45)
        assert lab.server(guest.id)["status"] == "ACTIVE"
        assert guest.boots_seen() == 1
    finally:
        allow()
    hard_reboot(lab, guest)
    assert_resumed(guest)


def test_only_a_root_volume_frees_a_server_that_shows_an_image(site, lab):
    root = {"boot_index": 0, "source_type": "image", "uuid": IMAGE_ID}
    blank = {"boot_index": -1, "source_type": "blank"}
    volume = {"destination_type": "volume", "volume_size": 1}
    local = {"destination_type": "local"}
    disks = "block_device_mapping_v2"
    guests = site.boot(
        root=("local-1", {disks: [root | volume]}),
        data=("local-1", {disks: [root | local, blank | volume]}),
    )
    assert all(lab.server(each.id)["image"] for each in guests.values())
    site.start()
    lab.hosts["local-1"].kill()
    site.wait_for_log("recovery ended: 1 moved, 1 left")
    assert_resumed(guests["root"])
    assert guests["data"].host.name == "local-1"


def test_a_vtpm_is_found_in_glance_and_cinder(site, lab, tmp_path):
    """No vTPM can boot without Barbican, so the property is added later."""
    own = image.upload(lab.admin)
    guests = site.boot(
        image=("rbd-1", {"image": own}), volume=("rbd-1", ON_VOLUME)
    )
    login = {"nova": lab.cloud.credentials("admin", "admin")}
    settings = nova_options.read(load_config(tmp_path, login))

    def refusal(name, **details):
        nova = Nova(settings)
        server = nova.server(guests[name].id)
        details = dataclasses.replace(server.details, **details)
        return nova.inspect(
            dataclasses.replace(server, details=details)
        ).refusal

    assert refusal("image") == refusal("volume") == ""

    vtpm = {"hw_tpm_version": "2.0"}
    root = lab.root_volume(guests["volume"].id)
    change = {"os-set_image_metadata": {"metadata": vtpm}}
    lab.admin.cinder("POST", f"/volumes/{root}/action", change)
    assert refusal("volume", vtpm=None) == inspection.VTPM

    # Nova goes by what the image had when the server was made.
    later = image.upload(lab.admin, **vtpm)
    assert refusal("image", vtpm=None, image=later) == ""
    created = lab.admin.glance("GET", f"/images/{later}")["updated_at"]
    found = refusal("image", vtpm=None, image=later, created=created)
    assert found == inspection.VTPM
