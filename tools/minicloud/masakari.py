"""Masakari's API and engine, with every compute host in one segment."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from tools.minicloud.admin import Admin
from tools.minicloud.backends import execute_sql
from tools.minicloud.cloud import Cloud
from tools.minicloud.config import Config, Option, authtoken, write_config
from tools.minicloud.places import (
    DATA,
    ETC,
    LOGS,
    LOOPBACK,
    MASAKARI_VENV,
    REGION,
)
from tools.minicloud.processes import (
    Command,
    run,
    spawn,
    stop,
    wait_for,
    wait_listening,
)
from tools.minicloud.report import Failure

CONFIG = ETC / "masakari.conf"
DAEMONS = ("masakari-engine", "masakari-api")
# Masakari retries an "error" once, minutes later; that is not waited for.
_ENDED = ("finished", "failed", "ignored", "error")


def command(binary: str) -> Command:
    return [MASAKARI_VENV / "bin" / binary, "--config-file", CONFIG]


class Masakari:
    def __init__(self, cloud: Cloud) -> None:
        self._cloud = cloud
        self._admin = Admin(cloud)
        # The first with a notification's progress details is 1.1.
        self._admin.headers["OpenStack-API-Version"] = "instance-ha 1.2"
        self.segment = ""

    def start(self, overrides: Sequence[Option] = ()) -> None:
        """Start it anew, with an empty database."""
        if not (MASAKARI_VENV / "bin/masakari-engine").exists():
            raise Failure("Masakari is missing; run `minicloud install`")
        self.stop()
        self.configure(overrides)
        execute_sql(
            self._cloud,
            "DROP DATABASE IF EXISTS masakari;"
            "CREATE DATABASE masakari CHARACTER SET utf8",
        )
        run("masakari-manage", [*command("masakari-manage"), "db", "sync"])
        for name in DAEMONS:
            (LOGS / f"{name}.log").unlink(missing_ok=True)
            spawn(name, command(name))
        wait_listening("masakari-api", self._cloud.port("masakari"))
        self._register()
        # The engine has no health check.
        wait_for(
            "the engine to start",
            lambda: re.search(r"Starting \S+ \(version", self.log),
            "masakari-engine",
        )

    def stop(self) -> None:
        stop(DAEMONS)

    @property
    def log(self) -> str:
        return (LOGS / "masakari-engine.log").read_text(errors="replace")

    def configure(self, overrides: Sequence[Option]) -> None:
        cloud = self._cloud
        database: dict[str, object] = {
            "connection": cloud.database("masakari")
        }
        paste = MASAKARI_VENV / "etc/masakari/api-paste.ini"
        config: Config = {
            "DEFAULT": {
                "host": "controller",
                "use_stderr": True,
                "state_path": DATA,
                "transport_url": cloud.transport,
                "masakari_api_listen": LOOPBACK,
                "masakari_api_listen_port": cloud.port("masakari"),
                "masakari_api_workers": 1,
                "os_region_name": REGION,
                "os_privileged_user_auth_url": cloud.url("keystone", "/v3"),
                "os_privileged_user_name": "service",
                "os_privileged_user_password": cloud.password,
                "os_privileged_user_tenant": "service",
                "os_user_domain_name": "Default",
                "os_project_domain_name": "Default",
                "wait_period_after_service_update": 0,
            },
            "database": database,
            "taskflow": database,
            "keystone_authtoken": authtoken(cloud),
            "wsgi": {"api_paste_config": paste},
        }
        write_config(CONFIG, config, overrides)

    def call(self, method: str, path: str, body: object = None) -> Any:
        url = self._cloud.url("masakari", f"/v1{path}")
        return self._admin.call("masakari-api", method, url, body)

    def hosts(self) -> dict[str, Any]:
        found = self.call("GET", f"{self.segment}/hosts")["hosts"]
        return {host["name"]: host for host in found}

    def notify(self, host: str) -> str:
        """Report the host as stopped, and return the notification's path."""
        notification = {
            "type": "COMPUTE_HOST",
            "hostname": host,
            "generated_time": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S}",
            "payload": {
                "event": "STOPPED",
                "host_status": "NORMAL",
                "cluster_status": "OFFLINE",
            },
        }
        body = {"notification": notification}
        reply = self.call("POST", "/notifications", body)["notification"]
        return f"/notifications/{reply['notification_uuid']}"

    def wait_ended(self, path: str) -> Any:
        def notification() -> Any:
            return self.call("GET", path)["notification"]

        wait_for(
            "the notification to end",
            lambda: notification()["status"] in _ENDED,
            *DAEMONS,
            interval=1,
        )
        return notification()

    def _register(self) -> None:
        segment = {
            "name": "minicloud",
            "service_type": "COMPUTE",
            "recovery_method": "auto",
        }
        reply = self.call("POST", "/segments", {"segment": segment})
        self.segment = f"/segments/{reply['segment']['uuid']}"
        for name in self._cloud.hosts:
            host = {
                "name": name,
                "type": "COMPUTE",
                "control_attributes": "SSH",
            }
            self.call("POST", f"{self.segment}/hosts", {"host": host})
