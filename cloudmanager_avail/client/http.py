"""The table's operations through the API. It needs only keystoneauth."""

import math
from datetime import datetime
from typing import Any, TypeVar, cast
from urllib.parse import parse_qs, quote, urlsplit

from keystoneauth1 import adapter, exceptions

from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.errors import ApiError
from cloudmanager_avail.model import service
from cloudmanager_avail.model.records import Record, timestamp
from cloudmanager_avail.model.service import MAX_PAGE, SERVICE_TYPE, VERSION

T = TypeVar("T")


class HttpClient:
    def __init__(self, http: adapter.Adapter) -> None:
        self._http = http

    def call(self, asked: service.Operation[T]) -> T:
        """Answer as `Site.call` does, or raise ApiError."""
        route, path = asked.route, asked.route.path
        fields: Record = {
            name: timestamp(value) if isinstance(value, datetime) else value
            for name, value in vars(asked).items()
        }
        if (name := fields.pop("name", None)) is not None:
            # A server or a library would take these for steps in the path.
            if not name.strip(".") or "/" in name:
                raise ApiError(f"{one_line(name, 40)!r} is not a name")
            path = path.replace("<name>", quote(name, safe=""))
        if isinstance(asked, service.Paged):
            found = self._pages(path, fields, asked.listed)
        else:
            part = "json" if route.method == "POST" else "params"
            found = self._send(route.method, path, **{part: fields})
        return cast(T, found[route.key] if route.key else found)

    def _pages(self, path: str, query: Record, listed: str) -> Record:
        """Take only the marker from a link: the token goes nowhere else."""
        rows: list[Record] = []
        wanted = query["limit"] or math.inf
        while True:
            query["limit"] = min(wanted, MAX_PAGE)
            page = self._send("GET", path, params=query)
            links = {each["rel"]: each["href"] for each in page.pop("links")}
            rows += page[listed]
            wanted -= query["limit"]
            if "next" not in links or wanted <= 0:
                return page | {listed: rows}
            query["marker"] = parse_qs(urlsplit(links["next"]).query)["marker"]
            query["offset"] = 0

    def _send(self, method: str, path: str, **arguments: Any) -> Record:
        try:
            if not (root := self._http.get_endpoint()):
                raise exceptions.EndpointNotFound
            answer = self._http.request(
                f"{root.rstrip('/').removesuffix('/v1')}/v1{path}",
                method,
                headers={"OpenStack-API-Version": f"{SERVICE_TYPE} {VERSION}"},
                raise_exc=False,
                redirect=False,
                **arguments,
            )
        except exceptions.EndpointNotFound:
            text = f"the catalog has no service of type {SERVICE_TYPE}"
            raise ApiError(text) from None
        except exceptions.ClientException as error:
            cause = one_line(str(error).partition(": HTTP")[0])
            raise ApiError(f"the API does not answer: {cause}") from None
        try:
            if answer.status_code == 200:
                return dict(answer.json())
            [problem, *_] = answer.json()["errors"]
            text, code = problem["detail"], str(problem["code"])
        except (ValueError, LookupError, TypeError):
            text = f"the answer is not the API's (HTTP {answer.status_code})"
            code = ""
        refusal = ApiError(one_line(text, 1000))
        refusal.status = answer.status_code
        refusal.code = code.removeprefix(f"{SERVICE_TYPE}.")
        raise refusal
