"""The orders on an incident, and what each will do."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from django import forms

from cloudmanager_avail.client.http import HttpClient
from cloudmanager_avail.dashboard.pages import base
from cloudmanager_avail.model.incident import State
from cloudmanager_avail.model.records import Record

LABELS = {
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


def buttons(incident: Record, may: Sequence[str]) -> dict[str, str]:
    return {
        order: label
        for order, label in LABELS.items()
        if order in incident["orders"] and order.replace("-", "_") in may
    }


def _effects(order: str, incident: Record) -> Iterator[str]:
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

    def clean_host(self) -> None:
        if self.cleaned_data["host"].lower() != self._wanted.lower():
            raise forms.ValidationError(f"That is not {self._wanted}.")


class IncidentOrder(base.Order):
    def question(self, client: HttpClient) -> base.Question:
        number, order = self.kwargs["number"], self.kwargs["order"]
        incident = client.incident(number)
        named = partial(_TypedName, incident["host"])
        return base.Question(
            title=_TITLES[order].format(**incident),
            effects=list(_effects(order, incident)),
            button=LABELS[order],
            permission=order.replace("-", "_"),
            back=base.address("incidents:show", number),
            give=lambda **_typed: client.order(order, [number]),
            done=_DONE[order],
            form=named if order == "confirm-off" else forms.Form,
            dangerous=True,
        )
