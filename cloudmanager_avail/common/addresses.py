"""A machine's name or IP address, as the configuration gives it."""

import ipaddress
import re
import unicodedata
from urllib.parse import unquote

from cloudmanager_avail.errors import Error

_PART = r"(\d+|0x[\da-f]*)"


def is_plain(host: str) -> bool:
    return bool(re.fullmatch(r"\w[\w.-]*", host, re.ASCII))


def expand(template: str, host: str, error: type[Exception] = Error) -> str:
    """Fill in {host} and {short_host}."""
    if "{host}" not in template and "{short_host}" not in template:
        return template
    # A compute host chooses its own name, and could aim it at another machine.
    if not is_plain(host):
        raise error(f"{host!r} is not a plain host name")
    short = host.partition(".")[0]
    return template.replace("{host}", host).replace("{short_host}", short)


def example(template: str) -> str:
    """Fill it in as for some host, or raise ValueError."""
    numbered = re.search(r"\d[.:]+\d*\{", template)
    filled = expand(template, "1" if numbered else "name")
    if re.search(r"[{}]", filled):
        raise ValueError("only {host} and {short_host} are filled in")
    return filled


def refuse_ambiguous(machine: str) -> None:
    """Raise ValueError for a number that is no IP address in its usual form.

    To the C library 192.0.2.010 is 192.0.2.8, and 10.1 is 10.0.0.1. Other
    libraries first decode %30, or a wide digit.
    """
    decoded = unicodedata.normalize("NFKC", unquote(machine)).lower()
    four = decoded.replace("\N{IDEOGRAPHIC FULL STOP}", ".").rpartition(":")[2]
    if ":" in machine and "." not in four:
        return
    if re.fullmatch(rf"{_PART}(\.{_PART})*\.?", four):
        try:
            ipaddress.ip_address(machine)
        except ValueError:
            raise ValueError(
                "write an IP address as four decimal numbers from 0 to 255, "
                "with no leading zeros"
            ) from None
