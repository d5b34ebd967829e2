"""Whether the cloud is protected, and what waits for a decision."""

from django.urls import path

from cloudmanager_avail.dashboard.pages import base
from cloudmanager_avail.model import records, service


class Overview(base.Page):
    title, template = "Overview", "overview.html"

    def load(self) -> records.Record:
        call, sees = self.client.call, "list_maintenance" in self.may
        return {
            "status": call(service.ShowStatus()),
            "maintenance": call(service.ListMaintenance()) if sees else [],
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
            button="Pause",
            done="Recoveries are paused.",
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
                "and its servers evacuated. That waits for settle_time, "
                "unless you approve its incident."
            ],
            button="Resume",
            done="The pause has ended.",
        )


urlpatterns = [
    path("", Overview.as_view(), name="index"),
    path("pause/", Pause.as_view(), name="pause"),
    path("resume/", Resume.as_view(), name="resume"),
]
