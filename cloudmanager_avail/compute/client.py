"""Requests to Nova: microversions, time-outs, retries and errors."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, urlencode

from keystoneauth1 import exceptions as keystone_errors
from novaclient import api_versions, client
from novaclient import exceptions as nova_errors

from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.conf.nova import NovaSettings
from cloudmanager_avail.errors import NovaError, NovaRefused

# A microversion is given by its minor number.
#: The last whose evacuate takes onSharedStorage.
SHARED_STORAGE = 13
#: The last with os-hosts. It also addresses a service by its host's name.
BY_HOST = 42
#: The first to page migrations. From 2.95 evacuated servers stay stopped.
BASE = 59
#: The first to show max_server_per_host.
GROUP_RULES = 64
PINNED_ZONE, SHARES, IMAGE_PROPERTIES = 96, 97, 98

#: How long Nova waits for a cell before it answers without it.
CELL_WAIT = 60
#: What reading an answer of the wrong shape raises.
MALFORMED = (AttributeError, LookupError, TypeError, ValueError)


def path(*parts: str, **query: object) -> str:
    quoted = "".join(f"/{quote(part, safe='')}" for part in parts)
    given = {key: value for key, value in query.items() if value is not None}
    return f"{quoted}?{urlencode(given)}" if given else quoted


def refused(status: int, text: str) -> NovaRefused:
    error = NovaRefused(text)
    error.status = status
    return error


@contextlib.contextmanager
def asking(what: str) -> Iterator[None]:
    """Turn whatever goes wrong into a NovaError."""
    try:
        yield
    except nova_errors.ClientException as error:
        if error.code == 406:
            raise refused(
                406, f"Nova is too old: it lacks microversion 2.{BASE}"
            ) from None
        text = f"Nova could not {what}: {one_line(error)}"
        if isinstance(error.code, int) and 400 <= error.code < 500:
            raise refused(error.code, text) from None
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


class Client:
    """Each method returns Nova's JSON, and belongs inside `asking`.

    novaclient's managers take no time-out for one call and stop at
    microversion 2.96, so the requests go to its HTTP client directly.
    """

    def __init__(self, settings: NovaSettings) -> None:
        self._settings = settings
        self._http = functools.cache(self._connect)
        #: The newest useful microversion that Nova has not turned down.
        self.newest = IMAGE_PROPERTIES

    def _connect(self, version: int, retry: bool) -> Any:
        options = self._settings.adapter
        if not retry:
            options = options | {
                "connect_retries": 0,
                "status_code_retries": 0,
            }
        http = client.Client(
            f"2.{BASE}", session=self._settings.session, **options
        ).client
        http.api_version = api_versions.APIVersion(f"2.{version}")
        return http

    def get(self, url: str, version: int = BASE) -> Any:
        return self._http(version, True).get(url)[1]

    def get_across_cells(self, url: str, version: int = BASE) -> Any:
        """Outlast Nova's wait for a hung cell, though not when connecting."""
        timeout = self._settings.timeout
        return self._http(version, True).get(
            url, timeout=(timeout, timeout + CELL_WAIT)
        )[1]

    def get_briefly(self, url: str, version: int = BASE) -> Any:
        """Ask once, and give up soon."""
        timeout = self._settings.lookup_session.timeout
        return self._http(version, False).get(url, timeout=timeout)[1]

    def get_newest(self, url: str, across_cells: bool = False) -> Any:
        """Ask at the newest microversion that Nova accepts."""
        get = self.get_across_cells if across_cells else self.get
        while (version := self.newest) > BASE:
            try:
                return get(url, version)
            except nova_errors.ClientException as error:
                if error.code != 406:
                    raise
            self.newest = version - 1 if version > PINNED_ZONE else BASE
        return get(url)

    def put(self, url: str, body: object, version: int = BASE) -> None:
        self._http(version, True).put(url, body=body)

    def act(self, server_id: str, body: object, version: int = BASE) -> None:
        # Sent once: a repeated evacuate answers 200 and damages the server.
        url = path("servers", server_id, "action")
        self._http(version, False).post(url, body=body)
