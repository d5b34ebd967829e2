"""OVN, with an Open vSwitch in user space on each host.

Each switch has a cable to one Linux bridge in the lab's namespace, which
stands for a provider's network.
"""

from __future__ import annotations

import dataclasses
import shlex
from pathlib import Path

from tools.lab import namespaces
from tools.lab.daemons import Command, Daemons

APT_PACKAGES = {
    "busybox-static": Path("/bin/busybox"),
    "openvswitch-switch": Path("/usr/sbin/ovs-vswitchd"),
    "ovn-central": Path("/usr/bin/ovn-northd"),
    "ovn-host": Path("/usr/bin/ovn-controller"),
}
PHYSICAL_NETWORK = "provider"
#: The lab's own address on that network.
GATEWAY = "198.51.100.1/24"
_OVSDB = "/usr/sbin/ovsdb-server"
_QUIET = "--verbose=syslog:off"


@dataclasses.dataclass(frozen=True)
class Database:
    """An OVSDB, which is served on a socket beside its file."""

    path: Path

    @property
    def socket(self) -> Path:
        return self.path.with_suffix(".sock")

    @property
    def url(self) -> str:
        return f"unix:{self.socket}"

    @property
    def server(self) -> Command:
        return [_OVSDB, _QUIET, f"--remote=p{self.url}", self.path]

    @property
    def env(self) -> dict[str, str]:
        """Keeps the programs' other sockets out of /run."""
        names = ("OVS_RUNDIR", "OVN_RUNDIR")
        return dict.fromkeys(names, str(self.path.parent))

    def create(self, daemons: Daemons, schema: str) -> None:
        self.path.parent.mkdir(exist_ok=True)
        source = f"/usr/share/{schema}.ovsschema"
        daemons.run("ovsdb", ["ovsdb-tool", "create", self.path, source])


def central(daemons: Daemons, name: str) -> Database:
    """Return the northbound database, `nb`, or the southbound, `sb`."""
    return Database(daemons.directory / "data/ovn" / f"{name}.db")


def start_central(daemons: Daemons) -> None:
    north, south = central(daemons, "nb"), central(daemons, "sb")
    for name, database in (("ovn-nb", north), ("ovn-sb", south)):
        database.create(daemons, f"ovn/{name}")
        daemons.spawn(name, database.server, **database.env)
        daemons.wait_for("its socket", database.socket.exists, name)
    urls = f"--ovnnb-db={north.url}", f"--ovnsb-db={south.url}"
    daemons.spawn("ovn-northd", ["ovn-northd", _QUIET, *urls], **north.env)


def create_switch(
    daemons: Daemons, switch: Database, host: str, address: str
) -> None:
    """Write the settings with which a host's switch boots."""
    settings = {
        "system-id": host,
        "hostname": host,
        "ovn-remote": central(daemons, "sb").url,
        "ovn-encap-type": "geneve",
        "ovn-encap-ip": address,
        "ovn-bridge-datapath-type": "netdev",
        "ovn-bridge-mappings": f"{PHYSICAL_NETWORK}:br-ex",
    }
    words = [
        *("ovs-vsctl", f"--db={switch.url}", "--no-wait", "init"),
        *("--", "set", "Open_vSwitch", "."),
        *(f'external_ids:{key}="{value}"' for key, value in settings.items()),
        *("--", "add-br", "br-ex"),
        *("--", "set", "Bridge", "br-ex", "datapath_type=netdev"),
        *("--", "add-port", "br-ex", namespaces.CABLE),
    ]
    switch.create(daemons, "openvswitch/vswitch")
    once = [*switch.server, f"--run={shlex.join(words)}"]
    daemons.run("ovsdb", once, daemons.env | switch.env)


def switch_parts(switch: Database) -> dict[str, Command]:
    """Return a host's daemons. Each waits for those that it needs."""
    vswitchd = APT_PACKAGES["openvswitch-switch"]
    return {
        "ovsdb": switch.server,
        "vswitchd": [vswitchd, _QUIET, "--disable-system", switch.url],
        "ovn-controller": ["ovn-controller", _QUIET, switch.url],
    }
