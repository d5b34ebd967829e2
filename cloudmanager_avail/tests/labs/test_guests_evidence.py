"""What real hosts, guests and Ceph show of themselves, and real drills."""

import contextlib
import signal
import time

import pytest

from cloudmanager_avail.tests.helpers import CHECK, Daemon, command, wait_until
from cloudmanager_avail.tests.labs.guest_site import (
    FAST,
    PATIENCE,
    Site,
    reset,
    running_lab,
)
from cloudmanager_avail.tests.labs.test_guests import (
    boot_one_of_each,
    lose_hosts,
)
from tools.minicompute import ceph

pytestmark = pytest.mark.slow
SOON = {"host_tasks": {"verify_timeout": 30}}


@pytest.fixture(scope="module")
def running():
    with running_lab() as lab:
        yield lab


@pytest.fixture
def lab(running):
    reset(running)
    return running


def declaring(hosts):
    return {"host_tasks": {"shared_disk_hosts": hosts}}


def findings(site, check):
    found = site.json("doctor", status=(0, 3))
    return {
        host: each["text"]
        for each in found
        if each["check"] == check
        for host in each["hosts"]
    }


@contextlib.contextmanager
def locks_unbreakable(lab):
    """Nova's key as old guides made it: it may not blocklist."""

    def allow(mon):
        osd = ceph.CAPABILITIES["osd"]
        user = f"client.{ceph.USER}"
        lab.ceph.ceph("auth", "caps", user, "mon", mon, "osd", osd)

    allow("allow r")
    try:
        yield
    finally:
        allow(ceph.CAPABILITIES["mon"])


def test_a_declaration_of_all_hosts_changes_nothing(lab, tmp_path, stack):
    site = Site(lab, tmp_path, stack, FAST, declaring("*"))
    guests = boot_one_of_each(site)
    site.start()
    assert findings(site, "left_behind") == {
        "local-1": "1 server would be left behind: local"
    }
    assert findings(site, "disks_misdeclared").keys() == lab.hosts.keys()
    lose_hosts(site, guests)


@pytest.mark.parametrize("declared", [None, "*"])
def test_ceph_alone_shows_the_hosts_that_have_a_disk_in_it(
    lab, tmp_path, stack, declared
):
    site = Site(
        lab, tmp_path, stack, FAST, declaring(declared), witnesses="rbd"
    )
    on_volume = {"on_volume": True}
    guests = site.boot(
        rbd="rbd-1",
        other="rbd-2",
        local="local-1",
        volume=("local-1", on_volume),
    )
    site.lab.wait_active(site.lab.boot("folder", "shared-1"))
    site.start(heard=["rbd-1", "rbd-2", "local-1"])
    assert findings(site, "disks").keys() == {"rbd-1", "rbd-2"}
    assert findings(site, "left_behind").keys() == {"local-1", "shared-1"}
    for name in ("rbd-1", "local-1"):
        lab.hosts[name].kill()
    site.wait_for_log("recovery ended", times=2)
    assert site.controller.log.count("[verified: it runs, and holds") == 2
    assert guests["rbd"].host.name == "rbd-2"
    assert guests["local"].host.name == "local-1"
    for name in ("rbd", "volume"):
        guests[name].wait_writing()
        assert guests[name].faults() == {}


@pytest.mark.parametrize("witnesses", ["record", "rbd"])
def test_a_guest_that_cannot_take_its_disk_is_not_recovered(
    lab, tmp_path, stack, witnesses
):
    site = Site(lab, tmp_path, stack, FAST, SOON, witnesses=witnesses)
    guest = site.boot(rbd="rbd-1", other="rbd-2")["rbd"]
    site.start()
    with locks_unbreakable(lab):
        guest.first_host.kill()
        site.wait_for_log("recovery ended")
    incident = site.json("incident", "show", "rbd-1")
    [server] = incident["servers"]
    assert (incident["state"], guest.boots_seen()) == ("incomplete", 1)
    assert (server["outcome"], server["verified"]) == ("moved", "no")
    assert "profile rbd" in incident["detail"]
    assert "1 server is DOWN" in site.cli("status", status=3).stdout

    reboot = {"reboot": {"type": "HARD"}}
    lab.admin.nova("POST", f"/servers/{guest.id}/action", reboot)
    site.wait_for_status(guest, "ACTIVE")
    site.cli("incident", "retry", "rbd-1")
    site.wait_for_log("[verified: ")


