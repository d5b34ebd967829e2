"""The WSGI application: the routes, behind Keystone and the policy."""

import logging
import threading
import time
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import flask
from keystoneauth1 import exceptions as keystone_errors
from keystonemiddleware import auth_token
from microversion_parse.middleware import MicroversionMiddleware
from oslo_config import cfg
from oslo_context.context import RequestContext
from oslo_middleware import HTTPProxyToWSGI, RequestId
from oslo_middleware.request_id import ENV_REQUEST_ID
from werkzeug import exceptions as http

from cloudmanager_avail.api import failures, policy, routes
from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.conf import api, group
from cloudmanager_avail.db.database import Database
from cloudmanager_avail.errors import ConfigError, Error
from cloudmanager_avail.model.service import OPERATIONS, SERVICE_TYPE, VERSION
from cloudmanager_avail.operations.site import JournalSite

LOG = logging.getLogger(__name__)
_KEYSTONE = "keystone_authtoken"


class _Gate:
    """Decides on a request before its input is read, and logs its end."""

    def __init__(self, conf: cfg.ConfigOpts) -> None:
        self._conf, self._database = conf, Database(conf)
        self._enforcer = policy.following(conf)
        lanes = {each.route.lane for each in OPERATIONS.values()}
        self._turns = {x: threading.Semaphore(x.at_once) for x in lanes if x}

    def admit(self) -> None:
        request, own = flask.request, flask.g
        own.began = time.monotonic()
        if request.endpoint not in OPERATIONS:
            return
        route = OPERATIONS[request.endpoint].route
        context = RequestContext.from_environ(
            request.environ, request_id=request.environ[ENV_REQUEST_ID]
        )
        own.caller = policy.Caller(context, self._enforcer())
        if not own.caller.may(route.name):
            raise http.Forbidden(
                f"the policy does not allow {SERVICE_TYPE}:{route.name}"
            )
        if route.method == "POST":
            _require_json(request)
        if lane := route.lane:
            if not self._turns[lane].acquire(timeout=lane.patience):
                raise http.TooManyRequests(retry_after=5)
            own.lane = lane
        own.site = JournalSite(self._conf, own.caller.name, self._database)

    def release(self, _error: object) -> None:
        if lane := flask.g.pop("lane", None):
            self._turns[lane].release()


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
        flask.abort(failures.told(400, "the body is not a JSON object"))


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


def _behind_keystone(
    app: WSGIApplication, conf: cfg.ConfigOpts
) -> WSGIApplication:
    written = group.written(conf, _KEYSTONE)
    if not written.keys() & {"auth_type", "auth_section"}:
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
    if "service_type" not in written:
        fixed["service_type"] = SERVICE_TYPE
    try:
        guarded = auth_token.AuthProtocol(
            app, fixed | {"oslo_config_config": conf}
        )
    except (cfg.Error, keystone_errors.ClientException, TypeError) as error:
        raise ConfigError(f"[{_KEYSTONE}]: {one_line(error)}") from None

    def dispatch(environ: WSGIEnvironment, start: StartResponse) -> Any:
        public = environ.get("PATH_INFO", "") in routes.PUBLIC
        return (app if public else guarded)(environ, start)

    return dispatch


def build(conf: cfg.ConfigOpts) -> WSGIApplication:
    """Raises ConfigError. Keystone and the journal need not be up."""
    api.read(conf)
    routed, gate = routes.routed(), _Gate(conf)
    routed.config["MAX_CONTENT_LENGTH"] = failures.MAX_BODY + 1
    routed.before_request(gate.admit)
    routed.after_request(_log)
    routed.teardown_request(gate.release)
    routed.register_error_handler(Error, failures.of_error)
    routed.register_error_handler(
        http.Forbidden, lambda error: failures.told(403, error.description)
    )
    app: Any = _behind_keystone(routed, conf)
    app = MicroversionMiddleware(app, SERVICE_TYPE, [VERSION])
    app = RequestId(failures.in_one_format(app), conf)
    outermost: WSGIApplication = HTTPProxyToWSGI(app, conf)
    return outermost
