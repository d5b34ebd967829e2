"""The lab's Ceph, with the pools and the key that OpenStack uses."""

from __future__ import annotations

from pathlib import Path

from tools.miniceph.cluster import Cluster
from tools.minicompute.lab import CEPH, Lab

POOLS = ("images", "volumes", "vms")
USER = "openstack"
#: The profile lets a guest's new QEMU break the lock of its dead one.
CAPABILITIES = {
    "mon": "profile rbd",
    "osd": ", ".join(f"profile rbd pool={pool}" for pool in POOLS),
}
#: What each libvirtd calls that user's key.
SECRET = "6d696e69-636f-4d70-8400-000000000002"


def start(lab: Lab) -> None:
    lab.ceph.up(*POOLS)
    keyring = lab.ceph.add_key(f"client.{USER}", **CAPABILITIES)
    key = keyring.read_text().partition("key = ")[2].split()[0]
    for host in lab.hosts.values():
        host.add_ceph_secret(SECRET, key)


def stop(directory: Path) -> None:
    if (directory / CEPH / "miniceph.json").exists():
        Cluster.load(directory / CEPH).down()
