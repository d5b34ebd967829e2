"""The addresses of Ceph's own daemons, and how Ceph writes an address."""

import ipaddress
import re
from collections.abc import Iterator
from typing import Any

from cloudmanager_avail.storage.ceph import Pool

_ENDPOINT = re.compile(r"(\d+\.\d+\.\d+\.\d+|\[[0-9a-f:.]+\]):(\d+)")


def plain(address: str) -> str:
    """Return an IP address in its one spelling, or raise ValueError."""
    parsed = ipaddress.ip_address(address)
    return str(getattr(parsed, "ipv4_mapped", None) or parsed)


def endpoints(text: str) -> list[tuple[str, int]]:
    """Return each IP address and port in `v2:[fd00::1]:3300/0` or the like."""
    return [
        (plain(address.strip("[]")), int(port))
        for address, port in _ENDPOINT.findall(text)
    ]


def monitors(pool: Pool) -> set[tuple[str, int]]:
    mons = pool.command("mon dump")["mons"]
    return {each for mon in mons for each in _endpoints_of(mon)}


def by_address(pool: Pool) -> dict[str, str]:
    """Return one daemon on each address, be it up or down, and ourselves."""
    found = {
        address: "this controller"
        for address, _ in endpoints(pool.own_address())
    }
    for name, daemon in _daemons(pool):
        found |= {address: name for address, _ in _endpoints_of(daemon)}
    return found


def _daemons(pool: Pool) -> Iterator[tuple[str, Any]]:
    file_systems = pool.command("fs dump")
    servers = list(file_systems["standbys"])
    for each in file_systems["filesystems"]:
        servers += each["mdsmap"]["info"].values()
    for each in servers:
        yield f"Ceph's mds.{each['name']}", each
    # The managers' map has no address of a standby.
    for each in pool.command("mgr metadata"):
        yield f"Ceph's mgr.{each['name']}", each
    for each in pool.command("mon dump")["mons"]:
        yield f"Ceph's mon.{each['name']}", each
    for each in pool.command("osd dump")["osds"]:
        yield f"Ceph's osd.{each['osd']}", each


def _endpoints_of(daemon: dict[str, Any]) -> list[tuple[str, int]]:
    """Each kind has its own fields, such as addr and heartbeat_back_addrs."""
    return [
        each
        for field, value in daemon.items()
        if field.endswith(("addr", "addrs"))
        for each in endpoints(str(value))
    ]
