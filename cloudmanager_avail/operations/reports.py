"""What the incidents cost each project."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from cloudmanager_avail.compute.listing import servers_on
from cloudmanager_avail.db.reader import History
from cloudmanager_avail.db.rows import utc_now
from cloudmanager_avail.decision import eligibility
from cloudmanager_avail.decision.outages import outages
from cloudmanager_avail.errors import NovaError
from cloudmanager_avail.model.incident import Event, Incident
from cloudmanager_avail.model.move import Move, Outcome
from cloudmanager_avail.model.records import Record
from cloudmanager_avail.model.verdict import Kind
from cloudmanager_avail.operations.site import Site

_AT_ONCE = 100


@dataclass
class Report:
    """Which outages are wanted. Iterating gives the newest incident first."""

    site: Site
    names: Sequence[str]
    since: datetime | None
    until: datetime | None
    project: str | None
    #: Whether Nova is asked for servers that no recovery has journalled.
    asks_nova: bool = True
    #: The incident and the server to go on after.
    after: tuple[int, str] | None = None
    #: The incidents met so far whose servers are not known.
    left_out: list[int] = field(default_factory=list)

    def __iter__(self) -> Iterator[Record]:
        now, since, until = utc_now(), self.since, self.until
        number, server_id = self.after or (0, "")
        for history in self._histories():
            rows = self._rows(*history, now)
            for row in sorted(rows, key=lambda each: each["server_id"]):
                if (
                    self.project in (None, row["project"])
                    and (
                        row["incident"] != number
                        or row["server_id"] > server_id
                    )
                    and not (since and row["up_at"] and row["up_at"] < since)
                    and not (
                        until and row["down_at"] and row["down_at"] > until
                    )
                ):
                    yield row

    def _histories(self) -> Iterator[History]:
        journal, before = self.site.journal, self.after and self.after[0] + 1
        if self.names:
            named = {x[0].id: x for x in map(journal.history, self.names)}
            for number in sorted(named, reverse=True):
                if not before or number < before:
                    yield named[number]
            return
        while some := journal.losses(
            self.since, self.project, before, _AT_ONCE
        ):
            yield from (journal.history(str(each.id)) for each in some)
            before = some[-1].id

    def _rows(
        self,
        incident: Incident,
        events: list[Event],
        moves: list[Move],
        now: datetime,
    ) -> Iterator[Record]:
        lost = incident.verdict == Kind.LOST and not incident.server_id
        if lost and not moves and self.asks_nova:
            moves = self._never_planned(incident)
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

    def _never_planned(self, incident: Incident) -> list[Move]:
        """Only Nova knows these servers, and only for now."""
        if not incident.closed_at and self.site.services_if_known:
            with contextlib.suppress(NovaError):
                return [
                    dataclasses.replace(
                        Move.of(each, eligibility.priority(each), ""),
                        outcome=Outcome.LEFT,
                    )
                    for each in servers_on(self.site.nova, incident.host)
                ]
        self.left_out.append(incident.id)
        return []
