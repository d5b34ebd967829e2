"""Network namespaces, for hosts and clients with addresses of their own."""

from __future__ import annotations

import contextlib
import ctypes
import os
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from tools.lab.report import Failure

#: What a namespace calls its link to the bridge.
CABLE = "eth1"
_CLONE_NEWNET = 0x40000000
_LINK = "client"
_LIBC = ctypes.CDLL(None, use_errno=True)
# Lets the inside reach the lab's loopback, where its daemons listen.
_LOCALNET = "echo 1 >/proc/sys/net/ipv4/conf/{}/route_localnet"


@contextlib.contextmanager
def inside(path: Path | None = None) -> Iterator[None]:
    """Move this thread, and what it starts, to a namespace or a new one."""
    with open("/proc/thread-self/ns/net") as home:
        if path:
            with path.open() as there:
                _check(_LIBC.setns(there.fileno(), _CLONE_NEWNET))
        else:
            _check(_LIBC.unshare(_CLONE_NEWNET))
        try:
            _shell("ip link set lo up")
            yield
        finally:
            _check(_LIBC.setns(home.fileno(), _CLONE_NEWNET))


def address(number: int) -> str:
    return f"192.0.2.{number}"


def add_client(path: Path, number: int) -> None:
    """Make a namespace at `path`, which reaches this one's loopback."""
    with_routes = Path("/proc/thread-self/net/route").read_text().splitlines()
    if not all(line.startswith(_LINK) for line in with_routes[1:]):
        raise Failure(
            "addresses need a network namespace: use `unshare --net`"
        )
    link, there = f"{_LINK}{number}", enter(path)
    path.touch()
    subprocess.run(["unshare", f"--net={path}", "true"], check=True)
    _shell(
        f"ip link add {link} up type veth peer name eth0 netns {path}",
        f"ip route add {address(number)} dev {link}",
        _LOCALNET.format(link),
    )
    _shell(
        f"ip address add {address(number)} dev eth0",
        "ip link set eth0 up",
        _LOCALNET.format("eth0"),
        f"ip route add 127.0.0.1 dev eth0 src {address(number)}",
        prefix=there,
    )


def add_bridge(own_address: str, clients: Sequence[Path]) -> None:
    """Join this namespace and those of `add_client` by a second network."""
    _shell(
        "ip link add lab up type bridge",
        f"ip address add {own_address} dev lab",
    )
    for number, path in enumerate(clients, 1):
        peer = f"peer name {CABLE} netns {path}"
        _shell(f"ip link add cable{number} up master lab type veth {peer}")
        _shell(f"ip link set {CABLE} up", prefix=enter(path))


def remove_taps(path: Path) -> None:
    """They outlive their processes, but would not outlive a boot."""
    _shell(
        "ip -brief link show type tun | cut -d' ' -f1 |",
        "xargs -r -n1 ip link delete",
        prefix=enter(path),
    )


def remove(path: Path) -> None:
    if path.exists():
        subprocess.run(["umount", "--quiet", path], check=False)
        path.unlink()


def enter(path: Path) -> list[str]:
    """Return the words to put before a command."""
    return ["nsenter", f"--net={path}"]


def _shell(*lines: str, prefix: list[str] | None = None) -> None:
    script = "\n".join(["PATH=$PATH:/usr/sbin", *lines])
    subprocess.run([*(prefix or ()), "sh", "-ec", script], check=True)


def _check(status: int) -> None:
    if status:
        raise Failure(f"no namespace: {os.strerror(ctypes.get_errno())}")
