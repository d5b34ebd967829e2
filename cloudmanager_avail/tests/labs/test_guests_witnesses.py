"""Real guests, judged by what Ceph says of their disks."""

import contextlib
import os
import signal
import time

import pytest

from cloudmanager_avail.tests.helpers import CHECK, wait_until
from cloudmanager_avail.tests.labs import guest_site
from cloudmanager_avail.tests.labs.guest_site import FAST, PATIENCE, Site
from cloudmanager_avail.tests.labs.test_guests_faults import (
    ON_VOLUME,
    assert_resumed,
)

pytestmark = pytest.mark.slow
# Longer than a check and a power-off take with the short timers.
A_WHILE = 10


@pytest.fixture(scope="module")
def lab():
    with guest_site.running_lab("--shared=0", "--local=0") as running:
        yield running


@pytest.fixture
def make_site(lab, tmp_path):
    sites = []

    def make(*layers, witnesses="rbd"):
        site = Site(lab, tmp_path, stack, FAST, *layers, witnesses=witnesses)
        sites.append(site)
        # Silence counts only while a guest of another host is heard.
        site.boot(bystander="rbd-2")
        return site

    with contextlib.ExitStack() as stack:
        yield make
    guest_site.reset(lab)
    for word in ("ANOTHER MACHINE", "Traceback"):
        assert word not in sites[0].controller.log


def assert_spared(site, *guests):
    time.sleep(A_WHILE)
    for guest in guests:
        guest.wait_writing()
        assert (guest.boots_seen(), guest.faults()) == (1, {})
    assert not site.lab.admin.services()["rbd-1"]["forced_down"]


def checked(site, status=0):
    found = site.json("check", "rbd-1", status=status)
    saw = {each["witness"]: each["saw"] for each in found["witnesses"]}
    return found["reason"], found["running"], found["expected"], saw


def one_of_four_dies(site):
    """The first guest is the one that dies, with nova-compute."""
    guests = site.boot(a="rbd-1", b="rbd-1", c="rbd-1", d=("rbd-1", ON_VOLUME))
    site.start()
    host = site.lab.hosts["rbd-1"]
    # While it lives, nova-compute would tell Nova that the guest has stopped.
    host.kill_compute()
    os.kill(host.qemu(guests["a"].id).pid, signal.SIGKILL)
    return list(guests.values())


def test_three_of_four_are_enough_at_75_percent(make_site):
    site = make_site({CHECK: {"instance_rate": 75}})
    _dead, *others = one_of_four_dies(site)
    site.wait_for_log("alive (running): by rbd, 3 of 4 VMs answer")
    assert checked(site) == ("running", 3, 4, {"rbd": "running"})
    assert_spared(site, *others)


def test_three_of_four_are_too_few_at_100_percent(make_site):
    site = make_site()
    guests = one_of_four_dies(site)
    site.wait_for_log("lost (below_rate): by rbd, 3 of 4 VMs answer")
    site.wait_for_log("recovery ended: 4 moved")
    for guest in guests:
        assert_resumed(guest)


def test_a_restarted_controller_takes_no_copy_for_the_host(make_site, lab):
    site = make_site(
        {
            "journal": {"lease_time": 5},
            "host_tasks": {"evacuation_concurrency": 1},
        }
    )
    guests = site.boot(a="rbd-1", b=("rbd-1", ON_VOLUME), c="rbd-1").values()
    site.start()
    lab.hosts["rbd-1"].kill()
    site.wait_for_log("): evacuating")
    site.controller.kill()
    assert "recovery ended" not in site.controller.log
    # The copy now holds the lock, and answers where the host's QEMU did.
    wait_until(lambda: any(g.boots_seen() > 1 for g in guests), PATIENCE)
    assert any(guest.host.name == "rbd-1" for guest in guests)
    site.start_controller(nth=2)
    site.wait_for_log("recovery ended: 3 moved")
    assert "alive (" not in site.controller.log
    for guest in guests:
        assert_resumed(guest)


def test_a_host_is_spared_without_its_agent_and_nova_compute(make_site, lab):
    site = make_site(witnesses="record, rbd")
    guests = site.boot(a="rbd-1", b=("rbd-1", ON_VOLUME)).values()
    site.start()
    lab.daemons.kill("rbd-1.agent")
    lab.hosts["rbd-1"].kill_compute()
    site.wait_for_log("alive (running): by rbd, 2 of 2 VMs answer")
    *found, saw = checked(site)
    assert (*found, saw["rbd"]) == ("running", 2, 2, "running")
    assert saw["record"] != "running"
    assert_spared(site, *guests)
