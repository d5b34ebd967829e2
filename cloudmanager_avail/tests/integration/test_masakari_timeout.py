"""The task, with Masakari's own Nova client and a cloud that never answers."""

import socket
import subprocess

from cloudmanager_avail.tests.helpers import CHECKOUT, write_config
from tools.minicloud.places import MASAKARI_VENV

SCRIPT = """
import sys
from masakari import conf, context
from masakari.compute import nova
from keystoneauth1 import exceptions
from cloudmanager_avail.masakari import task

conf.CONF(sys.argv[1:])
task._NOVA_TIMEOUT = 0.2
try:
    task.StorageAvailabilityCheck(context.get_admin_context(), None)._ask("c1")
except exceptions.ConnectTimeout as error:
    print(error)
"""


def test_the_task_gives_up_on_a_silent_cloud(tmp_path, stack):
    silent = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    url = f"http://127.0.0.1:{silent.getsockname()[1]}/v3"
    account = {
        f"os_privileged_user_{name}": "service"
        for name in ("name", "password", "tenant")
    }
    path = write_config(
        tmp_path / "masakari.conf",
        {"DEFAULT": {"os_privileged_user_auth_url": url, **account}},
        {"keystone_authtoken": {"auth_type": "password"}},
    )
    done = subprocess.run(
        [MASAKARI_VENV / "bin/python", "-c", SCRIPT, f"--config-file={path}"],
        cwd=CHECKOUT,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert "timed out" in done.stdout, done.stderr
