"""Optional requests, which cost little if their service is absent or dead."""

import logging
import time
from collections.abc import Callable
from typing import Any, TypeVar

from keystoneauth1 import exceptions as keystone_errors
from keystoneauth1.identity import BaseIdentityPlugin

from cloudmanager_avail.compute.client import asking
from cloudmanager_avail.conf.nova import NovaSettings
from cloudmanager_avail.errors import NovaError, NovaRefused

LOG = logging.getLogger(__name__)
T = TypeVar("T")

# The official service types. keystoneauth knows their older aliases.
NOVA, KEYSTONE = "compute", "identity"
GLANCE, CINDER, NEUTRON = "image", "block-storage", "network"
BARBICAN, CYBORG, MANILA = "key-manager", "accelerator", "shared-file-system"
# A catalog may leave out these versions. Cinder's is always there.
_VERSIONS = {GLANCE: "/v2", NEUTRON: "/v2.0", BARBICAN: "/v1"}
#: How long a service that has failed is left alone.
PAUSE = 60


class Lookups:
    """Safe to share between threads."""

    def __init__(
        self,
        settings: NovaSettings,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.clock = clock
        self._session = settings.lookup_session
        self._options = settings.adapter
        self._paused_until: dict[str, float] = {}

    @property
    def has_catalog(self) -> bool:
        return isinstance(self._session.auth, BaseIdentityPlugin)

    def attempt(self, service: str, ask: Callable[[], T]) -> T | None:
        """Return what `ask` returns, or None if the service fails."""
        if self.clock() < self._paused_until.get(service, float("-inf")):
            return None
        try:
            with asking(f"ask the {service} service"):
                return ask()
        except NovaRefused:
            return None
        except NovaError as error:
            self._paused_until[service] = self.clock() + PAUSE
            LOG.warning(
                "Servers are checked without the %s service for %d s: %s",
                service,
                PAUSE,
                error,
            )
            return None

    def url(self, service: str) -> str | None:
        """Return the service's address, or None if the catalog lacks it."""
        return self.attempt(KEYSTONE, lambda: self.find(service))

    def find(self, service: str) -> str | None:
        """Like `url`, but a failure is raised. It belongs inside `asking`."""
        auth = self._session.auth
        if not isinstance(auth, BaseIdentityPlugin):
            return None
        try:
            url = auth.get_access(self._session).service_catalog.url_for(
                service_type=service,
                interface=self._options["endpoint_type"],
                region_name=self._options.get("region_name"),
            )
        except keystone_errors.CatalogException:
            return None
        version = _VERSIONS.get(service, "")
        return url and url.rstrip("/").removesuffix(version) + version

    def status(self, url: str) -> int:
        """Send HEAD, whose answer has no body."""
        return int(self._send("HEAD", url).status_code)

    def get(self, url: str, microversion: str | None = None) -> Any:
        """Return the JSON, which is empty if the resource is not for us."""
        asked = {"OpenStack-API-Version": microversion} if microversion else {}
        response = self._send("GET", url, **asked)
        return response.json() if response.ok else {}

    def _send(self, method: str, url: str, **headers: str) -> Any:
        response = self._session.request(
            url,
            method,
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
