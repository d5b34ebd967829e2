"""A cloud whose only storage is a pool of a real Ceph."""

import time

import pytest

from cloudmanager_avail.tests import ceph
from cloudmanager_avail.tests.helpers import (
    CHECK,
    cli,
    examples_in,
    free_port,
    http_get,
    wait_until,
)
from cloudmanager_avail.tests.integration.test_main_job import LONG_ENOUGH
from cloudmanager_avail.tests.integration.test_masakari import (
    assert_evacuated,
    from_the_manual,
    kill_compute,
    notify,
    verify,
)
from cloudmanager_avail.tests.labs import rbd_rig
from tools.miniceph import bindings
from tools.minicloud.masakari import Masakari
from tools.minicloud.places import MASAKARI_VENV

pytestmark = pytest.mark.slow


@pytest.fixture
def cluster(rig, tmp_path):
    """Follow the first set-up for Ceph, up to the agents' start."""
    with ceph.set_up(tmp_path / "ceph", 26380) as made:
        del rig.layers[0]["storage:nfs1"]
        rig.layers.append({"storage:ceph": ceph.section(made, "controller")})
        blocks = examples_in(ceph.PAGE, "console")
        [example] = [each for each in blocks if "storage init" in each]
        step = example.partition("# cloudmanager-avail ")[2]
        typed, _, said = step.partition("\n")
        assert rig.cli(*typed.split()).stdout.split() == said.split()
        yield made


def start_agents(rig, cluster):
    for host in rig.cloud.hosts:
        rig.start_agent(host, {"storage:ceph": ceph.section(cluster, "agent")})
    wait_until(lambda: rig.json("storage", "list")[0]["records"] == 4)


def test_a_live_host_is_spared_and_a_dead_one_recovered(rig, cluster):
    port = free_port()
    rig.layers.append({"metrics": {"enabled": True, "port": port}})
    ids = rig.boot("compute-1", 2)
    start_agents(rig, cluster)
    controller = rig.start_controller()
    assert {each["level"] for each in rig.json("doctor")} == {"ok"}
    cli(rig.directory / "compute-1.conf", "doctor", program="agent")
    up = 'storage_up{storage="ceph"} 1'
    wait_until(lambda: up in http_get(port, "/metrics")[1])

    cluster.ceph("osd", "pause")
    controller.wait_for_log("Ceph reports pauserd,pausewr flag(s) set")
    wait_until(lambda: up not in http_get(port, "/metrics")[1])
    cluster.ceph("osd", "unpause")
    controller.wait_for_log("Reading storage ceph works again")

    before = rig.snapshot()
    rig.kill_compute("compute-1")
    controller.wait_for_log("alive (running): it writes to ceph, and 2 of 2")
    time.sleep(LONG_ENOUGH)
    assert rig.snapshot() == before
    rig.agents["compute-1"].kill()
    controller.wait_for_log("lost (stale): its record on ceph has stopped")
    controller.wait_for_log("recovery ended: 2 moved")
    assert rig.powered_off() == ["compute-1"]
    assert_evacuated(rig, ids)


def test_the_masakari_task_reads_ceph(rig, cluster, stack):
    ids = rig.boot("compute-1", 1)
    start_agents(rig, cluster)
    bindings.link(next(MASAKARI_VENV.glob("lib/*/site-packages")))
    stack.callback((masakari := Masakari(rig.cloud)).stop)
    options = ceph.section(cluster, "controller").items()
    storage = [("storage:ceph", name, str(value)) for name, value in options]
    masakari.start([*from_the_manual(), (CHECK, "delay", "1"), *storage])
    assert "storage ceph can be read" in verify(0)
    kill_compute(rig)
    assert "compute-1 is stopped: alive (running)" in notify(masakari)
    rig.agents["compute-1"].kill()
    assert "compute-1 goes on: lost (stale)" in notify(masakari)
    assert_evacuated(rig, ids)


def test_the_masakari_task_asks_rbd_with_no_agent(rig, tmp_path, stack):
    """Nova's driver is fake, so a client for each host holds its disks."""
    cluster = stack.enter_context(rbd_rig.cluster_in(tmp_path / "ceph", 26380))
    images, ids, holders = rbd_rig.Rig(cluster, tmp_path, stack), {}, {}
    for host in ("compute-1", "compute-2"):
        ids[host] = rig.boot(host, 2)
        disks = [("vms", f"{each}_disk") for each in ids[host]]
        for each in disks:
            images.create(each)
        holders[host] = images.open(*disks, job="write")
    bindings.link(next(MASAKARI_VENV.glob("lib/*/site-packages")))
    stack.callback((masakari := Masakari(rig.cloud)).stop)
    options = ceph.witness_section(cluster).items()
    masakari.start(
        [
            *from_the_manual(),
            (CHECK, "delay", "1"),
            (CHECK, "witnesses", "rbd"),
            *(("ceph", name, str(value)) for name, value in options),
        ]
    )
    verify(0)
    kill_compute(rig)
    assert "is stopped: alive (running): by rbd, 2 of 2" in notify(masakari)
    holders["compute-1"].kill()
    assert "compute-1 goes on: lost (silent)" in notify(masakari)
    assert rig.evacuations(ids["compute-1"]) == [{"done": 1}] * 2
