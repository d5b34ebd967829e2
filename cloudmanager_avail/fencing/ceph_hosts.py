"""The addresses from which each host connects to Ceph, as configured."""

import contextlib
import functools
import ipaddress
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.common.text_io import read_lines
from cloudmanager_avail.errors import ConfigError, Error
from cloudmanager_avail.fencing.ceph_daemons import plain
from cloudmanager_avail.power.outlets import expand, is_name
from cloudmanager_avail.power.resolver import Resolver

Table = Mapping[str, Sequence[str]]
_LOOKUP_TIME = 3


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
            _check_template(template)
        if path:
            _read(path)

    def look_up(
        self, host: str, hosts: Collection[str]
    ) -> tuple[list[str], dict[str, str]]:
        """Return the host's IP addresses, and another host on any of them."""
        written, owners = self._of_all(host, hosts)
        if not (words := written.get(host)):
            source = "address_file" if self._path else "address"
            raise Error(f"[ceph] {source} gives no address for {host}")
        known, own = self._resolved(words), set[str]()
        for word in words:
            if not known.get(word):
                raise Error(f"cannot look up {word}, the address of {host}")
            own.update(known[word])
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
        if self._path:
            table = _read(self._path)
            written = {h: table.get(h.lower(), ()) for h in (host, *hosts)}
        else:
            written = {h: self._filled_in(h) for h in (host, *hosts)}
        known = self._resolved([w for each in written.values() for w in each])
        owners: dict[str, list[str]] = {}
        for name, words in written.items():
            for address in {a for word in words for a in known.get(word, ())}:
                owners.setdefault(address, []).append(name)
        self._last = hosts, written, owners
        return written, owners

    def _resolved(self, words: Sequence[str]) -> Table:
        names = list(filter(_is_name, words))
        known = self._resolver.addresses(names, _LOOKUP_TIME) if names else {}
        return {w: known.get(w, []) if _is_name(w) else [w] for w in words}

    def _filled_in(self, host: str) -> list[str]:
        try:
            return [_spelling(expand(each, host)) for each in self._templates]
        except (Error, ValueError):
            return []


def _is_name(word: str) -> bool:
    return len(word) < 254 and word.isascii() and is_name(word)


def _spelling(word: str) -> str:
    """Return a name or an IP address in one form, or raise ValueError."""
    if _is_name(word):
        return word.lower()
    with contextlib.suppress(ValueError):
        address = ipaddress.ip_address(plain(word))
        if not (address.is_unspecified or address.is_multicast or "%" in word):
            return str(address)
    raise ValueError(
        f"{one_line(word, 60)!r} is not a name or one machine's IP address; "
        "write it with no port, prefix length or leading zeros"
    )


def _check_template(template: str) -> None:
    example = expand(template, "1")
    if re.search(r"[{}]", example):
        mistake = "only {host} and {short_host} are filled in"
    elif example == template:
        mistake = "needs {host} or {short_host}; or use address_file"
    elif not re.fullmatch(r"[\w.-]+", example, re.ASCII):
        mistake = "must give a name or an IP address, with no port"
    else:
        return
    raise ConfigError(f"[ceph] address: {mistake}")


def _read(path: Path) -> Table:
    try:
        return _parse(tuple(read_lines(path)))
    except OSError as error:
        mistake = f"{path}: {error.strerror}"
    except ConfigError as error:
        mistake = str(error)
    except ValueError as error:
        mistake = f"{path}, {error}"
    raise ConfigError(f"[ceph] address_file: {mistake}")


@functools.lru_cache(1)
def _parse(lines: Sequence[str]) -> Table:
    table: dict[str, list[str]] = {}
    for number, line in enumerate(lines, 1):
        words = line.partition("#")[0].replace(",", " ").split()
        if not words:
            continue
        host, *addresses = words
        try:
            if not (addresses and _is_name(host)):
                raise ValueError("expected HOST ADDRESS ...")
            table.setdefault(host.lower(), []).extend(
                map(_spelling, addresses)
            )
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from None
    return table
