"""Keystone and Placement."""

from __future__ import annotations

import base64
import os

from tools.minicloud.admin import Admin
from tools.minicloud.cloud import Cloud
from tools.minicloud.config import authtoken, write_config
from tools.minicloud.places import DATA, ETC, REGION, VENV
from tools.minicloud.processes import Command, run, service_env, wait_listening
from tools.minicloud.wsgi import spawn_wsgi


def start_keystone(cloud: Cloud) -> None:
    keys = DATA / "keys"
    keys.mkdir(mode=0o700)
    (keys / "0").write_bytes(base64.urlsafe_b64encode(os.urandom(32)))
    config = ETC / "keystone.conf"
    write_config(
        config,
        {
            "DEFAULT": {"use_stderr": True},
            "database": {"connection": cloud.database("keystone")},
            "cache": {"enabled": True, "backend": "oslo_cache.dict"},
            "identity": {"password_hash_rounds": 4},
            "credential": {"key_repository": keys},
            "fernet_receipts": {"key_repository": keys},
            "fernet_tokens": {"key_repository": keys},
        },
    )
    manage: Command = [VENV / "bin/keystone-manage", "--config-file", config]
    run("keystone", [*manage, "db_sync"])
    url = cloud.url("keystone", "/v3")
    run(
        "keystone",
        [
            *manage,
            "bootstrap",
            f"--bootstrap-region-id={REGION}",
            f"--bootstrap-public-url={url}",
            f"--bootstrap-internal-url={url}",
            f"--bootstrap-admin-url={url}",
        ],
        service_env() | {"OS_BOOTSTRAP_PASSWORD": cloud.password},
    )
    spawn_wsgi("keystone", "keystone.wsgi.api", cloud.port("keystone"))
    wait_listening("keystone", cloud.port("keystone"))

    admin = Admin(cloud)
    project = admin.create("project", name="service")
    user = admin.create("user", name="service", password=cloud.password)
    for role in admin.keystone("GET", "/roles")["roles"]:
        if role["name"] in ("admin", "service"):
            path = f"/projects/{project}/users/{user}/roles/{role['id']}"
            admin.keystone("PUT", path)
    admin.register("compute", "nova", cloud.url("nova-api", "/v2.1"))
    admin.register("placement", "placement", cloud.url("placement"))
    admin.register("network", "neutron", cloud.url("stubs", "/network"))


def start_placement(cloud: Cloud) -> None:
    write_config(
        ETC / "placement.conf",
        {
            "DEFAULT": {"use_stderr": True},
            "placement_database": {
                "connection": cloud.database("placement"),
                "sync_on_startup": True,
                # A request can hold two connections, so a burst of them
                # deadlocks the default pool of 15.
                "max_overflow": 200,
            },
            "keystone_authtoken": authtoken(cloud),
        },
    )
    spawn_wsgi("placement", "placement.wsgi.api", cloud.port("placement"))
    wait_listening("placement", cloud.port("placement"))
