"""Hearing the announcements of fence_kdump_send."""

import socket
import struct
import threading
import time

from cloudmanager_avail.common.background import start_thread
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.fencing.ceph_daemons import plain
from cloudmanager_avail.model.settings import FencingSettings
from cloudmanager_avail.power.outlets import expand
from cloudmanager_avail.power.resolver import Resolver

# A magic number and a version, in the byte order of the sender.
_MESSAGES = [struct.pack(f"{order}II", 0x1B302A40, 1) for order in "<>"]
_MOST_SENDERS = 20_000
_RESOLVER_PATIENCE = 2


def _plain(address: str) -> str:
    return plain(address.partition("%")[0])


class DumpListener:
    def __init__(self, settings: FencingSettings) -> None:
        self._template = settings.kdump_address
        self._resolver = Resolver()
        self._lock = threading.Lock()
        #: By sender, the oldest first.
        self._heard_at: dict[str, float] = {}
        where = settings.kdump_listen, settings.kdump_port
        try:
            family, kind, _, _, address = socket.getaddrinfo(
                *where, type=socket.SOCK_DGRAM
            )[0]
            self._socket = socket.socket(family, kind)
            self._socket.bind(address)
        except (OSError, ValueError) as error:
            raise ConfigError(
                "[fencing] kdump_listen, kdump_port: cannot listen on "
                f"{where[0]}, port {where[1]}: {error}"
            ) from None
        start_thread(self._listen)

    def announced_at(self, host: str) -> float | None:
        if not self._heard_at:
            return None
        name = expand(self._template, host)
        found = self._resolver.addresses([name], _RESOLVER_PATIENCE)
        with self._lock:
            times = [
                self._heard_at.get(_plain(a)) for a in found.get(name, ())
            ]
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
