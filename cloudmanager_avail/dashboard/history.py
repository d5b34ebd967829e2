"""What an incident's page draws from its timeline."""

from collections.abc import Sequence
from datetime import datetime

from cloudmanager_avail.model.records import Record, worth_telling


def steps(timeline: Sequence[Record]) -> list[Record]:
    """Give each event its seconds since the first, and a word to colour."""
    found = []
    for event in worth_telling(timeline):
        data = event["data"] or {}
        after = _time(event) - _time(timeline[0])
        word = data.get("kind") or data.get("outcome") or event["kind"]
        found.append(event | {"after": after.total_seconds(), "word": word})
    return found


def _time(event: Record) -> datetime:
    return datetime.fromisoformat(event["at"])


def last_check(timeline: Sequence[Record]) -> Record | None:
    """Return the latest event in which a witness had its say."""
    for event in reversed(timeline):
        data = event["data"] or {}
        if data.get("witnesses") or data.get("evidence"):
            return event
    return None
