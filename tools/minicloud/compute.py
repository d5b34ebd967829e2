"""Nova, its compute hosts and their servers."""

from __future__ import annotations

import argparse
import re
import shutil
from collections.abc import Mapping, Sequence

from tools.minicloud import disks
from tools.minicloud.admin import Admin
from tools.minicloud.cloud import Cloud
from tools.minicloud.config import (
    Config,
    Option,
    authtoken,
    read_config,
    write_config,
)
from tools.minicloud.places import (
    DATA,
    ETC,
    FLAVOR,
    HERE,
    IMAGE_ID,
    LOOPBACK,
    VENV,
)
from tools.minicloud.processes import (
    TIMEOUT,
    Command,
    run,
    spawn,
    stop,
    wait_for,
    wait_listening,
)
from tools.minicloud.report import Failure
from tools.minicloud.wsgi import spawn_wsgi

# Nova looks for a virt driver only inside its own package.
NOVA_COMPUTE = f"""
from nova.cmd.compute import main
import nova.virt
nova.virt.__path__.append({str(HERE / "virt")!r})
main()
"""


def configure_nova(
    cloud: Cloud, args: argparse.Namespace, options: Sequence[Option]
) -> None:
    service = cloud.credentials("service", "service")
    config: Config = {
        "DEFAULT": {
            "host": "controller",
            "my_ip": LOOPBACK,
            "use_stderr": True,
            "state_path": DATA,
            "transport_url": cloud.transport,
            "report_interval": args.report_interval,
            "service_down_time": args.service_down_time,
            "compute_driver": "folders.Driver",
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
        "api_database": {"connection": cloud.database("nova_api")},
        "database": {"connection": cloud.database("nova")},
    }
    write_config(ETC / "nova.conf", config, options)
    shutil.copy(VENV / "etc/nova/api-paste.ini", ETC)


def host_config(host: str, cell: str = "nova") -> Config:
    """Return a host's copy of its cell's options, without the databases."""
    config = read_config(ETC / f"{cell}.conf")
    del config["api_database"], config["database"]
    config["DEFAULT"] |= {"host": host, "state_path": DATA / host}
    config["oslo_concurrency"]["lock_path"] = DATA / host / "locks"
    return config


def configure_host(host: str, cell: str = "nova") -> None:
    (DATA / host).mkdir()
    disks.mount(host)
    disks.clear_driver_calls(host)
    write_config(ETC / f"{host}.conf", host_config(host, cell))


def nova_command(binary: str, config: str = "nova") -> Command:
    return [VENV / "bin" / binary, "--config-file", ETC / f"{config}.conf"]


def nova_manage(*arguments: str, config: str = "nova") -> None:
    run("nova-manage", [*nova_command("nova-manage", config), *arguments])


def create_nova_databases() -> None:
    nova_manage("api_db", "sync")
    nova_manage("cell_v2", "map_cell0")
    nova_manage("db", "sync")
    nova_manage("cell_v2", "create_cell", "--name", "cell1")


def spawn_compute(host: str) -> None:
    python, config = VENV / "bin/python", ETC / f"{host}.conf"
    spawn(host, [python, "-c", NOVA_COMPUTE, "--config-file", config])


def has_inventory(admin: Admin, host: str) -> bool:
    reply = admin.placement(f"/resource_providers?name={host}")
    return any(
        admin.placement(f"/resource_providers/{provider['uuid']}/inventories")[
            "inventories"
        ]
        for provider in reply["resource_providers"]
    )


def start_api_and_scheduler(cloud: Cloud) -> None:
    spawn("nova-scheduler", nova_command("nova-scheduler"))
    spawn_wsgi("nova-api", "nova.wsgi.osapi_compute", cloud.port("nova-api"))
    wait_listening("nova-api", cloud.port("nova-api"))


def reload_cells(cloud: Cloud) -> None:
    """Restart the services that read the list of cells only once."""
    stop(["nova-scheduler", "nova-api"])
    start_api_and_scheduler(cloud)


def start_nova(cloud: Cloud) -> Admin:
    spawn("nova-conductor", nova_command("nova-conductor"))
    start_api_and_scheduler(cloud)
    admin = Admin(cloud)

    def controller_ready() -> bool:
        services = admin.nova("GET", "/os-services")["services"]
        binaries = {service["binary"] for service in services}
        return binaries >= {"nova-conductor", "nova-scheduler"}

    wait_for("Nova", controller_ready, "nova-conductor", "nova-scheduler")
    flavor = {"id": FLAVOR, "name": FLAVOR, "vcpus": 1, "ram": 64, "disk": 1}
    admin.nova("POST", "/flavors", {"flavor": flavor})
    return admin


def start_hosts(admin: Admin, hosts: Sequence[str]) -> None:
    """Start new compute hosts, and wait until they can take servers."""
    for host in hosts:
        spawn_compute(host)
    enrol_hosts(admin, hosts)


def enrol_hosts(admin: Admin, hosts: Sequence[str], domain: str = "") -> None:
    """Wait for new hosts' first reports, and map them to their cell.

    A hypervisor's name is its host's, followed by `domain`.
    """
    pending = list(hosts)

    def computes_ready() -> bool:
        while pending and has_inventory(admin, pending[0] + domain):
            del pending[0]
        return not pending

    wait_for(
        "the computes to report to Placement",
        computes_ready,
        *hosts,
        timeout=TIMEOUT + 10 * len(hosts),
        interval=0.5,
    )
    nova_manage("cell_v2", "discover_hosts")
    wait_reporting(admin, dict.fromkeys(hosts))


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
