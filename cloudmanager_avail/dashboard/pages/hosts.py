"""The hosts, and their maintenance."""

from datetime import UTC, datetime, timedelta

from django import forms
from django.urls import path

from cloudmanager_avail.dashboard.pages import base
from cloudmanager_avail.model import records, service


class Hosts(base.Page):
    title, template = "Hosts", "hosts.html"

    def load(self) -> records.Record:
        return self.paged(service.ListHosts())


class _Maintenance(forms.Form):
    reason = forms.CharField(max_length=200, required=False, empty_value=None)
    until = forms.IntegerField(
        label="End it after this many hours",
        help_text="If this is empty, it lasts until someone ends it.",
        min_value=1,
        max_value=24 * 365,
        required=False,
    )

    def clean_until(self) -> datetime | None:
        hours, now = self.cleaned_data["until"], datetime.now(UTC)
        return (
            now.replace(tzinfo=None) + timedelta(hours=hours)
            if hours
            else None
        )


class SetMaintenance(base.Order):
    def question(self) -> base.Question:
        host = self.kwargs["host"]
        return base.Question(
            service.SetMaintenance(hosts=[host]),
            title=f"Put {host} in maintenance?",
            effects=[
                f"If {host} goes down meanwhile, it is not powered off, and "
                "its servers are not recovered."
            ],
            button="Begin maintenance",
            done="The maintenance has begun.",
            form=_Maintenance,
            dangerous=False,
        )


class UnsetMaintenance(base.Order):
    def question(self) -> base.Question:
        host = self.kwargs["host"]
        return base.Question(
            service.UnsetMaintenance(hosts=[host]),
            title=f"End the maintenance of {host}?",
            effects=[
                f"{host} is protected again. If it is down and lost, it will "
                "be fenced, and its servers evacuated."
            ],
            button="End maintenance",
            done="The maintenance has ended.",
        )


urlpatterns = [
    path("", Hosts.as_view(), name="index"),
    path("maintain/<path:host>/", SetMaintenance.as_view(), name="maintain"),
    path("protect/<path:host>/", UnsetMaintenance.as_view(), name="protect"),
]
