"""Installing what this lab needs beyond minicloud's software."""

from __future__ import annotations

from pathlib import Path

from tools.lab.report import Failure, say
from tools.miniceph import bindings, release
from tools.minicloud import install as base
from tools.minicloud import places
from tools.minicloud.cloud import claim_state_dir
from tools.minicompute import ovn
from tools.minicompute.host import DRIVERS

_LIB = DRIVERS.parents[1]
APT_PACKAGES = places.APT_PACKAGES | {
    "binutils": Path("/usr/bin/as"),
    "ceph-common": Path("/usr/bin/rbd"),
    "ceph-mgr": Path("/usr/bin/ceph-mgr"),
    "ceph-mon": Path("/usr/bin/ceph-mon"),
    "ceph-osd": Path("/usr/bin/ceph-osd"),
    "gcc": Path("/usr/bin/gcc"),
    "libvirt-daemon": Path("/usr/sbin/libvirtd"),
    "libvirt-daemon-driver-qemu": DRIVERS / "libvirt_driver_qemu.so",
    "libvirt-dev": Path("/usr/include/libvirt/libvirt.h"),
    "pkg-config": Path("/usr/bin/pkg-config"),
    "qemu-block-extra": _LIB / "qemu/block-rbd.so",
    "qemu-system-x86": Path("/usr/bin/qemu-system-x86_64"),
    "qemu-utils": Path("/usr/bin/qemu-img"),
}
PIP_PACKAGES = (*base.PIP_PACKAGES, "glance", "cinder", "libvirt-python")
# Neutron imports eventlet, but does not require it.
NEUTRON_PACKAGES = ("neutron", "eventlet", "PyMySQL")


def install() -> None:
    claim_state_dir()
    base.install_debian(APT_PACKAGES)
    say(f"installing OpenStack in {places.VENV}")
    pins = Path(__file__).with_name("constraints.txt")
    base.install_venv(places.VENV, pins, *PIP_PACKAGES)
    [site_packages] = places.VENV.glob("lib/python3*/site-packages")
    bindings.link(site_packages)
    release.install()


def install_neutron() -> None:
    base.install_debian(ovn.APT_PACKAGES)
    say(f"installing Neutron in {places.NEUTRON_VENV}")
    pins = Path(__file__).with_name("constraints-neutron.txt")
    base.install_venv(places.NEUTRON_VENV, pins, *NEUTRON_PACKAGES)


def check_installed(neutron: bool) -> None:
    paths = [places.VENV / "bin/cinder-volume", *APT_PACKAGES.values()]
    remedy = "minicompute install"
    if neutron:
        paths.append(places.NEUTRON_VENV / "bin/neutron-db-manage")
        paths += ovn.APT_PACKAGES.values()
        remedy += " --neutron"
    for path in paths:
        if not path.exists():
            raise Failure(f"{path} is missing; run `{remedy}`")
