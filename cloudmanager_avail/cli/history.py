"""An incident's journal, told for programs and for a tired person."""

from collections.abc import Iterator, Sequence

from cloudmanager_avail.cli.base import Lines, timestamp
from cloudmanager_avail.common.text_io import wrapped
from cloudmanager_avail.model.incident import Event, Incident
from cloudmanager_avail.model.move import Move, Outcome


def timeline(events: Sequence[Event]) -> Lines:
    records = (
        {
            "at": timestamp(event.at),
            "kind": event.kind,
            "text": event.text,
            "actor": event.actor,
            "data": event.data,
        }
        for event in events
    )
    return Lines(records, "{at} {text}")


def servers(events: Sequence[Event], moves: Sequence[Move]) -> Lines:
    outages = _outages(events)
    records = (
        {
            "id": move.server_id,
            "name": move.name,
            "priority": move.priority,
            "outcome": str(move.outcome),
            "destination": move.destination,
            "tries": move.tries,
            "out_seconds": outages.get(move.server_id),
            "detail": move.detail,
            "cause": move.cause,
            "queued_request": move.queued_request,
        }
        for move in moves
    )
    return Lines(records, "{name}: {outcome}, {detail}")


def as_text(
    incident: Incident, events: Sequence[Event], moves: Sequence[Move]
) -> Iterator[str]:
    yield f"Incident {incident.id} of {incident.host}: {incident.state}"
    yield from wrapped("  ", incident.detail)
    day = None
    for event in _worth_telling(events):
        if event.at.date() != day:
            day = event.at.date()
            yield from ("", f"{day}, in UTC")
        yield from wrapped(f"  {event.at:%H:%M:%S}  ", event.text)
        for read in (event.data or {}).get("evidence", ()):
            yield from wrapped(
                f"{'':12}{read['after']:+7.1f} s  ",
                "{storage}: {result}, {detail}".format(**read),
            )
        witnesses = (event.data or {}).get("witnesses", ())
        # A lone witness has said all that it saw in the verdict.
        for seen in witnesses if len(witnesses) > 1 else ():
            yield from wrapped(
                f"{'':12}{seen['witness']}: ", "{saw}, {detail}".format(**seen)
            )
    if moves:
        yield from ("", "Servers (out: since the host was seen down)")
    outages = _outages(events)
    for move in moves:
        out = outages.get(move.server_id)
        yield from wrapped(
            f"  {move.outcome:8}  ",
            f"{move.name}: {move.detail}"
            + ("" if out is None else f"; out {out:.0f} s"),
        )


def _worth_telling(events: Sequence[Event]) -> Iterator[Event]:
    """Leave out that each server was put in the queue at first."""
    planned = set()
    for event in events:
        data = event.data or {}
        if (
            data.get("outcome") != Outcome.QUEUED
            or data["server_id"] in planned
        ):
            yield event
        planned.add(data.get("server_id"))


def _outages(events: Sequence[Event]) -> dict[str, float]:
    return {
        event.data["server_id"]: round(
            (event.at - events[0].at).total_seconds(), 1
        )
        for event in events
        if event.data and event.data.get("outcome") == Outcome.MOVED
    }
