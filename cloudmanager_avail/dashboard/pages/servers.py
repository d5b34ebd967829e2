"""A project's servers, whether each would be recovered, and its priority."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from django import forms
from django.urls import path
from django.utils.html import format_html

from cloudmanager_avail.dashboard import wording
from cloudmanager_avail.dashboard.pages import base, lists
from cloudmanager_avail.dashboard.pages.lists import column
from cloudmanager_avail.dashboard.templatetags.availability import (
    badge,
    button,
    link,
    url,
)
from cloudmanager_avail.errors import ApiError
from cloudmanager_avail.model import records, service
from cloudmanager_avail.model.records import Record

EVERYWHERE = "list_servers:all_projects"
_MEANINGS = {10: "first", 5: "the default", 1: "last", 0: "never"}


def _priority(number: int) -> str:
    meaning = _MEANINGS.get(number)
    return f"{number} ({meaning})" if meaning else str(number)


def _recovered(server: records.Server) -> object:
    word = badge(wording.word(server["recovered"]))
    return format_html("{} {}", word, server["why_not"])


def _outages(server: records.Server) -> object:
    return format_html(
        '<a href="{}" aria-label="Outages of {}">Outages</a>',
        url("outages:index", search=server["id"]),
        server["name"],
    )


class Table(lists.Table):
    Meta = lists.Meta
    empty = "This project has no server."
    server = column(
        "Server", lambda x: format_html("<bdi>{}</bdi>", x["name"])
    )
    state = column("State", lambda x: badge(wording.word(x["state"])))
    recovered = column("Recovered if its host dies", _recovered)
    priority = column("Priority", lambda x: _priority(x["priority"]))
    project = column("Project", lambda x: x.get("project_name"))
    host = column(
        "Host",
        lambda x: x["host"] and link(x["host"], url("hosts:show", x["host"])),
    )
    outages = column("History", _outages)
    order = column("Actions", lambda x: x.get("button"))


class _Filters(forms.Form):
    search = lists.text("Name or id")
    host = lists.text("Host", hidden=True)


class Servers(lists.List):
    title, noun, filters = "Server Recovery", "server", _Filters
    # The leader asks Nova each time.
    refresh_seconds = 30

    def question(self, chosen: Record) -> service.ListServers:
        return service.ListServers(**chosen)

    def table(self, rows: Sequence[Any]) -> Table:
        without = ["project"] + ["host"] * (EVERYWHERE not in self.may)
        if "set_priority" not in self.may:
            return Table(self.request, rows, [*without, "order"])
        for row in rows:
            where = {"host": row["host"]} if row["host"] else {}
            target = url("servers:priority", row["id"], **where)
            row["button"] = button(
                self.request, "Set priority", row["name"], target
            )
        return Table(self.request, rows, without)


class _Priority(forms.Form):
    priority = forms.TypedChoiceField(
        choices=[(each, _priority(each)) for each in range(10, -1, -1)],
        coerce=int,
    )


class SetPriority(base.Order):
    def question(self) -> base.Question:
        id_, host = self.kwargs["server"], self.request.GET.get("host") or None
        found = self.client.call(service.ListServers(search=id_, host=host))
        if not (own := [x for x in found["servers"] if x["id"] == id_]):
            missing = ApiError("this project has no such server")
            missing.status = 404
            raise missing
        [server] = own
        return base.Question(
            service.SetPriority(servers=[id_], priority=server["priority"]),
            title=f"Set the recovery priority of {server['name']}",
            effects=[
                "When a host dies, its servers are started on other hosts, "
                "those with the higher priority first.",
                "With 0, this server is never recovered, and stays down until "
                "its host is repaired and you start it.",
            ],
            button="Set priority",
            done=lambda x: f"Its priority is now {_priority(x['priority'])}.",
            back=url("servers:index"),
            form=partial(_Priority, initial={"priority": server["priority"]}),
            dangerous=False,
        )


urlpatterns = [
    path("", Servers.as_view(), name="index"),
    path("<slug:server>/priority/", SetPriority.as_view(), name="priority"),
]
