"""One format for every error, whichever layer it comes from."""

import logging
from http import HTTPStatus
from typing import Any

import flask
import pydantic
import webob
import webob.dec
from oslo_middleware.request_id import ENV_REQUEST_ID

from cloudmanager_avail import errors
from cloudmanager_avail.api.policy import ALL_OUTAGES
from cloudmanager_avail.common.text import one_line, printable
from cloudmanager_avail.db.orders import NoLeader
from cloudmanager_avail.model.service import SERVICE_TYPE, VERSION

LOG = logging.getLogger(__name__)
#: Where the application leaves an error's code and sentence.
_TOLD = f"{SERVICE_TYPE}.error"
MAX_BODY = 512 * 1024
_KINDS: dict[type[errors.Error], tuple[int, str]] = {
    errors.NotFound: (404, "not_found"),
    NoLeader: (503, "no_leader"),
    errors.NovaError: (503, "nova_failed"),
    errors.JournalError: (503, "journal_failed"),
    errors.ConfigError: (503, "misconfigured"),
    errors.PowerError: (409, "power_failed"),
    errors.Error: (409, "refused"),
}
_USUAL = {
    400: ("bad_request", "the request is malformed"),
    401: ("unauthorized", "the request needs a valid Keystone token"),
    403: ("forbidden", "the policy does not allow this"),
    404: ("not_found", "there is no such route"),
    405: ("method_not_allowed", "this route does not take that method"),
    406: ("unknown_version", f"the only microversion is {VERSION}"),
    413: ("too_large", f"a body may have at most {MAX_BODY} bytes"),
    415: ("not_json", "a body must be application/json"),
    429: ("busy", "several such questions are being answered; ask again"),
    500: (
        "internal_error",
        "the API or the leader has failed; see their logs",
    ),
    503: ("keystone_failed", "Keystone cannot check the token"),
}


class Link(pydantic.BaseModel):
    rel: str
    href: str


class Problem(pydantic.BaseModel):
    status: int
    code: str
    title: str
    detail: str
    request_id: str
    links: list[Link]


class Errors(pydantic.BaseModel):
    errors: list[Problem]


def told(status: int, detail: str, code: str = "") -> flask.Response:
    flask.request.environ[_TOLD] = code or _USUAL[status][0], detail
    return flask.Response(status=status)


def of_error(error: errors.Error) -> flask.Response:
    status, code = next(v for k, v in _KINDS.items() if isinstance(error, k))
    if status >= 500:
        LOG.error("%s", error)
        # It may name hosts, of the cloud or of its database.
        if not ("caller" in flask.g and flask.g.caller.may(ALL_OUTAGES)):
            return told(status, "the service cannot answer now", code)
    return told(status, str(error), code)


def of_input(error: pydantic.ValidationError) -> flask.Response:
    mistakes = []
    for each in error.errors()[:5]:
        where = one_line(".".join(map(str, each["loc"])), 60)
        mistakes.append(f"{where or 'the body'}: {each['msg']}")
    return told(400, "; ".join(mistakes))


@webob.dec.wsgify.middleware  # type: ignore[untyped-decorator]
def in_one_format(request: webob.Request, app: Any) -> webob.Response:
    response = request.get_response(app)
    if (status := response.status_int) >= 400:
        usual = _USUAL.get(status, _USUAL[500])
        code, detail = request.environ.get(_TOLD, usual)
        document = f"{request.application_url}/v1/openapi.json"
        problem = Problem(
            status=status,
            code=f"{SERVICE_TYPE}.{code}",
            title=HTTPStatus(status).phrase,
            detail=printable(detail),
            request_id=request.environ[ENV_REQUEST_ID],
            links=[Link(rel="help", href=document)],
        )
        response.content_type = "application/json"
        response.body = Errors(errors=[problem]).model_dump_json().encode()
    return response
