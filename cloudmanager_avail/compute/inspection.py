"""Reads a server's record, and finds what that does not show.

A refusal keeps a server on a dead host, so only a clear answer leads to one.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.compute import lookups
from cloudmanager_avail.compute.client import (
    SHARES,
    Client,
    Json,
    asking,
    path,
)
from cloudmanager_avail.compute.lookups import CINDER, GLANCE, NEUTRON, NOVA
from cloudmanager_avail.errors import NovaError, NovaRefused
from cloudmanager_avail.model import cloud
from cloudmanager_avail.model.cloud import VTPM_PROPERTY, Server, ServerDetails

VTPM = "Nova does not evacuate a server with a vTPM"
SHARE = "Nova does not evacuate a server with a Manila share"
ACCELERATOR = "Nova does not evacuate a server with an accelerator port"
KEY = "the user in [nova] may not read the key of its encrypted volume"

_ACCELERATOR_PORTS = ("accelerator-direct", "accelerator-direct-physical")
_IMAGES_KEPT, _IMAGE_LIFE = 1024, 300
_SHUTDOWN = 4
_VIF_TYPE, _UNBOUND = "binding:vif_type", ("unbound", "binding_failed")


class _Image(NamedTuple):
    properties: tuple[tuple[str, str], ...]
    #: Whether the server is sure to have one.
    vtpm: bool


def _read_image(fields: Json) -> _Image:
    wanted = VTPM_PROPERTY, cloud.WATCHDOG_PROPERTY
    found = tuple((key, str(fields[key])) for key in wanted if fields.get(key))
    return _Image(found, bool(fields.get(VTPM_PROPERTY)))


def read_server(fields: Json) -> Server:
    # From 2.69 Nova answers 200 with a partial record for a cell that is down.
    if fields.get("status") == "UNKNOWN" and "name" not in fields:
        raise NovaError(
            f"Nova cannot reach the cell of server {one_line(fields['id'])}"
        )
    flavor, zone = fields["flavor"], "pinned_availability_zone"
    return Server(
        id=fields["id"],
        name=one_line(fields["name"], 255),
        host=fields["OS-EXT-SRV-ATTR:host"],
        vm_state=fields["OS-EXT-STS:vm_state"],
        task_state=fields["OS-EXT-STS:task_state"],
        shut_down=fields["OS-EXT-STS:power_state"] == _SHUTDOWN,
        boots_from_volume=not fields["image"],
        metadata=fields["metadata"],
        fault=one_line(fields.get("fault", {}).get("message", "")),
        vcpus=flavor.get("vcpus", 0),
        ram=flavor.get("ram", 0),
        ephemeral=bool(flavor.get("ephemeral")),
        pinned_zone=(fields[zone] or "") if zone in fields else None,
        details=_read_details(fields),
    )


def _read_details(fields: Json) -> ServerDetails:
    image, flavor = fields["image"] or {}, fields["flavor"]
    volumes = fields.get("os-extended-volumes:volumes_attached", ())
    specs, swap = flavor.get("extra_specs", {}), flavor.get("swap") or 0
    shown = _read_image(image["properties"]) if "properties" in image else None
    vtpm = shown.vtpm if shown else None
    return ServerDetails(
        created=fields.get("created", ""),
        image=image.get("id", ""),
        root_device=fields.get("OS-EXT-SRV-ATTR:root_device_name") or "",
        volumes=tuple(volume["id"] for volume in volumes),
        vtpm=True if specs.get("hw:tpm_version") else vtpm,
        properties=shown.properties if shown else None,
        swap=bool(swap),
        locked=bool(fields.get("locked")),
        project=one_line(fields.get("tenant_id", ""), 64),
        root_gb=flavor.get("disk", 0),
        other_gb=flavor.get("ephemeral", 0) + math.ceil(swap / 1024),
        specs=tuple(sorted(specs.items())),
    )


def _root_volume(server: Server, get: Callable[[str], Json]) -> str:
    """Return the attached volume that is the root device, if any is."""
    wanted = server.details.root_device.removeprefix("/dev/")
    answer = get(path("servers", server.id, "os-volume_attachments"))
    for each in answer["volumeAttachments"]:
        if (each.get("device") or "").removeprefix("/dev/") == wanted:
            return str(each["volumeId"])
    return ""


class Inspector:
    """Safe to share between threads."""

    def __init__(self, client: Client, others: lookups.Lookups) -> None:
        self._client, self._lookups = client, others
        self._glance = functools.lru_cache(_IMAGES_KEPT)(
            lambda image, _period: others.get(GLANCE, path("images", image))
        )

    def inspect(self, server: Server) -> Server:
        on_volume = server.boots_from_volume or self._root_is_volume(server)
        image = self._image(server)
        properties = image.properties if image else None
        return replace(
            server,
            boots_from_volume=on_volume,
            refusal=VTPM if image and image.vtpm else self._refusal(server),
            details=replace(server.details, properties=properties),
        )

    def unbound_port(self, server: Server) -> str | None:
        """Name a port that is not bound to its host. None if nobody tells."""

        def ask() -> str | None:
            if self._lookups.lacks(NEUTRON):
                return ""
            url = path("ports", device_id=server.id)
            ports = self._lookups.get(NEUTRON, url).get("ports")
            if ports is None or not all(_VIF_TYPE in each for each in ports):
                return None
            for each in ports:
                host, kind = each["binding:host_id"], each[_VIF_TYPE]
                if host != server.host or kind in _UNBOUND:
                    return one_line(f"{each['id']} ({kind} on {host})")
            return ""

        return self._lookups.attempt(NEUTRON, ask)

    def _root_is_volume(self, server: Server) -> bool:
        if not (server.details.root_device and server.details.volumes):
            return False
        try:
            with asking(f"list the volumes of server {server.id}"):
                return bool(_root_volume(server, self._client.get))
        except NovaRefused as error:
            if error.status == 404:
                return False
            raise

    def _image(self, server: Server) -> _Image | None:
        """Return None if a service that would know has failed."""
        details, attempt = server.details, self._lookups.attempt
        if details.vtpm is not None:
            return _Image(details.properties or (), details.vtpm)
        if details.image:
            return attempt(GLANCE, lambda: self._image_at_boot(details))
        root: str | None = ""
        if details.root_device and len(details.volumes) > 1:
            get = self._client.get_briefly
            root = attempt(NOVA, lambda: _root_volume(server, get))
        elif details.root_device and details.volumes:
            root = details.volumes[0]
        if root:
            return attempt(CINDER, lambda: self._image_of_volume(root))
        return None if root is None else _read_image({})

    def _image_at_boot(self, details: ServerDetails) -> _Image:
        """Nova goes by the properties that the image had then."""
        period = self._lookups.clock() // _IMAGE_LIFE
        fields = self._glance(details.image, period)
        image, when = _read_image(fields), datetime.fromisoformat
        if image.vtpm and when(fields["updated_at"]) > when(details.created):
            return image._replace(vtpm=False)
        return image

    def _image_of_volume(self, volume: str) -> _Image:
        answer = self._lookups.get(CINDER, path("volumes", volume))
        fields = answer.get("volume", {}).get("volume_image_metadata", {})
        return _read_image(fields)

    def _refusal(self, server: Server) -> str:
        attempt = self._lookups.attempt
        if attempt(NOVA, lambda: self._has_share(server)):
            return SHARE
        if attempt(NEUTRON, lambda: self._has_accelerator_port(server)):
            return ACCELERATOR
        if any(map(self._key_is_forbidden, server.details.volumes)):
            return KEY
        return ""

    def _has_share(self, server: Server) -> bool:
        """Nova goes by its own records, whether or not we can reach Manila."""
        if self._client.newest < SHARES or self._lookups.lacks(lookups.MANILA):
            return False
        url = path("servers", server.id, "shares")
        return bool(self._client.get_briefly(url, SHARES)["shares"])

    def _has_accelerator_port(self, server: Server) -> bool:
        if self._lookups.lacks(lookups.CYBORG):
            return False
        field = "binding:vnic_type"
        url = path("ports", device_id=server.id, fields=field)
        ports = self._lookups.get(NEUTRON, url).get("ports", ())
        return any(port.get(field) in _ACCELERATOR_PORTS for port in ports)

    def _key_is_forbidden(self, volume: str) -> bool | None:
        """The destination fetches the key with our token."""
        others, barbican = self._lookups, lookups.BARBICAN
        if not (url := others.attempt(CINDER, lambda: self._key_of(volume))):
            return None
        # Barbican applies its policy for decrypting before it turns down
        # HEAD with 405, so this tests the right and never fetches the key.
        return others.attempt(barbican, lambda: others.forbids(barbican, url))

    def _key_of(self, volume: str) -> str | None:
        if self._lookups.lacks(lookups.BARBICAN):
            return None
        url = path("volumes", volume, "encryption")
        key = self._lookups.get(CINDER, url).get("encryption_key_id")
        return path("secrets", key, "payload") if key else None
