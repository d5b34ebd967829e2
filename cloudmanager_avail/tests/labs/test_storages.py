"""The main job on kernel NFS mounts, from the lab's start to its end."""

import shlex
import subprocess
from pathlib import Path

import pytest

from cloudmanager_avail.tests.labs.storages_rig import Rig
from tools.minihost import product
from tools.minihost.site import Site

STORES = """
import sys
from cloudmanager_avail.agent import stores
for folder in sys.argv[1:]:
    print(stores.store([stores.Disk(folder)], stores.Nova()))
"""


@pytest.fixture
def minihost(tmp_path):
    lab = ("-m", "tools.minihost", "--dir", tmp_path)
    return lambda *words: subprocess.run(
        product.python(*lab, *words), check=True
    )


@pytest.mark.slow
def test_two_kernels_give_one_name_to_a_folder_that_they_share(
    minihost, tmp_path, stack
):
    kinds = "nfs3", "nfs4", "cephfs"
    minihost("up", "--storage", *kinds)
    stack.callback(minihost, "down")
    site = Site.load(tmp_path)
    folders = [site.path(each) for each in kinds]
    line = shlex.join(product.python("-c", STORES, *folders, "/run"))
    one, other = (site.host(x).run(line).splitlines() for x in ("c1", "c2"))
    print(one)
    assert one == other
    assert [":/" in each for each in one] == [True, True, True, False]
    assert (len(set(one)), one[-1]) == (4, "local")


@pytest.mark.slow
def test_a_live_host_is_spared_and_a_dead_one_is_lost(
    minihost, tmp_path, stack
):
    minihost("up", "--storage", "nfs3", "nfs4")
    stack.callback(minihost, "down")
    site = Site.load(tmp_path)
    mounts = site.host("c1").run("cat /proc/mounts")
    assert "vers=3," in mounts
    assert "vers=4.2," in mounts
    rig = Rig(site)
    rig.start_probes()
    rig.settle()
    (probe,) = rig.probes

    probe.ask("watch", "main", site.computes)
    probe.ask("down", "main", ["c1"])
    found = probe.wait_for_verdicts("alive running")
    assert [[words for _, words in seen] for seen in found.values()] == [
        ["pending", "alive running"]
    ] * 2

    minihost("power", "c1", "off")
    assert len(probe.wait_for_verdicts("lost stale")) == 2

    guests = [site.daemons.running(name) for name in ("nfs", "c2", "ctl1")]
    stack.close()
    assert not any(guest.alive() for guest in guests)
    assert not Path("/run/netns", site.network.namespace).exists()
