"""The addresses and credentials of the running cloud."""

from __future__ import annotations

import dataclasses
import json
import os

from tools.minicloud.places import (
    DATA,
    DEFAULT_PORT,
    ETC,
    LOGS,
    LOOPBACK,
    MORE_PORTS,
    PIDS,
    PORTS,
    REGION,
    STATE_DIR,
    STATE_FILE,
)
from tools.minicloud.processes import running
from tools.minicloud.report import Failure


@dataclasses.dataclass(frozen=True)
class Cloud:
    """What `up` chose, saved for the other verbs."""

    base_port: int
    password: str
    hosts: list[str]

    @classmethod
    def load(cls) -> Cloud:
        if not running("keystone"):
            raise Failure(f"no cloud is running in {STATE_DIR}")
        return cls(**json.loads(STATE_FILE.read_text()))

    def port(self, name: str) -> int:
        return self.base_port + (PORTS + MORE_PORTS).index(name)

    def url(self, name: str, path: str = "") -> str:
        return f"http://{LOOPBACK}:{self.port(name)}{path}"

    def backend_url(self, scheme: str, name: str, path: str = "") -> str:
        address = f"{LOOPBACK}:{self.port(name)}"
        return f"{scheme}://openstack:{self.password}@{address}/{path}"

    def database(self, name: str) -> str:
        return self.backend_url("mysql+pymysql", "mariadb", name)

    @property
    def transport(self) -> str:
        return self.backend_url("rabbit", "rabbitmq")

    def credentials(self, user: str, project: str) -> dict[str, object]:
        return {
            "auth_type": "password",
            "auth_url": self.url("keystone", "/v3"),
            "username": user,
            "password": self.password,
            "project_name": project,
            "user_domain_name": "Default",
            "project_domain_name": "Default",
            "region_name": REGION,
        }

    def check_host(self, host: str) -> None:
        if host not in self.hosts:
            known = ", ".join(self.hosts)
            raise Failure(f"unknown host {host!r}; there are: {known}")


def claim_state_dir() -> None:
    """Create the state directory, refusing one that is not ours."""
    STATE_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
    if STATE_DIR.stat().st_uid != os.getuid():
        raise Failure(f"{STATE_DIR} belongs to another user")
    if not STATE_FILE.exists():
        # `up` deletes these, so they must not be someone's own files.
        for path in (ETC, DATA, LOGS, PIDS):
            if path.exists():
                raise Failure(f"{path} is not minicloud's; set MINICLOUD_DIR")
        STATE_FILE.touch(mode=0o600)
    LOGS.mkdir(mode=0o700, exist_ok=True)


def base_port() -> int:
    text = os.environ.get("MINICLOUD_PORT") or str(DEFAULT_PORT)
    if not text.isdecimal() or not 1024 <= int(text) <= 65500:
        raise Failure("MINICLOUD_PORT must be a number from 1024 to 65500")
    return int(text)
