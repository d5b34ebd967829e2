"""What the pages draw from an incident and its timeline."""

import itertools
from collections.abc import Iterator, Sequence
from datetime import datetime

from cloudmanager_avail.dashboard import wording
from cloudmanager_avail.dashboard.wording import Word
from cloudmanager_avail.model.incident import ENDED, State
from cloudmanager_avail.model.records import (
    Event,
    History,
    Record,
    worth_telling,
)

_Span = tuple[datetime, datetime]
_UNNOTICED = Word("Not yet noticed", sign="○")
_CHECKING = Word("Being checked", "warning", "?")
_TONES = {"lost": "danger", "alive": "success", "no": "danger"}


def _time(text: str) -> datetime:
    return datetime.fromisoformat(text)


def _state(event: Event) -> str | None:
    """An event of an earlier release tells it only by its kind."""
    state = (event["data"] or {}).get("state", event["kind"])
    return state if state in list(State) else None


def steps(timeline: Sequence[Event]) -> list[Record]:
    """Give each event its seconds since the first, and a colour."""
    found = []
    for event, again in worth_telling(timeline):
        data, state = event["data"] or {}, _state(event)
        word = wording.word(data.get("outcome") or event["kind"])
        word = wording.OF_INCIDENTS[state] if state else word
        tone = _TONES.get(data.get("verified") or data.get("kind", ""))
        after = _time(event["at"]) - _time(timeline[0]["at"])
        told = {"after": after.total_seconds(), "tone": tone or word.tone}
        if data.get("last_look"):
            told["text"] = "a last look agrees"
        found.append({**event, **told, "again": again})
    return found


def last_check(timeline: Sequence[Event]) -> Event | None:
    """Return the latest event in which a witness had its say."""
    for event in reversed(timeline):
        data = event["data"] or {}
        if data.get("witnesses") or data.get("evidence"):
            return event
    return None


def _turns(incident: History) -> Iterator[tuple[Word | None, datetime]]:
    """Yield each phase as it begins; None, when the work has ended."""
    began, checking = _time(incident["opened_at"]), not incident["server_id"]
    downs = (_time(x["down_at"]) for x in incident["outages"] if x["down_at"])
    if (first := min(downs, default=began)) < began:
        yield _UNNOTICED, first
    yield _CHECKING if checking else wording.OF_INCIDENTS["watching"], began
    for event in incident["timeline"]:
        state, at = _state(event), _time(event["at"])
        if checking and (event["data"] or {}).get("kind") == "alive":
            state = State.WATCHING
        if state == State.WAITING and event["kind"] == "order":
            yield wording.RETRIED, at
        elif state:
            over, checking = state in (*ENDED, State.CLOSED), False
            yield None if over else wording.OF_INCIDENTS[state], at


def chart(incident: History, now: datetime) -> Record:
    """Return its phases and its servers' outages, as bars on one axis."""
    phases: dict[Word, list[_Span]] = {}
    turns = [*_turns(incident), (None, now)]
    for (word, start), (_, end) in itertools.pairwise(turns):
        if word:
            phases.setdefault(word, []).append((start, max(start, end)))
    outages = [
        (each, (_time(down), _time(up) if (up := each["up_at"]) else now))
        for each in incident["outages"]
        if (down := each["down_at"])
    ]
    spans = [*itertools.chain(*phases.values()), *(x for _, x in outages)]
    first, last = min(a for a, _ in spans), max(b for _, b in spans)
    whole = max((last - first).total_seconds(), 1)

    def row(word: Word, own: Sequence[_Span]) -> Record:
        seconds = [
            ((a - first).total_seconds(), (b - a).total_seconds())
            for a, b in own
        ]
        return {
            "word": word,
            "seconds": sum(length for _, length in seconds),
            "bars": [[f"{100 * x / whole:.2f}" for x in s] for s in seconds],
        }

    return {
        "first": first.isoformat(),
        "last": last.isoformat(),
        "phases": [row(word, own) for word, own in phases.items()],
        "outages": [
            row(wording.of_outage(each), [span]) | {"name": each["server"]}
            for each, span in outages
        ],
    }
