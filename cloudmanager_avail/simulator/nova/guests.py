"""What really runs on each machine, whatever Nova has on record."""

from collections import defaultdict
from collections.abc import Callable

#: A guest in one of these states holds its disks open.
LIVE = ("running", "paused")


class Guests:
    def __init__(self) -> None:
        #: By host and server: running, paused, stopped, or off if it ended
        #: with its machine.
        self.on: defaultdict[str, dict[str, str]] = defaultdict(dict)
        #: Until when each server's disk is locked against a new host.
        self.locked_until: dict[str, float] = {}
        #: By server, the only host on which its guest can write, if it is so.
        self.bound_to: dict[str, str] = {}
        #: The servers that lost a disk's contents.
        self.erased: list[str] = []
        #: Told the server and the host when a guest opens its disks.
        self.on_start: Callable[[str, str], None] = lambda *_: None
        #: Told the server, the source and the destination.
        self.on_erase: Callable[[str, str, str], None] = lambda *_: None

    def put(self, server_id: str, host: str, state: str) -> None:
        before = self.on[host].get(server_id)
        self.on[host][server_id] = state
        if state in LIVE and before not in LIVE:
            self.on_start(server_id, host)

    def remove(self, server_id: str, host: str) -> None:
        self.on[host].pop(server_id, None)

    def halt(self, host: str) -> None:
        for server_id, state in self.on[host].items():
            if state in LIVE:
                self.on[host][server_id] = "off"

    def erase(self, server_id: str, source: str, destination: str) -> None:
        self.erased.append(server_id)
        self.on_erase(server_id, source, destination)

    def writes(self, server_id: str, host: str) -> bool:
        return self.bound_to.get(server_id, host) == host

    def copies(self, server_id: str) -> list[str]:
        """Return the hosts on which it can write to its disks."""
        return [h for h, own in self.on.items() if own.get(server_id) in LIVE]
