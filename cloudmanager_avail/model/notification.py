"""What other systems are told about an incident."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from cloudmanager_avail.model import records
from cloudmanager_avail.model.incident import ENDED, Entry, Incident, State
from cloudmanager_avail.model.move import Outcome
from cloudmanager_avail.model.records import Record

#: The minor number grows with each field that is added. None is removed.
VERSION = "1.0"
_OPENING = ("down", "crashed")
_OVER = (*ENDED, State.CLOSED)
_LEFT = (Outcome.LEFT, Outcome.FAILED, Outcome.SKIPPED)


@dataclass(frozen=True, slots=True)
class Notification:
    #: Grows in the order of the events.
    sequence: int
    #: The same each time that it is sent.
    message_id: str
    at: datetime
    event_type: str
    data: Record

    @property
    def payload(self) -> Record:
        """In the shape of OpenStack's versioned notifications."""
        subject = self.event_type.partition(".")[0]
        return {
            "availability_object.namespace": "availability",
            "availability_object.name": f"{subject.title()}Payload",
            "availability_object.version": VERSION,
            "availability_object.data": {"sequence": self.sequence}
            | self.data,
        }


def event_types(
    before: Incident, entry: Entry, after: Incident
) -> Iterator[str]:
    if entry.kind in _OPENING:
        yield "incident.opened"
    if after.is_held and (not before.is_held or before.state != after.state):
        yield "incident.held"
    if after.fenced and not before.fenced:
        yield "incident.fenced"
    if entry.move and entry.move.outcome is Outcome.MOVED:
        yield "server.restarted" if after.server_id else "server.moved"
    if entry.move and entry.move.outcome in _LEFT:
        yield "server.left"
    if after.state in _OVER and before.state not in _OVER:
        yield "incident.ended"


def data(event_type: str, entry: Entry, after: Incident) -> Record:
    found = {"incident": records.of_incident(after)}
    if entry.move and event_type.startswith("server."):
        found["server"] = records.of_move(entry.move)
    return found
