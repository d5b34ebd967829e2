"""Leaving a host its power while it writes a kernel dump."""

import asyncio
import socket
import struct
import threading
import time
from typing import Protocol

from oslo_utils import netutils

from cloudmanager_avail.common import addresses
from cloudmanager_avail.common.background import call, now, start_thread
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.fencing.ceph_hosts import plain
from cloudmanager_avail.model.incident import Incident
from cloudmanager_avail.model.settings import FencingSettings
from cloudmanager_avail.power.resolver import Resolver

# fence_kdump_send announces every 10 s, and a datagram can be lost.
ENDED_AFTER = 25
_ASKED_AT_ONCE = 4
# A magic number and a version, in the byte order of the sender.
_MESSAGES = [struct.pack(f"{order}II", 0x1B302A40, 1) for order in "<>"]
_PORT = 7410
_MOST_SENDERS = 20_000
_RESOLVER_PATIENCE = 2


class Announcements(Protocol):
    def announced_at(self, host: str) -> float | None:
        """Return when it last announced a dump. This may block briefly."""


class DumpWait:
    """Anyone can send an announcement, so it only delays, and not for ever."""

    def __init__(self, heard: Announcements | None, longest: float) -> None:
        self.longest = longest
        self._heard = heard if longest else None
        self._slots = asyncio.Semaphore(_ASKED_AT_ONCE)
        #: By host: the incident, and when its dump was first waited for.
        self._began: dict[str, tuple[int, float]] = {}

    async def is_due(self, incident: Incident) -> bool:
        host = incident.host
        if self._heard is None:
            return False
        async with self._slots:
            at = await call(self._heard.announced_at, host)
        if at is None or now() - at > ENDED_AFTER:
            return False
        if self._began.get(host, (0, 0))[0] != incident.id:
            self._began[host] = incident.id, now()
        return now() - self._began[host][1] < self.longest


def _plain(address: str) -> str:
    return plain(address.partition("%")[0])


def _split(where: str) -> tuple[str, int]:
    host, port = netutils.parse_host_port(where, _PORT)
    if not (host and port and 0 < port < 65536):
        raise ValueError("write ADDRESS, or ADDRESS:PORT")
    return host, port


class DumpListener:
    """Hears the announcements of fence_kdump_send."""

    def __init__(self, settings: FencingSettings) -> None:
        self._template = settings.kdump_address
        try:
            addresses.refuse_ambiguous(addresses.example(self._template))
        except ValueError as error:
            raise ConfigError(f"[fencing] kdump_address: {error}") from None
        self._resolver = Resolver()
        self._lock = threading.Lock()
        #: By sender, the oldest first.
        self._heard_at: dict[str, float] = {}
        try:
            host, port = _split(settings.kdump_listen)
            addresses.refuse_ambiguous(host)
            family, kind, _, _, address = socket.getaddrinfo(
                host, port, type=socket.SOCK_DGRAM
            )[0]
            self._socket = socket.socket(family, kind)
            self._socket.bind(address)
        except (OSError, ValueError) as error:
            raise ConfigError(
                "[fencing] kdump_listen: cannot listen on "
                f"{settings.kdump_listen}: {error}"
            ) from None
        start_thread(self._listen)

    def announced_at(self, host: str) -> float | None:
        if not self._heard_at:
            return None
        try:
            name = addresses.expand(self._template, host, ValueError)
            addresses.refuse_ambiguous(name)
        except ValueError:
            # No announcement can be told to be this host's.
            return None
        found = self._resolver.addresses([name], _RESOLVER_PATIENCE)
        own = found.get(name, ())
        with self._lock:
            times = [self._heard_at.get(_plain(each)) for each in own]
        return max(filter(None, times), default=None)

    def _listen(self) -> None:
        while True:
            message, (address, *_) = self._socket.recvfrom(64)
            if message in _MESSAGES:
                self._note(_plain(address))

    def _note(self, sender: str) -> None:
        with self._lock:
            self._heard_at.pop(sender, None)
            self._heard_at[sender] = time.monotonic()
            if len(self._heard_at) > _MOST_SENDERS:
                del self._heard_at[next(iter(self._heard_at))]
