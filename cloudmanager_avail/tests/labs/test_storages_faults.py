"""What real NFS, CephFS and RADOS do in a fault, and the check's verdicts.

One lab serves all four at once. The hosts run the real agent, and the check
has the example configuration's timers. The sleeps are the faults' lengths.
"""

import contextlib
import os
import statistics
import time
from pathlib import Path

import pytest

from cloudmanager_avail.tests.helpers import wait_until
from cloudmanager_avail.tests.labs.storages_rig import PATIENCE, AgentLog, Rig
from tools.minihost.nfs import EXPORT
from tools.minihost.site import Site, side_by_side

pytestmark = pytest.mark.slow

# Nova's default service_down_time, which the test plays.
NOVA_NOTICES = 60
# Two rounds of the patrol, so that the check has seen everyone write.
WARM_UP = 8
CEPH_DAEMONS = ("mon", "osd", "mds")
CEPH_RATIOS = {"nearfull": "0.85", "backfillfull": "0.9", "full": "0.95"}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        if running := os.environ.get("MINIHOST_DIR"):
            site = Site.load(Path(running))
        else:
            directory = tmp_path_factory.mktemp("minihost")
            site = Site(directory, controllers=("ctl1", "ctl2"))
            site.up()
            stack.callback(site.down)
        rig = Rig(site)
        rig.start_probes()
        yield rig


@pytest.fixture
def rig(lab):
    lab.settle()
    return lab


@pytest.fixture
def note(record_property):
    def note(name, value):
        record_property(name, value)
        print(f"{name}: {value}")

    yield note
    note("load", round(os.getloadavg()[1], 1))


def lost(verdicts):
    return {
        key: seen
        for key, seen in verdicts.items()
        if any(words.startswith("lost") for _, words in seen)
    }


def test_the_first_read_after_a_write_sees_it(rig, note):
    reader, writer = rig.probes
    storages = rig.site.storages
    took = {storage: [] for storage in storages}
    for sequence in range(1, 21):
        for done in [writer.send("write", x, "p", sequence) for x in storages]:
            done()
        for storage in storages:
            found, seconds = reader.ask("read", storage, "p")
            assert found == sequence, storage
            took[storage].append(round(seconds * 1000))
    for storage, times in took.items():
        note(f"{storage} ms", (statistics.median(times), max(times)))


def test_a_host_whose_power_is_cut_is_lost(rig, note):
    probe = rig.probes[0]
    labels = ("at once", "as Nova does")
    for label in labels:
        probe.ask("watch", label, rig.site.computes)
    time.sleep(WARM_UP)
    rig.site.host("c1").cut_power()
    died = time.monotonic()
    reads = {x: probe.send("read", x, "c1") for x in rig.site.storages}
    for label, after in zip(labels, (0, NOVA_NOTICES), strict=True):
        time.sleep(max(0, died + after - time.monotonic()))
        probe.ask("down", label, ["c1"])
    for storage, answer in reads.items():
        found, seconds = answer()
        note(f"{storage} read hangs", round(seconds, 2))
        assert isinstance(found, int)
    found = probe.wait_for_verdicts("lost")
    assert len(found) == len(labels) * len(rig.site.storages)
    for key, seen in found.items():
        note(" ".join(key), seen)
        assert not any(words.startswith("alive") for _, words in seen)


@contextlib.contextmanager
def server_restarts(rig):
    site, ceph = rig.site, rig.site.ceph.cluster
    site.nfs.host.cut_power()
    for daemon in CEPH_DAEMONS:
        ceph.daemons.kill(daemon)

    def start_ceph():
        for daemon in CEPH_DAEMONS:
            ceph.start(daemon)

    try:
        yield
    finally:
        side_by_side(site.nfs.start, start_ceph)


@contextlib.contextmanager
def server_fills_up(rig):
    nfs, ceph = rig.site.nfs.host, rig.site.ceph.cluster
    filler = f"{EXPORT}/filler"
    try:
        said = nfs.run(f"cat /dev/zero >{filler} || sync")
        assert "No space left" in said
        # The little that the OSD holds already is then too much.
        for name in CEPH_RATIOS:
            ceph.ceph("osd", f"set-{name}-ratio", "0.001")
        wait_until(lambda: "OSD_FULL" in ceph.ceph("health")["checks"], 180)
        yield
    finally:
        nfs.run(f"rm {filler}")
        for name, ratio in CEPH_RATIOS.items():
            ceph.ceph("osd", f"set-{name}-ratio", ratio)


