"""Optional requests, which cost little if their service is absent or dead."""

import logging
import time
from collections.abc import Callable
from typing import Any, TypeVar

from keystoneauth1.exceptions import CatalogException

from cloudmanager_avail.compute.client import Json, asking, token
from cloudmanager_avail.conf.nova import NovaSettings
from cloudmanager_avail.errors import NovaError, NovaRefused

LOG = logging.getLogger(__name__)
T = TypeVar("T")

# The official service types. keystoneauth knows their older aliases.
NOVA, GLANCE, CINDER = "compute", "image", "block-storage"
NEUTRON, BARBICAN = "network", "key-manager"
CYBORG, MANILA = "accelerator", "shared-file-system"
# A catalog may leave out these versions. Cinder's is always there.
_VERSIONS = {GLANCE: "/v2", NEUTRON: "/v2.0", BARBICAN: "/v1"}
# How long a service that has failed is left alone.
_PAUSE = 60


class Lookups:
    """Threads may share it. Requests belong inside `attempt` or `asking`."""

    def __init__(self, settings: NovaSettings) -> None:
        self.clock: Callable[[], float] = time.monotonic
        self._session = settings.lookup_session
        self._options = settings.adapter
        self._paused_until: dict[str, float] = {}

    def attempt(self, service: str, ask: Callable[[], T]) -> T | None:
        """Return what `ask` returns, or None if the service fails."""
        if self.clock() < self._paused_until.get(service, float("-inf")):
            return None
        try:
            with asking(f"ask the {service} service"):
                return ask()
        except NovaRefused:
            pass
        except NovaError as error:
            self._paused_until[service] = self.clock() + _PAUSE
            text = "Servers are checked without the %s service for %d s: %s"
            LOG.warning(text, service, _PAUSE, error)
        return None

    def lacks(self, service: str) -> bool:
        """Whether a catalog shows that no region has it, on any interface."""
        if not (access := token(self._session)):
            return False
        return not access.service_catalog.get_urls(service, interface=None)

    def get(self, service: str, url: str, microversion: str = "") -> Json:
        """The JSON is empty if the service or the resource is not for us."""
        asked = {"OpenStack-API-Version": microversion} if microversion else {}
        response = self._send("GET", service, url, **asked)
        return dict(response.json()) if response and response.ok else {}

    def forbids(self, service: str, url: str) -> bool:
        """Send HEAD, whose answer has no body."""
        response = self._send("HEAD", service, url)
        return response is not None and response.status_code == 403

    def _send(self, verb: str, service: str, url: str, **headers: str) -> Any:
        """Return None if the catalog gives us no address for the service."""
        if not (access := token(self._session)):
            return None
        try:
            root = access.service_catalog.url_for(
                service_type=service,
                interface=self._options["endpoint_type"],
                region_name=self._options.get("region_name"),
            )
        except CatalogException:
            return None
        version = _VERSIONS.get(service, "")
        response = self._session.request(
            str(root).rstrip("/").removesuffix(version) + version + url,
            verb,
            headers=headers,
            raise_exc=False,
            redirect=False,
            log=False,
            # Another service's 401 must not discard the token that Nova takes.
            allow_reauth=False,
        )
        status = response.status_code
        if not (200 <= status < 300 or status in (403, 404, 405)):
            raise NovaError(f"it answered HTTP {status}")
        return response
