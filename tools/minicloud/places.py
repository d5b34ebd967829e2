"""Where the cloud keeps its files, and what it is made of."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

from tools.lab.daemons import LOOPBACK as LOOPBACK

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
VENV = Path(
    os.environ.get("MINICLOUD_VENV") or CACHE / "minicloud" / "venv"
).absolute()
MASAKARI_VENV = VENV.with_name(f"{VENV.name}-masakari")
DASHBOARD_VENV = VENV.with_name(f"{VENV.name}-dashboard")
IRONIC_VENV = VENV.with_name(f"{VENV.name}-ironic")
NEUTRON_VENV = VENV.with_name(f"{VENV.name}-neutron")
STATE_DIR = Path(
    os.environ.get("MINICLOUD_DIR")
    or Path(tempfile.gettempdir()) / f"minicloud-{os.getuid()}"
).absolute()
STATE_FILE = STATE_DIR / "minicloud.json"
ETC, DATA, LOGS, PIDS = (STATE_DIR / n for n in ("etc", "data", "log", "pid"))
DEFAULT_PORT = 24100
# Offsets from the base port, in order.
PORTS = (
    "keystone",
    "nova-api",
    "placement",
    "stubs",
    "mariadb",
    "rabbitmq",
    "epmd",
    "erlang",
    "masakari",
    "far-mariadb",
    "availability",
    "horizon",
    "second-rabbitmq",
    "second-erlang",
)
#: These follow, and only minicompute uses them.
MORE_PORTS = ("glance", "cinder", "neutron", "ceph")
APT_PACKAGES = {
    "mariadb-server": Path("/usr/sbin/mariadbd"),
    # The command on PATH is a wrapper tied to the system-wide instance.
    "rabbitmq-server": Path("/usr/lib/rabbitmq/bin/rabbitmq-server"),
}
REGION = "RegionOne"
FLAVOR = "tiny"
IMAGE_ID = "6d696e69-636c-4f75-8400-000000000001"
