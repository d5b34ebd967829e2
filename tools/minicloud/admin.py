"""An administrator's client, with no dependencies."""

from __future__ import annotations

import contextlib
import json
import urllib.error
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tools.lab.report import Failure
from tools.minicloud.cloud import Cloud
from tools.minicloud.places import LOGS, REGION

COMPUTE_API = "2.74"  # The first that can boot on a named host.
PLACEMENT_API = "placement 1.27"


class Admin:
    """A JSON client that holds an admin token."""

    def __init__(
        self, cloud: Cloud, logs: Path = LOGS, project: str = "admin"
    ) -> None:
        self.cloud, self._logs = cloud, logs
        self.headers = {"Content-Type": "application/json"}
        domain = {"id": "default"}
        user = {"name": "admin", "domain": domain, "password": cloud.password}
        auth = {
            "identity": {"methods": ["password"], "password": {"user": user}},
            "scope": {"project": {"name": project, "domain": domain}},
        }
        url = cloud.url("keystone", "/v3/auth/tokens")
        with self.open("keystone", "POST", url, {"auth": auth}) as reply:
            self.headers["X-Auth-Token"] = reply.headers["X-Subject-Token"]
        self.headers["X-OpenStack-Nova-API-Version"] = COMPUTE_API

    @contextlib.contextmanager
    def open(
        self, log: str, method: str, url: str, body: object
    ) -> Iterator[Any]:
        headers = {"Accept": "application/json", **self.headers}
        if log == "placement":  # Cinder refuses another service's version.
            headers["OpenStack-API-Version"] = PLACEMENT_API
        data = None
        if isinstance(body, bytes):
            data, headers["Content-Type"] = body, "application/octet-stream"
        elif body is not None:
            data = json.dumps(body).encode()
        path = self._logs / f"{log}.log"
        request = urllib.request.Request(url, data, headers, method=method)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(request, timeout=60) as reply:
                yield reply
        except urllib.error.HTTPError as error:
            detail = error.read().decode(errors="replace")
            raise Failure(f"{method} {url}: {error}: {detail}", path) from None
        except OSError as error:
            raise Failure(f"{method} {url}: {error}", path) from None

    def call(
        self, log: str, method: str, url: str, body: object = None
    ) -> Any:
        with self.open(log, method, url, body) as reply:
            return json.loads(reply.read() or "null")

    def keystone(self, method: str, path: str, body: object = None) -> Any:
        url = self.cloud.url("keystone", f"/v3{path}")
        return self.call("keystone", method, url, body)

    def nova(self, method: str, path: str, body: object = None) -> Any:
        url = self.cloud.url("nova-api", f"/v2.1{path}")
        return self.call("nova-api", method, url, body)

    def glance(self, method: str, path: str, body: object = None) -> Any:
        url = self.cloud.url("glance", f"/v2{path}")
        return self.call("glance", method, url, body)

    def cinder(self, method: str, path: str, body: object = None) -> Any:
        url = self.cloud.url("cinder", f"/v3{path}")
        return self.call("cinder-api", method, url, body)

    def neutron(self, method: str, path: str, body: object = None) -> Any:
        url = self.cloud.url("neutron", f"/v2.0{path}")
        return self.call("neutron", method, url, body)

    def placement(self, path: str) -> Any:
        return self.call("placement", "GET", self.cloud.url("placement", path))

    def create(self, kind: str, **fields: object) -> str:
        """Create a Keystone resource and return its id."""
        reply = self.keystone("POST", f"/{kind}s", {kind: fields})
        return str(reply[kind]["id"])

    def grant(self, role: str, user: str, project: str | None) -> None:
        """Give a role on a project, or else on the system. Takes ids."""
        [found] = self.keystone("GET", f"/roles?name={role}")["roles"]
        scope = f"projects/{project}" if project else "system"
        self.keystone("PUT", f"/{scope}/users/{user}/roles/{found['id']}")

    def new_user(self, name: str, role: str, project: str | None) -> str:
        """Return the id of a user who has the cloud's one password."""
        user = self.create("user", name=name, password=self.cloud.password)
        self.grant(role, user, project)
        return user

    def new_project(self, name: str) -> str:
        """Return the id of a project in which `admin` can boot servers."""
        project = self.create("project", name=name)
        [user] = self.keystone("GET", "/users?name=admin")["users"]
        self.grant("admin", user["id"], project)
        return project

    def register(self, kind: str, name: str, url: str) -> None:
        """Add a service to the catalog."""
        service = self.create("service", type=kind, name=name)
        for interface in ("public", "internal", "admin"):
            self.create(
                "endpoint",
                service_id=service,
                interface=interface,
                region_id=REGION,
                url=url,
            )

    def services(self) -> dict[str, Any]:
        """Return the nova-compute service records, by host."""
        reply = self.nova("GET", "/os-services?binary=nova-compute")
        return {service["host"]: service for service in reply["services"]}

    def servers(self) -> list[Any]:
        path = "/servers/detail?all_tenants=1"
        found: list[Any] = []
        while True:
            marker = f"&marker={found[-1]['id']}" if found else ""
            reply = self.nova("GET", path + marker)
            found += reply["servers"]
            if not reply.get("servers_links"):
                return found
