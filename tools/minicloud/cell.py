"""A second cell, made on demand, whose database can fail by itself."""

from __future__ import annotations

import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

from tools.minicloud import backends, compute, processes
from tools.minicloud.admin import Admin
from tools.minicloud.cloud import Cloud
from tools.minicloud.config import read_config, write_config
from tools.minicloud.places import DATA, ETC

#: The cell, its configuration file and its virtual host in RabbitMQ.
NAME = "far"
DATABASE = "far-mariadb"
CONDUCTOR = "far-conductor"


def exists() -> bool:
    return (ETC / f"{NAME}.conf").exists()


def hosts() -> list[str]:
    return sorted(path.stem for path in ETC.glob(f"{NAME}-*.conf"))


def add_host(admin: Admin) -> str:
    """Start one more compute host, and first the cell if need be."""
    if not exists():
        create(admin.cloud)
    host = f"{NAME}-{len(hosts()) + 1}"
    compute.configure_host(host, NAME)
    compute.start_hosts(admin, [host])
    return host


def create(cloud: Cloud) -> None:
    transport = cloud.transport + NAME
    database = cloud.backend_url("mysql+pymysql", DATABASE, "nova")
    own = [
        ("DEFAULT", "host", f"{NAME}-controller"),
        ("DEFAULT", "transport_url", transport),
        ("database", "connection", database),
    ]
    write_config(ETC / f"{NAME}.conf", read_config(ETC / "nova.conf"), own)

    def make_database() -> None:
        backends.start_mariadb(cloud, DATABASE, ["nova"])
        compute.nova_manage("db", "sync", "--local_cell", config=NAME)

    def make_bus() -> None:
        backends.rabbitmqctl(cloud, "add_vhost", NAME)
        rights = ("openstack", ".*", ".*", ".*")
        backends.rabbitmqctl(cloud, "set_permissions", "-p", NAME, *rights)

    with ThreadPoolExecutor() as pool:
        for job in (pool.submit(make_database), pool.submit(make_bus)):
            job.result()
    compute.nova_manage("cell_v2", "create_cell", "--name", NAME, config=NAME)
    processes.spawn(CONDUCTOR, compute.nova_command("nova-conductor", NAME))
    compute.reload_cells(cloud)


def stop_database() -> None:
    """Shut it down cleanly: a kill would lose the last second's commits."""
    processes.send(DATABASE, signal.SIGTERM)
    processes.send(DATABASE, signal.SIGCONT)
    processes.wait_for(
        f"{DATABASE} to exit", lambda: not processes.running(DATABASE)
    )


def freeze_database() -> None:
    processes.send(DATABASE, signal.SIGSTOP)


def start_database(cloud: Cloud) -> None:
    """Bring it back, whether it was stopped or frozen."""
    if processes.running(DATABASE):
        processes.send(DATABASE, signal.SIGCONT)
    else:
        backends.spawn_mariadb(cloud, DATABASE)


def remove(admin: Admin) -> None:
    """Take the cell away. Its servers must have been deleted."""
    cloud, gone = admin.cloud, hosts()
    processes.stop([DATABASE, CONDUCTOR, *gone])
    for host in gone:
        found = admin.placement(f"/resource_providers?name={host}")
        for provider in found["resource_providers"]:
            url = cloud.url("placement", "/resource_providers/")
            admin.call("placement", "DELETE", url + provider["uuid"])
    cell = f"(SELECT id FROM cell_mappings WHERE name = '{NAME}')"
    backends.execute_sql(
        cloud,
        "USE nova_api;"
        f"DELETE FROM instance_mappings WHERE cell_id = {cell};"
        f"DELETE FROM host_mappings WHERE cell_id = {cell};"
        f"DELETE FROM cell_mappings WHERE name = '{NAME}';",
    )
    compute.reload_cells(cloud)
    backends.rabbitmqctl(cloud, "delete_vhost", NAME)
    for name in (DATABASE, *gone):
        shutil.rmtree(DATA / name)
    for name in (NAME, *gone):
        (ETC / f"{name}.conf").unlink()
