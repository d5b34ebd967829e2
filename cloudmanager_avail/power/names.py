"""Putting a host's name into a device's address."""

import re

from cloudmanager_avail.errors import PowerError


def expand(template: str, host: str) -> str:
    if "{host}" not in template and "{short_host}" not in template:
        return template
    # A compute host chooses its own name, and could aim it at another device.
    if not re.fullmatch(r"\w[\w.-]*", host, re.ASCII):
        raise PowerError(f"{host!r} is not a plain host name")
    short = host.partition(".")[0]
    return template.replace("{host}", host).replace("{short_host}", short)