def server_is_cut_off(rig):
    return rig.cut_off(*rig.site.servers)


@contextlib.contextmanager
def network_returns_unevenly(rig):
    """c1 just misses the retry that brings c2 back, and TCP waits longer."""
    log = AgentLog(rig.site, "c2")

    def c2_is_back():
        lengths = [each[-1][0] for each in log.stalls().values()]
        return lengths and None not in lengths

    with rig.cut_off("c1"):
        with server_is_cut_off(rig):
            yield
        wait_until(c2_is_back, PATIENCE)
        time.sleep(3)


def controller_is_cut_off(rig):
    return rig.cut_off("ctl1")


def live_through(rig, note, fault, seconds):
    """Return the verdicts on live hosts that are down in Nova meanwhile."""
    probe, hosts = rig.probes[0], rig.site.computes
    logs = {name: AgentLog(rig.site, name) for name in hosts}
    for label in ("before", "after", *(f"with it, {x}" for x in hosts)):
        probe.ask("watch", label, hosts)
    probe.ask("down", "before", hosts)
    probe.wait_for_verdicts("alive")
    time.sleep(WARM_UP)
    began = time.monotonic()
    with fault(rig):
        for name in hosts:
            probe.ask("down", f"with it, {name}", [name])
        time.sleep(seconds)
    note("outage", round(time.monotonic() - began))
    probe.ask("down", "after", ["c1"])
    probe.wait_for_verdicts("alive")
    # A stall can also follow the first good write.
    time.sleep(15)
    found = probe.wait_for_verdicts("alive")
    for key, seen in sorted(found.items()):
        note(" ".join(key), seen)
    for name, log in logs.items():
        note(f"{name} could not write", log.stalls())
    assert len(found) == 5 * len(rig.site.storages)
    return found


@pytest.mark.parametrize(
    ("fault", "seconds"),
    [
        (network_returns_unevenly, 45),
        (server_restarts, 30),
        (server_fills_up, 60),
        (server_is_cut_off, 100),
        # Longer than blind_grace.
        (server_is_cut_off, 200),
        (controller_is_cut_off, 100),
    ],
)
def test_no_live_host_is_lost(rig, note, fault, seconds):
    assert lost(live_through(rig, note, fault, seconds)) == {}


def test_a_reader_that_dies_costs_no_host_its_power(rig, note):
    """ctl2 reads c1's record as we do, and c2's NFSv4 one as `cat` does."""
    site, (survivor, reader) = rig.site, rig.probes
    logs = {name: AgentLog(site, name) for name in site.computes}
    survivor.ask("watch", "survivor", site.computes)
    plain = site.path("nfs4") / "hosts/c2.json"

    def delegated():
        # No file is lent while an agent that was stopped has it open.
        rig.signal_agents("CONT")
        time.sleep(3)
        # Else the next write takes it back before the power goes.
        rig.signal_agents("STOP")
        reader.read_all("c1")
        reader.host.run(f"cat {plain}")
        still_open = site.nfs.host.run("cat /proc/fs/nfsd/clients/*/states")
        lent = rig.delegations(reader.host)
        return "c2.json" in lent and "access: -w" not in still_open

    try:
        # After a recall, the server lends that file to nobody for a minute.
        wait_until(delegated, PATIENCE)
        held = rig.delegations(reader.host)
        reader.host.cut_power()
    finally:
        rig.signal_agents("CONT")
    survivor.ask("down", "survivor", ["c1"])
    rig.wait_for_writes()
    found = survivor.wait_for_verdicts("alive")
    stalls = {name: log.stalls() for name, log in logs.items()}
    note("delegations", held)
    note("stalls", stalls)
    note("verdicts", found)
    # Stopping an agent in mid-write makes it complain too, but briefly.
    blocked = {
        (name, storage)
        for name, storages in stalls.items()
        for storage, each in storages.items()
        if any(lasted is None or lasted > 20 for lasted, _ in each)
    }
    assert held == {"c2.json"}
    # No way of opening a file keeps a CephFS reader from holding it.
    assert blocked - {("c2", "cephfs")} == {("c2", "nfs4"), ("c1", "cephfs")}
    assert lost(found) == {}
