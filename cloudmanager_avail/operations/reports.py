"""What the incidents cost each project."""

import contextlib
import dataclasses
import logging
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from cloudmanager_avail.compute.listing import servers_on
from cloudmanager_avail.db.rows import utc_now
from cloudmanager_avail.decision import eligibility
from cloudmanager_avail.decision.outages import outages
from cloudmanager_avail.errors import NovaError
from cloudmanager_avail.model.incident import Incident
from cloudmanager_avail.model.move import Move, Outcome
from cloudmanager_avail.model.verdict import Kind
from cloudmanager_avail.operations.site import Site

LOG = logging.getLogger(__name__)


def report(
    site: Site,
    names: Sequence[str],
    since: datetime | None,
    until: datetime | None,
    project: str | None,
) -> list[dict[str, Any]]:
    """Return a row for each server whose outage touches that span."""
    journal, now = site.journal, utc_now()
    names = names or [str(each.id) for each in journal.losses(since)]
    rows = {
        (row["incident"], row["server_id"]): row
        for name in names
        for row in _rows(site, name, now)
        if project in (None, row["project"])
        and not (since and row["up_at"] and row["up_at"] < since)
        and not (until and row["down_at"] and row["down_at"] > until)
    }
    return sorted(
        rows.values(),
        key=lambda row: (row["project"] or "", row["server"], row["incident"]),
    )


def _rows(site: Site, name: str, now: datetime) -> Iterator[dict[str, Any]]:
    incident, events, moves = site.journal.history(name)
    if not moves and incident.verdict == Kind.LOST and not incident.server_id:
        moves = _never_planned(site, incident)
    for each in outages(incident, events, moves):
        yield {
            "project": each.move.project_id,
            "server": each.move.name,
            "server_id": each.move.server_id,
            "incident": incident.id,
            "host": incident.host,
            "outcome": str(each.move.outcome),
            "destination": each.move.destination,
            "down_at": each.since,
            "up_at": each.until,
            "down_seconds": each.seconds(now),
            "ended_by": each.ended_by or None,
        }


def _never_planned(site: Site, incident: Incident) -> list[Move]:
    """No recovery began, so only Nova knows the servers, and only for now."""
    if not incident.closed_at and site.services_if_known:
        with contextlib.suppress(NovaError):
            return [
                dataclasses.replace(
                    Move.of(each, eligibility.priority(each), ""),
                    outcome=Outcome.LEFT,
                )
                for each in servers_on(site.nova, incident.host)
            ]
    LOG.warning(
        "Incident %d is left out: %s was lost, but its servers were not "
        "journalled, since no recovery began",
        incident.id,
        incident.host,
    )
    return []
