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
from tools.minicompute import ceph, cinder, glance, install, nova
from tools.minicompute.host import DOMAIN, KINDS
from tools.minicompute.lab import Lab


def do_install(args: argparse.Namespace) -> None:
    install.install()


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
    install.check_installed()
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
        if args.addresses:
            namespaces.add_client(host.network, number)
    glance.configure(lab)
    cinder.configure(lab)

    def control_plane() -> None:
        startup.start_backends(cloud, "glance", "cinder")
        startup.together(
            lambda: startup.start_control_plane(cloud),
            glance.create_database,
            cinder.create_database,
        )

    startup.together(control_plane, lambda: ceph.start(lab))
    admin = Admin(cloud)
    admin.register("image", "glance", cloud.url("glance"))
    admin.register("block-storage", "cinder", cloud.url("cinder", "/v3"))

    def computes() -> None:
        compute.start_nova(cloud)
        startup.together(*(host.power_on for host in lab.hosts.values()))
        compute.enrol_hosts(admin, cloud.hosts, DOMAIN)

    say(f"starting Glance, Cinder, and Nova on {', '.join(cloud.hosts)}")
    startup.together(
        computes, lambda: glance.start(admin), lambda: cinder.start(admin)
    )


def do_down(args: argparse.Namespace) -> None:
    for path in STATE_DIR.glob("data/*/network"):
        namespaces.remove(path)
    base.do_down(args)
    ceph.stop(STATE_DIR)
