"""The entry in Horizon's menu, and its panels."""

from typing import Any

import horizon

from cloudmanager_avail.dashboard import api
from cloudmanager_avail.model.service import SERVICE_TYPE


class Availability(horizon.Dashboard):
    name, slug = "Availability", "availability"
    panels = ("overview", "incidents", "hosts", "servers", "outages")
    default_panel = "overview"
    permissions = (f"openstack.services.{SERVICE_TYPE}",)


class _Panel(horizon.Panel):
    #: The API's policy decides, so that Horizon needs no copy of it.
    needs: str

    def allowed(self, context: Any) -> bool:
        return api.is_offered(context["request"], self.needs)


class Overview(_Panel):
    name, slug = "Overview", "overview"
    urls, needs = "pages.overview", "show_status"


class Incidents(_Panel):
    name, slug = "Incidents", "incidents"
    urls, needs = "pages.incidents", "list_incidents"


class Hosts(_Panel):
    name, slug = "Hosts", "hosts"
    urls, needs = "pages.hosts", "list_hosts"


class Servers(_Panel):
    name, slug = "Server Recovery", "servers"
    urls, needs = "pages.servers", "list_servers"


class Outages(_Panel):
    name, slug = "Server Outages", "outages"
    urls, needs = "pages.outages", "list_outages"


horizon.register(Availability)
for _each in (Overview, Incidents, Hosts, Servers, Outages):
    Availability.register(_each)
