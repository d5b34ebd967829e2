"""Real agents and emulated BMCs tell which machine they are of."""

import uuid

import pytest

from cloudmanager_avail.agent.libvirt import Libvirt
from cloudmanager_avail.conf.load import load
from cloudmanager_avail.model.shown import identity
from cloudmanager_avail.operations.site import Site
from cloudmanager_avail.tests.hearing import wait_heard
from cloudmanager_avail.tests.helpers import (
    cli,
    cli_json,
    install_plugin,
    load_config,
    wait_until,
)
from cloudmanager_avail.tests.integration import bmc
from cloudmanager_avail.tests.integration.test_libvirt import Libvirtd

# libvirt's test driver gives every host the same UUID.
PLUGIN = """
import os
from cloudmanager_avail.agent.libvirt import Libvirt

class Board(Libvirt):
    def machine(self):
        return [os.environ["MACHINE"]]
"""
ENTRY = "[cloudmanager.hypervisor]\nboard = plugin:Board\n"
HOSTS = "compute-1", "compute-2"


def test_libvirt_tells_the_uuid_of_its_machine(tmp_path, stack):
    daemon = Libvirtd(stack)
    settings = daemon.home / ".config/libvirt/libvirtd.conf"
    settings.write_text(f'host_uuid = "{bmc.MACHINE}"\n')
    daemon.start()
    agent = {"agent": {"connection_uri": daemon.uri}}
    hypervisor = Libvirt(load_config(tmp_path, agent))
    assert hypervisor.domains() == {}
    assert identity(hypervisor.machine())[0] == uuid.UUID(bmc.MACHINE).hex


@pytest.mark.parametrize(
    "kind", [bmc.ipmi, pytest.param(bmc.redfish, marks=pytest.mark.slow)]
)
def test_swapped_devices_are_an_error_and_get_no_command(rig, kind):
    machines = {host: str(uuid.uuid4()) for host in HOSTS}
    devices = {
        host: bmc.start(kind, rig.directory / host, rig.stack, machine)[1]
        for host, machine in machines.items()
    }

    def wire(*order):
        rig.layers[1:] = [
            {"power:bmc": {"hosts": "compute-[34]"}},
            *(
                {f"power:own-{host}": devices[other] | {"hosts": host}}
                for host, other in zip(HOSTS, order, strict=True)
            ),
        ]

    def findings(check):
        found = cli_json(rig.config, "doctor", status=(0, 3))
        return [each for each in found if each["check"] == check]

    wire(*reversed(HOSTS))
    rig.boot("compute-1", 1)
    env = install_plugin(rig.directory / "site", ENTRY, PLUGIN)
    for host in rig.cloud.hosts:
        own = env | {"MACHINE": machines.get(host, "")}
        rig.start_agent(host, {"agent": {"hypervisor": "board"}}, env=own)
    wrong = sorted(findings("power_wrong"), key=lambda each: each["hosts"])
    assert [(x["level"], x["hosts"]) for x in wrong] == [
        ("error", [host]) for host in HOSTS
    ]
    assert "it shows the identity of compute-2" in wrong[0]["text"]

    controller = rig.start_controller()
    controller.wait_for_log("compute-1 is unprotected: power device")
    wait_heard(rig.config, rig.cloud.hosts)
    flags = Site(load([f"--config-file={rig.config}"])).journal.flags
    wait_until(lambda: flags().shown.keys() >= {*HOSTS})
    refused = cli(rig.config, "host", "power", HOSTS[0], "off", status=1)
    assert "it shows the identity of compute-2" in refused.stderr
    rig.kill_host("compute-1")
    controller.wait_for_log("no device confirms that it is off")
    controller.kill()

    wire(*HOSTS)
    states = rig.json("host", "power", *HOSTS, "status")
    assert [each["power"] for each in states] == ["on", "on"]
    assert "by its identity" in str(findings("wiring"))
    assert findings("power_wrong") == []
