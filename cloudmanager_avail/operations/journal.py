"""The operations that need only the journal.

Nothing is judged here: the leader publishes the status, and acts on orders.
"""

import time
from collections.abc import Iterable, Sequence
from datetime import datetime

from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.db import orders, published
from cloudmanager_avail.db.jobs import DRAINS, DRILLS
from cloudmanager_avail.db.operator import Ordered
from cloudmanager_avail.db.rows import utc_now
from cloudmanager_avail.decision.conditions import NO_LEADER, Fault, Status
from cloudmanager_avail.decision.overview import condition
from cloudmanager_avail.errors import Error, NotFound
from cloudmanager_avail.model import records, service
from cloudmanager_avail.model.flags import FlagKind
from cloudmanager_avail.model.incident import State
from cloudmanager_avail.model.move import Outcome
from cloudmanager_avail.operations import outages, region
from cloudmanager_avail.operations.site import Site

_Changes = list[records.IncidentChange]
_LISTED = 50
# A leader takes an order in within a second, and then publishes.
_PATIENCE = 3
_NOT_TOLD = Fault(
    "not_asked",
    "the controller has not told yet what it sees",
    status=Status.UNKNOWN,
)


def _leader(site: Site) -> tuple[published.Leader | None, Fault | None]:
    """Also return why what was published may not be so any more."""
    deadline = time.monotonic() + _PATIENCE
    while leader := published.leader(site.database):
        if leader.report.get("revision") == leader.revision:
            return leader, None
        if time.monotonic() > deadline:
            return leader, _NOT_TOLD
        time.sleep(0.1)
    return None, NO_LEADER


def show_status(site: Site, _asked: service.ShowStatus) -> records.Status:
    leader, doubt = _leader(site)
    seen = leader.report if leader and not doubt else {}
    problems = [doubt.detail] if doubt else seen["problems"]
    flags, incidents = site.journal.flags(), site.journal.incidents()
    waiting = [each for each in incidents if records.needs_decision(each)]
    others = [each for each in incidents if not records.needs_decision(each)]
    return {
        "servers_down": seen.get("servers_down"),
        "protected": not problems,
        "problems": problems,
        "leader": leader.name if leader else None,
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


def list_hosts(site: Site, asked: service.ListHosts) -> list[records.Host]:
    leader, doubt = _leader(site)
    if leader and "hosts" not in leader.report:
        # The rows are still those of the leader before it.
        doubt = _NOT_TOLD
    if segment := asked.segment:
        segment = region.named(region.running(site), segment).name
    after = asked.marker or ""
    rows = published.hosts(site.database, segment, after, asked.limit)
    if doubt:
        for row in rows:
            row["protected"], row["why_not"] = False, doubt.detail
            row["record_advances"] = False
            names = (each["name"] for each in row["conditions"])
            row["conditions"] = [condition(name, [doubt]) for name in names]
    return list(map(shown, rows))


def shown(row: records.Record) -> records.Host:
    """Add the record's age: by the host's own clock, so it decides nothing."""
    try:
        written = datetime.fromisoformat(row["record_written"])
        age = round(time.time() - written.timestamp())
    except (ValueError, OverflowError):
        age = None
    age = 0 if row["record_advances"] else age
    return records.fill(records.Host, None, **row, record_age=age)


def list_incidents(
    site: Site, asked: service.ListIncidents
) -> list[records.Incident]:
    equal = {"segment": (asked.segment or "").lower(), "state": asked.state}
    found = site.journal.incidents(
        asked.closed or asked.state == State.CLOSED,
        asked.host,
        asked.limit,
        asked.marker,
        **{column: value for column, value in equal.items() if value},
    )
    return list(map(records.of_incident, found))


def show_incident(site: Site, asked: service.ShowIncident) -> records.History:
    incident, events, moves = history = site.journal.history(asked.name)
    moved = {each.server_id for each in moves if each.outcome is Outcome.MOVED}
    out = {
        server: round((at - events[0].at).total_seconds(), 1)
        for server, at in outages.ends(history).items()
        if server in moved
    }
    return {
        **records.of_incident(incident),
        "timeline": [records.fill(records.Event, each) for each in events],
        "servers": [
            {**records.of_move(each), "out_seconds": out.get(each.server_id)}
            for each in moves
        ],
    }


def approve(site: Site, asked: service.Approve) -> _Changes:
    segments = (site.journal.history(x)[0].segment for x in asked.incidents)
    _refuse_in_observe_mode(site, segments)
    return _changes(site.journal.approve(asked.incidents))


def recover(site: Site, asked: service.Recover) -> _Changes:
    segments = published.segments_by_host(site.database)
    require_leader(site)
    hosts = [site.host(each, known=list(segments)) for each in asked.hosts]
    _refuse_in_observe_mode(site, map(segments.get, hosts))
    return _changes(site.journal.recover(hosts))


def require_leader(site: Site) -> None:
    """An order that waited for one could strike hours later."""
    if not published.leader(site.database):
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
    return _changes(site.journal.confirm_off(asked.incidents))


def retry(site: Site, asked: service.Retry) -> _Changes:
    return _changes(site.journal.retry(asked.incidents))


def close(site: Site, asked: service.Close) -> _Changes:
    return _changes(site.journal.close(asked.incidents))


def _changes(done: Ordered) -> _Changes:
    return [{**records.of_incident(x), "changed": news} for x, news in done]


def pause(site: Site, asked: service.Pause) -> list[records.SegmentChange]:
    journal, wanted = site.journal, not isinstance(asked, service.Resume)
    kind, names = FlagKind.PAUSE, [""]
    if asked.segments:
        kind, running = FlagKind.SEGMENT_PAUSE, region.running(site)
        # A segment that is paused may have left the configuration since.
        paused = journal.flags().hosts(kind)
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
    flags = site.journal.flags()
    overdue = set(flags.overdue(utc_now()))
    return [
        records.fill(
            records.Maintenance,
            note,
            host=host,
            by=flags.by(FlagKind.MAINTENANCE, host),
            overdue=host in overdue,
        )
        for host, note in sorted(flags.notes.items())
    ]


def set_maintenance(
    site: Site, asked: service.SetMaintenance
) -> list[records.HostChange]:
    until, begin = asked.until, site.journal.begin_maintenance
    if until and until <= utc_now():
        raise Error(f"until: {until:%Y-%m-%d %H:%M} in UTC has passed")
    reason = asked.reason and one_line(asked.reason, 255)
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
    aside = site.journal.flags().notes.keys() - set(map(str.lower, known))
    return [
        each if each.lower() in aside else site.host(each, known=known)
        for each in typed
    ]
