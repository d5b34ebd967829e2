"""A real standalone Ironic, whose nodes are on the Redfish emulator."""

import contextlib
import sqlite3
import subprocess

import bcrypt
import requests

from cloudmanager_avail.tests.helpers import (
    Daemon,
    free_port,
    wait_until,
    write_config,
)
from cloudmanager_avail.tests.integration import bmc
from tools.minicloud.places import IRONIC_VENV

PASSWORD = "ironic-pw"
_SYNCED = "Completed power state sync operation"


class Ironic:
    def __init__(self, directory, stack, *layers):
        directory.mkdir()
        self._directory, self._stack = directory, stack
        self._database = directory / "ironic.sqlite"
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.section = {
            "driver": "ironic",
            "address": self.url,
            "plug": "{short_host}",
            "username": "admin",
            "password": PASSWORD,
        }
        self.http = requests.Session()
        self.http.auth = "admin", PASSWORD
        self.http.headers["X-OpenStack-Ironic-API-Version"] = "1.80"
        digest = bcrypt.hashpw(PASSWORD.encode(), bcrypt.gensalt(4)).decode()
        (directory / "users").write_text(f"admin:{digest}\n")
        usual = {
            "DEFAULT": {
                "debug": True,
                "host": "conductor",
                "my_ip": "127.0.0.1",
                "state_path": directory,
                "tempdir": directory,
                "auth_strategy": "http_basic",
                "http_basic_auth_user_file": directory / "users",
                "rpc_transport": "none",
                "enabled_hardware_types": "redfish, fake-hardware",
                "enabled_boot_interfaces": "redfish-virtual-media, fake",
                "enabled_deploy_interfaces": "ramdisk, fake",
                "enabled_management_interfaces": "redfish, fake",
                "enabled_power_interfaces": "redfish, fake",
                "enabled_network_interfaces": "noop",
            },
            "api": {"host_ip": "127.0.0.1", "port": port, "max_limit": 2},
            "conductor": {"sync_power_state_interval": 2},
            "database": {"connection": f"sqlite:///{self._database}"},
            "dhcp": {"dhcp_provider": "none"},
            "json_rpc": {"host_ip": "127.0.0.1", "port": free_port()},
            "oslo_concurrency": {"lock_path": directory},
            "redfish": {"connection_attempts": 1},
        }
        path = write_config(directory / "ironic.conf", usual, *layers)
        self._option = f"--config-file={path}"
        schema = IRONIC_VENV / "bin/ironic-dbsync", self._option
        subprocess.run(
            [*schema, "create_schema"], check=True, capture_output=True
        )

    def start(self):
        self.daemon = Daemon(
            [IRONIC_VENV / "bin/ironic", self._option],
            self._directory / "ironic.out",
        )
        self._stack.callback(self.stop)

        def has_conductor():
            with contextlib.suppress(requests.RequestException):
                return self.ask("GET", "/drivers")["drivers"]

        wait_until(has_conductor, describe=lambda: self.daemon.log[-4000:])
        return self

    def stop(self):
        self.daemon.kill_group()

    def ask(self, verb, path, body=None):
        answer = self.http.request(
            verb, f"{self.url}/v1{path}", json=body, timeout=30
        )
        answer.raise_for_status()
        return answer.json() if answer.text else None

    def node(self, name):
        return self.ask("GET", f"/nodes/{name}")

    def enrol(self, name):
        """Return its emulator, and the section that goes there directly."""
        emulator, section = bmc.start(
            bmc.redfish, self._directory / name, self._stack
        )
        info = {
            "redfish_address": f"https://{section['address']}",
            "redfish_verify_ca": str(section["ca_file"]),
            "redfish_auth_type": "basic",
            "redfish_username": "admin",
            "redfish_password": bmc.PASSWORD,
        }
        node = {"name": name, "driver": "redfish", "driver_info": info}
        self.ask("POST", "/nodes", node)
        self.ask(
            "PUT", f"/nodes/{name}/states/provision", {"target": "manage"}
        )

        def is_managed():
            found = self.node(name)
            return found["power_state"] and not found["reservation"]

        wait_until(is_managed, describe=lambda: self.node(name))
        return emulator, section

    def edit(self, name, **columns):
        """Give a node what only time or another conductor would."""
        changes = ", ".join(f"{each} = ?" for each in columns)
        with contextlib.closing(sqlite3.connect(self._database)) as database:
            database.execute(
                f"UPDATE nodes SET {changes} WHERE name = ?",
                (*columns.values(), name),
            )
            database.commit()

    def wait_for_syncs(self, count):
        """One more, since the first may have begun already."""
        done = self.daemon.log.count(_SYNCED)
        self.daemon.wait_for_log(_SYNCED, times=done + count + 1)
