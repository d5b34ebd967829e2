"""The manual's first set-up, step by step, on the real cloud."""

import configparser
import re
import signal
import ssl
import subprocess
import uuid

from cloudmanager_avail.tests.helpers import (
    CHECKOUT,
    cli,
    examples_in,
    free_port,
    write_config,
)
from cloudmanager_avail.tests.integration.bmc import make_certificate
from cloudmanager_avail.tests.redfish_device import PASSWORD, RedfishDevice

PAGE = "install/first-setup.rst"
MOUNT = "/srv/nfs1"


def sections(text):
    parser = configparser.RawConfigParser(default_section="")
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


def included_config():
    page = CHECKOUT / "doc/source" / PAGE
    [name] = re.findall(r"literalinclude:: (\S+)", page.read_text())
    return sections((page.parent / name).read_text())


def start_bmcs(rig):
    certificate, key = make_certificate(rig.directory)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    bmcs = {host: RedfishDevice(rig.stack, tls) for host in rig.cloud.hosts}
    table = rig.directory / "bmc.table"
    table.write_text(
        "".join(f"{h} {bmc.section['address']}\n" for h, bmc in bmcs.items())
    )
    own = {"address_file": table, "ca_file": certificate, "password": PASSWORD}
    return bmcs.values(), own


class Operator:
    """Types the page's commands. Plain processes stand in for systemd."""

    def __init__(self, rig, mount):
        self.rig, self.mount = rig, mount
        self.controller = None

    def follow(self, block):
        for step in re.split(r"^# ", block, flags=re.MULTILINE)[1:]:
            line, *shown = step.replace(MOUNT, str(self.mount)).splitlines()
            shown = list(filter(None, shown))
            errors = any(each.startswith("ERROR") for each in shown)
            printed = self.type(line.split(), 3 if errors else 0)
            if shown:
                assert printed.splitlines()[-1] == shown[-1], printed

    def type(self, words, status):
        rig = self.rig
        match words:
            case ["cloudmanager-avail", *arguments]:
                wide = {"COLUMNS": "500"}
                return rig.cli(*arguments, status=status, env=wide).stdout
            case ["apt", "install", *_]:
                pass  # The checkout stands in for the packages.
            case ["chgrp" | "chmod", *_]:
                subprocess.run(words, check=True)
            case ["systemctl", "enable", "--now", "cloudmanager-avail-agent"]:
                rig.start_agents()
            case ["runuser", *_, "cloudmanager-avail-agent", "doctor"]:
                for host in rig.cloud.hosts:
                    config = rig.directory / f"{host}.conf"
                    cli(config, "doctor", program="agent")
            case [
                "systemctl",
                "enable",
                "--now",
                "cloudmanager-avail-controller",
            ]:
                self.controller = rig.start_controller()
            case ["systemctl", "reload", "cloudmanager-avail-controller"]:
                # Asking for the file writes it anew, with the latest edits.
                assert rig.config.exists()
                self.controller.process.send_signal(signal.SIGHUP)
                self.controller.wait_for_log("The configuration is reloaded")
            case _:
                raise AssertionError(f"this test cannot type {words}")
        return ""


def let_agents_read_nova_conf(home, monkeypatch):
    """The fake hosts have no disks to show. oslo.config looks in HOME too."""
    (ceph := home / "ceph.conf").write_text(f"fsid = {uuid.uuid4()}\n")
    libvirt = {"images_type": "rbd", "images_rbd_ceph_conf": ceph}
    write_config(home / "nova.conf", {"libvirt": libvirt})
    monkeypatch.setenv("HOME", str(home))


def test_the_first_set_up_ends_in_a_green_doctor(rig, monkeypatch):
    let_agents_read_nova_conf(rig.directory, monkeypatch)
    rig.boot("compute-1", 2)
    (mount := rig.directory / "mount").mkdir()
    bmcs, power = start_bmcs(rig)
    config = included_config()
    del config["power:bmc"]["address"]
    path = config["storage:nfs1"]["controller_path"].replace(MOUNT, str(mount))
    site = {
        "DEFAULT": {"state_path": rig.directory / "state"},
        "storage:nfs1": {"compute_path": path, "controller_path": path},
        "power:bmc": power,
        "nova": rig.cloud.credentials("admin", "admin"),
        "metrics": {"port": free_port()},
    }
    rig.layers = [config, site]
    before = rig.snapshot()

    operator = Operator(rig, mount)
    for block in examples_in(PAGE, "(?:ini|console)"):
        if block.lstrip().startswith("["):
            rig.layers.append(sections(block))
        else:
            operator.follow(block)

    found = rig.json("doctor")
    assert {each["level"] for each in found} == {"ok"}, found
    assert {"records", "power", "servers", "room", "disks"} <= {
        each["check"] for each in found
    }
    assert rig.snapshot() == before
    assert not any(bmc.commands for bmc in bmcs)
