"""Configuring Nova's libvirt driver for each kind of host."""

from __future__ import annotations

import argparse

from tools.minicloud.compute import configure_nova, host_config
from tools.minicloud.config import Option, write_config
from tools.minicloud.places import DATA, REGION, VENV
from tools.minicompute import ceph, fence
from tools.minicompute.lab import Lab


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


def configure(lab: Lab, args: argparse.Namespace) -> None:
    configure_nova(lab.cloud, args, _options(lab))
    for host in lab.hosts.values():
        host.create()
        if host.kind == "shared":
            (DATA / "shared").mkdir(exist_ok=True)
            host.instances.symlink_to(DATA / "shared")
        else:
            host.instances.mkdir()
        config = host_config(host.name)
        config["libvirt"] = {
            "virt_type": "qemu",
            "cpu_mode": "none",
            "connection_uri": host.uri,
            "images_type": "rbd" if host.kind == "rbd" else "flat",
            "images_rbd_pool": "vms",
            "images_rbd_ceph_conf": lab.ceph.conf,
            "rbd_user": ceph.USER,
            "rbd_secret_uuid": ceph.SECRET,
        }
        write_config(host.config, config)
    fence.write_agent(lab)
