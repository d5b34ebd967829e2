"""Real guests on each kind of disk, through the death of their hosts."""

import itertools
import random
import re
import time

import pytest

from cloudmanager_avail.tests.helpers import CHECK, wait_until
from cloudmanager_avail.tests.labs import guest_judge as judge
from cloudmanager_avail.tests.labs.guest_site import (
    FAST,
    PATIENCE,
    Site,
    purge_queue,
    reset,
    running_lab,
    wait_reporting,
)
from tools.minicompute.guest import DISK_SIZE

DOOMED = ("rbd-1", "shared-1", "local-1")
NOVAS_TIMERS = "--report-interval=10", "--service-down-time=60"
#: What the controller logs at the end of each.
PHASES = {
    "detection": "power it off and evacuate",
    "fence": ": evacuating$",
    "Nova": ": evacuated to [^[]*$",
}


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
    assert site.controller.log.count("[verified: ") == len(moving)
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


def recover_with_a_start_waiting(site):
    """Return a guest that has moved, while its old host is to start it.

    Its disk is on RBD, whose lock two QEMUs hand back and forth.
    """
    [guest] = site.boot(rbd="rbd-1").values()
    site.act(guest, "os-stop", "SHUTOFF")
    guest.witness()
    site.start()
    guest.first_host.kill()
    start = {"os-start": None}
    site.lab.admin.nova("POST", f"/servers/{guest.id}/action", start)
    site.wait_for_log("recovery ended: 1 moved")
    guest.wait_writing()
    assert not guest.first_host.is_on()
    return guest


def last_boot(guest):
    return judge.boots(guest.log())[-1][0].boot


def assert_one_writer(lab, guest, boot):
    guest.wait_writing()
    assert guest.faults() == {}
    assert last_boot(guest) == boot
    assert list(lab.qemus(guest.id)) == ["rbd-2"]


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

    @pytest.mark.parametrize(
        "firmware", [10, pytest.param(0, marks=pytest.mark.slow)]
    )
    def test_a_host_that_boots_by_itself_is_cut_before_it_starts_a_copy(
        self, lab, tmp_path, stack, record_property, firmware
    ):
        site = Site(lab, tmp_path, stack, FAST)
        guest = recover_with_a_start_waiting(site)
        host, boot, seconds = guest.first_host, last_boot(guest), []
        stack.callback(purge_queue, lab, host.name)
        # Ironic would switch it on again and again.
        for _ in range(3):
            began = time.monotonic()
            site.power_on(host, firmware)
            wait_until(
                lambda: not host.is_on() or guest.newest()[0] != boot, PATIENCE
            )
            seconds.append(f"{time.monotonic() - began:.1f} s")
            assert_one_writer(lab, guest, boot)
        assert "Traceback" not in site.controller.log
        title = f"power-on to the second cut, {firmware} s of firmware"
        record_property(title, ", ".join(seconds))

    @pytest.mark.slow
    def test_a_host_whose_queue_was_purged_boots_and_is_left_on(
        self, lab, tmp_path, stack
    ):
        bus = {"nova": {"bus_url": lab.cloud.transport}}
        site = Site(lab, tmp_path, stack, FAST, bus)
        guest = recover_with_a_start_waiting(site)
        boot = last_boot(guest)
        site.wait_for_log("purged its queue on the bus of 1 request")
        assert "back in service" in site.restore("rbd-1").stdout
        # This request is behind whatever the queue still held.
        site.boot(later="rbd-1")
        assert_one_writer(lab, guest, boot)
        for word in (lab.cloud.password, "Traceback"):
            assert word not in site.controller.log

    @pytest.mark.slow
    def test_a_copy_that_starts_during_a_pause_is_an_alarm(
        self, lab, tmp_path, stack, record_property
    ):
        site = Site(lab, tmp_path, stack, FAST)
        guest = recover_with_a_start_waiting(site)
        site.cli("pause")
        host, began = guest.first_host, time.monotonic()
        stack.callback(host.kill)
        site.power_on(host)
        wait_until(lambda: host.qemu(guest.id), PATIENCE)
        seconds = time.monotonic() - began
        record_property("power-on to the second QEMU", f"{seconds:.1f} s")
        wait_until(lambda: "two writers" in guest.faults(), PATIENCE)

        site.wait_for_log("RUNS TWICE")
        assert re.search("CRITICAL.*RUNS TWICE", site.controller.log)
        assert "RUN TWICE" in site.cli("status", status=3).stdout
        restore = "host", "restore", host.name, "--requests-cleared"
        assert guest.id in site.cli(*restore, status=1).stderr
        assert lab.admin.services()[host.name]["forced_down"]
        site.cli("resume")
        wait_until(lambda: not host.is_on(), PATIENCE)
        assert list(lab.qemus(guest.id)) == ["rbd-2"]


