"""The times at which servers were down."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.urls import path
from django.utils.html import format_html

from cloudmanager_avail.dashboard import api, wording
from cloudmanager_avail.dashboard.pages import lists
from cloudmanager_avail.dashboard.pages.lists import column
from cloudmanager_avail.dashboard.templatetags.availability import (
    badge,
    link,
    moment,
    url,
)
from cloudmanager_avail.model import records, service
from cloudmanager_avail.model.records import Record

_EVERYWHERE = "list_outages:all_projects"


def _length(outage: records.Outage) -> str:
    length = wording.duration(outage["down_seconds"])
    return length if outage["up_at"] else f"{length} so far"


class _Table(lists.Table):
    Meta = lists.Meta
    empty = "No server is known to have been down."
    server = column(
        "Server",
        lambda x: format_html('<bdi title="{server_id}">{server}</bdi>', **x),
    )
    state = column("State", lambda x: badge(wording.of_outage(x)))
    since = column("Down since", lambda x: moment(x["down_at"]))
    length = column("Down for", _length)
    project = column("Project", lambda x: x.get("project_name"))
    incident = column(
        "Incident",
        lambda x: link(
            f"{x['host']}, no. {x['incident']}",
            url("incidents:show", x["incident"]),
        ),
    )


class _Filters(forms.Form):
    search = lists.text("Server's name or id")
    down = lists.choice(
        "State", [("", "Any"), ("now", "Still down"), ("earlier", "Over")]
    )
    project = lists.text("Project")
    incident = lists.text("Incident", hidden=True)


class Outages(lists.List):
    title, noun, filters = "Server Outages", "outage", _Filters

    def controls(self) -> Record:
        found = super().controls()
        if not api.is_offered(self.request, _EVERYWHERE):
            del found["filters"].fields["project"]
        return found

    def question(self, chosen: Record) -> service.ListOutages:
        project, incident = chosen["project"], chosen["incident"]
        if project and _EVERYWHERE in self.may:
            names = api.project_names(self.request).items()
            ids = (id_ for id_, x in names if x.lower() == project.lower())
            project = next(ids, project)
        return service.ListOutages(
            search=chosen["search"],
            down=chosen["down"] or "ever",
            project=project,
            incident=[incident] if incident else [],
        )

    def table(self, rows: Sequence[Any]) -> _Table:
        if _EVERYWHERE not in self.may:
            return _Table(self.request, rows, ("project", "incident"))
        return _Table(self.request, api.with_project_names(self.request, rows))


urlpatterns = [path("", Outages.as_view(), name="index")]
