"""The list of incidents, and the page of each."""

import contextlib

from django.urls import path, re_path

from cloudmanager_avail.client.http import HttpClient
from cloudmanager_avail.dashboard import api, history
from cloudmanager_avail.dashboard.pages import base, incident_orders
from cloudmanager_avail.errors import ApiError
from cloudmanager_avail.model.records import Record


class Incidents(base.Page):
    title, template = "Incidents", "incidents.html"

    def load(self, client: HttpClient) -> Record:
        query = self.request.GET
        rows = client.incidents(
            closed="closed" in query,
            host=query.get("host", "").strip() or None,
            limit=base.PAGE_SIZE + 1,
            marker=query.get("marker"),
        )
        return self.paged(rows, "{id}")


class Incident(base.Page):
    title, template = "Incident {number}", "incident.html"

    def load(self, client: HttpClient) -> Record:
        incident = client.incident(self.kwargs["number"])
        stranded = [] if incident["servers"] else self._stranded()
        return {
            "stranded": stranded[: base.PAGE_SIZE],
            "more_stranded": len(stranded) > base.PAGE_SIZE,
            "incident": incident,
            "steps": history.steps(incident["timeline"]),
            "check": history.last_check(incident["timeline"]),
            "buttons": incident_orders.buttons(incident, self.may),
        }

    def _stranded(self) -> list[Record]:
        """Only Nova knows them, and the page must work without Nova."""
        with contextlib.suppress(ApiError):
            return api.client(self.request, api.QUICK).outages(
                [self.kwargs["number"]], limit=base.PAGE_SIZE + 1
            )[0]
        return []


_NUMBER = r"^(?P<number>[0-9]{1,9})/"
urlpatterns = [
    path("", Incidents.as_view(), name="index"),
    re_path(f"{_NUMBER}$", Incident.as_view(), name="show"),
    re_path(
        f"{_NUMBER}(?P<order>{'|'.join(incident_orders.LABELS)})/$",
        incident_orders.IncidentOrder.as_view(),
        name="order",
    ),
]
