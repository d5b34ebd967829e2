"""The list of incidents, the page of each, and the orders on it."""

import contextlib
from collections.abc import Iterator
from functools import partial
from typing import Any

from django import forms
from django.urls import path, re_path

from cloudmanager_avail.dashboard import api, history
from cloudmanager_avail.dashboard.pages import base
from cloudmanager_avail.errors import ApiError
from cloudmanager_avail.model import records, service
from cloudmanager_avail.model.incident import State

_LABELS = {
    "approve": "Approve recovery",
    "confirm-off": "Confirm that it is off",
    "retry": "Retry",
    "close": "Close",
}
_TITLES = {
    "approve": "Recover {host}?",
    "confirm-off": "Is {host} powered off?",
    "retry": "Try incident {id} of {host} again?",
    "close": "Close incident {id} of {host}?",
}
_DONE = {
    "approve": "The recovery is approved.",
    "confirm-off": "The host is taken as powered off.",
    "retry": "It will be tried again.",
    "close": "The incident is closed.",
}


class Incidents(base.Page):
    title, template = "Incidents", "incidents.html"

    def load(self) -> records.Record:
        query = self.request.GET
        host, closed = query.get("host", "").strip() or None, "closed" in query
        return self.paged(service.ListIncidents(closed=closed, host=host))


class Incident(base.Page):
    title, template = "Incident {number}", "incident.html"

    def load(self) -> records.Record:
        asked = service.ShowIncident(name=self.kwargs["number"])
        incident = self.client.call(asked)
        stranded = [] if incident["servers"] else self._stranded()
        return {
            "stranded": stranded[: base.PAGE_SIZE],
            "more_stranded": len(stranded) > base.PAGE_SIZE,
            "incident": incident,
            "steps": history.steps(incident["timeline"]),
            "check": history.last_check(incident["timeline"]),
            "buttons": {
                order: _LABELS[order]
                for order in incident["orders"]
                if order.replace("-", "_") in self.may
            },
        }

    def _stranded(self) -> list[records.Outage]:
        """Only Nova knows them, and the page must work without Nova."""
        number, limit = self.kwargs["number"], base.PAGE_SIZE + 1
        asked = service.ListOutages(incident=[number], limit=limit)
        with contextlib.suppress(ApiError):
            return api.client(self.request, api.QUICK).call(asked)["outages"]
        return []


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
        if incident["state"] == State.HELD and not incident["approved_by"]:
            yield "The recovery stays held until it is approved as well."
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


class _TypedName(forms.Form):
    host = forms.CharField(label="Type the host's name to go on")

    def __init__(self, wanted: str, typed: Any) -> None:
        super().__init__(typed)
        self._wanted = wanted

    def clean(self) -> None:
        """The name is only checked, and is no field of the order."""
        typed = self.cleaned_data.pop("host", None)
        if typed and typed.lower() != self._wanted.lower():
            self.add_error("host", f"That is not {self._wanted}.")


class IncidentOrder(base.Order):
    def question(self) -> base.Question:
        number, order = self.kwargs["number"], self.kwargs["order"]
        incident = self.client.call(service.ShowIncident(name=number))
        named = partial(_TypedName, incident["host"])
        operation: Any = service.OPERATIONS[order.replace("-", "_")]
        return base.Question(
            operation(incidents=[number]),
            title=_TITLES[order].format(**incident),
            effects=list(_effects(order, incident)),
            button=_LABELS[order],
            done=_DONE[order],
            page=("incidents:show", number),
            form=named if order == "confirm-off" else forms.Form,
        )


_NUMBER = r"^(?P<number>[0-9]{1,9})/"
_ORDER = f"{_NUMBER}(?P<order>{'|'.join(_LABELS)})/$"
urlpatterns = [
    path("", Incidents.as_view(), name="index"),
    re_path(f"{_NUMBER}$", Incident.as_view(), name="show"),
    re_path(_ORDER, IncidentOrder.as_view(), name="order"),
]
