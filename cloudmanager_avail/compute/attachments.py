"""Where Cinder has told a server's host to find its volumes."""

from typing import NamedTuple

from cloudmanager_avail.compute.client import asking, path
from cloudmanager_avail.compute.lookups import CINDER, Lookups
from cloudmanager_avail.compute.records import Json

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
        if not (cinder := lookups.find(CINDER)):
            return found
        url = path(
            "attachments", "detail", all_tenants=1, instance_id=server_id
        )
        answer = lookups.get(cinder + url, _MICROVERSION)
        for each in answer.get("attachments", ()):
            said = each.get("connection_info") or {}
            if each["instance"] == server_id and "driver_volume_type" in said:
                found.setdefault(each["volume_id"], set()).add(_read(said))
    return found


def _read(said: Json) -> Connection:
    if said["driver_volume_type"] != "rbd":
        return Connection()
    fields = said.get("data", said)
    pool, _, image = fields["name"].partition("/")
    monitors = zip(fields["hosts"], map(int, fields["ports"]), strict=True)
    return Connection(pool, image, frozenset(monitors))
