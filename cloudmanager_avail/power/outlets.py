"""Devices' addresses, and whether two hosts' lead to one switch."""

import contextlib
import ipaddress
import re
from collections.abc import Collection, Hashable, Iterator, Mapping
from typing import NamedTuple
from urllib.parse import unquote

from cloudmanager_avail.common import addresses
from cloudmanager_avail.common.text_io import naming
from cloudmanager_avail.errors import PowerError

# SSH, Telnet, HTTP, SNMP, HTTPS, IPMI and AMT: one BMC answers on several.
_USUAL_PORTS = (22, 23, 80, 161, 443, 623, 16992, 16993, 16994, 16995)

#: The name of a section, and a host.
Use = tuple[str, str]


class Outlet(NamedTuple):
    #: A name or an IP address, in one spelling.
    device: str
    #: What tells devices at one address apart; None for a usual port.
    port: Hashable = None
    #: The plugs that are switched. None at all means the whole device.
    plugs: frozenset[Hashable] = frozenset()


class Address(NamedTuple):
    """Each part of a URL or of a bare address, but for a login."""

    scheme: str
    host: str
    port: str
    #: With no slash at its end.
    path: str
    #: From the ? or the # on.
    query: str


def expand(template: str, host: str) -> str:
    return addresses.expand(template, host, PowerError)


def split(address: str) -> Address:
    scheme = re.match(r"([\w+.-]+)://|", address)
    assert scheme
    place, slash, path = address[scheme.end() :].partition("/")
    rest = place.rpartition("@")[2] + slash + path
    parts = re.fullmatch(r"([^/?#]*)([^?#]*)(.*)", rest, re.DOTALL)
    assert parts
    ported = re.fullmatch(r"(\[.*\]|[^:]*):([^:]*)", parts[1])
    host, port = ported.groups() if ported else (parts[1], "")
    return Address(
        (scheme[1] or "").lower(),
        host.strip("[]"),
        port,
        parts[2].rstrip("/"),
        parts[3],
    )


def checked(address: str) -> Address:
    """Raise ValueError, without quoting what may be a password."""
    if "@" in address:
        raise ValueError("address: use username and password instead")
    parts = split(address)
    host = re.sub(r"\{(short_)?host\}", "1", parts.host)
    if not addresses.is_plain(host):
        try:
            ipaddress.IPv6Address(host)
        except ValueError:
            raise ValueError(
                "address: must be a name or an IP address, as in bmc-1, "
                "192.0.2.1:623 or [2001:db8::1]:623"
            ) from None
    refuse_bad_port(parts.port)
    return parts


def refuse_bad_port(port: str) -> None:
    # ipmitool reads 0623 as an octal number.
    if port and not (re.fullmatch("[1-9][0-9]*", port) and int(port) < 2**16):
        raise ValueError(
            "address: the port must be a number from 1 to 65535, with no "
            "leading zeros"
        )


def refuse_ambiguous(address: str) -> None:
    """It may still have {host} in it."""
    with naming("address"):
        addresses.refuse_ambiguous(split(addresses.example(address)).host)


def at(
    address: str, plugs: Collection[Hashable] = (), port: str = ""
) -> Outlet:
    """`port` counts if the address has none."""
    parts = split(address)
    host, port = parts.host, number(parts.port or port)
    usual = not port or port in map(str, _USUAL_PORTS)
    return Outlet(spelling(host), None if usual else port, frozenset(plugs))


def number(text: str) -> str:
    """Drop the leading zeros of a number, and leave other text alone."""
    return re.sub(r"^0+(?=\d+$)", "", text.strip())


def spelling(host: str) -> str:
    """Return the one form of a name or an IP address, with no look-up."""
    host = unquote(host).lower().rstrip(".")
    with contextlib.suppress(ValueError):
        six = ipaddress.IPv6Address(host)
        return str(six.ipv4_mapped or six)
    return host


def is_name(device: str) -> bool:
    return bool(re.fullmatch(r"(?![\d.]+$)[\w.-]+", device))


def shared(
    outlets: Mapping[Use, Hashable], known: Mapping[str, Collection[str]]
) -> dict[Use, str]:
    """Return another host for each use that would switch that one too.

    `known` has the IP addresses of those names that are known.
    """
    users: dict[Hashable, dict[str, None]] = {}
    for (_, host), outlet in outlets.items():
        for held, _ in _claims(outlet, known):
            users.setdefault(held, {})[host] = None
    found = {}
    for use, outlet in outlets.items():
        others = (
            host
            for _, rival in _claims(outlet, known)
            for host in users.get(rival, ())
            if host != use[1]
        )
        if other := next(others, None):
            found[use] = other
    return found


def _claims(
    outlet: Hashable, known: Mapping[str, Collection[str]]
) -> Iterator[tuple[Hashable, Hashable]]:
    """Yield each thing that the outlet holds, with one it conflicts with."""
    if not isinstance(outlet, Outlet):
        yield outlet, outlet
        return
    for name in (outlet.device, *known.get(outlet.device, ())):
        whole, part = (name, outlet.port, "whole"), (name, outlet.port, "part")
        if outlet.plugs:
            yield part, whole
            yield from (((part, each),) * 2 for each in outlet.plugs)
        else:
            yield whole, whole
            yield whole, part
