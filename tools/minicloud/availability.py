"""cloudmanager-avail itself: agents, a controller and the API."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tools.minicloud.admin import Admin
from tools.minicloud.config import Config, authtoken, write_config
from tools.minicloud.places import DASHBOARD_VENV, DATA, ETC
from tools.minicloud.processes import Command, run, spawn, wait_listening

CONFIG = ETC / "availability.conf"
API, CONTROLLER = "availability-api", "availability-controller"
_HOME = DATA / "availability"
JOURNAL = _HOME / "journal.sqlite"
# Nova's fake driver has no guests, so libvirt's test driver does.
_DOMAIN = (
    "<domain type='test'><name>{0}</name><uuid>{0}</uuid>"
    "<memory>65536</memory><os><type>hvm</type></os></domain>"
)


def _command(program: str) -> Command:
    path = DASHBOARD_VENV / f"bin/cloudmanager-avail{program}"
    return [path, f"--config-file={CONFIG}"]


def operators_rule(project: str) -> str:
    return f'"availability:operators": "project_id:{project}"'


def configure(admin: Admin, operators_project: str) -> None:
    cloud, storage = admin.cloud, _HOME / "storage"
    storage.mkdir(parents=True)
    rules = _HOME / "policy.yaml"
    rules.write_text(operators_rule(operators_project))
    config: Config = {
        "DEFAULT": {"state_path": _HOME, "host": "controller"},
        "extra_availability_check": {
            "enabled": True,
            "delay": 2,
            "max_down_hosts": 1,
            "patrol_interval": 2,
        },
        "node_tracker": {"loop_time": 2},
        "journal": {"lease_time": 10},
        # The agents' domains do not follow Nova's fake driver.
        "host_tasks": {"shared_disk_hosts": "*", "verify_timeout": 0},
        "metrics": {"enabled": False},
        "agent": {"interval": 1},
        "storage:nfs1": {"compute_path": storage, "controller_path": storage},
        "power:bmc": {
            "agent": "fence_dummy",
            "parameters": f"status_file:{_HOME}/power-{{host}}",
        },
        "nova": cloud.credentials("service", "service"),
        "keystone_authtoken": authtoken(cloud),
        "availability_api": {"port": cloud.port("availability")},
        "oslo_policy": {"policy_file": rules},
    }
    write_config(CONFIG, config)
    for host in cloud.hosts:
        (_HOME / f"power-{host}").write_text("on")
    run(CONTROLLER, [*_command(""), "storage", "init", "nfs1"])
    admin.register("availability", "availability", cloud.url("availability"))


def start(admin: Admin) -> None:
    start_agents(admin, admin.cloud.hosts)
    spawn(CONTROLLER, _command("-controller"))
    start_api(admin)


def start_agents(admin: Admin, hosts: Sequence[str]) -> None:
    """An agent reports the servers that its host has at this moment."""
    servers = admin.servers()
    for host in hosts:
        ids = [s["id"] for s in servers if s["OS-EXT-SRV-ATTR:host"] == host]
        node, own = _HOME / f"{host}.xml", ETC / f"agent-{host}.conf"
        node.write_text(f"<node>{''.join(map(_DOMAIN.format, ids))}</node>")
        uri = f"test://{node}"
        write_config(
            own, {"DEFAULT": {"host": host}, "agent": {"connection_uri": uri}}
        )
        spawn(f"agent-{host}", [*_command("-agent"), f"--config-file={own}"])


def start_api(admin: Admin) -> None:
    spawn(API, _command("-api"))
    wait_listening(API, admin.cloud.port("availability"))


def ask(admin: Admin, name: str) -> Any:
    url = admin.cloud.url("availability", f"/v1/{name}")
    return admin.call(API, "GET", url)[name]
