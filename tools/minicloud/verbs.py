"""What each command does."""

from __future__ import annotations

import argparse
import dataclasses
import json
import secrets
import shlex
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

from tools.lab.daemons import check_port_free
from tools.lab.report import say
from tools.minicloud.admin import Admin
from tools.minicloud.backends import start_mariadb, start_rabbitmq
from tools.minicloud.cloud import Cloud, base_port, claim_state_dir
from tools.minicloud.compute import (
    boot_servers,
    configure_nova,
    create_nova_databases,
    spawn_compute,
    start_nova,
    wait_reporting,
)
from tools.minicloud.identity import start_keystone, start_placement
from tools.minicloud.places import (
    APT_PACKAGES,
    DATA,
    ETC,
    LOGS,
    PIDS,
    PORTS,
    STATE_FILE,
    VENV,
)
from tools.minicloud.processes import (
    kill,
    recorded,
    running,
    stop,
    wait_listening,
)
from tools.minicloud.report import Failure
from tools.minicloud.wsgi import spawn_wsgi


def do_up(args: argparse.Namespace) -> None:
    began = time.monotonic()
    for path in (VENV / "bin/nova-compute", *APT_PACKAGES.values()):
        if not path.exists():
            raise Failure(f"{path} is missing; run `minicloud install`")
    claim_state_dir()
    if any(map(running, recorded())):
        raise Failure("already running; run `minicloud down` first")
    hosts = [f"compute-{n}" for n in range(1, args.computes + 1)]
    cloud = Cloud(base_port(), secrets.token_hex(12), hosts)
    for name in PORTS:
        check_port_free(cloud.port(name), "MINICLOUD_PORT")
    for path in (ETC, DATA, LOGS, PIDS):
        shutil.rmtree(path, ignore_errors=True)
        path.mkdir(mode=0o700)
    STATE_FILE.write_text(json.dumps(dataclasses.asdict(cloud)))
    configure_nova(cloud, args)
    try:
        say("starting RabbitMQ and MariaDB")
        start_rabbitmq(cloud)
        start_mariadb(cloud)
        say("starting Keystone and Placement")
        spawn_wsgi("stubs", "stubs", cloud.port("stubs"))
        with ThreadPoolExecutor() as pool:
            for job in (
                pool.submit(create_nova_databases),
                pool.submit(start_keystone, cloud),
                pool.submit(start_placement, cloud),
            ):
                job.result()
        for name in ("stubs", "rabbitmq"):
            wait_listening(name, cloud.port(name))
        say(f"starting Nova with {len(hosts)} compute(s)")
        admin = start_nova(cloud)
        say(f"booting {args.servers} server(s) on {hosts[0]}")
        boot_servers(admin, hosts[0], args.servers)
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
