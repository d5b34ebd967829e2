"""The power driver ironic, on a real Ironic over the Redfish emulator."""

import asyncio
import contextlib
import secrets
import signal
import threading

import pytest

from cloudmanager_avail.conf import nova
from cloudmanager_avail.errors import PowerError
from cloudmanager_avail.power.devices import Devices
from cloudmanager_avail.power.ironic import Api
from cloudmanager_avail.power.switch import Switch
from cloudmanager_avail.tests.helpers import (
    cli_json,
    load_config,
    wait_until,
    write_config,
)
from cloudmanager_avail.tests.integration.ironic import PASSWORD, Ironic
from tools.minicloud.config import authtoken, read_config
from tools.minicloud.places import ETC


class Node:
    """A host with its node in Ironic, and its own way to the BMC."""

    def __init__(self, ironic, directory, name=None):
        self.name = name or f"c-{secrets.token_hex(3)}"
        self._ironic, self._directory = ironic, directory
        self.emulator, self.direct = ironic.enrol(self.name)

    def switch(self, *sections):
        named = {f"power:{n}": each for n, each in enumerate(sections, 1)}
        devices = Devices(load_config(self._directory, named))
        return Switch(devices, self.name, [self.name])

    def turn(self, on, *sections):
        """Return the device that confirmed, and the others' failures."""
        switch = self.switch(*sections)
        return asyncio.run(switch.turn(on, lambda: None)), switch.failures

    def is_off(self):
        return asyncio.run(self.switch(self.direct).read())[1]

    def falsify_record(self):
        """Ironic syncs no node in maintenance, so its record stays wrong."""
        self._ironic.edit(self.name, maintenance=1, power_state="power off")


