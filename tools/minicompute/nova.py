"""Configuring Nova's libvirt driver for each kind of host."""

from __future__ import annotations

import argparse
import dataclasses
import subprocess

from tools.minicloud.compute import configure_nova, host_config
from tools.minicloud.config import Option, write_config
from tools.minicloud.places import DATA, REGION, VENV
from tools.minicompute import ceph, fence
from tools.minicompute.lab import Lab

SHARED = DATA / "shared"
# os-vif's helper, which here gives each tap an owner. Some kernels let no
# unprivileged libvirtd open a tap without one.
_PLUG = """
import os
from oslo_privsep.daemon import helper_main
from pyroute2 import AsyncIPRoute
link = AsyncIPRoute.link
async def link_with_owner(*arguments, **fields):
    if fields.get("kind") == "tuntap":
        fields["uid"] = os.getuid()
    return await link(*arguments, **fields)
AsyncIPRoute.link = link_with_owner
helper_main()
"""


def _options(lab: Lab) -> list[Option]:
    cinder = lab.cloud.credentials("service", "service") | {
        "os_region_name": REGION,
        "catalog_info": "block-storage::publicURL",
    }
    return [
        ("DEFAULT", "compute_driver", "libvirt.LibvirtDriver"),
        # The disks are thin, and the guests write a few MiB.
        ("DEFAULT", "initial_disk_allocation_ratio", "100"),
        # The guest never answers the power button.
        ("DEFAULT", "shutdown_timeout", "3"),
        # It is root already, and needs neither sudo nor rootwrap.
        ("nova_sys_admin", "helper_command", f"{VENV}/bin/privsep-helper"),
        *(("cinder", name, str(value)) for name, value in cinder.items()),
    ]


def unmount() -> None:
    if SHARED.is_mount():
        subprocess.run(["umount", "--lazy", str(SHARED)], check=True)


def configure(lab: Lab, args: argparse.Namespace) -> None:
    configure_nova(lab.cloud, args, _options(lab))
    SHARED.mkdir()
    # It stands in for NFS, so its source is named as an export is.
    mount = ["mount", "-t", "tmpfs", "storage.test:/nova", str(SHARED)]
    subprocess.run(mount, check=True)
    for host in lab.hosts.values():
        host.create(args.libvirtd_conf)
        if host.kind == "shared":
            host.instances.symlink_to(SHARED)
        else:
            host.instances.mkdir()
        config = host_config(host.name)
        if host.kind == "local":
            host.local_path.mkdir(exist_ok=True)
            config["DEFAULT"]["instances_path"] = host.local_path
        config["libvirt"] = {
            "virt_type": "qemu",
            "cpu_mode": "none",
            "connection_uri": host.uri,
            "live_migration_uri": dataclasses.replace(host, name="%s").uri,
            "images_type": "rbd" if host.kind == "rbd" else "flat",
            "images_rbd_pool": "vms",
            "images_rbd_ceph_conf": lab.ceph.conf,
            "rbd_user": ceph.USER,
            "rbd_secret_uuid": ceph.SECRET,
        }
        if args.neutron:
            script = host.directory / "plug.py"
            script.write_text(_PLUG)
            plug = f"{VENV}/bin/python {script}"
            config["os_vif_ovs"] = {"ovsdb_connection": host.switch.url}
            config["vif_plug_ovs_privileged"] = {"helper_command": plug}
        write_config(host.config, config)
    fence.write_agent(lab)
