"""The orders that make sense for a host now."""

from collections.abc import Sequence

from cloudmanager_avail.model.incident import Incident, State
from cloudmanager_avail.model.records import Drain, Drill, Record, Return


def of_host(
    host: Record,
    incidents: Sequence[Incident],
    drain: Drain | None,
    drill: Drill | None,
    way_back: Return | None,
) -> list[str]:
    """`host` is its published row. `incidents` are open, or not yet undone."""
    draining, drilling, returning = (
        bool(job and not job["ended_at"]) for job in (drain, drill, way_back)
    )
    idle = not (draining or drilling or returning)
    drained = bool(drain and drain["kind"] == "drain")
    open_ = next((each for each in incidents if not each.closed_at), None)
    moving = bool(open_ and open_.must_stay_off)
    away = any(each.is_out_of_service for each in incidents)
    well = idle and host["nova"].startswith("up") and not incidents
    begun = open_ and (
        open_.was_fenced or open_.is_ordered or open_.state is State.HALTED
    )
    may_drill = host["power"] and (drained or not host["servers"])
    # A device is read only while its host is up, so it may be either now.
    switches = idle and host["power"]
    possible = {
        "start-restore": idle and (away or drained) and not moving,
        "stop-drain": draining and not (drain and drain["stopped_by"]),
        "stop-drill": drilling and not (drill and drill["stopped_by"]),
        "unset-maintenance": host["maintenance"],
        "set-maintenance": not host["maintenance"],
        "start-drain": well,
        "start-drill": well and host["acts"] and may_drill,
        "recover": idle and host["acts"] and not (away or begun or moving),
        "power-on": switches and not (host["lives"] or moving),
        "power-off": switches,
        "power-status": switches,
    }
    return [order for order, yes in possible.items() if yes]
