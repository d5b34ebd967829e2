"""Real guests on each kind of disk, through the death of their hosts."""

import time

import pytest

from cloudmanager_avail.tests.labs import guest_judge as judge
from cloudmanager_avail.tests.labs.guest_site import (
    FAST,
    Site,
    reset,
    running_lab,
)
from tools.minicompute.guest import DISK_SIZE

DOOMED = ("rbd-1", "shared-1", "local-1")


def boot_one_of_each(site):
    return site.boot(
        rbd="rbd-1",
        folder="shared-1",
        volume=("local-1", {"on_volume": True}),
        local="local-1",
    )


def lose_hosts(site, guests):
    """Kill every guest's host; return the seconds to each first new write."""
    lab, moving = site.lab, dict(guests)
    local = moving.pop("local")
    died = time.monotonic()
    for name in DOOMED:
        lab.hosts[name].kill()
    last = {name: guest.newest() for name, guest in guests.items()}
    local_disk = local.first_disk(0, DISK_SIZE)

    seconds = site.time_new_boots(moving, died)
    site.wait_for_log("recovery ended", times=len(DOOMED))
    off = {name for name, host in lab.hosts.items() if not host.is_on()}
    assert off == set(DOOMED)
    for name, guest in moving.items():
        guest.wait_writing()
        assert guest.faults() == {}, name
        old, new = judge.boots(guest.log())
        boot, number = last[name]
        assert new[0].found == (boot, old[-1].number)
        # It may have died between a write and printing that write's number.
        assert old[-1].number in (number, number + 1)
        assert list(lab.qemus(guest.id)) == [guest.host.name]
        assert lab.server(guest.id)["status"] == "ACTIVE"
    assert guests["rbd"].host.name == "rbd-2"
    assert guests["folder"].host.name == "shared-2"

    assert "recovery ended: 1 moved, 1 left" in site.controller.log
    assert (local.host.name, lab.qemus(local.id)) == ("local-1", {})
    migrations = f"/os-migrations?instance_uuid={local.id}"
    assert lab.admin.nova("GET", migrations) == {"migrations": []}
    assert local.first_disk(0, DISK_SIZE) == local_disk
    assert local.faults() == {}
    assert "Traceback" not in site.controller.log
    return seconds


def report(record_property, timers, seconds):
    for name, value in sorted(seconds.items()):
        title = f"death to first new write, {name}, {timers} timers"
        record_property(title, f"{value:.1f} s")


@pytest.fixture(scope="class")
def running():
    with running_lab() as lab:
        yield lab


class TestInOneLab:
    @pytest.fixture
    def lab(self, running):
        reset(running)
        return running

    @pytest.mark.slow
    def test_ceph_alone_tells_a_dead_nova_compute_from_a_dead_host(
        self, lab, tmp_path, stack, record_property
    ):
        site = Site(lab, tmp_path, stack, FAST, witnesses="rbd")
        guest, other = site.boot(rbd="rbd-1", other="rbd-2").values()
        site.start()
        host = guest.first_host
        host.kill_compute()
        site.wait_for_log("alive (running): by rbd, 1 of 1 VMs answer")
        guest.wait_writing()
        assert host.qemu(guest.id)

        died = time.monotonic()
        host.kill()
        seconds = site.time_new_boots({"rbd, with no agent": guest}, died)
        site.wait_for_log("recovery ended: 1 moved")
        assert "lost (silent): by rbd, no VM answers" in site.controller.log
        assert not host.is_on()
        assert guest.faults() == other.faults() == {}
        assert other.boots_seen() == 1
        for word in ("ANOTHER MACHINE", "Traceback"):
            assert word not in site.controller.log
        report(record_property, "short", seconds)

    def test_guests_outlive_a_nova_compute_and_then_their_hosts(
        self, lab, tmp_path, stack, record_property
    ):
        site = Site(lab, tmp_path, stack, FAST)
        guests = boot_one_of_each(site)
        site.start()

        host, guest = lab.hosts["rbd-1"], guests["rbd"]
        qemus = lab.qemus(guest.id)
        host.kill_compute()
        site.wait_for_log("alive (running): it writes to ceph, and 1 of 1")
        # Longer than a check and a power-off take with these timers.
        time.sleep(6)
        guest.wait_writing()
        assert lab.qemus(guest.id) == qemus == {"rbd-1": host.qemu(guest.id)}
        service = lab.admin.services()["rbd-1"]
        assert (service["state"], service["forced_down"]) == ("down", False)
        # Or Nova would have it down before it died, and flatter the time.
        host.start_compute()
        site.wait_for_log("Nova shows it up again")

        report(record_property, "short", lose_hosts(site, guests))


@pytest.mark.slow
def test_guests_come_back_with_default_timers(
    tmp_path, stack, record_property
):
    nova = "--report-interval=10", "--service-down-time=60"
    site = Site(stack.enter_context(running_lab(*nova)), tmp_path, stack)
    guests = boot_one_of_each(site)
    site.start()
    report(record_property, "default", lose_hosts(site, guests))
