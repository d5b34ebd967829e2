"""The routes that change nothing."""

import flask
from werkzeug.exceptions import Forbidden

from cloudmanager_avail.api import answers, inputs
from cloudmanager_avail.api.route import (
    ANYONE,
    OWNER,
    READER,
    Routes,
    client,
    page,
)
from cloudmanager_avail.model.records import Record

ROUTES = Routes()
#: Without this permission, one sees one's own project, and no host names.
ALL_OUTAGES = "list_outages:all_projects"
_LINKS = list[answers.Link]


@ROUTES.add("GET", "/permissions", ANYONE, permissions=list[str])
def list_permissions() -> Record:
    """List the operations that the policy allows the caller."""
    return {"permissions": flask.g.caller.permissions()}


@ROUTES.add("GET", "/status", READER, status=answers.Status)
def show_status() -> Record:
    """Show whether the cloud is protected, and what waits for a decision."""
    return {"status": client().status()}


@ROUTES.add("GET", "/findings", READER, True, findings=list[answers.Finding])
def list_findings() -> Record:
    """Try all that a recovery needs, as `doctor` does."""
    return {"findings": client().doctor()}


@ROUTES.add(
    "GET", "/hosts", READER, True, hosts=list[answers.Host], links=_LINKS
)
def list_hosts(query: inputs.HostFilter) -> Record:
    """List the hosts by name, and whether each is protected."""
    rows = client().hosts(query.segment, query.limit + 1, query.marker)
    return page("hosts", rows, query.limit, "{host}")


@ROUTES.add("GET", "/hosts/<name>", READER, True, host=answers.HostDetail)
def show_host(path: inputs.Named) -> Record:
    """Show who hears a host, its power, and what its servers would meet."""
    return {"host": client().host(path.name)}


@ROUTES.add("GET", "/hosts/<name>/check", READER, True, check=answers.Check)
def check_host(path: inputs.Named) -> Record:
    """Check one host now."""
    return {"check": client().check(path.name)}


@ROUTES.add(
    "GET", "/incidents", READER, incidents=list[answers.Incident], links=_LINKS
)
def list_incidents(query: inputs.IncidentFilter) -> Record:
    """List the open incidents, the newest first."""
    rows = client().incidents(
        query.closed,
        query.host,
        query.segment,
        query.state,
        query.limit + 1,
        query.marker,
    )
    return page("incidents", rows, query.limit, "{id}")


@ROUTES.add("GET", "/incidents/<name>", READER, incident=answers.History)
def show_incident(path: inputs.Named) -> Record:
    """Show an incident, or a host's latest, with timeline and evidence."""
    return {"incident": client().incident(path.name)}


@ROUTES.add(
    "GET",
    "/outages",
    f"{READER} or {OWNER}",
    outages=list[answers.Outage],
    left_out=list[int],
    links=_LINKS,
)
def list_outages(query: inputs.OutageFilter) -> Record:
    """List the servers that were down, the newest incident first."""
    caller, project = flask.g.caller, query.project
    if not (sees_all := caller.may(ALL_OUTAGES)):
        # Asking by a host's name would tell which servers were on it.
        own = caller.project_id
        if not own or query.incident or project not in (None, own):
            raise Forbidden(
                "you may list only your own project's servers, and by time"
            )
        project = own
    number, _, server_id = (query.marker or "").partition(":")
    rows, left_out = client().outages(
        query.incident,
        query.since,
        query.until,
        project,
        query.limit + 1,
        (int(number), server_id) if number else None,
        asks_nova=sees_all,
    )
    if not sees_all:
        rows = [each | {"host": None, "destination": None} for each in rows]
    found = page("outages", rows, query.limit, "{incident}:{server_id}")
    return found | {"left_out": left_out}


@ROUTES.add("GET", "/segments", READER, segments=list[answers.Segment])
def list_segments() -> Record:
    """List the segments, with the values that hold for their hosts."""
    return {"segments": client().segments()}


@ROUTES.add("GET", "/segments/<name>", READER, segment=answers.Segment)
def show_segment(path: inputs.Named) -> Record:
    """Show one segment, and its hosts."""
    return {"segment": client().segment(path.name)}


@ROUTES.add("GET", "/capacity", READER, True, capacity=list[answers.Capacity])
def list_capacity() -> Record:
    """Forecast, for each host and segment, whether its servers would fit."""
    return {"capacity": client().capacity()}


@ROUTES.add(
    "GET", "/capacity/loss", READER, True, servers=list[answers.ServerOutlook]
)
def forecast_loss(query: inputs.Loss) -> Record:
    """Forecast each server's fate, if these hosts and segments fail."""
    return {"servers": client().loss(query.host, query.segment)}


@ROUTES.add("GET", "/reserves", READER, reserves=list[answers.Reserve])
def list_reserves() -> Record:
    """List the reserves, both those that wait and those in service."""
    return {"reserves": client().reserves()}


@ROUTES.add(
    "GET", "/maintenance", READER, maintenance=list[answers.Maintenance]
)
def list_maintenance() -> Record:
    """List the hosts that are in maintenance."""
    return {"maintenance": client().maintenance()}
