"""Horizon, with our dashboard enabled as an operator would enable it."""

from __future__ import annotations

import secrets
import shutil

from tools.minicloud.cloud import Cloud
from tools.minicloud.places import DASHBOARD_VENV, DATA, ETC, HERE, LOOPBACK
from tools.minicloud.processes import (
    Command,
    run,
    service_env,
    spawn,
    wait_listening,
)

_ENABLED = "cloudmanager_avail/dashboard/enabled/_60_availability.py"


def start(cloud: Cloud) -> None:
    [package] = DASHBOARD_VENV.glob("lib/*/site-packages/openstack_dashboard")
    shutil.copy(HERE.parents[1] / _ENABLED, package / "local/enabled")
    # Horizon imports local.local_settings from wherever Python finds it.
    local = ETC / "horizon/local"
    local.mkdir(parents=True)
    (local / "__init__.py").touch()
    memory = "django.core.cache.backends.locmem.LocMemCache"
    settings = {
        "DEBUG": False,
        "ALLOWED_HOSTS": [LOOPBACK, "localhost"],
        "SECRET_KEY": secrets.token_hex(32),
        "STATIC_ROOT": str(DATA / "horizon"),
        "CACHES": {"default": {"BACKEND": memory}},
        "OPENSTACK_KEYSTONE_URL": cloud.url("keystone", "/v3"),
        "COMPRESS_OFFLINE": True,
        # Each theme takes seconds to compile.
        "AVAILABLE_THEMES": [("default", "Default", "themes/default")],
    }
    (local / "local_settings.py").write_text(
        "".join(f"{name} = {value!r}\n" for name, value in settings.items())
    )
    env = {
        "DJANGO_SETTINGS_MODULE": "openstack_dashboard.settings",
        "PYTHONPATH": str(local.parent),
    }
    django: Command = [DASHBOARD_VENV / "bin/django-admin"]
    for step in (("collectstatic", "--noinput"), ("compress", "--force")):
        run("horizon", [*django, *step], service_env() | env)
    address = f"{LOOPBACK}:{cloud.port('horizon')}"
    serve = ["runserver", "--insecure", "--noreload", address]
    spawn("horizon", [*django, *serve], **env)
    wait_listening("horizon", cloud.port("horizon"))
