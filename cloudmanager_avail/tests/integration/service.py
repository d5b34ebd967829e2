"""The API as a process, behind the real Keystone, and those who call it."""

import secrets

import requests

from cloudmanager_avail.tests.helpers import command, free_port
from tools.minicloud.config import authtoken


class Service:
    """Make it before the controller starts: it adds to the configuration."""

    def __init__(self, rig):
        self.rig, self.port = rig, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.operators = self.new_project()
        self.admin = rig.admin.headers["X-Auth-Token"]
        rig.layers.append(
            {
                "keystone_authtoken": authtoken(rig.cloud),
                "availability_api": {
                    "port": self.port,
                    "operators_project_id": self.operators[0],
                },
            }
        )

    def start(self):
        daemon = self.rig.daemon("api", command("api"), self.rig.config)
        daemon.wait_for_log("Serving the API on")
        return daemon

    def new_project(self):
        """Return its id and its name."""
        name = f"project-{secrets.token_hex(4)}"
        return self.rig.admin.new_project(name), name

    def new_token(self, role, project):
        """Of a new user; with no project, the scope is the system."""
        name = f"{role}-{secrets.token_hex(4)}"
        user = self.rig.admin.new_user(name, role, project)
        secret = {"user": {"id": user, "password": self.rig.cloud.password}}
        scope = (
            {"project": {"id": project}}
            if project
            else {"system": {"all": True}}
        )
        return self.log_in("password", secret, scope=scope)

    def log_in(self, method, secret, **scope):
        auth = {"identity": {"methods": [method], method: secret}, **scope}
        url = self.rig.cloud.url("keystone", "/v3/auth/tokens")
        answer = requests.post(url, json={"auth": auth}, timeout=60)
        answer.raise_for_status()
        return answer.headers["X-Subject-Token"]

    def call(self, method, path, token=None, headers=(), **arguments):
        sent = {"X-Auth-Token": token, **dict(headers)}
        return requests.request(
            method, self.url + path, headers=sent, timeout=120, **arguments
        )

    def get(self, path, token=None, **query):
        answer = self.call("GET", path, token or self.admin, params=query)
        assert answer.status_code == 200, answer.text
        return answer.json()

    def state_of(self, host):
        found = self.get("/v1/incidents", host=host)["incidents"]
        return found and found[0]["state"]
