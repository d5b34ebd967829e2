"""The operations that need only the journal.

Nothing is judged here: the leader publishes the status, and acts on orders.
"""

import time
from collections.abc import Iterable, Sequence
from datetime import datetime

from cloudmanager_avail.common.text import natural, one_line, printable
from cloudmanager_avail.db import orders, outages, published
from cloudmanager_avail.db.jobs import DRAINS, DRILLS
from cloudmanager_avail.db.operator import Ordered
from cloudmanager_avail.db.rows import utc_now
from cloudmanager_avail.decision.conditions import NO_LEADER, Fault, Status
from cloudmanager_avail.errors import Error, NotFound
from cloudmanager_avail.model import records, service
from cloudmanager_avail.model.flags import FlagKind, Note
from cloudmanager_avail.model.move import Outcome
from cloudmanager_avail.operations import region
from cloudmanager_avail.operations.outages import shown
from cloudmanager_avail.operations.site import Site

_Changes = list[records.IncidentChange]
_LISTED = 50
# A leader takes an order in within a second, and then publishes.
_PATIENCE = 3
NOT_TOLD = Fault(
    "not_asked",
    "the controller has not told yet what it sees",
    status=Status.UNKNOWN,
)


def leader(site: Site) -> tuple[published.Leader | None, Fault | None]:
    """Also return why what was published may not be so any more."""
    deadline = time.monotonic() + _PATIENCE
    while found := published.leader(site.database):
        if found.report.get("revision") == found.revision:
            return found, None
        if time.monotonic() > deadline:
            return found, NOT_TOLD
        time.sleep(0.1)
    return None, NO_LEADER


def show_status(site: Site, _asked: service.ShowStatus) -> records.Status:
    leads, doubt = leader(site)
    seen = leads.report if leads and not doubt else {}
    problems = [doubt.detail] if doubt else seen["problems"]
    flags, incidents = (
        site.journal.flags(shown=False),
        site.journal.incidents(),
    )
    waiting = [each for each in incidents if records.needs_decision(each)]
    others = [each for each in incidents if not records.needs_decision(each)]
    return {
        "servers_down": seen.get("servers_down"),
        "protected": not problems,
        "problems": problems,
        "leader": leads.name if leads else None,
        "paused_by": flags.by(FlagKind.PAUSE),
        "paused_segments": sorted(flags.hosts(FlagKind.SEGMENT_PAUSE)),
        "hosts": seen.get("hosts"),
        "maintenance_hosts": len(flags.notes),
        "out_of_service": seen.get("out_of_service", []),
        "unprotected_hosts": seen.get("unprotected_hosts"),
        "unprotected": [
            {"host": host, "why": why}
            for host, why in seen.get("unprotected", {}).items()
        ],
        "waiting_incidents": len(waiting),
        "waiting": [records.of_incident(x) for x in waiting[:_LISTED]],
        "other_incidents": len(others),
        "others": [records.of_incident(x) for x in others[:_LISTED]],
    }


def _leads(site: Site) -> str | None:
    found = published.leader(site.database)
    return found.name if found else None


def list_incidents(
    site: Site, asked: service.ListIncidents
) -> records.Incidents:
    found, total = site.journal.search(asked)
    return {"incidents": list(map(records.of_incident, found)), "total": total}


def show_incident(site: Site, asked: service.ShowIncident) -> records.History:
    incident, events, moves = site.journal.history(asked.name)
    where, now = [outages.of_incidents([incident.id])], utc_now()
    down = site.database.run(lambda db: outages.select(db, where))[::-1]
    out = {
        each.server_id: round((each.up_at - events[0].at).total_seconds(), 1)
        for each in down
        if each.up_at and each.outcome == Outcome.MOVED
    }
    return {
        **records.of_incident(incident),
        "timeline": [records.fill(records.Event, each) for each in events],
        "servers": [
            {**records.of_move(each), "out_seconds": out.get(each.server_id)}
            for each in moves
        ],
        "outages": [shown(each, now) for each in down],
        "leader": _leads(site),
    }


def approve(site: Site, asked: service.Approve) -> _Changes:
    segments = (site.journal.find(x).segment for x in asked.incidents)
    _refuse_in_observe_mode(site, segments)
    return _changes(site, site.journal.approve(asked.incidents))


def recover(site: Site, asked: service.Recover) -> _Changes:
    segments = published.segments_by_host(site.database)
    require_leader(site)
    hosts = [site.host(each, known=list(segments)) for each in asked.hosts]
    _refuse_in_observe_mode(site, map(segments.get, hosts))
    return _changes(site, site.journal.recover(hosts))


def require_leader(site: Site) -> published.Leader:
    """An order that waited for one could strike hours later."""
    if found := published.leader(site.database):
        return found
    raise orders.NoLeader("no controller leads, and this needs one")


def _refuse_in_observe_mode(
    site: Site, segments: Iterable[str | None]
) -> None:
    running = region.running(site)
    if not running.tasks.allow_evacuate_host:
        raise Error(
            "[host_tasks] allow_evacuate_host is False, so the controller "
            "acts on no approval; set it in the file, and send it SIGHUP"
        )
    observing = {
        s.name for s in running.segments if s.allow_evacuate_host is False
    }
    for segment in segments if observing else ():
        if segment in observing:
            raise Error(
                f"[segment:{segment}] allow_evacuate_host is False, so the "
                "controller acts on no approval there"
            )