@pytest.mark.slow
def test_the_main_job_with_the_small_file_and_default_timers(
    tmp_path, stack, record_property
):
    lab = stack.enter_context(running_lab("--local=0", *NOVAS_TIMERS))
    site = Site(lab, tmp_path, stack, {CHECK: {"max_down_hosts": 1}})
    guests = site.boot(
        rbd="rbd-1", volume=("rbd-1", {"on_volume": True}), folder="shared-1"
    )
    site.start()
    lab.hosts["rbd-1"].kill_compute()
    site.wait_for_log("alive (running): it writes to ceph, and 2 of 2")
    # Longer than a check and a power-off take.
    time.sleep(45)
    for guest in guests.values():
        guest.wait_writing()
        assert guest.boots_seen() == 1
    assert not lab.admin.services()["rbd-1"]["forced_down"]
    lab.hosts["rbd-1"].start_compute()
    site.wait_for_log("Nova shows it up again")

    for nth, name in enumerate(("rbd-1", "shared-1"), 1):
        own = {n: g for n, g in guests.items() if g.first_host.name == name}
        # Just after a report, Nova takes longest to show it down.
        wait_reporting(lab, name, lab.admin.services()[name]["updated_at"])
        died = time.monotonic()
        lab.hosts[name].kill()
        seconds = site.time_new_boots(own, died)
        report(record_property, "one host at a time, default", seconds)
        site.wait_for_log("recovery ended", times=nth)
        # Until then it counts toward max_down_hosts.
        site.restore(name)
    for guest in guests.values():
        guest.wait_writing()
        assert guest.faults() == {}
        assert list(lab.qemus(guest.id)) == [guest.host.name]
    assert "Traceback" not in site.controller.log


@pytest.mark.slow
def test_the_phases_from_a_death_to_a_write(tmp_path, stack, record_property):
    lab = stack.enter_context(
        running_lab("--shared=0", "--local=0", *NOVAS_TIMERS)
    )
    site = Site(lab, tmp_path, stack, {CHECK: {"max_down_hosts": 1}})
    [guest] = site.boot(rbd="rbd-1").values()
    site.start()
    dice = random.Random(0)
    for nth, death in enumerate(("kill", "power_off") * 3, 1):
        time.sleep(dice.uniform(20, 30))
        host, died = guest.host, time.time()
        getattr(host, death)()
        wait_until(lambda n=nth: guest.boots_seen() > n, PATIENCE)
        wrote = time.time()
        site.wait_for_log("recovery ended: 1 moved", times=nth)
        steps = [site.logged_at(each) for each in PHASES.values()]
        moments = itertools.pairwise([died, *steps, wrote])
        told = (
            f"{phase} {end - start:.1f}"
            for phase, (start, end) in zip(
                (*PHASES, "boot"), moments, strict=True
            )
        )
        text = f"{wrote - died:.1f} s: {', '.join(told)}"
        record_property(f"death {nth}, by {death}", text)
        guest.wait_writing()
        assert guest.faults() == {}
        site.restore(host.name)


@pytest.mark.slow
def test_guests_come_back_with_default_timers(
    tmp_path, stack, record_property
):
    lab = stack.enter_context(running_lab(*NOVAS_TIMERS))
    site = Site(lab, tmp_path, stack)
    guests = boot_one_of_each(site)
    site.start()
    report(record_property, "default", lose_hosts(site, guests))
