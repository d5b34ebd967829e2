"""What each command does."""

from __future__ import annotations

import argparse
import shlex
import time

from tools.lab.report import say
from tools.minicloud import showcase
from tools.minicloud.admin import Admin
from tools.minicloud.cloud import Cloud, claim_state_dir
from tools.minicloud.compute import (
    boot_servers,
    configure_host,
    configure_nova,
    spawn_compute,
    start_hosts,
    start_nova,
    wait_reporting,
)
from tools.minicloud.install import install_dashboard
from tools.minicloud.places import (
    LOGS,
    STATE_FILE,
)
from tools.minicloud.processes import (
    kill,
    recorded,
    running,
    stop,
)
from tools.minicloud.report import Failure
from tools.minicloud.startup import (
    new_cloud,
    start_backends,
    start_control_plane,
)


def do_up(args: argparse.Namespace) -> None:
    began = time.monotonic()
    count = args.computes or (showcase.HOSTS if args.dashboard else 3)
    if args.dashboard and count < showcase.HOSTS:
        raise Failure(f"--dashboard needs {showcase.HOSTS} computes or more")
    hosts = [f"{args.host_prefix}{n}" for n in range(1, count + 1)]
    cloud = new_cloud(hosts)
    if args.dashboard:
        install_dashboard()
    configure_nova(cloud, args, args.nova_option)
    for host in hosts:
        configure_host(host)
    try:
        start_backends(cloud)
        start_control_plane(cloud)
        stub = cloud.url("stubs", "/image")
        Admin(cloud).register("image", "glance", stub)
        say(f"starting Nova with {len(hosts)} compute(s)")
        admin = start_nova(cloud)
        start_hosts(admin, hosts)
        say(f"booting {args.servers} server(s) on {hosts[0]}")
        boot_servers(admin, hosts[0], args.servers)
        if args.dashboard:
            showcase.start(admin)
    except BaseException:
        stop(recorded())
        raise
    say(f"up in {time.monotonic() - began:.0f} s; logs are in {LOGS}")


def do_env(args: argparse.Namespace) -> None:
    values = Cloud.load().credentials("admin", "admin")
    values |= {"identity_api_version": 3, "interface": "public"}
    for name, value in values.items():
        print(f"export OS_{name.upper()}={shlex.quote(str(value))}")


def do_kill_compute(args: argparse.Namespace) -> None:
    Cloud.load().check_host(args.host)
    if not running(args.host):
        raise Failure(f"{args.host} is not running")
    kill(args.host)


def do_start_compute(args: argparse.Namespace) -> None:
    cloud = Cloud.load()
    cloud.check_host(args.host)
    if running(args.host):
        raise Failure(f"{args.host} is already running")
    admin = Admin(cloud)
    service = admin.services().get(args.host)
    if service is None:
        raise Failure(f"the service record of {args.host} was deleted")
    spawn_compute(args.host)
    wait_reporting(admin, {args.host: service["updated_at"]})


def do_boot(args: argparse.Namespace) -> None:
    cloud = Cloud.load()
    cloud.check_host(args.host)
    if not running(args.host):
        raise Failure(f"{args.host} is not running")
    print(*boot_servers(Admin(cloud), args.host, args.count), sep="\n")


def do_status(args: argparse.Namespace) -> None:
    for name in recorded():
        if process := running(name):
            size = sum(p.resident_mib() for p in process.family())
            print(f"{name:<16} pid {process.pid:<8} {size:>4} MiB")
        else:
            print(f"{name:<16} not running")
    admin = Admin(Cloud.load())
    print()
    for host, service in sorted(admin.services().items()):
        forced = " forced-down" if service["forced_down"] else ""
        print(f"{host:<16} {service['state']:<5} {service['status']}{forced}")
    print()
    servers = admin.servers()
    for server in sorted(servers, key=lambda s: (len(s["name"]), s["name"])):
        host = server.get("OS-EXT-SRV-ATTR:host") or "-"
        print(
            f"{server['name']:<16} {server['id']} {server['status']:<8} {host}"
        )


def do_down(args: argparse.Namespace) -> None:
    if STATE_FILE.exists():
        claim_state_dir()
        stop(recorded())
