"""The list of incidents, the page of each, and the orders on it."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any

from django import forms
from django.urls import path, re_path
from django.utils.html import format_html

from cloudmanager_avail.dashboard import history, wording
from cloudmanager_avail.dashboard.pages import base, lists
from cloudmanager_avail.dashboard.pages.lists import column
from cloudmanager_avail.dashboard.templatetags.availability import (
    badge,
    link,
    moment,
    prose,
    url,
)
from cloudmanager_avail.model import records, service
from cloudmanager_avail.model.incident import DOUBTS, State
from cloudmanager_avail.model.records import Record

_SERVERS_SHOWN = 30
_TITLES = {
    "approve": "Recover {host}?",
    "confirm-off": "Is {host} powered off?",
    "retry": "Try incident {id} of {host} again?",
    "close": "Close incident {id} of {host}?",
}


def _why(incident: records.Incident) -> object:
    counts = incident.get("leader", True) and not incident["approved_by"]
    if counts and (due := incident["due_at"]):
        line = "{}. It goes on by itself at {}."
        waits = incident["detail"].partition(". `incident approve")[0]
        return format_html(line, prose(waits), moment(due))
    return prose(incident["detail"])


class Table(lists.Table):
    Meta = lists.Meta
    empty = "No incident is open."
    incident = column(
        "Incident",
        lambda x: link(
            f"{x['host']}, no. {x['id']}", url("incidents:show", x["id"])
        ),
    )
    state = column("State", lambda x: badge(wording.of_incident(x)))
    why = column("Why", _why)
    since = column("Since", lambda x: moment(x["opened_at"]))


class _Filters(forms.Form):
    search = lists.text("Host or number")
    state = lists.choice(
        "State",
        [
            ("", "All that are open"),
            ("any", "Open and closed"),
            *((code, x.text) for code, x in wording.OF_INCIDENTS.items()),
        ],
    )
    host = lists.text("Host", hidden=True)


class Incidents(lists.List):
    title, noun, filters = "Incidents", "incident", _Filters

    def question(self, chosen: Record) -> service.ListIncidents:
        if chosen["state"] == "any":
            chosen = chosen | {"state": None, "closed": True}
        return service.ListIncidents(**chosen)

    def table(self, rows: Sequence[Any]) -> Table:
        return Table(self.request, rows)


def _label(order: str, incident: records.Incident) -> str:
    if order == "close" and incident["state"] == State.RECOVERED:
        return "Leave it out of service"
    return wording.LABELS[order]


def _buttons(incident: records.Incident, may: Sequence[str]) -> list[Record]:
    """The first is the main one, unless it would only give up."""
    found = []
    for order in incident["orders"]:
        if order == "restore" and "start_restore" in may:
            target = url("hosts:order", "start-restore", incident["host"])
        elif order in _TITLES and order.replace("-", "_") in may:
            target = url("incidents:order", incident["id"], order)
        else:
            continue
        main = order == incident["orders"][0] != "close"
        label = _label(order, incident)
        found.append({"label": label, "url": target, "main": main})
    return found


class Incident(base.Page):
    title, template = "Incident {number}", "incident.html"

    def load(self) -> Record:
        asked = service.ShowIncident(name=self.kwargs["number"])
        incident = self.client.call(asked)
        chart = history.chart(incident, datetime.now(UTC))
        # Those that need an operator come first.
        moves = sorted(
            incident["servers"],
            key=lambda x: x["outcome"] == "moved" and x["verified"] != "no",
        )
        return {
            "incident": incident,
            "why": _why(incident),
            "chart": chart,
            "outages": chart["outages"][:_SERVERS_SHOWN],
            "moves": moves,
            "steps": history.steps(incident["timeline"]),
            "check": history.last_check(incident["timeline"]),
            "buttons": _buttons(incident, self.may),
        }


def _still_needs(incident: records.Incident, order: str) -> str:
    """Say what else it waits for, once it has had that order."""
    obstacles = set(incident["obstacles"])
    if order == "approve" and "device" in obstacles:
        return (
            "No power device answers for it, so nothing moves until one does, "
            "or until you confirm that it is off."
        )
    lifted = obstacles <= {"device", *DOUBTS} or incident["approved_by"]
    if order == "confirm-off" and not lifted:
        ends = "its wait is over, or " if incident["due_at"] else ""
        return f"The recovery stays held until {ends}it is approved as well."
    return ""


def _effects(order: str, incident: records.Incident) -> Iterator[str]:
    host = incident["host"]
    if order == "approve":
        yield (
            f"{host} will be fenced, which may cut its power, and its servers "
            "will be started on other hosts. Whatever still runs on it loses "
            "its memory."
        )
        yield "If it is found alive before that, it is spared."
    elif order == "confirm-off":
        yield (
            f"If {host} still runs, its servers will run twice and destroy "
            "their disks. Nothing checks your word."
        )
        yield "Go on only if you have seen that it has no power."
    elif order == "retry" and incident["server_id"]:
        yield "The server will be restarted again if it is still down."
    elif order == "retry":
        yield (
            f"The fencing of {host}, which may cut its power, is tried again, "
            "and so is the evacuation of each server that was not moved."
        )
    else:
        yield (
            "Nothing more is done in this incident, and servers that are "
            "down stay down. It cannot be opened again."
        )
        if "restore" in incident["orders"]:
            yield (
                f"{host} stays out of service. To use it again, choose "
                f"“{wording.LABELS['restore']}” instead."
            )
    yield from filter(None, [_still_needs(incident, order)])


def _next(order: str, incident: records.Incident) -> str:
    if incident["state"] == State.CLOSED:
        return "The incident is closed."
    return "The order is taken. " + (
        _still_needs(incident, order)
        or "The controller acts on it within seconds, and this page follows."
    )


class IncidentOrder(base.Order):
    def question(self) -> base.Question:
        number, order = self.kwargs["number"], self.kwargs["order"]
        incident = self.client.call(service.ShowIncident(name=number))
        named = partial(base.TypedName, incident["host"])
        operation: Any = service.OPERATIONS[order.replace("-", "_")]
        return base.Question(
            operation(incidents=[number]),
            title=_TITLES[order].format(**incident),
            effects=list(_effects(order, incident)),
            button=_label(order, incident),
            done=partial(_next, order),
            back=url("incidents:show", number),
            form=named if order == "confirm-off" else forms.Form,
            helps=order in incident["orders"],
        )


_NUMBER = r"^(?P<number>[0-9]{1,9})/"
_ORDER = f"{_NUMBER}(?P<order>{'|'.join(_TITLES)})/$"
urlpatterns = [
    path("", Incidents.as_view(), name="index"),
    re_path(f"{_NUMBER}$", Incident.as_view(), name="show"),
    re_path(_ORDER, IncidentOrder.as_view(), name="order"),
]
