"""Glance on RBD, with the guest's image."""

from __future__ import annotations

from tools.minicloud.admin import Admin
from tools.minicloud.config import Config, authtoken, write_config
from tools.minicloud.places import DATA, ETC, IMAGE_ID, VENV
from tools.minicloud.processes import run, wait_listening
from tools.minicloud.wsgi import spawn_wsgi
from tools.minicompute import ceph, guest
from tools.minicompute.lab import Lab

CONFIG = ETC / "glance-api.conf"


def configure(lab: Lab) -> None:
    config: Config = {
        "DEFAULT": {
            "use_stderr": True,
            "enabled_backends": "ceph:rbd",
            "enabled_import_methods": "[]",
            # Nova and Cinder then clone the image, as most clouds on Ceph do.
            "show_image_direct_url": True,
        },
        "database": {"connection": lab.cloud.database("glance")},
        "keystone_authtoken": authtoken(lab.cloud),
        "oslo_concurrency": {"lock_path": DATA / "locks"},
        "paste_deploy": {
            "flavor": "keystone",
            "config_file": VENV / "etc/glance/glance-api-paste.ini",
        },
        "glance_store": {"default_backend": "ceph"},
        "ceph": {
            "rbd_store_pool": "images",
            "rbd_store_user": ceph.USER,
            "rbd_store_ceph_conf": lab.ceph.conf,
        },
    }
    for store in ("os_glance_staging_store", "os_glance_tasks_store"):
        config[store] = {"filesystem_store_datadir": DATA / store}
    write_config(CONFIG, config)


def create_database() -> None:
    manage = VENV / "bin/glance-manage"
    run("glance", [manage, "--config-file", CONFIG, "db", "sync"])


def start(admin: Admin) -> None:
    port = admin.cloud.port("glance")
    spawn_wsgi("glance", "glance.wsgi.api", port)
    wait_listening("glance", port)
    guest.upload(admin, id=IMAGE_ID)
