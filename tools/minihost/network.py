"""A switch in a network namespace, with no way out to this machine."""

from __future__ import annotations

import dataclasses
from pathlib import Path

from tools.minihost.shell import call

#: Members are numbered from 1, and the number gives both addresses.
MEMBERS = 20
PREFIX_LENGTH = 24
_BRIDGE = "switch"


def address(number: int) -> str:
    return f"192.0.2.{number}"


def mac(number: int) -> str:
    return f"52:54:00:00:02:{number:02x}"


def neighbours() -> str:
    """Return `ip -batch` lines that make ARP needless.

    A failing ARP would tell a sender of a cut, and keep TCP from backing
    off. Behind a router or a firewall it is told nothing, which is harder.
    """
    return "".join(
        f"neighbour add {address(n)} lladdr {mac(n)} dev eth0\n"
        for n in range(1, MEMBERS + 1)
    )


@dataclasses.dataclass(frozen=True)
class Network:
    #: That of the switch. Those of its members begin with it.
    namespace: str

    def create(self) -> None:
        call("ip", "netns", "add", self.namespace)
        self._link("add", _BRIDGE, "up", "type", "bridge")

    def delete(self) -> None:
        for path in Path("/run/netns").glob(f"{self.namespace}*"):
            call("ip", "netns", "delete", path.name)

    def add_tap(self, port: str) -> None:
        """Make a port for a QEMU that runs in the switch's namespace."""
        call("ip", "-n", self.namespace, "tuntap", "add", port, "mode", "tap")
        self.mend(port)

    def namespace_of(self, port: str) -> str:
        return f"{self.namespace}-{port}"

    def add_namespace(self, port: str, number: int) -> None:
        """Make a port for plain processes."""
        inside = self.namespace_of(port)
        call("ip", "netns", "add", inside)
        peer = ("name", "eth0", "address", mac(number), "netns", inside)
        self._link("add", "name", port, "type", "veth", "peer", *peer)
        setup = (
            "link set lo up\nlink set eth0 up\n"
            f"address add {address(number)}/{PREFIX_LENGTH} dev eth0\n"
        )
        call("ip", "-n", inside, "-batch", "-", feed=setup + neighbours())
        self.mend(port)

    def cut(self, port: str) -> None:
        """Drop its packets silently. Its link stays up."""
        self._link("set", "dev", port, "nomaster")

    def mend(self, port: str) -> None:
        self._link("set", "dev", port, "up", "master", _BRIDGE)

    def _link(self, *words: str) -> None:
        call("ip", "-n", self.namespace, "link", *words)
