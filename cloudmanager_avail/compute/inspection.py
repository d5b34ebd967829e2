"""Finds what a listing does not show about a server's evacuation.

A refusal keeps a server on a dead host, so only a clear answer leads to one.
"""

import dataclasses
import functools
from datetime import datetime

from cloudmanager_avail.compute import records
from cloudmanager_avail.compute.client import SHARES, Client, asking, path
from cloudmanager_avail.compute.lookups import (
    BARBICAN,
    CINDER,
    CYBORG,
    GLANCE,
    MANILA,
    NEUTRON,
    NOVA,
    Lookups,
)
from cloudmanager_avail.errors import NovaRefused
from cloudmanager_avail.model.cloud import Server

VTPM = "Nova does not evacuate a server with a vTPM"
SHARE = "Nova does not evacuate a server with a Manila share"
ACCELERATOR = "Nova does not evacuate a server with an accelerator port"
KEY = "the user in [nova] may not read the key of its encrypted volume"

_ACCELERATOR_PORTS = ("accelerator-direct", "accelerator-direct-physical")
_IMAGES_KEPT, _IMAGE_LIFE = 1024, 300


def _attachments(server: Server) -> str:
    return path("servers", server.id, "os-volume_attachments")


class Inspector:
    """Safe to share between threads."""

    def __init__(self, client: Client, lookups: Lookups) -> None:
        self._client, self._lookups = client, lookups
        self._vtpm_since = functools.lru_cache(_IMAGES_KEPT)(self._read_image)

    def inspect(self, server: Server) -> Server:
        return dataclasses.replace(
            server,
            boots_from_volume=server.boots_from_volume
            or self._root_is_volume(server),
            refusal=self._refusal(server),
        )

    def _root_is_volume(self, server: Server) -> bool:
        root = server.details.root_device
        if not (root and server.details.volumes):
            return False
        try:
            with asking(f"list the volumes of server {server.id}"):
                answer = self._client.get(_attachments(server))
                return bool(records.root_volume(answer, root))
        except NovaRefused as error:
            if error.status == 404:
                return False
            raise

    def _refusal(self, server: Server) -> str:
        for reason, applies in (
            (VTPM, self._has_vtpm),
            (SHARE, self._has_share),
            (ACCELERATOR, self._has_accelerator_port),
            (KEY, self._has_forbidden_key),
        ):
            if applies(server):
                return reason
        return ""

    def _has_vtpm(self, server: Server) -> bool | None:
        if server.details.vtpm is not None:
            return server.details.vtpm
        if server.details.image:
            return self._image_has_vtpm(server)
        return self._root_volume_has_vtpm(server)

    def _image_has_vtpm(self, server: Server) -> bool | None:
        lookups, details = self._lookups, server.details
        if not (glance := lookups.url(GLANCE)):
            return None

        def ask() -> bool:
            since = self._vtpm_since(
                glance + path("images", details.image),
                lookups.clock() // _IMAGE_LIFE,
            )
            # Nova goes by the properties that the image had at boot.
            return since is not None and since <= datetime.fromisoformat(
                details.created
            )

        return lookups.attempt(GLANCE, ask)

    def _read_image(self, url: str, _period: float) -> datetime | None:
        """Return when an image with a vTPM last changed, else None."""
        image = self._lookups.get(url)
        if not image.get(records.VTPM_PROPERTY):
            return None
        return datetime.fromisoformat(image["updated_at"])

    def _root_volume_has_vtpm(self, server: Server) -> bool | None:
        lookups, details = self._lookups, server.details
        if not (details.volumes and details.root_device):
            return None
        if not (cinder := lookups.url(CINDER)):
            return None
        root: str | None = details.volumes[0]
        if len(details.volumes) > 1:
            root = lookups.attempt(
                NOVA,
                lambda: records.root_volume(
                    self._client.get_briefly(_attachments(server)),
                    details.root_device,
                ),
            )
        if not root:
            return None
        url = cinder + path("volumes", root)

        def ask() -> bool:
            volume = lookups.get(url).get("volume", {})
            properties = volume.get("volume_image_metadata", {})
            return bool(properties.get(records.VTPM_PROPERTY))

        return lookups.attempt(CINDER, ask)

    def _has_share(self, server: Server) -> bool | None:
        lookups = self._lookups
        if self._client.newest < SHARES:
            return None
        if lookups.has_catalog and not lookups.url(MANILA):
            return None
        url = path("servers", server.id, "shares")
        return lookups.attempt(
            NOVA, lambda: bool(self._client.get_briefly(url, SHARES)["shares"])
        )

    def _has_accelerator_port(self, server: Server) -> bool | None:
        lookups, field = self._lookups, "binding:vnic_type"
        if not (lookups.url(CYBORG) and (neutron := lookups.url(NEUTRON))):
            return None
        url = neutron + path("ports", device_id=server.id, fields=field)
        return lookups.attempt(
            NEUTRON,
            lambda: any(
                port.get(field) in _ACCELERATOR_PORTS
                for port in lookups.get(url).get("ports", ())
            ),
        )

    def _has_forbidden_key(self, server: Server) -> bool:
        """The destination fetches the key with our token."""
        return any(map(self._key_is_forbidden, server.details.volumes))

    def _key_is_forbidden(self, volume: str) -> bool | None:
        lookups = self._lookups
        barbican = lookups.url(BARBICAN)
        if not (barbican and (cinder := lookups.url(CINDER))):
            return None

        def key_url() -> str | None:
            url = cinder + path("volumes", volume, "encryption")
            key = lookups.get(url).get("encryption_key_id")
            return barbican + path("secrets", key, "payload") if key else None

        if not (url := lookups.attempt(CINDER, key_url)):
            return None
        # Barbican applies its policy for decrypting before it turns down
        # HEAD with 405, so this tests the right and never fetches the key.
        return lookups.attempt(BARBICAN, lambda: lookups.status(url) == 403)
