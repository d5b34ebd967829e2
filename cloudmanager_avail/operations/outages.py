"""What the incidents cost each project."""

from datetime import datetime

import sqlalchemy as sa

from cloudmanager_avail.db import outages, rows, schema
from cloudmanager_avail.db.outages import COLUMN, LASTS
from cloudmanager_avail.model import records, service
from cloudmanager_avail.model.outage import Outage
from cloudmanager_avail.model.verdict import Kind
from cloudmanager_avail.operations.site import Site

_INCIDENTS = schema.incidents.c
_LEFT_OUT = (
    sa.select(_INCIDENTS.id)
    .where(_INCIDENTS.verdict == Kind.LOST, _INCIDENTS.cause != "empty")
    .where(~sa.exists().where(COLUMN.incident_id == _INCIDENTS.id))
    .order_by(_INCIDENTS.id.desc())
    .limit(100)
)
Where = list[sa.ColumnElement[bool]]


def list_outages(site: Site, asked: service.ListOutages) -> records.Outages:
    numbers = [site.journal.find(each).id for each in asked.incident]
    where, left_out = _matching(asked, numbers), _LEFT_OUT
    later = [COLUMN.id < asked.marker] if asked.marker else []
    if numbers:
        left_out = left_out.where(_INCIDENTS.id.in_(numbers))
    if asked.since:
        recent = rows.IS_OPEN | (_INCIDENTS.closed_at >= asked.since)
        left_out = left_out.where(recent)

    def work(db: sa.Connection) -> records.Outages:
        now, page = rows.utc_now(), (asked.limit, asked.offset)
        found = outages.select(db, [*where, *later], *page)
        return {
            "outages": [shown(each, now) for each in found],
            "total": rows.count(db, outages.TABLE, where),
            "left_out": list(db.scalars(left_out)),
        }

    return site.database.run(work)


def _matching(asked: service.ListOutages, incidents: list[int]) -> Where:
    where: Where = [outages.of_incidents(incidents)] if incidents else []
    if asked.project:
        where.append(COLUMN.project_id == asked.project)
    if asked.since:
        where.append(LASTS | (COLUMN.up_at >= asked.since))
    if asked.until:
        where.append(
            COLUMN.down_at.is_(None) | (COLUMN.down_at <= asked.until)
        )
    if text := asked.search:
        where.append(rows.has(COLUMN.name, text) | (COLUMN.server_id == text))
    if asked.down:
        where.append(COLUMN.down_at.is_not(None))
    if asked.down in ("now", "earlier"):
        where.append(LASTS if asked.down == "now" else ~LASTS)
    return where


def shown(outage: Outage, now: datetime) -> records.Outage:
    until = outage.up_at or now
    seconds = (until - (outage.down_at or until)).total_seconds()
    return records.fill(
        records.Outage,
        outage,
        project=outage.project_id,
        server=outage.name,
        incident=outage.incident_id,
        down_seconds=max(round(seconds), 0),
    )
