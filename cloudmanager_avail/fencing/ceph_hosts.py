"""Who connects to Ceph from where: the hosts, and Ceph's own daemons."""

import contextlib
import ipaddress
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from cloudmanager_avail.common import addresses, host_table
from cloudmanager_avail.common.text_io import naming
from cloudmanager_avail.errors import ConfigError, Error
from cloudmanager_avail.power.outlets import is_name
from cloudmanager_avail.power.resolver import Resolver
from cloudmanager_avail.storage.ceph import Pool

Table = Mapping[str, Sequence[str]]
_LOOKUP_TIME = 3
_ENDPOINT = re.compile(r"(\d+\.\d+\.\d+\.\d+|\[[0-9a-f:.]+\]):(\d+)")


class HostAddresses:
    def __init__(
        self, templates: Sequence[str] | None, path: Path | None
    ) -> None:
        if bool(templates) == bool(path):
            raise ConfigError(
                "[ceph] address: set it or address_file"
                + (", not both" if path else ", for the blocklist")
            )
        self._templates, self._path = templates or (), path
        self._resolver = Resolver()
        self._last: tuple[Collection[str], Table, Table] | None = None
        for template in self._templates:
            with naming("[ceph] address", ConfigError):
                _check_template(template)
        if path:
            read(path)

    def of(self, host: str) -> set[str]:
        """Return the host's IP addresses, or raise Error."""
        return self._all_of(host, self._written([host])[host])

    def look_up(
        self, host: str, hosts: Collection[str]
    ) -> tuple[list[str], dict[str, str]]:
        """Return the host's IP addresses, and another host on any of them."""
        written, owners = self._of_all(host, hosts)
        own = self._all_of(host, written[host])
        return sorted(own), {
            address: other
            for address in own
            for other in owners.get(address, ())
            if other != host
        }

    def _of_all(
        self, host: str, hosts: Collection[str]
    ) -> tuple[Table, Table]:
        """`doctor` asks about each of one list, which is worked out once."""
        last = self._last
        if last and last[0] is hosts and host in last[1]:
            return last[1:]
        written = self._written([host, *hosts])
        known = self._resolved([w for each in written.values() for w in each])
        owners: dict[str, list[str]] = {}
        for name, words in written.items():
            for address in {a for word in words for a in known.get(word, ())}:
                owners.setdefault(address, []).append(name)
        self._last = hosts, written, owners
        return written, owners

    def _written(self, hosts: Collection[str]) -> Table:
        if not self._path:
            return {host: self._filled_in(host) for host in hosts}
        table: dict[str, list[str]] = {}
        for row in read(self._path):
            table.setdefault(row.host, []).extend(row.value)
        return {host: table.get(host.lower(), ()) for host in hosts}

    def _all_of(self, host: str, words: Sequence[str]) -> set[str]:
        if not words:
            source = "address_file" if self._path else "address"
            raise Error(f"[ceph] {source} gives no address for {host}")
        known = self._resolved(words)
        for word in words:
            if not known[word]:
                raise Error(f"cannot look up {word}, the address of {host}")
        return set[str]().union(*known.values())

    def _resolved(self, words: Sequence[str]) -> Table:
        names = list(filter(_is_name, words))
        known = self._resolver.addresses(names, _LOOKUP_TIME) if names else {}
        return {w: known.get(w, []) if _is_name(w) else [w] for w in words}

    def _filled_in(self, host: str) -> list[str]:
        try:
            return _spellings(
                [addresses.expand(t, host) for t in self._templates]
            )
        except (Error, ValueError):
            return []


def _is_name(word: str) -> bool:
    return len(word) < 254 and word.isascii() and is_name(word)


def _spelling(word: str) -> str:
    """Return a name or an IP address in one form, or raise ValueError."""
    addresses.refuse_ambiguous(word)
    if _is_name(word):
        return word.lower()
    with contextlib.suppress(ValueError):
        address = ipaddress.ip_address(plain(word))
        if not (address.is_unspecified or address.is_multicast or "%" in word):
            return str(address)
    raise ValueError(
        "write a name or one machine's IP address, with no port or prefix "
        "length"
    )


def _spellings(cells: Sequence[str]) -> list[str]:
    return list(map(_spelling, " ".join(cells).replace(",", " ").split()))


def _check_template(template: str) -> None:
    example = addresses.example(template)
    if example == template:
        raise ValueError("needs {host} or {short_host}; or use address_file")
    if not addresses.is_plain(example):
        raise ValueError("must give a name or an IP address, with no port")
    addresses.refuse_ambiguous(example)


def read(path: Path) -> list[host_table.Row[list[str]]]:
    with naming("[ceph] address_file", ConfigError):
        return host_table.read(path, "HOST( ADDRESS)+", _spellings)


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


def daemons_by_address(pool: Pool) -> dict[str, str]:
    """Return one daemon on each address, be it up or down, and ourselves."""
    found = {
        address: "this controller"
        for address, _ in endpoints(pool.own_address())
    }
    for name, daemon in _daemons(pool):
        found |= {address: name for address, _ in _endpoints_of(daemon)}
    return found


def _daemons(pool: Pool) -> Iterator[tuple[str, Any]]:
    # Gateways and mirrors are only in the service map. Unlike `service dump`,
    # this needs no manager.
    services = pool.command("status")["servicemap"]["services"]
    for kind, service in services.items():
        for name, each in service["daemons"].items():
            if name != "summary":
                yield f"Ceph's {kind}.{name}", each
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
