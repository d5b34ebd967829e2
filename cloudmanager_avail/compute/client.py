"""Requests to Nova: microversions, time-outs, retries and errors."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, urlencode

from keystoneauth1 import exceptions as keystone_errors
from keystoneauth1.access import AccessInfo
from keystoneauth1.identity import BaseIdentityPlugin
from keystoneauth1.session import Session
from novaclient import client
from novaclient import exceptions as nova_errors

from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.conf.nova import NovaSettings
from cloudmanager_avail.errors import NovaError, NovaRefused

Json = dict[str, Any]

# A microversion is given by its minor number.
#: The last whose evacuate takes onSharedStorage.
SHARED_STORAGE = 13
#: The last with os-hosts. It also addresses a service by its host's name.
BY_HOST = 42
#: The first to page migrations. From 2.95 evacuated servers stay stopped.
BASE = 59
PINNED_ZONE, SHARES = 96, 97
# From 2.98 a server shows its image's properties, and from 2.64 a group
# shows its max_server_per_host.
_USEFUL = (98, SHARES, PINNED_ZONE, 64, BASE)

# How long Nova waits for a cell before it answers without it.
_CELL_WAIT = 60
_NO_RETRY = {"connect_retries": 0, "status_code_retries": 0}
#: What reading an answer of the wrong shape raises.
MALFORMED = (AttributeError, LookupError, TypeError, ValueError)


def path(*parts: str, **query: object) -> str:
    quoted = "".join(f"/{quote(part, safe='')}" for part in parts)
    given = {key: value for key, value in query.items() if value is not None}
    return f"{quoted}?{urlencode(given)}" if given else quoted


@contextlib.contextmanager
def asking(what: str) -> Iterator[None]:
    """Turn whatever goes wrong into a NovaError."""
    try:
        yield
    except nova_errors.ClientException as error:
        text = f"Nova could not {what}: {one_line(error)}"
        if error.code == 406:
            text = f"Nova is too old: it lacks microversion 2.{BASE}"
        if isinstance(error.code, int) and 400 <= error.code < 500:
            refusal = NovaRefused(text)
            refusal.status = error.code
            raise refusal from None
        raise NovaError(text) from None
    except keystone_errors.ClientException as error:
        raise NovaError(f"could not {what}: {_cause(error)}") from None
    except MALFORMED as error:
        raise NovaError(
            f"could not {what}: the answer is not Nova's ({one_line(error)})"
        ) from None


def _cause(error: Exception) -> str:
    if isinstance(error, keystone_errors.Unauthorized):
        return "Keystone refuses the credentials in [nova]"
    if isinstance(error, keystone_errors.DiscoveryFailure):
        return "Keystone does not answer at [nova] auth_url"
    return one_line(str(error).partition(": HTTP")[0])


def token(session: Session) -> AccessInfo | None:
    """Return None if Keystone is not in use."""
    if not isinstance(session.auth, BaseIdentityPlugin):
        return None
    return session.auth.get_access(session)


class Client:
    """Each method returns Nova's JSON, and belongs inside `asking`.

    novaclient's managers take no time-out for one call and stop at
    microversion 2.96, so the requests go to its HTTP client directly.
    """

    def __init__(self, settings: NovaSettings) -> None:
        self._settings = settings
        # With no microversion of its own, each request can name one.
        self._http = client.Client(
            "2", session=settings.session, **settings.adapter
        ).client
        #: The newest useful microversion that Nova has not turned down.
        self.newest = _USEFUL[0]

    def endpoint(self) -> str:
        self._require_one_nova()
        return str(self._http.get_endpoint())

    def get(self, url: str, version: int = BASE) -> Any:
        return self.send("GET", url, version)

    def get_across_cells(self, url: str, version: int = BASE) -> Any:
        """Outlast Nova's wait for a hung cell, though not when connecting."""
        wait = self._settings.timeout
        return self.send(
            "GET", url, version, timeout=(wait, wait + _CELL_WAIT)
        )

    def get_briefly(self, url: str, version: int = BASE) -> Any:
        """Ask once, and give up soon."""
        wait = self._settings.lookup_session.timeout
        return self.send("GET", url, version, timeout=wait, **_NO_RETRY)

    def get_newest(self, url: str, across_cells: bool = False) -> Any:
        """Ask at the newest microversion that Nova accepts."""
        get = self.get_across_cells if across_cells else self.get
        while (version := self.newest) > BASE:
            try:
                return get(url, version)
            except nova_errors.NotAcceptable:
                self.newest = _USEFUL[_USEFUL.index(version) + 1]
        return get(url)

    def act(self, server_id: str, body: object, version: int = BASE) -> None:
        # Sent once: a repeated evacuate answers 200 and damages the server.
        self.post_once(path("servers", server_id, "action"), body, version)

    def post_once(self, url: str, body: object, version: int = BASE) -> None:
        self.send("POST", url, version, body=body, **_NO_RETRY)

    def send(
        self, verb: str, url: str, version: int = BASE, **options: Any
    ) -> Any:
        # Each time, since a new token may bring a new catalog.
        self._require_one_nova()
        options["microversion_service_type"] = "compute"
        options["microversion"] = f"2.{version}"
        return self._http.request(url, verb, **options)[1]

    def _require_one_nova(self) -> None:
        """keystoneauth would take whichever the catalog lists first."""
        if not (access := token(self._settings.session)):
            return
        options = self._settings.adapter
        matching = functools.partial(
            access.service_catalog.get_endpoint_data_list,
            service_type=options["service_type"],
            service_name=options.get("service_name"),
            region_name=options.get("region_name") or None,
        )
        regions = {each.region_name for each in matching(interface=None)}
        if len(names := sorted(filter(None, regions))) > 1:
            raise NovaError(
                "[nova] region_name: must be set, since the catalog has Nova "
                f"in the regions {one_line(', '.join(names))}"
            )
        found = matching(interface=options["endpoint_type"])
        urls = sorted({str(each.url).rstrip("/") for each in found})
        if len(urls) > 1 and not options.get("endpoint_override"):
            raise NovaError(
                "[nova] endpoint_override: must be set, since the catalog has "
                f"Nova at {one_line(' and at '.join(urls))}"
            )
