"""Real guests through a reboot, a drain, and their host's way back."""

import contextlib
import time

import pytest

from cloudmanager_avail.tests.helpers import CHECK, wait_until
from cloudmanager_avail.tests.labs import guest_judge as judge
from cloudmanager_avail.tests.labs import guest_site
from cloudmanager_avail.tests.labs.guest_site import FAST, PATIENCE, Site
from cloudmanager_avail.tests.labs.test_guests import NOVAS_TIMERS
from cloudmanager_avail.tests.labs.test_guests_faults import assert_resumed

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def lab():
    with guest_site.running_lab("--local=2", *NOVAS_TIMERS) as running:
        yield running


@pytest.fixture
def site(lab, tmp_path):
    with contextlib.ExitStack() as stack:
        one = {CHECK: {"max_down_hosts": 1}}
        yield (made := Site(lab, tmp_path, stack, FAST, one))
    guest_site.reset(lab)
    assert "Traceback" not in made.controller.log


def reset(site, host):
    host.kill()
    site.power_on(host)


def assert_writes_on_in_one_boot(guest):
    """A guest that has migrated may print to a file that is gone."""
    before = len(guest.log())
    wait_until(lambda: len(guest.log()) > before + 3, PATIENCE)
    assert (guest.faults(), len(judge.boots(guest.log()))) == ({}, 1)


def test_what_ran_before_a_reset_runs_again(lab, site, record_property):
    host = lab.hosts["rbd-1"]
    runs, stopped = site.boot(a=host.name, b=host.name).values()
    site.act(stopped, "os-stop", "SHUTOFF")
    site.start()
    began = time.monotonic()
    reset(site, host)
    seconds = site.time_new_boots({"a": runs}, began)["a"]
    record_property("from a reset to the first new write", f"{seconds:.0f} s")
    site.wait_for_log("): restarted")
    assert_resumed(runs, 2)
    assert "Nova shows it down" not in site.controller.log

    site.cli("maintenance", "set", host.name)
    reset(site, host)
    site.wait_for_status(runs, "SHUTOFF")
    site.cli("maintenance", "unset", host.name)
    time.sleep(30)
    assert lab.qemus(runs.id) == lab.qemus(stopped.id) == {}
    assert lab.server(stopped.id)["status"] == "SHUTOFF"


def test_a_script_drains_drills_restores_and_refills(lab, site):
    guests = site.boot(a="rbd-1", b=("rbd-1", {"on_volume": True}))
    site.start()

    def twice(*words):
        for _ in range(2):
            print(site.cli(*words, timeout=PATIENCE).stdout)
            # No agent starts with a host of the lab.
            if not lab.daemons.running("rbd-1.agent"):
                site.start_agent(lab.hosts["rbd-1"])
        for guest in guests.values():
            assert_writes_on_in_one_boot(guest)
        service = lab.admin.services()["rbd-1"]
        homes = sum(guest.host.name == "rbd-1" for guest in guests.values())
        return service["status"], len(site.json("maintenance", "list")), homes

    assert twice("host", "drain", "rbd-1") == ("disabled", 1, 0)
    assert guests["a"].host.name == "rbd-2"
    assert twice("drill", "rbd-1", "--image=counter") == ("disabled", 1, 0)
    site.cli("host", "power", "rbd-1", "off")
    wait_until(
        lambda: lab.admin.services()["rbd-1"]["state"] == "down", PATIENCE
    )
    assert twice("host", "restore", "rbd-1") == ("enabled", 0, 0)
    assert twice("host", "restore", "rbd-1", "--refill") == ("enabled", 0, 2)


def test_a_drain_copies_local_disks_and_names_what_stays(lab, site):
    guests = site.boot(local="local-1", stays="shared-1", off="shared-1")
    site.act(guests["off"], "os-stop", "SHUTOFF")
    site.start()
    assert (
        site.json("host", "drain", "local-1", timeout=PATIENCE)["result"]
        == "done"
    )
    assert guests["local"].host.name == "local-2"
    assert_writes_on_in_one_boot(guests["local"])

    # The destination can no longer start a QEMU, and Nova does not know.
    lab.daemons.kill("shared-2.libvirtd")
    done = site.cli("host", "drain", "shared-1", status=3, timeout=PATIENCE)
    print(done.stdout)
    assert "Not moved: stays" in done.stdout
    assert "Not moved: off" in done.stdout
    assert lab.server(guests["stays"].id)["status"] == "ACTIVE"
    assert_resumed(guests["stays"], 1)
    lab.hosts["shared-2"].kill()


def test_an_order_recovers_a_live_host_and_one_step_returns_it(lab, site):
    host = lab.hosts["local-1"]
    guests = site.boot(left=host.name, moved=(host.name, {"on_volume": True}))
    site.start()
    changed = [
        site.json("host", "recover", host.name)[0]["changed"] for _ in "12"
    ]
    assert changed == [True, False]
    site.wait_for_log("recovery ended: 1 moved, 1 left")
    assert not host.is_on()
    assert_resumed(guests["moved"], 2)

    def restored():
        """No agent starts with it, so it waits for Nova to see the VM off."""
        [found] = site.json("host", "restore", host.name, timeout=PATIENCE)
        assert found["in_service"]
        return found["started"] == [guests["left"].id]

    wait_until(restored, PATIENCE)
    assert_resumed(guests["left"], 2)
    assert not restored()
