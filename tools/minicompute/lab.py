"""A running lab, for tests. It needs no MINICLOUD_* variables."""

from __future__ import annotations

import functools
import json
from pathlib import Path
from typing import Any

from tools.lab.daemons import Daemons
from tools.lab.process import Process
from tools.lab.report import Failure
from tools.miniceph.cluster import Cluster
from tools.minicloud.admin import Admin
from tools.minicloud.cloud import Cloud
from tools.minicloud.places import FLAVOR, IMAGE_ID, STATE_FILE
from tools.minicompute.host import Host
from tools.minicompute.ovn import PHYSICAL_NETWORK

CEPH = "ceph"
ANSWERING_IMAGE = "6d696e69-636f-4d70-8400-000000000003"
HOST = "OS-EXT-SRV-ATTR:host"


class Lab:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        state = (directory / STATE_FILE.name).read_text()
        self.cloud = Cloud(**json.loads(state))
        self.ceph = Cluster(directory / CEPH, self.cloud.port("ceph"))
        self.daemons = Daemons(directory, HOME=str(directory / "data"))
        self.hosts = {h: Host(h, self.daemons) for h in self.cloud.hosts}
        self.fence_agent = directory / "etc/fence_minicompute"

    @functools.cached_property
    def admin(self) -> Admin:
        return Admin(self.cloud, self.daemons.logs)

    def server(self, server_id: str) -> Any:
        return self.admin.nova("GET", f"/servers/{server_id}")["server"]

    def host_of(self, server_id: str) -> Host:
        """Return the host on which Nova has the server."""
        return self.hosts[self.server(server_id)[HOST]]

    def root_volume(self, server_id: str) -> str | None:
        path = f"/servers/{server_id}/os-volume_attachments"
        for each in self.admin.nova("GET", path)["volumeAttachments"]:
            if each["device"] == "/dev/vda":
                return str(each["volumeId"])
        return None

    def ports(self, server_id: str) -> Any:
        path = f"/ports?device_id={server_id}"
        return self.admin.neutron("GET", path)["ports"]

    def qemus(self, server_id: str) -> dict[str, Process]:
        """Return the server's QEMUs by host, whatever Nova believes."""
        return {
            name: process
            for name, host in self.hosts.items()
            if (process := host.qemu(server_id))
        }

    def boot(
        self,
        name: str,
        host: str,
        on_volume: bool = False,
        image: str | None = None,
        with_port: bool = False,
        **fields: object,
    ) -> str:
        """Ask for a server and return its id. See `wait_active`.

        A port needs `up --neutron`. The guest then answers ARP and ping.
        """
        image = image or (ANSWERING_IMAGE if with_port else IMAGE_ID)
        server: dict[str, object] = {
            "name": name,
            "flavorRef": FLAVOR,
            "networks": "none",
            "host": host,
        }
        if with_port:
            path = f"/networks?name={PHYSICAL_NETWORK}"
            [network] = self.admin.neutron("GET", path)["networks"]
            server["networks"] = [{"uuid": network["id"]}]
        if on_volume:
            root = {
                "boot_index": 0,
                "uuid": image,
                "source_type": "image",
                "destination_type": "volume",
                "volume_size": 1,
                "delete_on_termination": True,
            }
            server["block_device_mapping_v2"] = [root]
        else:
            server["imageRef"] = image
        reply = self.admin.nova(
            "POST", "/servers", {"server": server | fields}
        )
        return str(reply["server"]["id"])

    def wait_active(self, *server_ids: str) -> None:
        def active(server_id: str) -> bool:
            server = self.server(server_id)
            if server["status"] == "ERROR":
                raise Failure(
                    f"{server['name']} failed: {server.get('fault')}"
                )
            return bool(server["status"] == "ACTIVE")

        for each in server_ids:
            ready = functools.partial(active, each)
            self.daemons.wait_for(f"{each} to be ACTIVE", ready, interval=1)
