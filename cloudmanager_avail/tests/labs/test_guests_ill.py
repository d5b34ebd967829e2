"""Real guests on a host that loses Ceph, and stays up in Nova."""

import contextlib
import subprocess
import time

import pytest

from cloudmanager_avail.tests.helpers import wait_until
from cloudmanager_avail.tests.labs import guest_site
from cloudmanager_avail.tests.labs.guest_site import PATIENCE, Site
from cloudmanager_avail.tests.labs.test_ceph import paused
from cloudmanager_avail.tests.labs.test_guests_faults import assert_resumed
from tools.lab import namespaces

pytestmark = pytest.mark.slow
RECOVERING = {"host_tasks": {"recover_impaired": True, "impaired_after": 30}}
# Longer than an incident takes to open, and impaired_after to pass.
A_WHILE = 100


@pytest.fixture(scope="module")
def lab():
    options = "--shared=0", "--local=0", "--addresses"
    with namespaces.inside(), guest_site.running_lab(*options) as running:
        yield running


@pytest.fixture
def make_site(lab, tmp_path):
    """All timers but impaired_after are the defaults."""

    def make(*layers):
        sites.append(
            Site(lab, tmp_path, stack, *layers, witnesses="record, rbd")
        )
        return sites[0]

    sites = []
    with contextlib.ExitStack() as stack:
        yield make
    guest_site.reset(lab)
    assert "Traceback" not in sites[0].controller.log


@contextlib.contextmanager
def cut_from_ceph(host):
    """Its nova-compute is outside that namespace, and so goes on reporting."""

    def route(verb):
        ip = [*namespaces.enter(host.network), "/usr/sbin/ip", "link", "set"]
        subprocess.run([*ip, "eth0", verb], check=True)

    route("down")
    try:
        yield
    finally:
        route("up")
        back = "route add 127.0.0.1 dev eth0 src " + namespaces.address(1)
        enter = namespaces.enter(host.network)
        subprocess.run([*enter, "/usr/sbin/ip", *back.split()], check=True)


@contextlib.contextmanager
def placement_group_down(cluster, group):
    """The OSD comes back without it, and serves all the others."""
    copy = cluster.directory / "group"

    def offline(*arguments):
        cluster.daemons.kill("osd")
        cluster.ceph("osd", "down", "0")
        store = "--data-path", cluster.directory / "osd", "--no-mon-config"
        cluster.call(
            "ceph-objectstore-tool", *store, *arguments, "--file", copy
        )
        cluster.start("osd")
        cluster.wait_for_osd()

    offline("--op", "export-remove", "--pgid", group)
    try:
        yield
    finally:
        offline("--op", "import")


def group_of_header(lab, guest):
    info = lab.ceph.call("rbd", "info", f"vms/{guest.id}_disk")
    image = info.partition("rbd_data.")[2].split()[0]
    return lab.ceph.ceph("osd", "map", "vms", f"rbd_header.{image}")["pgid"]


def assert_untouched(site, guests):
    assert all(host.is_on() for host in site.lab.hosts.values())
    assert "power it off" not in site.controller.log
    for guest in guests:
        assert_resumed(guest, 1)


def test_by_default_an_incident_opens_and_nothing_is_cut(
    lab, make_site, record_property
):
    site = make_site()
    guests = site.boot(a="rbd-1", b="rbd-1", other="rbd-2").values()
    site.start()
    with cut_from_ceph(lab.hosts["rbd-1"]):
        began = time.monotonic()
        site.wait_for_log("recover_impaired is not set")
        seconds = f"{time.monotonic() - began:.0f} s"
        record_property("from the loss of Ceph to the incident", seconds)
        [found] = site.json("incident", "list")
        assert (found["host"], found["cause"]) == ("rbd-1", "impaired")
        assert "2 servers are DOWN" in site.cli("status", status=3).stdout
        assert lab.admin.services()["rbd-1"]["state"] == "up"
    site.wait_for_log("no longer seen to lack their disks")
    assert_untouched(site, guests)


def test_with_recover_impaired_its_guests_write_again_elsewhere(
    lab, make_site, record_property
):
    site = make_site(RECOVERING)
    guests = site.boot(a="rbd-1", b=("rbd-1", {"on_volume": True}))
    [other] = site.boot(other="rbd-2").values()
    site.start()
    with cut_from_ceph(host := lab.hosts["rbd-1"]):
        seconds = site.time_new_boots(guests, time.monotonic())
        site.wait_for_log("recovery ended: 2 moved")
        assert not host.is_on()
    for guest in guests.values():
        assert_resumed(guest, 2)
        assert list(lab.qemus(guest.id)) == ["rbd-2"]
    assert_resumed(other, 1)
    title = "from the loss of Ceph to the last first write"
    record_property(title, f"{max(seconds.values()):.0f} s")


def test_nothing_is_cut_while_ceph_fails_for_all(lab, make_site):
    site = make_site(RECOVERING)
    own = site.boot(a="rbd-1")["a"]
    group, others = group_of_header(lab, own), []
    # The hardest case: this host cannot answer, and the other can.
    while all(group_of_header(lab, each) == group for each in others):
        others += site.boot(other="rbd-2").values()
    site.start()
    for trouble in paused(lab.ceph), placement_group_down(lab.ceph, group):
        with trouble:
            time.sleep(A_WHILE)
        assert_untouched(site, [own, *others])
        wait_until(
            lambda: site.json("status", status=(0, 3))["protected"], PATIENCE
        )
    assert site.json("incident", "list", "--all") == []
