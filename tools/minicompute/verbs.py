"""What each command does."""

from __future__ import annotations

import argparse
import os
import time

from tools.lab import namespaces
from tools.lab.report import Failure, say
from tools.minicloud import compute, startup
from tools.minicloud import verbs as base
from tools.minicloud.admin import Admin
from tools.minicloud.places import LOGS, MORE_PORTS, PORTS, STATE_DIR
from tools.minicloud.verbs import do_env as do_env
from tools.minicloud.verbs import do_status as do_status
from tools.minicompute import (
    ceph,
    cinder,
    glance,
    guest,
    install,
    neutron,
    nova,
)
from tools.minicompute.host import DOMAIN, KINDS
from tools.minicompute.lab import ANSWERING_IMAGE, Lab


def do_install(args: argparse.Namespace) -> None:
    install.install()
    if args.neutron:
        install.install_neutron()


def do_up(args: argparse.Namespace) -> None:
    began = time.monotonic()
    hosts = [
        f"{kind}-{number + 1}"
        for kind in KINDS
        for number in range(getattr(args, kind))
    ]
    if not hosts:
        raise Failure("it needs at least one host")
    if os.getuid():
        raise Failure("it needs root, to give each host its namespaces")
    install.check_installed(args.neutron)
    startup.new_cloud(hosts, PORTS + MORE_PORTS)
    try:
        start(Lab(STATE_DIR), args)
    except BaseException:
        do_down(args)
        raise
    say(f"up in {time.monotonic() - began:.0f} s; logs are in {LOGS}")


def start(lab: Lab, args: argparse.Namespace) -> None:
    cloud = lab.cloud
    nova.configure(lab, args)
    for number, host in enumerate(lab.hosts.values(), 1):
        if args.addresses or args.neutron:
            namespaces.add_client(host.network, number)
    glance.configure(lab)
    cinder.configure(lab)
    databases = {
        "glance": glance.create_database,
        "cinder": cinder.create_database,
    }
    if args.neutron:
        neutron.configure(lab)
        databases["neutron"] = neutron.create_database

    def control_plane() -> None:
        startup.start_backends(cloud, *databases)
        startup.together(
            lambda: startup.start_control_plane(cloud), *databases.values()
        )

    startup.together(control_plane, lambda: ceph.start(lab))
    admin = Admin(cloud)
    admin.register("image", "glance", cloud.url("glance"))
    admin.register("block-storage", "cinder", cloud.url("cinder", "/v3"))
    if args.neutron:
        neutron.register(admin)

    def computes() -> None:
        compute.start_nova(cloud)
        startup.together(*(host.power_on for host in lab.hosts.values()))
        compute.enrol_hosts(admin, cloud.hosts, DOMAIN)

    say(f"starting Glance, Cinder, and Nova on {', '.join(cloud.hosts)}")
    jobs = [computes, lambda: glance.start(admin), lambda: cinder.start(admin)]
    if args.neutron:
        say("starting Neutron and OVN")
        jobs.append(lambda: neutron.start(lab))
    startup.together(*jobs)
    if args.neutron:
        guest.upload(admin, guest.answering_image(), id=ANSWERING_IMAGE)


def do_down(args: argparse.Namespace) -> None:
    for path in STATE_DIR.glob("data/*/network"):
        namespaces.remove(path)
    base.do_down(args)
    nova.unmount()
    ceph.stop(STATE_DIR)
