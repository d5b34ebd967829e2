"""Whether the cloud is protected, its picture, and what needs attention."""

from django.urls import path

from cloudmanager_avail.dashboard import wording
from cloudmanager_avail.dashboard.pages import base, incidents
from cloudmanager_avail.dashboard.templatetags.availability import url
from cloudmanager_avail.model import records, service
from cloudmanager_avail.model.records import Record, Standing

_INCIDENTS_SHOWN, _MAINTENANCE_SHOWN = 10, 10
# Beyond this many hosts, a segment's untroubled ones are only dots.
_ALL_NAMED, _MOST_DOTS = 24, 400
_ALIKE = (Standing.PROTECTED, Standing.ON_HOLD, Standing.UNKNOWN)


def _picture(area: records.Area) -> Record:
    """Each host is a tile with its name, or a dot in the rest of its kind."""
    counts, total = area["counts"], sum(area["counts"].values())
    within = {"segment": area["segment"]} if area["segment"] else {}
    named = [
        each
        for each in area["hosts"]
        if total <= _ALL_NAMED or each["standing"] not in _ALIKE
    ]
    groups = []
    for standing in (each for each in wording.OF_HOSTS if each in counts):
        own = [each["host"] for each in named if each["standing"] == standing]
        word, rest = wording.of_host(standing), counts[standing] - len(own)
        groups.append(
            {
                "word": word,
                "count": counts[standing],
                "url": url("hosts:index", standing=standing, **within),
                "tiles": [(x, url("hosts:show", x)) for x in own],
                "dots": word.sign * min(rest, _MOST_DOTS),
                "beyond": max(rest - _MOST_DOTS, 0),
            }
        )
    return {"segment": area["segment"], "total": total, "groups": groups}


class Overview(base.Page):
    title, template = "Overview", "overview.html"

    def load(self) -> Record:
        call, may = self.client.call, self.may
        status = call(service.ShowStatus())
        areas = call(service.ShowMap()) if "show_map" in may else []
        aside = []
        if status["maintenance_hosts"] and "list_maintenance" in may:
            aside = call(service.ListMaintenance())
        waiting, others = (
            incidents.Table(self.request, rows[:_INCIDENTS_SHOWN])
            for rows in (status["waiting"], status["others"])
        )
        return {
            "status": status,
            "areas": list(map(_picture, areas)),
            "waiting": waiting,
            "others": others,
            "maintenance": aside[:_MAINTENANCE_SHOWN],
        }


class Pause(base.Order):
    def question(self) -> base.Question:
        return base.Question(
            service.Pause(),
            title="Pause all recoveries?",
            effects=[
                "No host is powered off until someone resumes. The servers "
                "of a host that dies meanwhile stay down.",
                "A recovery that has fenced its host already goes on.",
            ],
            button="Pause recoveries",
            done="Recoveries are paused.",
            back=url("overview:index"),
        )


class Resume(base.Order):
    def question(self) -> base.Question:
        segments = self.request.GET.getlist("segment")[:1]
        where = "".join(f" in segment {each}" for each in segments)
        return base.Question(
            service.Resume(segments=segments),
            title=f"Resume recoveries{where}?",
            effects=[
                "Each lost host that only this pause holds will be fenced, "
                "and its servers evacuated. First it waits, by default for "
                "ten minutes, unless you approve its incident."
            ],
            button="Resume recoveries",
            done="The pause has ended. Each incident that it held says when "
            "it goes on.",
            back=url("overview:index"),
        )


urlpatterns = [
    path("", Overview.as_view(), name="index"),
    path("pause/", Pause.as_view(), name="pause"),
    path("resume/", Resume.as_view(), name="resume"),
]
