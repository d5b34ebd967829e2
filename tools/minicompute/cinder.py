"""Cinder on RBD."""

from __future__ import annotations

from tools.minicloud import backends
from tools.minicloud.admin import Admin
from tools.minicloud.config import Config, authtoken, write_config
from tools.minicloud.places import DATA, ETC, LOOPBACK, VENV
from tools.minicloud.processes import run, spawn, wait_for, wait_listening
from tools.minicloud.wsgi import spawn_wsgi
from tools.minicompute import ceph
from tools.minicompute.lab import Lab

CONFIG = ETC / "cinder.conf"
_USE_CONFIG = f"--config-file={CONFIG}"
_DAEMONS = ("cinder-scheduler", "cinder-volume")


def configure(lab: Lab) -> None:
    cloud, shipped = lab.cloud, VENV / "etc/cinder"
    service = cloud.credentials("service", "service")
    config: Config = {
        "DEFAULT": {
            "host": "controller",
            "my_ip": LOOPBACK,
            "use_stderr": True,
            "state_path": DATA / "cinder",
            "transport_url": cloud.transport,
            "api_paste_config": shipped / "api-paste.ini",
            "resource_query_filters_file": shipped / "resource_filters.json",
            "glance_api_servers": cloud.url("glance"),
            "enabled_backends": "ceph",
            "quota_volumes": -1,
            "scheduler_driver_init_wait_time": 1,
        },
        "database": {"connection": cloud.database("cinder")},
        "keystone_authtoken": authtoken(cloud),
        "oslo_concurrency": {"lock_path": DATA / "locks"},
        "nova": service,
        "service_user": service | {"send_service_user_token": True},
        "ceph": {
            "volume_driver": "cinder.volume.drivers.rbd.RBDDriver",
            "rbd_pool": "volumes",
            "rbd_user": ceph.USER,
            "rbd_ceph_conf": lab.ceph.conf,
            "rbd_secret_uuid": ceph.SECRET,
        },
    }
    (DATA / "cinder").mkdir()
    write_config(CONFIG, config)


def create_database() -> None:
    manage = VENV / "bin/cinder-manage"
    run("cinder-manage", [manage, _USE_CONFIG, "db", "sync"])


def start(admin: Admin) -> None:
    port = admin.cloud.port("cinder")
    for name in _DAEMONS:
        spawn(name, [VENV / "bin" / name, _USE_CONFIG])
    spawn_wsgi("cinder-api", "cinder.wsgi.api", port, _USE_CONFIG)
    wait_listening("cinder-api", port)

    def scheduler_knows_the_pool() -> bool:
        found = admin.cinder("GET", "/scheduler-stats/get_pools")
        return bool(found["pools"])

    def scheduler_listens() -> bool:
        return "cinder-scheduler" in backends.queues(admin.cloud)

    # A question that is sent before that is dropped, and never answered.
    wait_for("Cinder's scheduler", scheduler_listens, *_DAEMONS, interval=1)
    wait_for("Cinder's pool", scheduler_knows_the_pool, *_DAEMONS, interval=1)
