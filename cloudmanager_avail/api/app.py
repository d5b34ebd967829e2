"""The WSGI application: the routes, behind Keystone and the policy."""

import logging
import threading
import time
from collections.abc import Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication

import flask
from keystoneauth1 import exceptions as keystone_errors
from keystonemiddleware import auth_token
from microversion_parse.middleware import MicroversionMiddleware
from oslo_config import cfg
from oslo_context.context import RequestContext
from oslo_middleware import HTTPProxyToWSGI, RequestId
from oslo_middleware.request_id import ENV_REQUEST_ID
from werkzeug import exceptions as http

from cloudmanager_avail.api import document, failures, policy, questions
from cloudmanager_avail.client.local import LocalClient
from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.conf import api, group
from cloudmanager_avail.errors import ConfigError, Error
from cloudmanager_avail.model.service import SERVICE_TYPE, VERSION
from cloudmanager_avail.operations import readiness
from cloudmanager_avail.operations.site import Site

LOG = logging.getLogger(__name__)
_KEYSTONE = "keystone_authtoken"
# So that those who only look can neither use up the threads nor flood Nova.
_SLOW_AT_ONCE = 4


class _Gate:
    """Decides on a request before its input is read, and logs its end."""

    def __init__(self, conf: cfg.ConfigOpts) -> None:
        self._site = Site(conf)
        readiness.require_valid_configuration(self._site)
        self._enforcer = policy.load_enforcer(conf)
        self._operators = api.read(conf).operators_project_id
        self._routes = {each.name: each for each in policy.ROUTES}
        self._slow = threading.Semaphore(_SLOW_AT_ONCE)

    def admit(self) -> None:
        request, own = flask.request, flask.g
        own.began = time.monotonic()
        if not (route := self._routes.get(request.endpoint or "")):
            return
        context = RequestContext.from_environ(
            request.environ, request_id=request.environ[ENV_REQUEST_ID]
        )
        own.caller = policy.Caller(context, self._enforcer, self._operators)
        if not own.caller.may(route.name):
            raise http.Forbidden(
                f"the policy does not allow {SERVICE_TYPE}:{route.name}"
            )
        if route.method == "POST":
            _require_json(request)
        if route.slow and not self._slow.acquire(blocking=False):
            raise http.TooManyRequests(retry_after=5)
        own.is_slow = route.slow
        own.client = LocalClient(self._site.for_user(own.caller.name))

    def release(self, _error: object) -> None:
        if flask.g.pop("is_slow", False):
            self._slow.release()


def _require_json(request: flask.Request) -> None:
    if not request.is_json:
        raise http.UnsupportedMediaType
    # Of a chunked body, Werkzeug silently drops what is beyond its limit.
    if len(request.get_data()) > failures.MAX_BODY:
        raise http.RequestEntityTooLarge
    try:
        is_object = isinstance(request.get_json(silent=True), dict)
    except RecursionError:
        is_object = False
    if not is_object:
        failures.tell(request.environ, 400, "the body is not a JSON object")
        raise http.BadRequest


def _log(response: flask.Response) -> flask.Response:
    request, caller = flask.request, flask.g.get("caller")
    LOG.info(
        "%s %s: %d in %.2f s, for %s, as %s",
        request.method,
        one_line(request.full_path.rstrip("?")),
        response.status_code,
        time.monotonic() - flask.g.began,
        caller.name if caller else "anyone",
        request.environ[ENV_REQUEST_ID],
    )
    response.headers["Cache-Control"] = "no-store"
    return response


def _on_error(error: Error) -> flask.Response:
    status, code = failures.classify(error)
    detail = str(error)
    if status >= 500:
        LOG.error("%s", detail)
    # It may name hosts, of the cloud or of its database.
    if status >= 500 and not flask.g.caller.may(questions.ALL_OUTAGES):
        detail = "the service cannot answer now"
    failures.tell(flask.request.environ, status, detail, code)
    return flask.Response(status=status)


def _on_forbidden(error: http.Forbidden) -> flask.Response:
    failures.tell(flask.request.environ, 403, error.description)
    return flask.Response(status=403)


def _behind_keystone(
    app: WSGIApplication, conf: cfg.ConfigOpts
) -> WSGIApplication:
    if (
        not {"auth_type", "auth_section"}
        & group.written(conf, _KEYSTONE).keys()
    ):
        raise ConfigError(
            f"[{_KEYSTONE}] auth_type: must be set, with the credentials of a "
            "service user"
        )
    fixed = {
        # With this on, the headers of a request with no token would be ours
        # to check.
        "delay_auth_decision": "False",
        "include_service_catalog": "False",
    }
    if "service_type" not in group.written(conf, _KEYSTONE):
        fixed["service_type"] = SERVICE_TYPE
    try:
        guarded = auth_token.AuthProtocol(
            app, fixed | {"oslo_config_config": conf}
        )
    except (cfg.Error, keystone_errors.ClientException, TypeError) as error:
        raise ConfigError(f"[{_KEYSTONE}]: {one_line(error)}") from None

    def dispatch(
        environ: dict[str, Any], start_response: StartResponse
    ) -> Iterable[bytes]:
        public = environ.get("PATH_INFO", "") in document.PUBLIC
        answer: Iterable[bytes] = (app if public else guarded)(
            environ, start_response
        )
        return answer

    return dispatch


def build(conf: cfg.ConfigOpts) -> WSGIApplication:
    """Raises ConfigError. Keystone, Nova and the journal need not be up."""
    routed, gate = document.routed(), _Gate(conf)
    routed.config["MAX_CONTENT_LENGTH"] = failures.MAX_BODY + 1
    routed.before_request(gate.admit)
    routed.after_request(_log)
    routed.teardown_request(gate.release)
    routed.register_error_handler(Error, _on_error)
    routed.register_error_handler(http.Forbidden, _on_forbidden)
    app: Any = _behind_keystone(routed, conf)
    app = MicroversionMiddleware(app, SERVICE_TYPE, [VERSION])
    app = RequestId(failures.in_one_format(app), conf)
    outermost: WSGIApplication = HTTPProxyToWSGI(app, conf)
    return outermost
