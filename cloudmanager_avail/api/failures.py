"""One format for every error, whichever layer it comes from."""

import json
from http import HTTPStatus
from typing import Any

import pydantic
import webob
import webob.dec
from oslo_middleware.request_id import ENV_REQUEST_ID

from cloudmanager_avail import errors
from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.model.service import SERVICE_TYPE, VERSION

#: Where the application leaves an error's code and sentence.
_TOLD = f"{SERVICE_TYPE}.error"
MAX_BODY = 512 * 1024
_KINDS: dict[type[errors.Error], tuple[int, str]] = {
    errors.NotFound: (404, "not_found"),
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
    429: ("busy", "several long questions are being answered; ask again"),
    503: ("keystone_failed", "Keystone cannot check the token"),
}
_UNFORESEEN = ("internal_error", "the API has failed; its log says why")


def classify(error: errors.Error) -> tuple[int, str]:
    return next(v for kind, v in _KINDS.items() if isinstance(error, kind))


def describe(error: pydantic.ValidationError) -> str:
    return "; ".join(
        f"{one_line('.'.join(map(str, each['loc'])), 60) or 'the body'}: "
        + each["msg"]
        for each in error.errors()[:5]
    )


def tell(
    environ: dict[str, Any], status: int, detail: str, code: str = ""
) -> None:
    environ[_TOLD] = code or _USUAL[status][0], detail


@webob.dec.wsgify.middleware  # type: ignore[untyped-decorator]
def in_one_format(request: webob.Request, app: Any) -> webob.Response:
    response = request.get_response(app)
    if (status := response.status_int) < 400:
        return response
    code, detail = request.environ.get(_TOLD) or _USUAL.get(
        status, _UNFORESEEN
    )
    document = f"{request.application_url}/v1/openapi.json"
    problem = {
        "status": status,
        "code": f"{SERVICE_TYPE}.{code}",
        "title": HTTPStatus(status).phrase,
        "detail": detail,
        "request_id": request.environ[ENV_REQUEST_ID],
        "links": [{"rel": "help", "href": document}],
    }
    return webob.Response(
        json.dumps({"errors": [problem]}).encode(),
        status,
        [
            ("Content-Type", "application/json"),
            *(
                (name, value)
                for name, value in response.headerlist
                if not name.lower().startswith("content-")
            ),
        ],
    )
