"""What the pages draw from an incident and its timeline."""

from collections.abc import Sequence
from datetime import datetime

from cloudmanager_avail.model.incident import State
from cloudmanager_avail.model.records import (
    Event,
    Incident,
    Record,
    worth_telling,
)

_TONES = {
    "danger": "held halted incomplete needs_a_decision lost silent below_rate "
    "failed left down",
    "warning": "guard waiting fencing evacuating unknown blind skipped",
    "success": "recovered alive running host_answers moved up",
}


def standing(incident: Incident) -> str:
    """Return its state, unless "watching" would hide that servers are down."""
    hidden = incident["needs_decision"] and incident["state"] == State.WATCHING
    return "needs_a_decision" if hidden else incident["state"]


def tone(word: str) -> str:
    """Return the name of one of Bootstrap's colours."""
    found = (name for name, words in _TONES.items() if word in words.split())
    return next(found, "default")


def steps(timeline: Sequence[Event]) -> list[Record]:
    """Give each event its seconds since the first, and a word to colour."""
    found = []
    for event in worth_telling(timeline):
        data = event["data"] or {}
        after = _time(event) - _time(timeline[0])
        word = data.get("kind") or data.get("outcome") or event["kind"]
        word = "down" if data.get("verified") == "no" else word
        found.append({**event, "after": after.total_seconds(), "word": word})
    return found


def _time(event: Event) -> datetime:
    return datetime.fromisoformat(event["at"])


def last_check(timeline: Sequence[Event]) -> Event | None:
    """Return the latest event in which a witness had its say."""
    for event in reversed(timeline):
        data = event["data"] or {}
        if data.get("witnesses") or data.get("evidence"):
            return event
    return None
