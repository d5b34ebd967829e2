"""Real guests whose host freezes with a dead BMC, and wakes too late."""

import contextlib
import os
import signal
import time

import pytest

from cloudmanager_avail.tests import ceph
from cloudmanager_avail.tests.labs import guest_site
from cloudmanager_avail.tests.labs.guest_site import FAST, Site
from cloudmanager_avail.tests.labs.test_guests_faults import (
    ON_VOLUME,
    assert_resumed,
)
from tools.lab import namespaces

pytestmark = pytest.mark.slow
DEAD_BMC = {"power:lab": {"plug": "gone-{host}", "timeout": 3}}
# A guest tries to write four times a second.
A_WHILE = 10


@pytest.fixture(scope="module")
def lab():
    with (
        namespaces.inside(),
        guest_site.running_lab("--local=0", "--addresses") as running,
    ):
        ceph.follow(running.ceph, ceph.BLOCKLIST_PAGE)
        yield running


@pytest.fixture
def make_site(lab, tmp_path):
    table, root = tmp_path / "addresses", tmp_path / "folder"
    lines = (
        f"{h} {namespaces.address(n)}" for n, h in enumerate(lab.hosts, 1)
    )
    table.write_text("\n".join(lines))
    blocklist = {
        "fencing": {"methods": "power, blocklist"},
        "ceph": ceph.blocklist_section(lab.ceph, table),
        "storage:folder": {"compute_path": root, "controller_path": root},
        "journal": {"lease_time": 5},
    }

    def make(*layers):
        site = Site(lab, tmp_path, stack, FAST, DEAD_BMC, blocklist, *layers)
        site.cli("storage", "init", "folder")
        return site

    with contextlib.ExitStack() as stack:
        yield make
    lab.ceph.ceph("osd", "blocklist", "clear")
    for host in lab.hosts.values():
        host.kill()
    guest_site.reset(lab)


def without_lock(lab, guest):
    """With one, the new QEMU would shut the old one out by itself."""
    features = ("fast-diff", "object-map", "exclusive-lock")
    lab.ceph.call(
        "rbd", "feature", "disable", f"vms/{guest.id}_disk", *features
    )
    guest.wait_writing()


def freeze(lab, name, guests):
    """Return the QEMUs."""
    qemus = [lab.hosts[name].qemu(guest.id) for guest in guests]
    lab.hosts[name].send(signal.SIGSTOP)
    lab.hosts[name].kill_compute()
    for guest in guests:
        guest.witness()
    return qemus


def wake(qemus):
    for each in qemus:
        os.kill(each.pid, signal.SIGCONT)
    time.sleep(A_WHILE)
    assert all(each.alive() for each in qemus)


def set_others(lab, status):
    for name, service in lab.admin.services().items():
        if name != "rbd-1":
            path = f"/os-services/{service['id']}"
            lab.admin.nova("PUT", path, {"status": status})


@pytest.mark.parametrize("killed", [False, True])
def test_no_write_of_a_woken_copy_lands(make_site, lab, killed):
    site = make_site()
    guests = [*site.boot(a="rbd-1", b=("rbd-1", ON_VOLUME)).values()]
    # A successor has not seen the QEMU's watch, and so needs its lock.
    if not killed:
        without_lock(lab, guests[0])
    site.start()
    proofs = site.json("host", "show", "rbd-1")["proofs"]
    assert [bool(each["problem"]) for each in proofs] == [True, False]
    if killed:
        # With nowhere to go, the servers wait for the successor.
        set_others(lab, "disabled")
    old = freeze(lab, "rbd-1", guests)
    site.wait_for_log("blocklisted: Ceph refuses 192.0.2.1")
    if killed:
        site.controller.kill()
        assert "): evacuating" not in site.controller.log
        set_others(lab, "enabled")
        site.start_controller(nth=2)
    site.wait_for_log("recovery ended: 2 moved")
    for guest in guests:
        assert_resumed(guest)
    wake(old)
    for guest in guests:
        assert_resumed(guest)
        assert len(lab.qemus(guest.id)) == 2
    assert site.json("incident", "show", "rbd-1")["proof"] == "blocklist"

    lab.hosts["rbd-1"].send(signal.SIGCONT)
    said = site.cli("host", "restore", "rbd-1", status=1).stderr
    assert "it has not rebooted" in said
    assert "192.0.2.1:0/0" in lab.ceph.call("ceph", "osd", "blocklist", "ls")
    lab.hosts["rbd-1"].kill()
    assert "back in service" in site.restore("rbd-1").stdout
    assert "192.0.2.1:0/0" not in lab.ceph.call(
        "ceph", "osd", "blocklist", "ls"
    )
    for guest in guests:
        assert_resumed(guest)
    assert "Traceback" not in site.controller.log


def test_a_server_with_a_disk_elsewhere_is_left(make_site, lab):
    site = make_site()
    guests = site.boot(folder="shared-1", volume=("shared-1", ON_VOLUME))
    site.start()
    old = freeze(lab, "shared-1", guests.values())
    site.wait_for_log("the blocklist does not cover 1 server")
    assert "its root disk is not in the Ceph cluster" in site.controller.log
    assert_resumed(guests["volume"])
    wake(old)
    assert_resumed(guests["folder"], boots=1)
    lab.hosts["shared-1"].kill()
    site.cli("incident", "confirm-off", "shared-1")
    site.wait_for_log("recovery ended: 2 moved")
    for guest in guests.values():
        assert_resumed(guest)


def test_without_the_blocklist_the_judge_sees_the_old_copy(make_site, lab):
    site = make_site({"fencing": {"methods": "power"}})
    [guest] = site.boot(a="rbd-1").values()
    without_lock(lab, guest)
    site.start()
    old = freeze(lab, "rbd-1", [guest])
    site.wait_for_log("incident confirm-off")
    site.cli("incident", "confirm-off", "rbd-1")
    assert_resumed(guest)
    wake(old)
    assert "two writers" in guest.faults()
