"""The servers that were down. A project's member sees only this page."""

from django.urls import path

from cloudmanager_avail.client.http import HttpClient
from cloudmanager_avail.dashboard.pages import base
from cloudmanager_avail.model.records import Record


class Outages(base.Page):
    title, template = "Server Outages", "servers.html"
    # For an operator, it asks Nova about the hosts that are still down.
    refresh_seconds = 30

    def load(self, client: HttpClient) -> Record:
        rows, _ = client.outages(
            limit=base.PAGE_SIZE + 1, marker=self.request.GET.get("marker")
        )
        return self.paged(rows, "{incident}:{server_id}")


urlpatterns = [path("", Outages.as_view(), name="index")]
