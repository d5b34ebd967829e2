"""The API, with the token of the user who is logged in."""

import contextlib
from collections.abc import Sequence
from typing import Any

from django.conf import settings
from django.core.cache import cache
from django.http import HttpRequest
from horizon.exceptions import NotAuthorized, ServiceCatalogException
from keystoneauth1 import adapter, session, token_endpoint
from keystoneauth1.exceptions import ClientException
from openstack_dashboard.api import keystone
from openstack_dashboard.api.base import url_for

from cloudmanager_avail.client.http import HttpClient
from cloudmanager_avail.errors import ApiError
from cloudmanager_avail.model.service import SERVICE_TYPE, ListPermissions

_KEY = "availability_permissions"
#: Seconds, for an answer that a page should not wait long for.
QUICK = 5
#: And for an order, which may wait for a power device.
PATIENT = 120
_NAMES_KEEP = 300


def client(request: HttpRequest, timeout: float = 60) -> HttpClient:
    try:
        url = url_for(request, SERVICE_TYPE)
    except ServiceCatalogException:
        raise ApiError("the catalog has no endpoint in this region") from None
    verify = settings.OPENSTACK_SSL_CACERT or True
    http = session.Session(
        token_endpoint.Token(url, request.user.token.id),
        verify=False if settings.OPENSTACK_SSL_NO_VERIFY else verify,
        timeout=timeout,
    )
    return HttpClient(adapter.Adapter(http))


def permissions(request: HttpRequest) -> list[str]:
    """Ask anew. Every page begins so, and learns soon of a dead API."""
    found = client(request, QUICK).call(ListPermissions())
    _remember(request, found)
    return found


def is_offered(request: HttpRequest, permission: str) -> bool:
    """For the menu, which is on every page of Horizon, so it asks once.

    While the API is down all is offered, and each page says why it is empty.
    """
    if request.session.get(_KEY, [None])[0] != _login(request):
        _remember(request, None)
        with contextlib.suppress(ApiError):
            permissions(request)
    known = request.session[_KEY][1]
    return known is None or permission in known


def project_names(request: HttpRequest) -> dict[str, str]:
    """By id. Keystone may tell this user none, or not answer."""

    def ask() -> dict[str, str]:
        try:
            return {x.id: x.name for x in keystone.tenant_list(request)[0]}
        except (ClientException, NotAuthorized):
            return {}

    user = request.user
    key = f"availability-projects-{user.id}-{user.project_id}"
    names = cache.get_or_set(key, ask, _NAMES_KEEP)
    return {user.project_id: user.project_name, **names}


def with_project_names(
    request: HttpRequest, rows: Sequence[Any]
) -> list[dict[str, Any]]:
    names = project_names(request) if rows else {}
    return [
        row | {"project_name": names.get(row["project"], row["project"])}
        for row in rows
    ]


def _remember(request: HttpRequest, found: list[str] | None) -> None:
    entry = [_login(request), found]
    if request.session.get(_KEY) != entry:
        request.session[_KEY] = entry


def _login(request: HttpRequest) -> str:
    user = request.user
    return f"{user.project_id} {user.services_region} {user.token.expires}"
