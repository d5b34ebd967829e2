"""The servers that were down. A project's member sees only this page."""

from django.urls import path

from cloudmanager_avail.dashboard.pages import base
from cloudmanager_avail.model import records, service


class Outages(base.Page):
    title, template = "Server Outages", "servers.html"
    # For an operator, the leader asks Nova about the hosts that are down.
    refresh_seconds = 30

    def load(self) -> records.Record:
        return self.paged(service.ListOutages())


urlpatterns = [path("", Outages.as_view(), name="index")]
