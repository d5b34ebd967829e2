"""Devices' addresses, and whether two hosts' lead to one switch."""

import contextlib
import ipaddress
import re
import socket
from collections.abc import Collection, Hashable, Iterator, Mapping
from typing import NamedTuple
from urllib.parse import unquote

from cloudmanager_avail.errors import PowerError
from cloudmanager_avail.power.redaction import without_login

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


def expand(template: str, host: str) -> str:
    if "{host}" not in template and "{short_host}" not in template:
        return template
    # A compute host chooses its own name, and could aim it at another device.
    if not re.fullmatch(r"\w[\w.-]*", host, re.ASCII):
        raise PowerError(f"{host!r} is not a plain host name")
    short = host.partition(".")[0]
    return template.replace("{host}", host).replace("{short_host}", short)


def split(address: str) -> tuple[str, str, str]:
    """Return the host, the port and the path of a URL or a bare address."""
    rest = re.sub(r"^[\w+.-]+://", "", address)
    place, _, path = rest.partition("/")
    place = without_login(place)
    if match := re.fullmatch(r"(\[.*\]|[^:]*):([^:]*)", place):
        return match[1].strip("[]"), match[2], path.rstrip("/")
    return place.strip("[]"), "", path.rstrip("/")


def refuse_bad(address: str) -> None:
    """Raise ValueError, without quoting what may be a password."""
    if "@" in address:
        raise ValueError("address: use username and password instead")
    if not re.fullmatch(r"[0-9]{0,5}", split(address)[1]):
        raise ValueError("address: the port must be a number")


def at(
    address: str, plugs: Collection[Hashable] = (), port: str = ""
) -> Outlet:
    """`port` counts if the address has none."""
    host, own_port, _ = split(address)
    port = number(own_port or port)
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
    with contextlib.suppress(OSError, ValueError):
        # As the C library reads it, to which 127.1 is 127.0.0.1.
        return socket.inet_ntoa(socket.inet_aton(host))
    return host


def is_name(device: str) -> bool:
    return bool(re.fullmatch(r"(?![\d.]+$)[\w.-]+", device))


def shared(
    outlets: Mapping[Use, Hashable], addresses: Mapping[str, Collection[str]]
) -> dict[Use, str]:
    """Return another host for each use that would switch that one too.

    `addresses` has the IP addresses of those names that are known.
    """
    users: dict[Hashable, dict[str, None]] = {}
    for (_, host), outlet in outlets.items():
        for held, _ in _claims(outlet, addresses):
            users.setdefault(held, {})[host] = None
    found = {}
    for use, outlet in outlets.items():
        others = (
            host
            for _, rival in _claims(outlet, addresses)
            for host in users.get(rival, ())
            if host != use[1]
        )
        if other := next(others, None):
            found[use] = other
    return found


def _claims(
    outlet: Hashable, addresses: Mapping[str, Collection[str]]
) -> Iterator[tuple[Hashable, Hashable]]:
    """Yield each thing that the outlet holds, with one it conflicts with."""
    if not isinstance(outlet, Outlet):
        yield outlet, outlet
        return
    for name in (outlet.device, *addresses.get(outlet.device, ())):
        whole, part = (name, outlet.port, "whole"), (name, outlet.port, "part")
        if outlet.plugs:
            yield part, whole
            yield from (((part, each),) * 2 for each in outlet.plugs)
        else:
            yield whole, whole
            yield whole, part
