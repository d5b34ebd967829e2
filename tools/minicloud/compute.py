"""Nova, its compute hosts and their servers."""

from __future__ import annotations

import argparse
import re
import shutil
from collections.abc import Mapping

from tools.minicloud.admin import Admin
from tools.minicloud.cloud import Cloud
from tools.minicloud.config import Config, authtoken, write_config
from tools.minicloud.places import DATA, ETC, FLAVOR, IMAGE_ID, LOOPBACK, VENV
from tools.minicloud.processes import (
    TIMEOUT,
    Command,
    run,
    spawn,
    wait_for,
    wait_listening,
)
from tools.minicloud.report import Failure
from tools.minicloud.wsgi import spawn_wsgi


def configure_nova(cloud: Cloud, args: argparse.Namespace) -> None:
    service = cloud.credentials("service", "service")
    shared: Config = {
        "DEFAULT": {
            "host": "controller",
            "my_ip": LOOPBACK,
            "use_stderr": True,
            "state_path": DATA,
            "transport_url": cloud.transport,
            "report_interval": args.report_interval,
            "service_down_time": args.service_down_time,
            # The variant whose node identity survives a restart.
            "compute_driver": "fake.FakeDriverWithoutFakeNodes",
        },
        "conductor": {"workers": 1},
        "scheduler": {"workers": 1},
        "quota": {"driver": "nova.quota.NoopQuotaDriver"},
        "vnc": {"enabled": False},
        "oslo_concurrency": {"lock_path": DATA / "locks"},
        "keystone_authtoken": authtoken(cloud),
        "neutron": service,
        "placement": service,
        "service_user": service | {"send_service_user_token": True},
    }
    databases: Config = {
        "api_database": {"connection": cloud.database("nova_api")},
        "database": {"connection": cloud.database("nova")},
    }
    write_config(ETC / "nova.conf", shared | databases, args.nova_option)
    shutil.copy(VENV / "etc/nova/api-paste.ini", ETC)
    for host in cloud.hosts:
        (DATA / host).mkdir()
        own = [
            ("DEFAULT", "host", host),
            ("DEFAULT", "state_path", str(DATA / host)),
            ("oslo_concurrency", "lock_path", str(DATA / host / "locks")),
        ]
        write_config(ETC / f"{host}.conf", shared, [*args.nova_option, *own])


def nova_command(binary: str, config: str = "nova") -> Command:
    return [VENV / "bin" / binary, "--config-file", ETC / f"{config}.conf"]


def nova_manage(*arguments: str) -> None:
    run("nova-manage", [*nova_command("nova-manage"), *arguments])


def create_nova_databases() -> None:
    nova_manage("api_db", "sync")
    nova_manage("cell_v2", "map_cell0")
    nova_manage("db", "sync")
    nova_manage("cell_v2", "create_cell", "--name", "cell1")


def spawn_compute(host: str) -> None:
    spawn(host, nova_command("nova-compute", host))


def has_inventory(admin: Admin, host: str) -> bool:
    reply = admin.placement(f"/resource_providers?name={host}")
    return any(
        admin.placement(f"/resource_providers/{provider['uuid']}/inventories")[
            "inventories"
        ]
        for provider in reply["resource_providers"]
    )


def start_nova(cloud: Cloud) -> Admin:
    for binary in ("nova-conductor", "nova-scheduler"):
        spawn(binary, nova_command(binary))
    spawn_wsgi("nova-api", "nova.wsgi.osapi_compute", cloud.port("nova-api"))
    wait_listening("nova-api", cloud.port("nova-api"))
    admin = Admin(cloud)

    def controller_ready() -> bool:
        services = admin.nova("GET", "/os-services")["services"]
        binaries = {service["binary"] for service in services}
        return binaries >= {"nova-conductor", "nova-scheduler"}

    wait_for("Nova", controller_ready, "nova-conductor", "nova-scheduler")
    for host in cloud.hosts:
        spawn_compute(host)
    pending = list(cloud.hosts)

    def computes_ready() -> bool:
        while pending and has_inventory(admin, pending[0]):
            del pending[0]
        return not pending

    wait_for(
        "the computes to report to Placement",
        computes_ready,
        *cloud.hosts,
        timeout=TIMEOUT + 10 * len(cloud.hosts),
        interval=0.5,
    )
    nova_manage("cell_v2", "discover_hosts")
    wait_reporting(admin, dict.fromkeys(cloud.hosts))
    flavor = {"id": FLAVOR, "name": FLAVOR, "vcpus": 1, "ram": 64, "disk": 1}
    admin.nova("POST", "/flavors", {"flavor": flavor})
    return admin


def wait_reporting(admin: Admin, stale: Mapping[str, str | None]) -> None:
    """Wait until each host's heartbeat differs from its stale one."""

    def reporting() -> bool:
        services = admin.services()
        return all(
            services[host]["updated_at"] not in (None, stamp)
            for host, stamp in stale.items()
        )

    wait_for("a service heartbeat", reporting, *stale, interval=0.5)


def boot_servers(
    admin: Admin, host: str, count: int, group: str = "", **fields: object
) -> list[str]:
    """Boot servers on a host, wait until ACTIVE, and return their ids."""
    numbers = [
        int(match[1])
        for server in admin.servers()
        if (match := re.fullmatch(r"vm-(\d+)", server["name"]))
    ]
    first = max(numbers, default=0) + 1
    ids = []
    for number in range(first, first + count):
        server = {
            "name": f"vm-{number}",
            "imageRef": IMAGE_ID,
            "flavorRef": FLAVOR,
            "networks": "none",
            "host": host,
            **fields,
        }
        hints = {"os:scheduler_hints": {"group": group}} if group else {}
        reply = admin.nova("POST", "/servers", {"server": server, **hints})
        ids.append(reply["server"]["id"])
    daemons = ("nova-scheduler", "nova-conductor", host)

    def active() -> bool:
        servers = [s for s in admin.servers() if s["id"] in ids]
        for server in servers:
            if server["status"] == "ERROR":
                fault = server.get("fault", {}).get("message")
                raise Failure(f"{server['name']} failed: {fault}", *daemons)
        return sum(s["status"] == "ACTIVE" for s in servers) == count

    wait_for(
        "the servers to be ACTIVE",
        active,
        *daemons,
        timeout=TIMEOUT + 2 * count,
        interval=1,
    )
    return ids
