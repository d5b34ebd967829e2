"""The Flask application that has the routes, and so describes them."""

import flask
import pydantic
from flask_openapi3 import Info, OpenAPI

from cloudmanager_avail.api import answers, failures
from cloudmanager_avail.api.policy import ROUTES
from cloudmanager_avail.model.records import Record
from cloudmanager_avail.model.service import VERSION

#: These need no token.
PUBLIC = ("", "/", "/v1", "/v1/", "/v1/openapi.json")
_TOKEN = {"type": "apiKey", "in": "header", "name": "X-Auth-Token"}
_OF_ANY = (400, 401, 403, 404, 406, 409, 503)


def list_versions() -> Record:
    """List the versions of the API."""
    root = flask.request.root_url
    version = {
        "id": f"v{VERSION}",
        "status": "CURRENT",
        "min_version": VERSION,
        "max_version": VERSION,
        "links": [
            {"rel": "self", "href": f"{root}v1"},
            {"rel": "collection", "href": root},
            {"rel": "describedby", "href": f"{root}v1/openapi.json"},
        ],
    }
    return {"versions": [version]}


def _refuse(error: pydantic.ValidationError) -> flask.Response:
    failures.tell(flask.request.environ, 400, failures.describe(error))
    return flask.Response(status=400)


def routed() -> OpenAPI:
    app = OpenAPI(
        __name__,
        info=Info(title="cloudmanager-avail", version=VERSION),
        security_schemes={"token": _TOKEN},
        validation_error_status=400,
        validation_error_model=answers.Errors,
        validation_error_callback=_refuse,
        doc_ui=False,
        static_folder=None,
    )
    app.json.sort_keys = False  # type: ignore[attr-defined]
    app.url_map.merge_slashes = app.url_map.strict_slashes = False
    for route in ROUTES:
        has_body = route.method == "POST"
        errors = [*_OF_ANY, *[413, 415] * has_body, *[429] * route.slow]
        getattr(app, route.method.lower())(
            route.path,
            operation_id=route.name,
            security=[{"token": []}],
            responses={200: route.answer}
            | dict.fromkeys(errors, answers.Errors),
        )(route.view)
    app.get(
        "/",
        operation_id="list_versions",
        responses={
            200: answers.Versions,
            400: answers.Errors,
            406: answers.Errors,
        },
    )(list_versions)
    app.add_url_rule("/v1", "version", list_versions)
    app.add_url_rule("/v1/openapi.json", "document", lambda: app.api_doc)
    return app