@pytest.fixture(scope="module")
def ironic(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        directory = tmp_path_factory.mktemp("ironic") / "own"
        yield Ironic(directory, stack).start()


@pytest.fixture
def node(ironic, tmp_path):
    made = Node(ironic, tmp_path)
    yield made
    made.emulator.kill()
    ironic.edit(made.name, maintenance=1)


def test_setup_finds_it_and_a_fenced_host_stays_off(rig):
    ironic = Ironic(rig.directory / "ironic", rig.stack).start()
    node = Node(ironic, rig.directory, "compute-1")
    login = {"auth_type": "http_basic", **ironic.section}
    own = write_config(rig.directory / "own.conf", {"ironic": login})
    files = (f"--nova-conf={x}" for x in (ETC / "compute-1.conf", own))
    more = f"--ironic={ironic.url}", f"--folder={rig.root}"
    output = f"--output={rig.directory}/etc"
    found = cli_json(None, "setup", *files, *more, output, status=3)
    others = "compute-2, compute-3, compute-4"
    assert found["missing"] == [f"no power device for {others}"]
    written = read_config(rig.directory / "etc/cloudmanager-avail.conf")
    del rig.layers[0]["power:bmc"], rig.layers[0]["nova"]
    rig.layers.append({x: written[x] for x in ("nova", "power:1-ironic")})
    ids = rig.boot("compute-1", 2)
    controller = rig.start_all()
    shown = rig.json("host", "show", "compute-1")
    assert shown["power"] == [{"name": "1-ironic", "state": "on"}]
    rig.kill_host("compute-1")
    controller.wait_for_log("recovery ended: 2 moved", 120)
    assert rig.evacuations(ids) == [{"done": 1}] * 2
    ironic.wait_for_syncs(3)
    assert node.is_off()
    assert PASSWORD not in controller.log


@pytest.mark.slow
def test_ironic_undoes_a_power_off_that_is_not_its_own(ironic, node):
    with contextlib.suppress(PowerError):
        node.turn(False, node.direct | {"timeout": 15})
    ironic.daemon.wait_for_log("Changing hardware state to 'power on'")
    wait_until(lambda: not node.is_off())


def test_a_recorded_off_proves_nothing_until_it_is_sent(ironic, node):
    node.falsify_record()
    with pytest.raises(PowerError, match="noted as off"):
        asyncio.run(node.switch(ironic.section).read())
    assert not node.is_off()
    assert node.turn(False, ironic.section) == ("1", [])
    assert node.is_off()

    ironic.edit(node.name, power_state="power on")
    assert node.turn(True, ironic.section) == ("1", [])
    assert not node.is_off()


def test_a_bmc_that_refuses_it_gives_no_proof_whatever_is_recorded(
    ironic, node
):
    node.falsify_record()
    path = "/driver_info/redfish_password"
    change = {"op": "replace", "path": path, "value": "old"}
    ironic.ask("PATCH", f"/nodes/{node.name}", [change])
    with pytest.raises(PowerError, match="Ironic failed: Failed to change"):
        node.turn(False, ironic.section)
    assert ironic.node(node.name)["power_state"] == "power off"

    ironic.edit(node.name, maintenance=0)
    wait_until(lambda: ironic.node(node.name)["fault"])
    with pytest.raises(PowerError, match="not been able to read its BMC"):
        asyncio.run(node.switch(ironic.section).read())


def test_a_locked_node_gives_way_to_the_next_device(ironic, node):
    node.falsify_record()
    ironic.edit(node.name, reservation="another-conductor")
    device, [failure] = node.turn(False, ironic.section, node.direct)
    assert device == "2"
    assert "409: Node" in failure
    assert "is locked by host another-conductor" in failure
    assert node.is_off()


def test_an_ironic_that_is_down_gives_way_to_the_next_device(tmp_path, stack):
    ironic = Ironic(tmp_path / "ironic", stack).start()
    node = Node(ironic, tmp_path)
    ironic.stop()
    device, [failure] = node.turn(False, ironic.section, node.direct)
    assert device == "2"
    assert failure.startswith("1: cannot ask Ironic")
    assert node.is_off()


def test_a_node_that_has_no_device_gets_no_command(ironic, tmp_path):
    for name in ("fake-1", "fake-2", "fake-3"):
        ironic.ask("POST", "/nodes", {"name": name, "driver": "fake-hardware"})
    ironic.edit("fake-1", power_state="power on")
    conf = load_config(tmp_path, {"power:1": ironic.section})
    switch = Switch(Devices(conf), "fake-1.example.org", [])
    with pytest.raises(PowerError, match="interface fake asks no BMC"):
        asyncio.run(switch.turn(False, lambda: None))
    assert ironic.node("fake-1")["power_state"] == "power on"

    # Its pages hold two nodes.
    usual = {"ca_file": None, "insecure": False}
    names = Api(conf, ironic.section | usual).names(5)
    assert {"fake-1", "fake-2", "fake-3"} <= set(names)


@pytest.mark.parametrize(
    ("mistake", "said"),
    [
        ({"password": "hunter2"}, "401: Incorrect username or password"),
        ({"plug": "a/../{host}"}, "Ironic answers 40"),
        ({}, "404: Node c1 could not be found"),
    ],
)
def test_a_mistake_is_named(ironic, tmp_path, mistake, said):
    conf = load_config(tmp_path, {"power:1": ironic.section | mistake})
    with pytest.raises(PowerError, match=said):
        asyncio.run(Switch(Devices(conf), "c1", []).read())


@pytest.mark.slow
def test_a_command_that_a_restart_aborts_gives_no_proof(tmp_path, stack):
    ironic = Ironic(tmp_path / "ironic", stack).start()
    node = Node(ironic, tmp_path)
    node.falsify_record()
    node.emulator.process.send_signal(signal.SIGSTOP)

    def restart():
        wait_until(lambda: ironic.node(node.name)["target_power_state"])
        ironic.stop()
        ironic.start()

    (thread := threading.Thread(target=restart)).start()
    with pytest.raises(PowerError):
        node.turn(False, ironic.section)
    thread.join()
    found = ironic.node(node.name)
    assert "aborted" in found["last_error"]
    assert found["power_state"] == "power off"


@pytest.mark.slow
def test_the_catalogs_ironic_takes_the_user_of_nova(rig):
    guarded = {
        "DEFAULT": {
            "auth_strategy": "keystone",
            "rbac_service_role_elevated_access": True,
        },
        "keystone_authtoken": authtoken(rig.cloud),
    }
    ironic = Ironic(rig.directory / "ironic", rig.stack, guarded)
    system = rig.cloud.credentials("admin", None) | {"system_scope": "all"}
    system["project_domain_name"] = None
    session = nova.read(load_config(rig.directory, {"nova": system})).session
    ironic.http.auth = None
    ironic.http.headers["X-Auth-Token"] = session.get_token()
    node = Node(ironic.start(), rig.directory, "compute-1")
    rig.admin.register("baremetal", "ironic", ironic.url)
    for each in rig.admin.keystone("GET", "/services?name=ironic")["services"]:
        path = f"/services/{each['id']}"
        rig.stack.callback(rig.admin.keystone, "DELETE", path)
    rig.layers[0]["power:bmc"] = {"driver": "ironic", "plug": "{host}"}
    rig.layers.append({"nova": rig.cloud.credentials("service", "service")})
    rig.cli("db", "sync")
    assert rig.json("host", "power", "compute-1", "off")[0]["changed"]
    assert node.is_off()
