"""The list of hosts, and the page of each."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.urls import path, re_path

from cloudmanager_avail.dashboard import api, wording
from cloudmanager_avail.dashboard.pages import base, incidents, lists, servers
from cloudmanager_avail.dashboard.pages.host_orders import ORDERS, HostOrder
from cloudmanager_avail.dashboard.pages.lists import column
from cloudmanager_avail.dashboard.templatetags.availability import (
    badge,
    button,
    link,
    prose,
    url,
)
from cloudmanager_avail.errors import ApiError
from cloudmanager_avail.model import records, service
from cloudmanager_avail.model.records import Record, Standing

_SERVERS_SHOWN, _INCIDENTS_SHOWN = 20, 5
_OF_STANDINGS = {
    Standing.UNMANAGED: "nobody can manage its servers until its nova-compute "
    "reports again",
    Standing.OUT_OF_SERVICE: "it takes no server until it is returned",
}
# If it is dead, its agent and its room are not to blame.
_DEAD = (Standing.DOWN, Standing.OUT_OF_SERVICE)


def _why(host: records.Host) -> str:
    if told := _OF_STANDINGS.get(host["standing"]):
        return told
    faults = (x for x in host["conditions"] if x["status"] != "true")
    # What a pause or a limit does to all hosts says least about this one.
    own = sorted(faults, key=lambda x: x["name"] in ("acting", "within_limit"))
    return own[0]["detail"] if own else ""


def _conditions(host: records.HostView) -> list[Record]:
    """Return those that matter for this host, the failing ones first."""
    matter = set(wording.CONDITIONS) - (set() if host["power"] else {"wiring"})
    if host["standing"] in _DEAD:
        matter = {"watched", "fenceable"}
    return [
        {**each, "title": wording.CONDITIONS[each["name"]]}
        for each in sorted(
            host["conditions"], key=lambda x: x["status"] == "true"
        )
        if each["name"] in matter
    ]


def _jobs(host: Any) -> list[tuple[str, Record]]:
    """Return its latest long order, and any other that still runs."""
    kinds = [x for x in ("restoration", "drain", "drill") if host[x]]
    kinds = [x for x in kinds if host[x]["result"] != "unasked"]
    latest = max((host[x]["began_at"] for x in kinds), default="")
    return [
        (kind, job)
        for kind in kinds
        if ((job := host[kind])["ended_at"] or latest) >= latest
    ]


class _Table(lists.Table):
    Meta = lists.Meta
    empty = "No controller has listed the hosts yet."
    host = column(
        "Host", lambda x: link(x["host"], url("hosts:show", x["host"]))
    )
    state = column("State", lambda x: badge(wording.of_host(x["standing"])))
    why = column("Why", lambda x: prose(_why(x)))
    nova = column("In Nova", lambda x: x["nova"])
    segment = column("Segment", lambda x: x["segment"])
    order = column("Actions", lambda x: x.get("button"))


class _Filters(forms.Form):
    search = lists.text("Name")
    standing = lists.choice(
        "State",
        [("", "Any"), *((k, x.text) for k, x in wording.OF_HOSTS.items())],
    )
    segment = lists.text("Segment")


class Hosts(lists.List):
    title, noun, filters = "Hosts", "host", _Filters

    def question(self, chosen: Record) -> service.ListHosts:
        return service.ListHosts(**chosen)

    def table(self, rows: Sequence[Any]) -> _Table:
        for row in rows:
            order = f"{'un' * row['maintenance']}set-maintenance"
            if order.replace("-", "_") in self.may:
                target = url("hosts:order", order, row["host"])
                label = wording.LABELS[order]
                row["button"] = button(
                    self.request, label, row["host"], target
                )
        filled = {"order": "button", "segment": "segment"}
        unused = [
            c for c, x in filled.items() if not any(r.get(x) for r in rows)
        ]
        return _Table(self.request, rows, unused)


class Host(base.Page):
    title, template = "{host}", "host.html"
    # The leader asks Nova for its servers each time.
    refresh_seconds = 10

    def load(self) -> Record:
        host = self.client.call(service.DescribeHost(name=self.kwargs["host"]))
        name, drain = host["host"], host["drain"]
        moves = drain["servers"] if drain else []
        return {
            "host": host,
            "why": _why(host),
            "conditions": _conditions(host),
            "buttons": [
                {
                    "label": wording.LABELS[order],
                    "url": url("hosts:order", order, name),
                    "main": order == "start-restore",
                }
                for order in host["orders"]
                if ORDERS.get(order) in self.may
            ],
            "jobs": _jobs(host),
            "hears": records.HEARS,
            "migrated": sum(each["outcome"] == "moved" for each in moves),
            "unmoved": [each for each in moves if each["outcome"] != "moved"][
                :_SERVERS_SHOWN
            ],
            **self._incidents(name),
            **self._servers(name),
        }

    def _incidents(self, host: str) -> Record:
        if "list_incidents" not in self.may:
            return {}
        found = self.client.call(
            service.ListIncidents(
                host=host, closed=True, limit=_INCIDENTS_SHOWN
            )
        )
        table = incidents.Table(self.request, found["incidents"])
        table.empty = "It has had none."
        return {"incidents": table, "incident_count": found["total"]}

    def _servers(self, host: str) -> Record:
        """Only Nova knows them, and the page must work without Nova."""
        if servers.EVERYWHERE not in self.may:
            return {}
        asked = service.ListServers(host=host, limit=_SERVERS_SHOWN)
        try:
            found = api.client(self.request, api.QUICK).call(asked)
        except ApiError as error:
            return {"no_servers": error}
        rows = api.with_project_names(self.request, found["servers"])
        table = servers.Table(self.request, rows, ("host", "order"))
        table.empty = "It has none."
        return {"servers": table, "server_count": found["total"]}


urlpatterns = [
    path("", Hosts.as_view(), name="index"),
    path("show/<path:host>/", Host.as_view(), name="show"),
    re_path(
        f"^(?P<order>{'|'.join(ORDERS)})/(?P<host>.+)/$",
        HostOrder.as_view(),
        name="order",
    ),
]
