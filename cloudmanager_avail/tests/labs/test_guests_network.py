"""A real guest's port and address, through the death of its host."""

import ipaddress
import subprocess
import time

import pytest

from cloudmanager_avail.tests.helpers import wait_until
from cloudmanager_avail.tests.labs.guest_site import (
    FAST,
    PATIENCE,
    Site,
    running_lab,
)
from cloudmanager_avail.tests.labs.test_guests_faults import assert_resumed
from tools.lab import namespaces
from tools.minicloud.places import NEUTRON_VENV

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not NEUTRON_VENV.exists(),
        reason="needs `minicompute install --neutron`",
    ),
]


@pytest.fixture
def lab():
    with (
        namespaces.inside(),
        running_lab("--neutron", "--shared=0", "--local=0") as running,
    ):
        yield running


def answers(address):
    ping = ["busybox", "ping", "-c1", "-W1", str(address)]
    return subprocess.run(ping, stdout=subprocess.DEVNULL).returncode == 0


def binding(lab, guest):
    [port] = lab.ports(guest.id)
    return port["binding:host_id"], port["binding:vif_type"], port["status"]


def test_a_guest_answers_on_its_old_address_from_its_new_host(
    lab, tmp_path, stack, record_property
):
    site = Site(lab, tmp_path, stack, FAST)
    [guest] = site.boot(rbd=("rbd-1", {"with_port": True})).values()
    site.start()
    [port] = lab.ports(guest.id)
    address = ipaddress.ip_address(port["fixed_ips"][0]["ip_address"])
    assert binding(lab, guest) == ("rbd-1", "ovs", "ACTIVE")
    wait_until(lambda: answers(address))
    # The guest would answer for any address that Neutron let it use.
    assert not answers(address + 1)

    died = time.monotonic()
    guest.first_host.kill()
    assert not answers(address)
    wait_until(lambda: answers(address), PATIENCE)
    seconds = time.monotonic() - died
    site.wait_for_log("recovery ended: 1 moved")
    [server] = site.json("incident", "show", "rbd-1")["servers"]
    assert server["verified"] == "yes"
    moved = ("rbd-2", "ovs", "ACTIVE")
    wait_until(
        lambda: binding(lab, guest) == moved,
        describe=lambda: binding(lab, guest),
    )
    assert [each["id"] for each in lab.ports(guest.id)] == [port["id"]]
    assert not guest.first_host.is_on()
    assert_resumed(guest)

    # The old host's switch boots with the port still in its database.
    assert "back in service" in site.restore("rbd-1").stdout
    [later] = site.boot(later=("rbd-1", {"with_port": True})).values()
    assert binding(lab, later) == ("rbd-1", "ovs", "ACTIVE")
    assert binding(lab, guest) == moved
    assert answers(address)
    assert list(lab.qemus(guest.id)) == ["rbd-2"]
    assert "Traceback" not in site.controller.log
    record_property("death to first answer, short timers", f"{seconds:.1f} s")
