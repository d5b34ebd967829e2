"""The table of routes, from which the policy and the OpenAPI document come."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

import flask
import pydantic

from cloudmanager_avail.client.local import LocalClient
from cloudmanager_avail.model.records import Record
from cloudmanager_avail.model.service import SERVICE_TYPE

View = Callable[..., Record]
ADMIN = f"rule:{SERVICE_TYPE}:admin"
READER = f"rule:{SERVICE_TYPE}:reader"
OWNER = f"rule:{SERVICE_TYPE}:owner"
ANYONE = "@"


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    #: Who may call it, unless the policy file says otherwise.
    allowed: str
    view: View
    answer: type[pydantic.BaseModel]
    #: It asks Nova, the storages or the devices about many hosts.
    slow: bool

    @property
    def name(self) -> str:
        return self.view.__name__

    @property
    def summary(self) -> str:
        return inspect.cleandoc(self.view.__doc__ or "").partition("\n")[0]


class Routes(list[Route]):
    def add(
        self,
        method: str,
        path: str,
        allowed: str,
        slow: bool = False,
        **answer: Any,
    ) -> Callable[[View], View]:
        """`answer` gives the type of each field of the answer."""

        def register(view: View) -> View:
            title = view.__name__.title().replace("_", "")
            fields: Any = {name: (kind, ...) for name, kind in answer.items()}
            model = pydantic.create_model(f"{title}Answer", **fields)
            self.append(
                Route(method, f"/v1{path}", allowed, view, model, slow)
            )
            return view

        return register


def client() -> LocalClient:
    """Return the one of this request, which acts in its user's name."""
    found: LocalClient = flask.g.client
    return found


def page(
    key: str, rows: Sequence[Record], limit: int, marker: str
) -> dict[str, Any]:
    """`rows` has one too many if more follow. `marker` is a row's format."""
    request = flask.request
    links = [{"rel": "self", "href": request.url}]
    if len(rows) > limit:
        query = request.args.to_dict(flat=False)
        query["marker"] = [marker.format(**rows[limit - 1])]
        url = f"{request.base_url}?{urlencode(query, doseq=True)}"
        links.append({"rel": "next", "href": url})
    return {key: rows[:limit], "links": links}
