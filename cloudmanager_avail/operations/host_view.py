"""The hosts, as the journal alone shows them."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from cloudmanager_avail.db import published, rows
from cloudmanager_avail.db.jobs import DRAINS, DRILLS, RETURNS
from cloudmanager_avail.decision import offers
from cloudmanager_avail.decision.conditions import Fault
from cloudmanager_avail.decision.overview import condition
from cloudmanager_avail.errors import NotFound
from cloudmanager_avail.model import records, service
from cloudmanager_avail.model.records import Record, Standing
from cloudmanager_avail.operations import journal, region
from cloudmanager_avail.operations.site import Site

_NAMED = 36
_OF_JOURNAL = ("set-", "unset-", "stop-")
#: A row of an earlier release lacks these, until a leader has replaced it.
_ADDED: Record = {
    "standing": Standing.UNKNOWN,
    "witnesses": [],
    "power": [],
    "disks": "not shown",
    "servers": None,
    "acts": False,
    "lives": None,
}


def _doubt(site: Site) -> tuple[published.Leader | None, Fault | None]:
    leader, doubt = journal.leader(site)
    # The rows are still those of the leader before it.
    inherited = leader and "hosts" not in leader.report
    return leader, journal.NOT_TOLD if inherited else doubt


def _as_it_stands(row: Record, doubt: Fault | None) -> Record:
    if not doubt:
        return _ADDED | row
    names = (each["name"] for each in row["conditions"])
    return (_ADDED | row) | {
        "standing": Standing.UNKNOWN,
        "lives": None,
        "protected": False,
        "why_not": doubt.detail,
        "record_advances": False,
        "conditions": [condition(name, [doubt]) for name in names],
    }


def rows_of(site: Site, names: Collection[str]) -> dict[str, Record]:
    doubt, found = _doubt(site)[1], published.named(site.database, names)
    return {each["host"]: _as_it_stands(each, doubt) for each in found}


def shown(row: Record) -> records.Host:
    """Add the record's age: by the host's own clock, so it decides nothing."""
    try:
        written = datetime.fromisoformat(row["record_written"])
        age = round(time.time() - written.timestamp())
    except (ValueError, OverflowError):
        age = None
    age = 0 if row["record_advances"] else age
    return records.fill(records.Host, None, **row, record_age=age)


def list_hosts(site: Site, asked: service.ListHosts) -> records.Hosts:
    doubt, equal = _doubt(site)[1], {}
    if asked.segment:
        running = region.running(site)
        equal["segment"] = region.named(running, asked.segment).name
    if asked.standing and not doubt:
        equal["standing"] = asked.standing
    elif asked.standing not in (None, Standing.UNKNOWN):
        return {"hosts": [], "total": 0}
    page = asked.search, asked.marker, asked.limit, asked.offset
    found, total = published.hosts(site.database, equal, *page)
    hosts = [shown(_as_it_stands(each, doubt)) for each in found]
    return {"hosts": hosts, "total": total}


def show_map(site: Site, _asked: service.ShowMap) -> list[records.Area]:
    doubt, rank = _doubt(site)[1], {x: n for n, x in enumerate(Standing)}
    segments: dict[str | None, list[Any]] = defaultdict(list)
    for host, segment, standing in published.standings(site.database):
        known = standing if standing and not doubt else Standing.UNKNOWN
        segments[segment].append({"host": host, "standing": known})
    return [
        {
            "segment": segment,
            "counts": Counter(each["standing"] for each in own),
            "hosts": sorted(own, key=lambda x: rank[x["standing"]])[:_NAMED],
        }
        for segment in sorted(segments, key=lambda name: (not name, name))
        if (own := segments[segment])
    ]


def describe_host(site: Site, asked: service.DescribeHost) -> records.HostView:
    leader, doubt = _doubt(site)
    found = published.named(site.database, [asked.name])
    if not found:
        known = list(published.segments_by_host(site.database))
        name = site.host(asked.name, known=known)
        if not (found := published.named(site.database, [name])):
            raise NotFound(f"no controller has listed a host {name}")
    [row] = found
    host, leads = row["host"], leader.name if leader else None

    def read(db: sa.Connection) -> tuple[Any, ...]:
        jobs = DRAINS, DRILLS, RETURNS
        return rows.note(db, host), *(each.latest(db, host) for each in jobs)

    note, drain, drill, way_back = site.database.run(read)
    epoch = leader.epoch if leader else None
    way_back = way_back and records.as_led(way_back, epoch)
    row = _as_it_stands(row, doubt) | {"maintenance": bool(note)}
    incidents = site.journal.unsettled(host)
    orders = offers.of_host(row, incidents, drain, drill, way_back)
    return records.fill(
        records.HostView,
        None,
        **(row | dict(shown(row))),
        leader=leads,
        incident=next(map(records.of_incident, incidents), None),
        blocklisted=any(each.blocklisted for each in incidents),
        requests=site.journal.requests_warning(host),
        aside=note and journal.maintenance(host, note, rows.utc_now()),
        drain=drain,
        drill=drill,
        restoration=way_back,
        # The others need a leader at once.
        orders=[x for x in orders if leader or x.startswith(_OF_JOURNAL)],
    )