class Drills:
    def __init__(self, lab, directory, stack, *layers):
        self.lab, self.stack, self.directory = lab, stack, directory
        one = {CHECK: {"max_down_hosts": 1}}
        self.site = Site(lab, directory, stack, FAST, SOON, one, *layers)

    def run(self, host="rbd-1", status=3):
        before = {each["id"] for each in self.lab.admin.servers()}
        words = "drill", host, "--image", "counter"
        found = self.site.json(*words, status=status, timeout=PATIENCE)
        print(
            *(f"{x['seconds']:6} {x['text']}" for x in found["steps"]),
            sep="\n",
        )
        self.assert_nothing_is_left(host, before)
        return found

    def assert_nothing_is_left(self, host, before):
        lab = self.lab
        service = lab.admin.services()[host]
        assert (service["status"], service["forced_down"]) == (
            "enabled",
            False,
        )
        assert {each["id"] for each in lab.admin.servers()} == before
        assert all(each.is_on() for each in lab.hosts.values())
        assert not self.site.json("incident", "list", "--host", host)
        assert "Traceback" not in self.site.controller.log


@pytest.mark.parametrize("host", ["rbd-1", "shared-1"])
def test_a_drill_passes_on_a_sound_host(
    lab, tmp_path, stack, record_property, host
):
    drills = Drills(lab, tmp_path, stack)
    drills.site.boot(bystander="local-1")
    drills.site.start()
    assert drills.run("local-1")["cause"] == "refused"
    found = drills.run(host, status=0)
    twin = host.replace("1", "2")
    assert f"evacuated to {twin}, active [verified: " in found["detail"]
    assert "rebuilt" not in str(found["steps"])
    assert "by a drill" in findings(drills.site, "wiring")[host]
    record_property(f"a drill of {host}", f"{found['steps'][-1]['seconds']} s")


def test_a_drill_that_is_interrupted_cleans_up(lab, tmp_path, stack):
    drills = Drills(lab, tmp_path, stack)
    drills.site.start()
    config = f"--config-file={drills.site.config}"
    argv = [*command("cli"), config, "drill", "rbd-1", "--image=counter"]
    # A shell's background job would have it ignored.
    argv = ["env", "--default-signal=INT", *argv]
    with Daemon(argv, tmp_path / "drill.log") as drill:
        drill.wait_for_log("reads off", PATIENCE)
        drill.process.send_signal(signal.SIGINT)
        assert drill.process.wait(PATIENCE) == 3
    assert "stopped it" in drill.log
    drills.assert_nothing_is_left("rbd-1", set())
    drills.site.start_agent(lab.hosts["rbd-1"])
    time.sleep(5)
    drills.run(status=0)


def test_a_drill_finds_the_missing_capability(lab, tmp_path, stack):
    drills = Drills(lab, tmp_path, stack)
    drills.site.start()
    with locks_unbreakable(lab):
        found = drills.run()
    assert (found["cause"], "profile rbd" in found["detail"]) == (
        "not_writing",
        True,
    )


def test_a_drill_finds_that_there_is_no_room(lab, tmp_path, stack):
    drills = Drills(lab, tmp_path, stack)
    drills.site.start()
    path = f"/os-services/{lab.admin.services()['rbd-2']['id']}"
    lab.admin.nova("PUT", path, {"status": "disabled"})
    found = drills.run()
    assert (found["cause"], found["cut"]) == ("no_room", False)


def swapped(directory):
    other = {"rbd-1": "shared-2", "shared-2": "rbd-1", "rbd-2": "rbd-2"}
    table = directory / "outlets"
    table.write_text("".join(f"{h} pdu {o}\n" for h, o in other.items()))
    return {"power:lab": {"plug": None, "address_file": table}}


def test_swapped_outlets_fail_a_drill(lab, tmp_path, stack):
    drills = Drills(lab, tmp_path, stack, swapped(tmp_path))
    drills.site.start()
    found = drills.run()
    assert found["cause"] == "wrong_device"
    assert "shared-2 FELL SILENT" in found["detail"]
    assert "rbd-1" in findings(drills.site, "power_wrong")


def test_swapped_outlets_are_an_alarm_in_a_real_failure(lab, tmp_path, stack):
    site = Site(lab, tmp_path, stack, FAST, swapped(tmp_path))
    [guest] = site.boot(rbd="rbd-1").values()
    site.start()
    stack.callback(guest.first_host.kill)
    guest.first_host.send(signal.SIGSTOP)
    site.wait_for_log("shared-2 fell silent at that moment")

    def cause():
        return site.json("incident", "show", "rbd-1")["cause"]

    wait_until(lambda: cause() == "wrong_machine", PATIENCE)
    assert "ANOTHER MACHINE" in site.cli("status", status=3).stdout
