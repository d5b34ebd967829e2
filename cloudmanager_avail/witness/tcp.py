"""The tcp witness: a kernel that lives accepts or refuses a connection."""

import contextlib
import errno
import ipaddress
import os
import re
import selectors
import socket
import time
from collections.abc import Iterator, Sequence
from typing import Any, Self

from oslo_config import cfg

from cloudmanager_avail.common import addresses
from cloudmanager_avail.conf import group, probe
from cloudmanager_avail.errors import ConfigError, Error
from cloudmanager_avail.model.hosts import HostSet
from cloudmanager_avail.witness.base import Answer, Guest, Witness

_ANSWERS = (0, errno.ECONNREFUSED, errno.ECONNRESET)
_SILENCE = (errno.ETIMEDOUT, errno.EHOSTUNREACH, errno.EHOSTDOWN)
# The resolver waits 5 s for a name server before it tries the next.
_LOOKUP_TIME = 6


class Tcp(Witness):
    AT_ONCE = 24

    def __init__(
        self,
        name: str,
        timeout: float,
        hosts: HostSet,
        address: str,
        port: int,
    ) -> None:
        self.name = f"tcp:{name}"
        self.needs = f"a way from this machine to port {port} of {address}"
        self.deadline = timeout + _LOOKUP_TIME
        self._timeout, self._hosts = timeout, hosts
        self._address, self._port = address, port

    @classmethod
    def configured(
        cls, conf: cfg.ConfigOpts, timeout: float
    ) -> Sequence[Self]:
        found = []
        for name in group.sections(conf, probe.FAMILY):
            section = f"{probe.FAMILY}:{name}"
            values = group.read(conf, section, probe.OPTS, probe.REMOVED)
            try:
                address, port = _split(values["address"])
                _check(values["hosts"], address)
            except ValueError as error:
                raise ConfigError(f"[{section}] {error}") from None
            found.append(cls(name, timeout, values["hosts"], address, port))
        if not found:
            raise ConfigError("the tcp witness needs a [probe:NAME] section")
        return found

    def covers(self, host: str) -> bool:
        return host in self._hosts

    def ask(self, host: str, guests: Sequence[Guest]) -> Answer:
        address = addresses.expand(self._address, host)
        failure = None
        with contextlib.ExitStack() as sockets:
            for number in self._connect(self._look_up(address), sockets):
                if number in _ANSWERS:
                    return Answer(host=True)
                if number not in _SILENCE:
                    failure = os.strerror(number)
        if failure:
            raise Error(f"cannot connect to {address}: {failure}")
        return Answer()

    def _look_up(self, address: str) -> Sequence[Any]:
        try:
            addresses.refuse_ambiguous(address)
            return socket.getaddrinfo(
                address, self._port, type=socket.SOCK_STREAM
            )
        except OSError as error:
            why = error.strerror
        except UnicodeError:
            why = "it is not a valid name"
        except ValueError as error:
            why = str(error)
        raise Error(f"cannot look up {address}: {why}")

    def _connect(
        self, targets: Sequence[Any], sockets: contextlib.ExitStack
    ) -> Iterator[int]:
        """Try all at once, and yield the errno of each that ends in time."""
        waiting = selectors.PollSelector()
        for family, kind, protocol, _, target in targets:
            try:
                each = socket.socket(family, kind, protocol)
                sockets.enter_context(each).setblocking(False)
                number = each.connect_ex(target)
            except OSError as error:
                number = error.errno or errno.EIO
            if number == errno.EINPROGRESS:
                waiting.register(each, selectors.EVENT_WRITE, each)
            elif number in _SILENCE:
                # Nothing was sent: our own routing table said so.
                yield errno.ENETUNREACH
            else:
                yield number
        ends = time.monotonic() + self._timeout
        while waiting.get_map() and (
            ready := waiting.select(ends - time.monotonic())
        ):
            for key, _ in ready:
                waiting.unregister(key.fileobj)
                yield key.data.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)


def _split(text: str) -> tuple[str, int]:
    """Without brackets, the end of an IPv6 address is no port."""
    parts = re.fullmatch(r"(\[.*\]|[^:]*)(?::(\d{1,9}))?", text, re.ASCII)
    address, port = parts.groups("22") if parts else (text, "22")
    if not 0 < int(port) < 2**16:
        raise ValueError("address: its port must be from 1 to 65535")
    return address.removeprefix("[").removesuffix("]"), int(port)


def _check(hosts: HostSet, address: str) -> None:
    if not hosts:
        raise ValueError("hosts: must not be empty")
    try:
        example = addresses.example(address)
        addresses.refuse_ambiguous(example)
    except ValueError as error:
        raise ValueError(f"address: {error}") from None
    if not addresses.is_plain(example):
        try:
            ipaddress.IPv6Address(addresses.expand(address, "1"))
        except ValueError:
            raise ValueError(
                "address: must be HOST, HOST:PORT or [IPV6]:PORT"
            ) from None
    # One machine would answer for all the others.
    if example == address and not addresses.is_plain(str(hosts)):
        raise ValueError(
            "address: needs {host} or {short_host}, unless hosts names one"
        )
