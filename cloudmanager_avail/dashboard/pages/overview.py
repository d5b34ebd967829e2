"""Whether the cloud is protected, and what waits for a decision."""

from functools import partial

from django.urls import path

from cloudmanager_avail.client.http import HttpClient
from cloudmanager_avail.dashboard.pages import base
from cloudmanager_avail.model.records import Record


class Overview(base.Page):
    title, template = "Overview", "overview.html"

    def load(self, client: HttpClient) -> Record:
        sees_maintenance = "list_maintenance" in self.may
        return {
            "status": client.status(),
            "maintenance": client.maintenance() if sees_maintenance else [],
        }


class Pause(base.Order):
    def question(self, client: HttpClient) -> base.Question:
        return base.Question(
            title="Pause all recoveries?",
            effects=[
                "No host is powered off until someone resumes. The servers "
                "of a host that dies meanwhile stay down.",
                "A recovery that has fenced its host already goes on.",
            ],
            button="Pause",
            permission="pause",
            back=base.address("overview:index"),
            give=partial(client.pause, True),
            done="Recoveries are paused.",
            dangerous=True,
        )


class Resume(base.Order):
    def question(self, client: HttpClient) -> base.Question:
        segments = self.request.GET.getlist("segment")
        where = "".join(f" in segment {each}" for each in segments[:1])
        return base.Question(
            title=f"Resume recoveries{where}?",
            effects=[
                "Each lost host that only this pause holds will be fenced, "
                "and its servers evacuated. That waits for settle_time, "
                "unless you approve its incident."
            ],
            button="Resume",
            permission="resume",
            back=base.address("overview:index"),
            give=partial(client.pause, False, segments[:1]),
            done="The pause has ended.",
            dangerous=True,
        )


urlpatterns = [
    path("", Overview.as_view(), name="index"),
    path("pause/", Pause.as_view(), name="pause"),
    path("resume/", Resume.as_view(), name="resume"),
]
