"""Where Cinder has told a host to find a volume, and who else uses it."""

from typing import NamedTuple

from cloudmanager_avail.compute.client import Json, asking, path
from cloudmanager_avail.compute.lookups import CINDER, NOVA, Lookups

# The first that has attachments.
_MICROVERSION = "volume 3.27"


class Connection(NamedTuple):
    """All is empty for a volume that is not on RBD."""

    pool: str = ""
    image: str = ""
    #: The address and the port of each monitor.
    monitors: frozenset[tuple[str, int]] = frozenset()


def connections(
    lookups: Lookups, server_id: str
) -> dict[str, set[Connection]]:
    """Return each volume's connections, or raise NovaError.

    A volume has two while its server moves, and is left out if Cinder does
    not show us any. The answer may hold keys, which go no further.
    """
    found: dict[str, set[Connection]] = {}
    with asking(f"ask Cinder about the volumes of server {server_id}"):
        for each in _attachments(lookups, instance_id=server_id):
            said = each.get("connection_info") or {}
            if each["instance"] == server_id and "driver_volume_type" in said:
                found.setdefault(each["volume_id"], set()).add(_read(said))
    return found


def hosts_sharing(lookups: Lookups, volume: str, server_id: str) -> set[str]:
    """Return the hosts of those servers, or raise NovaError.

    There are none while this server has two attachments: it is moving, and a
    copy of it may be on any host.
    """
    with asking(f"ask who else uses volume {volume}"):
        servers = [
            each["instance"]
            for each in _attachments(lookups, volume_id=volume)
            if each["volume_id"] == volume and each["instance"]
        ]
        if servers.count(server_id) != 1:
            return set()
        shown = (
            lookups.get(NOVA, path("servers", each)).get("server", {})
            for each in set(servers) - {server_id}
        )
        return {h for each in shown if (h := each.get("OS-EXT-SRV-ATTR:host"))}


def _attachments(lookups: Lookups, **filters: str) -> list[Json]:
    url = path("attachments", "detail", all_tenants=1, **filters)
    return list(lookups.get(CINDER, url, _MICROVERSION).get("attachments", ()))


def _read(said: Json) -> Connection:
    if said["driver_volume_type"] != "rbd":
        return Connection()
    fields = said.get("data", said)
    pool, _, image = fields["name"].partition("/")
    monitors = zip(fields["hosts"], map(int, fields["ports"]), strict=True)
    return Connection(pool, image, frozenset(monitors))
