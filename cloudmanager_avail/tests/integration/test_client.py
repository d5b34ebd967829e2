"""`openstack availability`, with nothing but clouds.yaml."""

import json
import os
import re
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from cloudmanager_avail.tests.helpers import CHECK, CHECKOUT, wait_until
from cloudmanager_avail.tests.integration.service import Service


def installed(_directory):
    return Path(sys.executable).parent


def clean(directory):
    """It has none of the controller's libraries."""
    venv.create(directory / "venv", with_pip=True)
    pip = [directory / "venv/bin/pip", "install", "-q", "--no-compile"]
    subprocess.run([*pip, "python-openstackclient"], check=True)
    subprocess.run([*pip, "--no-deps", CHECKOUT], check=True)
    assert not list(directory.glob("venv/lib/*/site-packages/sqlalchemy"))
    return directory / "venv/bin"


@pytest.mark.parametrize(
    "programs", [installed, pytest.param(clean, marks=pytest.mark.slow)]
)
def test_a_held_host_is_led_to_recovery(rig, tmp_path, programs):
    program = programs(tmp_path) / "openstack"
    service = Service(rig)
    rig.admin.register("availability", "availability", service.url)
    [entry] = rig.admin.keystone("GET", "/services?type=availability")[
        "services"
    ]
    rig.stack.callback(
        rig.admin.keystone, "DELETE", f"/services/{entry['id']}"
    )
    clouds = {
        name: {"auth": {k: v for k, v in auth.items() if k not in outside}}
        for outside in [("auth_type", "region_name")]
        for name, auth in (
            ("admin", rig.cloud.credentials("admin", "admin")),
            ("member", rig.new_member()),
        )
    }
    (tmp_path / "clouds.yaml").write_text(json.dumps({"clouds": clouds}))

    def openstack(line, cloud="admin", status=0):
        done = subprocess.run(
            [program, f"--os-cloud={cloud}", "availability", *line.split()],
            cwd=tmp_path,
            env={"PATH": os.environ["PATH"], "HOME": str(tmp_path)},
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done.stderr if status else done.stdout

    # No host may be recovered unasked, and no device can switch one off.
    rig.layers += [
        {CHECK: {"max_down_hosts": 0}},
        {"power:bmc": {"parameters": "type:fail", "timeout": 2}},
    ]
    [server] = rig.boot("compute-1", 1)
    controller = rig.start_all()
    api = service.start()
    rig.kill_host("compute-1")
    wait_until(lambda: service.state_of("compute-1") == "held")
    # The hold's reason grows by this, and only then stays as it is.
    controller.wait_for_log("No power device can confirm an off")
    wait_until(lambda: service.get("/v1/outages")["outages"])

    for line in ("incident list", "incident show compute-1"):
        # An outage grows longer between the two.
        through, direct = (
            re.sub(r'"down_seconds": \d+', "", each)
            for each in (
                openstack(f"{line} -f json"),
                rig.cli(*line.split(), "-f", "json").stdout,
            )
        )
        assert through == direct
        assert openstack(line) == rig.cli(*line.split()).stdout
    assert "max_down_hosts" in openstack("incident show 1")
    assert "policy" in openstack("incident approve 1", "member", status=1)
    assert "approved" in openstack("incident approve compute-1")
    wait_until(lambda: service.state_of("compute-1") == "waiting")
    assert rig.placement()[server][0] == "compute-1"
    assert "taken as powered off" in openstack("incident confirm-off 1")
    wait_until(lambda: service.state_of("compute-1") == "recovered")
    host, status = rig.placement()[server]
    assert (host != "compute-1", status) == (True, "ACTIVE")
    [row] = json.loads(openstack("incident report -f json"))
    assert (row["server_id"], row["destination"]) == (server, host)

    assert "There is no such server" in openstack("server list", "member")
    assert "no server" in openstack(
        f"server set {server} --priority 0", "member", 1
    )
    assert "now has the priority 9" in openstack(
        f"server set {server} --priority 9"
    )
    [row] = json.loads(openstack("server list -f json"))
    assert (row["id"], row["priority"], row["host"]) == (server, 9, host)

    drilled = openstack(f"drill {host} --image cirros", status=3)
    assert "no recovery would start: observe mode" in drilled

    assert "is done: 1 server moved" in openstack(f"host drain {host}")
    assert rig.placement()[server][0] != host
    assert "1 server moved" in openstack(f"host restore {host} --refill")
    assert rig.placement()[server] == (host, "ACTIVE")

    api.kill()
    assert "the API does not answer" in openstack("status", status=1)
