"""The hosts, and their maintenance."""

from datetime import UTC, datetime, timedelta
from functools import partial

from django import forms
from django.urls import path

from cloudmanager_avail.client.http import HttpClient
from cloudmanager_avail.dashboard.pages import base
from cloudmanager_avail.model.records import Record


class Hosts(base.Page):
    title, template = "Hosts", "hosts.html"
    # It asks Nova and the witnesses about each host.
    refresh_seconds = 60

    def load(self, client: HttpClient) -> Record:
        marker = self.request.GET.get("marker")
        rows = client.hosts(limit=base.PAGE_SIZE + 1, marker=marker)
        return self.paged(rows, "{host}")


class _Maintenance(forms.Form):
    reason = forms.CharField(max_length=200, required=False)
    hours = forms.IntegerField(
        label="End it after this many hours",
        help_text="If this is empty, it lasts until someone ends it.",
        min_value=1,
        max_value=24 * 365,
        required=False,
    )


class SetMaintenance(base.Order):
    def question(self, client: HttpClient) -> base.Question:
        host = self.kwargs["host"]

        def give(reason: str, hours: int | None) -> None:
            now = datetime.now(UTC).replace(tzinfo=None)
            until = now + timedelta(hours=hours) if hours else None
            client.set_maintenance([host], reason or None, until)

        return base.Question(
            title=f"Put {host} in maintenance?",
            effects=[
                f"If {host} goes down meanwhile, it is not powered off, and "
                "its servers are not recovered."
            ],
            button="Begin maintenance",
            permission="set_maintenance",
            back=base.address("overview:index"),
            give=give,
            done="The maintenance has begun.",
            form=_Maintenance,
        )


class UnsetMaintenance(base.Order):
    def question(self, client: HttpClient) -> base.Question:
        host = self.kwargs["host"]
        return base.Question(
            title=f"End the maintenance of {host}?",
            effects=[
                f"{host} is protected again. If it is down and lost, it will "
                "be fenced, and its servers evacuated."
            ],
            button="End maintenance",
            permission="unset_maintenance",
            back=base.address("overview:index"),
            give=partial(client.unset_maintenance, [host]),
            done="The maintenance has ended.",
            dangerous=True,
        )


urlpatterns = [
    path("", Hosts.as_view(), name="index"),
    path("maintain/<path:host>/", SetMaintenance.as_view(), name="maintain"),
    path("protect/<path:host>/", UnsetMaintenance.as_view(), name="protect"),
]
