"""Single guests that end, under a real libvirt and a real Nova."""

import contextlib
import os
import signal
import time

import libvirt
import libvirt_qemu
import pytest

from cloudmanager_avail.tests.helpers import free_port, http_get, wait_until
from cloudmanager_avail.tests.labs import guest_site
from cloudmanager_avail.tests.labs.guest_site import PATIENCE, Site
from cloudmanager_avail.tests.labs.test_guests_faults import assert_resumed

pytestmark = pytest.mark.slow
HOST = "rbd-1"


@pytest.fixture(scope="module")
def lab():
    with guest_site.running_lab("--rbd=1", "--shared=0", "--local=0") as made:
        yield made


@pytest.fixture
def site(lab, tmp_path):
    """All timers are the defaults."""
    layer = {
        "instance_tasks": {"restart_crashed": True},
        "metrics": {"enabled": True, "port": (port := free_port())},
    }
    with contextlib.ExitStack() as stack:
        made = Site(lab, tmp_path, stack, layer)
        made.metrics = lambda: http_get(port, "/metrics")[1]
        yield made
    guest_site.reset(lab)
    assert "Traceback" not in made.controller.log


def kill(lab, guest):
    os.kill(lab.hosts[HOST].qemu(guest.id).pid, signal.SIGKILL)
    guest.witness()
    return time.monotonic()


def test_a_crash_is_mended_until_it_is_a_loop(site, lab, record_property):
    guest, bystander = site.boot(a=HOST, b=HOST).values()
    site.start()
    time.sleep(10)
    restarted, writing = [], []
    for boots in (2, 3, 4):
        killed = kill(lab, guest)
        site.wait_for_log("): restarted", times=boots - 1)
        restarted.append(round(time.monotonic() - killed, 1))
        assert list(lab.qemus(guest.id)) == [HOST]
        wait_until(lambda n=boots: guest.boots_seen() == n, PATIENCE)
        writing.append(round(time.monotonic() - killed, 1))
        assert_resumed(guest, boots)
    record_property("seconds from the kill to its restart's end", restarted)
    record_property("seconds from the kill to its first new write", writing)
    kill(lab, guest)
    site.wait_for_log("given up: it has crashed again after restart 3")
    wait_until(
        lambda: 'crashed_servers{state="given_up"} 1.0' in site.metrics()
    )
    site.wait_for_status(guest, "SHUTOFF")
    assert lab.qemus(guest.id) == {}
    # It is Nova that has stopped it, and not its owner.
    site.cli("incident", "retry", "1")
    assert_resumed(guest, 5)
    assert_resumed(bystander, 1)


def test_what_was_stopped_on_purpose_stays_so(site, lab, stack):
    by_guest, by_owner, crashed = site.boot(a=HOST, b=HOST, c=HOST).values()
    site.start()
    site.cli("pause")
    kill(lab, crashed)
    site.act(crashed, "os-stop", "SHUTOFF")
    site.cli("resume")
    site.act(by_owner, "os-stop", "SHUTOFF")
    hypervisor = stack.enter_context(
        contextlib.closing(libvirt.open(lab.hosts[HOST].uri))
    )
    # The write to the ACPI port by which a guest switches itself off.
    order = "o /w 0x604 0x2000"
    with contextlib.suppress(libvirt.libvirtError):
        libvirt_qemu.qemuMonitorCommand(
            hypervisor.lookupByUUIDString(by_guest.id),
            order,
            libvirt_qemu.VIR_DOMAIN_QEMU_MONITOR_COMMAND_HMP,
        )
    site.wait_for_status(by_guest, "SHUTOFF")
    time.sleep(40)
    assert [lab.qemus(g.id) for g in (by_guest, by_owner, crashed)] == [{}] * 3
    assert site.json("incident", "list", "--all") == []
