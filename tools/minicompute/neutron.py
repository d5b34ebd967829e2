"""Neutron with ML2 and OVN, and one flat network."""

from __future__ import annotations

import ipaddress

from tools.lab import namespaces
from tools.minicloud.admin import Admin
from tools.minicloud.config import Config, authtoken, write_config
from tools.minicloud.places import DATA, ETC, NEUTRON_VENV
from tools.minicloud.processes import run, wait_for, wait_listening
from tools.minicloud.wsgi import spawn_wsgi
from tools.minicompute import ovn
from tools.minicompute.lab import Lab

CONFIG = ETC / "neutron.conf"
_HOME = DATA / "neutron"


def configure(lab: Lab) -> None:
    """The hosts must have their namespaces by now."""
    cloud = lab.cloud
    config: Config = {
        "DEFAULT": {
            "host": "controller",
            "use_stderr": True,
            "state_path": _HOME,
            "transport_url": cloud.transport,
            "api_paste_config": NEUTRON_VENV / "etc/neutron/api-paste.ini",
            "core_plugin": "ml2",
            # No agent uses the bus.
            "rpc_workers": 0,
            "dhcp_agent_notification": False,
        },
        "database": {"connection": cloud.database("neutron")},
        "keystone_authtoken": authtoken(cloud),
        "oslo_concurrency": {"lock_path": DATA / "locks"},
        "nova": cloud.credentials("service", "service"),
        "ml2": {
            "mechanism_drivers": "ovn",
            "type_drivers": "flat",
            "project_network_types": "flat",
            "extension_drivers": "port_security",
        },
        "ovn": {
            "ovn_nb_connection": ovn.central(lab.daemons, "nb").url,
            "ovn_sb_connection": ovn.central(lab.daemons, "sb").url,
            # A libvirtd that is not root cannot make a tap itself.
            "ovs_create_tap": True,
        },
    }
    _HOME.mkdir()
    write_config(CONFIG, config)
    hosts = lab.hosts.values()
    namespaces.add_bridge(ovn.GATEWAY, [host.network for host in hosts])
    for number, host in enumerate(hosts, 1):
        address = namespaces.address(number)
        ovn.create_switch(lab.daemons, host.switch, host.name, address)


def create_database() -> None:
    manage = NEUTRON_VENV / "bin/neutron-db-manage"
    run("neutron", [manage, "--config-file", CONFIG, "upgrade", "heads"])


def register(admin: Admin) -> None:
    """Take the stub's place in the catalog, before Nova reads that."""
    [stub] = admin.keystone("GET", "/services?type=network")["services"]
    admin.keystone("DELETE", f"/services/{stub['id']}")
    admin.register("network", "neutron", admin.cloud.url("neutron"))


def start(lab: Lab) -> None:
    admin, port = lab.admin, lab.cloud.port("neutron")
    ovn.start_central(lab.daemons)
    env = {
        "OS_NEUTRON_CONFIG_FILES": str(CONFIG),
        # Outside uWSGI, this is how it learns the number of its workers.
        "ASGI_WORKERS": "1",
        # They elect the first by a file, which must not outlive the lab.
        "TMPDIR": str(_HOME),
    }
    spawn_wsgi("neutron", "neutron.wsgi.api", port, venv=NEUTRON_VENV, env=env)
    wait_listening("neutron", port)
    _create_network(admin)

    def agents_alive() -> bool:
        agents = admin.neutron("GET", "/agents")["agents"]
        return {a["host"] for a in agents if a["alive"]} == set(lab.hosts)

    wait_for("each host's OVN controller", agents_alive, "neutron", interval=2)


def _create_network(admin: Admin) -> None:
    def create(kind: str, fields: dict[str, object]) -> str:
        path = f"/{kind.replace('_', '-')}s"
        return str(admin.neutron("POST", path, {kind: fields})[kind]["id"])

    network: dict[str, object] = {
        "name": ovn.PHYSICAL_NETWORK,
        "provider:network_type": "flat",
        "provider:physical_network": ovn.PHYSICAL_NETWORK,
    }
    gateway = ipaddress.ip_interface(ovn.GATEWAY)
    subnet = {
        "network_id": create("network", network),
        "ip_version": 4,
        "cidr": str(gateway.network),
        "gateway_ip": str(gateway.ip),
        "enable_dhcp": False,
    }
    create("subnet", subnet)
    [default] = admin.neutron("GET", "/security-groups")["security_groups"]
    ping = {"direction": "ingress", "protocol": "icmp"}
    create("security_group_rule", {"security_group_id": default["id"], **ping})
