"""The modelled Ceph: who uses each disk, from where, and who is refused."""

import enum
from collections.abc import Mapping

from cloudmanager_avail.simulator.hardware import Machine
from cloudmanager_avail.simulator.nova.cloud import Cloud
from cloudmanager_avail.simulator.nova.guests import LIVE

BACKUP = "10.0.3.1"
# Ceph's osd_client_watch_timeout.
_WATCH_KEEPS = 30


class MonitorState(enum.StrEnum):
    """Of the monitors toward the controller, whatever the guests get."""

    OK = "ok"
    #: They answer questions, and change no blocklist.
    REFUSES = "refuses"
    HANGS = "hangs"
    #: A blocklisting takes effect, but its caller gets an error.
    LOSES_ANSWERS = "loses_answers"
    #: A blocklisting takes effect only after its caller has given up.
    LAGS = "lags"


class Ceph:
    def __init__(self, cloud: Cloud, machines: Mapping[str, Machine]) -> None:
        self.blocklist: set[str] = set()
        self.monitors = MonitorState.OK
        #: The servers whose images have no lock, and those being backed up.
        self.lockless: set[str] = set()
        self.backed_up: set[str] = set()
        #: Each host and server whose QEMU there uses a second address.
        self.astray: set[tuple[str, str]] = set()
        #: Hosts for which the controller has an address of nobody's, or none.
        self.mislisted: set[str] = set()
        self.unlisted: set[str] = set()
        self._cloud = cloud
        self._machines = machines

    def address(self, host: str, server_id: str = "") -> str:
        """Return where the host's agent, or that guest, connects from."""
        return self._address(host, int((host, server_id) in self.astray))

    def listed_address(self, host: str) -> str:
        return self._address(host, 2 if host in self.mislisted else 0)

    def refuses(self, host: str, server_id: str = "") -> bool:
        return bool(
            self.blocklist and self.address(host, server_id) in self.blocklist
        )

    def holds(self, server_id: str, host: str) -> bool:
        """Whether all the disks that the server has there are in Ceph."""
        cloud = self._cloud
        on_rbd = cloud.hosts[host].disks.startswith("rbd")
        return on_rbd or not cloud.has_own_disk(cloud.instances[server_id])

    def shuts_out(self, server_id: str, host: str) -> bool:
        """Whether a copy on that host could write to none of its disks."""
        return self.refuses(host, server_id) and self.holds(server_id, host)

    def cripples(self, server_id: str, host: str) -> bool:
        """Whether a copy on that host would have lost a disk."""
        return self.refuses(host, server_id) and (
            self.holds(server_id, host)
            or self._cloud.instances[server_id].boots_from_volume
        )

    def writers(self, server_id: str) -> list[str]:
        """Return the hosts of its copies that can write, now or on waking.

        A new copy that breaks the old one's lock would shut it out as well.
        Nothing may rest on that, so it is not modelled.
        """
        copies = self._cloud.guests.copies(server_id)
        return [h for h in copies if not self.shuts_out(server_id, h)]

    def users(self, server_id: str) -> set[str]:
        """Return the addresses of its disk's watchers and lock holder."""
        cloud = self._cloud
        found = {BACKUP} if server_id in self.backed_up else set()
        for host, guests in cloud.guests.on.items():
            if guests.get(server_id) not in (*LIVE, "off"):
                continue
            machine = self._machines[host]
            watches = not self.refuses(host, server_id) and (
                guests[server_id] in LIVE
                if machine.reaches_ceph
                else cloud.now - machine.left_ceph_at < _WATCH_KEEPS
            )
            locks = server_id not in self.lockless and (
                cloud.instances[server_id].host == host
            )
            if watches or locks:
                found.add(self.address(host, server_id))
        return found

    def _address(self, host: str, network: int) -> str:
        return f"10.0.{network}.{self._machines[host].number}"
