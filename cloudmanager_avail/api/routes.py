"""A route for each operation of the table, and so the OpenAPI document."""

import dataclasses
import functools
import types
import typing
from datetime import UTC, datetime
from typing import Annotated, Any
from urllib.parse import urlencode

import flask
import pydantic
from flask_openapi3 import Info, OpenAPI
from werkzeug.exceptions import Forbidden

from cloudmanager_avail.api import failures
from cloudmanager_avail.api.policy import EVERYWHERE
from cloudmanager_avail.model import service
from cloudmanager_avail.model.records import Record
from cloudmanager_avail.model.service import VERSION, Operation, Paged

#: These need no token.
PUBLIC = ("", "/", "/v1", "/v1/", "/v1/openapi.json")
_TOKEN = {"type": "apiKey", "in": "header", "name": "X-Auth-Token"}
_OF_ANY = (400, 401, 403, 404, 406, 409, 503)
_USUAL_PAGE = 100


class Version(pydantic.BaseModel):
    id: str = f"v{VERSION}"
    status: str = "CURRENT"
    min_version: str = VERSION
    max_version: str = VERSION
    links: list[failures.Link]


class Versions(pydantic.BaseModel):
    versions: list[Version]


class _Input(pydantic.BaseModel, extra="forbid"):
    @pydantic.field_validator("*")
    @classmethod
    def _in_utc(cls, value: object) -> object:
        if not isinstance(value, datetime):
            return value
        try:
            utc = value.replace(tzinfo=value.tzinfo or UTC).astimezone(UTC)
        except OverflowError:
            raise ValueError("must be in the years 1 to 9999") from None
        return utc.replace(tzinfo=None, microsecond=0)


@functools.cache
def _for_pydantic(kind: Any) -> Any:
    """The table is in plain Python, since the clients have no pydantic."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if typing.is_typeddict(kind):
        return _model(kind.__name__, kind.__annotations__)
    if origin is Annotated:
        rules = (pydantic.Field(**rule.keywords) for rule in parts[1:])
        return Annotated[_for_pydantic(parts[0]), *rules]
    if origin in (list, typing.Union, types.UnionType):
        outer: Any = list if origin is list else typing.Union
        return outer[tuple(map(_for_pydantic, parts))]
    return kind


def _model(title: str, kinds: Record) -> type[pydantic.BaseModel]:
    fields: Any = {n: (_for_pydantic(kind), ...) for n, kind in kinds.items()}
    return pydantic.create_model(title, **fields)


def _input(operation: Any) -> Record:
    """Return the view's annotations, from which flask-openapi3 validates."""
    kinds = typing.get_type_hints(operation, include_extras=True)
    fields: Any = {
        each.name: (_for_pydantic(kinds[each.name]), each)
        for each in dataclasses.fields(operation)
    }
    route = operation.route
    part = "path" if "<" in route.path else "query"
    model = pydantic.create_model(
        operation.__name__, __base__=_Input, **fields
    )
    return (
        {"body" if route.method == "POST" else part: model} if fields else {}
    )


def _answer(operation: Any) -> type[pydantic.BaseModel]:
    [kind] = typing.get_args(operation.__orig_bases__[0])
    key = operation.route.key
    kinds = {key: kind} if key else dict(kind.__annotations__)
    if issubclass(operation, Paged):
        kinds["links"] = list[failures.Link]
    return _model(f"{operation.__name__}Answer", kinds)


def _serve(asked: Operation[Any]) -> Record:
    caller, key = flask.g.caller, asked.route.key
    if isinstance(asked, service.ListPermissions):
        return {key: caller.permissions()}
    everywhere = EVERYWHERE.get(asked.route.name)
    confined = bool(everywhere) and not caller.may(everywhere)
    own = caller.context.project_id
    if confined:
        _confine(asked, own)
    elif isinstance(asked, service.ListServers) and not asked.host:
        asked.project = asked.project or own
    if not isinstance(asked, Paged):
        return {key: flask.g.site.call(asked)}
    page = _page(asked)
    for row in page[asked.listed] if confined else ():
        row |= dict.fromkeys(row.keys() & {"host", "destination"})
    if confined and "left_out" in page:
        page["left_out"] = []
    return page


def _confine(asked: Any, own: str | None) -> None:
    # Asking by a host's name would tell which servers were on it.
    by_host = vars(asked).get("incident") or vars(asked).get("host")
    if not own or by_host or asked.project not in (None, own):
        raise Forbidden("you may reach only your own project's servers")
    asked.project = own


def _page(asked: Paged[Any]) -> Record:
    limit = asked.limit or _USUAL_PAGE
    # The row too many shows whether more follow.
    asked.limit = limit + 1
    page: Record = flask.g.site.call(asked)
    request, rows = flask.request, page[asked.listed]
    links = [{"rel": "self", "href": request.url}]
    if rows[limit:]:
        del rows[limit:]
        query = request.args.to_dict(flat=False)
        query["marker"] = [asked.MARKER.format(**rows[-1])]
        query.pop("offset", None)
        url = f"{request.base_url}?{urlencode(query, doseq=True)}"
        links.append({"rel": "next", "href": url})
    return page | {"links": links}


def _add(app: OpenAPI, operation: type[Operation[Any]]) -> None:
    def view(**parts: pydantic.BaseModel) -> Record:
        given = {n: value for part in parts.values() for n, value in part}
        return _serve(operation(**given))

    route = operation.route
    view.__name__, view.__doc__ = route.name, operation.__doc__
    view.__annotations__ = _input(operation)
    errors = [*_OF_ANY, *([429] if route.lane else [])]
    errors += [413, 415] if route.method == "POST" else []
    getattr(app, route.method.lower())(
        f"/v1{route.path}",
        operation_id=route.name,
        security=[{"token": []}],
        responses={200: _answer(operation)}
        | dict.fromkeys(errors, failures.Errors),
    )(view)


def list_versions() -> Record:
    """List the versions of the API."""
    root = flask.request.root_url
    ends = {"self": "v1", "collection": "", "describedby": "v1/openapi.json"}
    links = [failures.Link(rel=x, href=root + end) for x, end in ends.items()]
    return Versions(versions=[Version(links=links)]).model_dump()


def routed() -> OpenAPI:
    app = OpenAPI(
        __name__,
        info=Info(title="cloudmanager-avail", version=VERSION),
        security_schemes={"token": _TOKEN},
        validation_error_status=400,
        validation_error_model=failures.Errors,
        validation_error_callback=failures.of_input,
        doc_ui=False,
        static_folder=None,
    )
    app.json.sort_keys = False  # type: ignore[attr-defined]
    app.url_map.merge_slashes = app.url_map.strict_slashes = False
    for operation in service.OPERATIONS.values():
        _add(app, operation)
    answers: Any = {200: Versions, 400: failures.Errors, 406: failures.Errors}
    app.get("/", operation_id="list_versions", responses=answers)(
        list_versions
    )
    app.add_url_rule("/v1", "version", list_versions)
    app.add_url_rule("/v1/openapi.json", "document", lambda: app.api_doc)
    return app
