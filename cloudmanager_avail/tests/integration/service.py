"""The API as a process, behind the real Keystone, and those who call it."""

import secrets

import requests

from cloudmanager_avail.tests.helpers import command, free_port, write_config
from tools.minicloud.availability import operators_rule
from tools.minicloud.config import authtoken

_OF_THE_API = (
    "DEFAULT",
    "database",
    "keystone_authtoken",
    "oslo_policy",
    "availability_api",
)


class Service:
    """Make it before the controller starts: it adds to the configuration."""

    def __init__(self, rig):
        self.rig, self.port = rig, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.operators = self.new_project()
        self.admin = rig.admin.headers["X-Auth-Token"]
        rules = rig.directory / "policy.d/operators.yaml"
        rules.parent.mkdir()
        rules.write_text(operators_rule(self.operators[0]))
        rig.layers.append(
            {
                "keystone_authtoken": authtoken(rig.cloud),
                "availability_api": {"port": self.port},
                "oslo_policy": {"policy_dirs": rules.parent},
            }
        )

    def start(self):
        """It is told of no storage, key, device or Nova."""
        own = [
            {name: x for name, x in layer.items() if name in _OF_THE_API}
            for layer in self.rig.layers
        ]
        config = write_config(self.rig.directory / "api.conf", *own)
        daemon = self.rig.daemon("api", command("api"), config)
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
