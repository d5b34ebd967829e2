"""The server that a drill boots, and deletes."""

from oslo_utils import uuidutils

from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.compute.client import Client, Json, asking, path
from cloudmanager_avail.compute.inspection import read_server
from cloudmanager_avail.compute.lookups import GLANCE, NEUTRON, Lookups
from cloudmanager_avail.errors import NotFound
from cloudmanager_avail.model.cloud import CANARY, Server

# The first microversion at which the scheduler checks a host that is named.
_NAMES_A_HOST = 74
_MARK = "cloudmanager:drill"


class Canaries:
    """Each method blocks. Nothing else of ours creates or deletes a server."""

    def __init__(self, client: Client, lookups: Lookups) -> None:
        self._client, self._lookups = client, lookups

    def boot(
        self, host: str, image: str, flavor: str | None, network: str | None
    ) -> None:
        """Each of the three is a name or an id."""
        with asking("boot the canary"):
            server: Json = {
                "name": CANARY,
                "metadata": {_MARK: host},
                "host": host,
                "imageRef": self._id(GLANCE, "image", image),
                "flavorRef": self._flavor(flavor),
                "networks": [{"uuid": self._id(NEUTRON, "network", network)}]
                if network
                else "none",
            }
            body = {"server": server}
            self._client.post_once(path("servers"), body, _NAMES_A_HOST)

    def find(self) -> list[Server]:
        """Only in our own project, so that no tenant's server passes."""
        with asking("list the canaries"):
            url = path("servers", "detail", name=f"^{CANARY}$")
            found = map(read_server, self._client.get(url)["servers"])
            return [each for each in found if _MARK in each.metadata]

    def note(self, server_id: str, key: str, value: str) -> None:
        with asking("set the canary's metadata"):
            url = path("servers", server_id, "metadata")
            self._client.post_once(url, {"metadata": {key: value}})

    def delete(self, server_id: str) -> None:
        with asking("delete the canary"):
            self._client.send("DELETE", path("servers", server_id))

    def _id(self, service: str, kind: str, typed: str) -> str:
        if uuidutils.is_uuid_like(typed):
            return typed
        answer = self._lookups.get(service, path(f"{kind}s", name=typed))
        return _the_one(kind, typed, answer.get(f"{kind}s", []))

    def _flavor(self, typed: str | None) -> str:
        if typed and uuidutils.is_uuid_like(typed):
            return typed
        found = self._client.get(path("flavors", "detail"))["flavors"]
        if typed:
            named = [x for x in found if typed in (x["id"], x["name"])]
            return _the_one("flavor", typed, named)
        usable = (each for each in found if each["disk"])
        smallest = sorted(usable, key=lambda x: (x["ram"], x["disk"]))[:1]
        return _the_one("flavor", "with a disk", smallest)


def _the_one(kind: str, typed: str, found: list[Json]) -> str:
    if len(found) != 1:
        count = "more than one" if found else "no"
        raise NotFound(f"there is {count} {kind} {one_line(typed, 80)}")
    return str(found[0]["id"])
