"""The routes that change something. Each can be repeated safely."""

from collections.abc import Callable
from typing import Any

from cloudmanager_avail.api import answers, inputs
from cloudmanager_avail.api.route import ADMIN, Routes, View, client
from cloudmanager_avail.model.records import Record

ROUTES = Routes()


def _order(result: Any) -> Callable[[View], View]:
    def register(view: View) -> View:
        path = f"/orders/{view.__name__.replace('_', '-')}"
        return ROUTES.add("POST", path, ADMIN, results=list[result])(view)

    return register


@_order(answers.IncidentChange)
def approve(body: inputs.OnIncidents) -> Record:
    """Let incidents be recovered that are held, or have no sure verdict."""
    return {"results": client().order("approve", body.incidents)}


@_order(answers.IncidentChange)
def confirm_off(body: inputs.OnIncidents) -> Record:
    """Vouch that hosts are off. If one runs, its disks are destroyed."""
    return {"results": client().order("confirm-off", body.incidents)}


@_order(answers.IncidentChange)
def retry(body: inputs.OnIncidents) -> Record:
    """Try again: the power-off, or the servers that were not moved."""
    return {"results": client().order("retry", body.incidents)}


@_order(answers.IncidentChange)
def close(body: inputs.OnIncidents) -> Record:
    """Give incidents up. Each host is left alone until it has been up."""
    return {"results": client().order("close", body.incidents)}


@_order(answers.SegmentChange)
def pause(body: inputs.OnSegments) -> Record:
    """Hold every recovery that has not yet powered its host off."""
    return {"results": client().pause(True, body.segments)}


@_order(answers.SegmentChange)
def resume(body: inputs.OnSegments) -> Record:
    """End a pause."""
    return {"results": client().pause(False, body.segments)}


@_order(answers.HostChange)
def set_maintenance(body: inputs.NewMaintenance) -> Record:
    """Keep hosts from being recovered, or counted as lost."""
    return {"results": client().set_maintenance(**body.model_dump())}


@_order(answers.HostChange)
def unset_maintenance(body: inputs.OnHosts) -> Record:
    """Protect hosts again after maintenance."""
    return {"results": client().unset_maintenance(body.hosts)}


@_order(answers.HostChange)
def add_reserves(body: inputs.OnHosts) -> Record:
    """Disable empty hosts in Nova, and keep them for a recovery's needs."""
    return {"results": client().add_reserves(body.hosts)}


@_order(answers.HostChange)
def remove_reserves(body: inputs.OnHosts) -> Record:
    """Make reserves ordinary hosts."""
    return {"results": client().remove_reserves(body.hosts)}


@_order(answers.PowerChange)
def power(body: inputs.PowerOrder) -> Record:
    """Switch hosts on or off (hard), or read their power state."""
    return {"results": client().power(**body.model_dump())}


@_order(answers.Restoration)
def restore(body: inputs.RestoreOrder) -> Record:
    """Return repaired hosts to service."""
    return {"results": client().restore(**body.model_dump())}
