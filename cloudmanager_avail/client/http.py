"""The same questions and orders as `LocalClient`, through the API.

It needs no library but keystoneauth.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any
from urllib.parse import parse_qs, quote, urlsplit

from keystoneauth1 import adapter, exceptions

from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.errors import ApiError
from cloudmanager_avail.model.records import Record, timestamp
from cloudmanager_avail.model.service import MAX_PAGE, SERVICE_TYPE, VERSION


class HttpClient:
    """Each method raises ApiError when it fails."""

    def __init__(self, http: adapter.Adapter) -> None:
        self._http = http

    def permissions(self) -> list[str]:
        """Return the operations that the policy allows this token."""
        return self._list("permissions")

    def status(self) -> Record:
        return self._one("status", "status")

    def doctor(self, progress: object = None) -> list[Record]:
        return self._list("findings")

    def hosts(
        self,
        segment: str | None = None,
        limit: int | None = None,
        marker: str | None = None,
        progress: object = None,
    ) -> list[Record]:
        pages = self._pages("hosts", limit, marker, segment=segment)
        return [each for page in pages for each in page["hosts"]]

    def host(self, name: str, progress: object = None) -> Record:
        return self._one("host", "hosts", name)

    def check(self, name: str) -> Record:
        return self._one("check", "hosts", name, "check")

    def incidents(
        self,
        closed: bool = False,
        host: str | None = None,
        segment: str | None = None,
        state: str | None = None,
        limit: int | None = None,
        marker: int | str | None = None,
    ) -> list[Record]:
        pages = self._pages(
            "incidents",
            limit,
            marker,
            closed=str(closed).lower(),
            host=host,
            segment=segment,
            state=state,
        )
        return [each for page in pages for each in page["incidents"]]

    def incident(self, name: str) -> Record:
        return self._one("incident", "incidents", name)

    def outages(
        self,
        incidents: Sequence[str] = (),
        since: datetime | None = None,
        until: datetime | None = None,
        project: str | None = None,
        limit: int | None = None,
        marker: str | None = None,
    ) -> tuple[list[Record], list[int]]:
        rows, left_out = [], set()
        for page in self._pages(
            "outages",
            limit,
            marker,
            incident=list(incidents),
            since=timestamp(since),
            until=timestamp(until),
            project=project,
        ):
            rows += page["outages"]
            left_out.update(page["left_out"])
        return rows, sorted(left_out, reverse=True)

    def segments(self) -> list[Record]:
        return self._list("segments")

    def segment(self, name: str) -> Record:
        return self._one("segment", "segments", name)

    def capacity(self) -> list[Record]:
        return self._list("capacity")

    def loss(
        self, hosts: Sequence[str], segments: Sequence[str]
    ) -> list[Record]:
        query = {"host": hosts, "segment": segments}
        answer = self._send("GET", "capacity", "loss", params=query)
        return list(answer["servers"])

    def reserves(self) -> list[Record]:
        return self._list("reserves")

    def maintenance(self) -> list[Record]:
        return self._list("maintenance")

    def order(self, order: str, incidents: Sequence[str]) -> list[Record]:
        return self._order(order, incidents=incidents)

    def pause(
        self, wanted: bool, segments: Sequence[str] = ()
    ) -> list[Record]:
        return self._order("pause" if wanted else "resume", segments=segments)

    def set_maintenance(
        self,
        hosts: Sequence[str],
        reason: str | None = None,
        until: datetime | None = None,
    ) -> list[Record]:
        return self._order(
            "set-maintenance",
            hosts=hosts,
            reason=reason,
            until=timestamp(until),
        )

    def unset_maintenance(self, hosts: Sequence[str]) -> list[Record]:
        return self._order("unset-maintenance", hosts=hosts)

    def add_reserves(self, hosts: Sequence[str]) -> list[Record]:
        return self._order("add-reserves", hosts=hosts)

    def remove_reserves(self, hosts: Sequence[str]) -> list[Record]:
        return self._order("remove-reserves", hosts=hosts)

    def power(
        self, hosts: Sequence[str], action: str, requests_cleared: bool
    ) -> list[Record]:
        return self._order(
            "power",
            hosts=hosts,
            action=action,
            requests_cleared=requests_cleared,
        )

    def restore(
        self,
        hosts: Sequence[str],
        wait: float,
        requests_cleared: bool,
        rebooted: bool,
    ) -> list[Record]:
        return self._order(
            "restore",
            hosts=hosts,
            wait=wait,
            requests_cleared=requests_cleared,
            rebooted=rebooted,
        )

    def _order(self, name: str, **body: object) -> list[Record]:
        return list(self._send("POST", "orders", name, json=body)["results"])

    def _one(self, key: str, *path: str) -> Record:
        return dict(self._send("GET", *path)[key])

    def _list(self, name: str) -> list[Any]:
        return list(self._send("GET", name)[name])

    def _pages(
        self, name: str, limit: int | None, marker: object, **filters: object
    ) -> Iterator[Record]:
        """Take only the marker from a link: the token goes nowhere else."""
        while limit is None or limit > 0:
            size = min(limit or MAX_PAGE, MAX_PAGE)
            query = filters | {"limit": size, "marker": marker}
            yield (page := self._send("GET", name, params=query))
            links = [x["href"] for x in page["links"] if x["rel"] == "next"]
            if not links:
                return
            [marker] = parse_qs(urlsplit(links[0]).query)["marker"]
            limit = limit and limit - len(page[name])

    def _send(self, method: str, *path: str, **arguments: Any) -> Any:
        for part in path:
            # A server or a library would take these for steps in the path.
            if not part.strip(".") or "/" in part:
                raise ApiError(f"{one_line(part, 40)!r} is not a name")
        try:
            if not (root := self._http.get_endpoint()):
                raise exceptions.EndpointNotFound
            root = root.rstrip("/").removesuffix("/v1")
            answer = self._http.request(
                "/".join([root, "v1", *(quote(x, safe="") for x in path)]),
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
                return answer.json()
            text = answer.json()["errors"][0]["detail"]
        except (ValueError, LookupError, TypeError):
            text = f"the answer is not the API's (HTTP {answer.status_code})"
        refusal = ApiError(one_line(text, 1000))
        refusal.status = answer.status_code
        raise refusal