def confirm_off(site: Site, asked: service.ConfirmOff) -> _Changes:
    return _changes(site, site.journal.confirm_off(asked.incidents))


def retry(site: Site, asked: service.Retry) -> _Changes:
    return _changes(site, site.journal.retry(asked.incidents))


def close(site: Site, asked: service.Close) -> _Changes:
    return _changes(site, site.journal.close(asked.incidents))


def _changes(site: Site, done: Ordered) -> _Changes:
    leads = _leads(site)
    return [
        {**records.of_incident(each), "changed": news, "leader": leads}
        for each, news in done
    ]


def pause(site: Site, asked: service.Pause) -> list[records.SegmentChange]:
    journal, wanted = site.journal, not isinstance(asked, service.Resume)
    kind, names = FlagKind.PAUSE, [""]
    if asked.segments:
        kind, running = FlagKind.SEGMENT_PAUSE, region.running(site)
        # A segment that is paused may have left the configuration since.
        paused = journal.flags(shown=False).hosts(kind)
        names = [
            x.lower() if x.lower() in paused else region.named(running, x).name
            for x in asked.segments
        ]
    return [
        {"segment": name, "changed": journal.set_flag(kind, name, wanted)}
        for name in names
    ]


resume = pause


def list_maintenance(
    site: Site, _asked: service.ListMaintenance
) -> list[records.Maintenance]:
    notes, now = site.journal.flags(shown=False).notes, utc_now()
    return [maintenance(x, notes[x], now) for x in sorted(notes, key=natural)]


def maintenance(host: str, note: Note, now: datetime) -> records.Maintenance:
    overdue = note.is_overdue(now)
    return records.fill(
        records.Maintenance, note, host=host, by=note.actor, overdue=overdue
    )


def set_maintenance(
    site: Site, asked: service.SetMaintenance
) -> list[records.HostChange]:
    until, begin = asked.until, site.journal.begin_maintenance
    if until and until <= utc_now():
        raise Error(f"until: {until:%Y-%m-%d %H:%M} in UTC has passed")
    reason = asked.reason and printable(" ".join(asked.reason.split()))
    if len(reason or "") > service.MAX_REASON:
        raise Error(f"reason: has more than {service.MAX_REASON} characters")
    return [
        {"host": host, "changed": begin(host, reason, until)}
        for host in _spelt(site, asked.hosts)
    ]


def unset_maintenance(
    site: Site, asked: service.UnsetMaintenance
) -> list[records.HostChange]:
    journal, kind = site.journal, FlagKind.MAINTENANCE
    return [
        {"host": host, "changed": journal.set_flag(kind, host, False)}
        for host in _spelt(site, asked.hosts)
    ]


def show_drill(site: Site, asked: service.ShowDrill) -> records.Drill:
    return _drill(site, asked.name)


def start_drill(
    site: Site, asked: service.StartDrill
) -> list[records.DrillChange]:
    require_leader(site)
    [host] = _spelt(site, [asked.host])
    new = records.fill(
        records.Drill,
        asked,
        host=host,
        result="running",
        cut=False,
        drained_for=None,
        actor=site.user,
        began_at=utc_now(),
        left=[],
        steps=[],
        **dict.fromkeys(("cause", "detail"), ""),
        **dict.fromkeys(("device", "incident", "stopped_by", "ended_at")),
    )
    changed = site.journal.begin_drill(new)
    return [{**_drill(site, host), "changed": changed}]


def stop_drill(
    site: Site, asked: service.StopDrill
) -> list[records.DrillChange]:
    changed = site.journal.stop(DRILLS, asked.host)
    return [{**_drill(site, asked.host), "changed": changed}]


def _drill(site: Site, host: str) -> records.Drill:
    if found := site.database.run(lambda db: DRILLS.latest(db, host)):
        return found
    raise NotFound(f"{one_line(host)} has had no drill; --image starts one")


def show_drain(site: Site, asked: service.ShowDrain) -> records.Drain:
    return _drain(site, asked.name)


def start_drain(
    site: Site, asked: service.StartDrain
) -> list[records.DrainChange]:
    require_leader(site)
    known = list(published.segments_by_host(site.database))
    changed = site.journal.begin_drain(site.host(asked.host, known=known))
    return [{**_drain(site, asked.host), "changed": changed}]


def stop_drain(
    site: Site, asked: service.StopDrain
) -> list[records.DrainChange]:
    changed = site.journal.stop(DRAINS, asked.host)
    return [{**_drain(site, asked.host), "changed": changed}]


def _drain(site: Site, host: str) -> records.Drain:
    if found := site.database.run(lambda db: DRAINS.latest(db, host)):
        return found
    raise NotFound(f"{one_line(host)} has not been drained")


def _spelt(site: Site, typed: Sequence[str]) -> list[str]:
    known = list(published.segments_by_host(site.database))
    # A host in maintenance may have left Nova since.
    aside = site.journal.flags(shown=False).notes.keys() - set(
        map(str.lower, known)
    )
    return [
        each if each.lower() in aside else site.host(each, known=known)
        for each in typed
    ]
