"""The shapes of all answers, for commands, the API and notifications alike.

A later release may add fields, and words to those that have fixed words.
"""

import enum
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Literal, TypedDict, TypeVar, cast

from cloudmanager_avail.model import incident, move
from cloudmanager_avail.model.incident import State
from cloudmanager_avail.model.move import Outcome, Verified

S = TypeVar("S")
Record = dict[str, Any]


class Rule:
    """What the API checks or says of a field, in pydantic's keywords."""

    def __init__(self, **keywords: Any) -> None:
        self.keywords = keywords


Time = Annotated[str, Rule(json_schema_extra={"format": "date-time"})]
#: The worst first. An error means that a host is unprotected.
Level = Literal["error", "warning", "ok"]
UNLED = (
    "No controller leads, so nothing happens now. The order is kept, and is "
    "taken up as soon as one does."
)
#: The state of a witness that hears a host.
HEARS = "hears it"
#: The kinds of event that a fence repeats for as long as it fails.
_TRIED_AGAIN = ("fencing", "power", "blocklist", "waiting")


class Incident(TypedDict):
    id: int
    host: str
    state: State
    cause: str
    obstacles: list[str]
    detail: str
    verdict: str
    reason: str
    fenced: bool
    approved_by: str | None
    confirmed_off_by: str | None
    opened_at: Time
    closed_at: Time | None
    proof: str | None
    blocklisted: list[str]
    segment: str | None
    server_id: str | None
    #: off, impaired or ordered. None if Nova has shown the host down.
    origin: str | None
    #: Those that can help now, the most promising first.
    orders: list[str]
    needs_decision: bool
    #: When its hold lifts, if that only waits for time to pass.
    due_at: Time | None


class Incidents(TypedDict):
    incidents: list[Incident]
    total: int


class Event(TypedDict):
    at: Time
    kind: str
    text: str
    actor: str
    data: Record | None


class Move(TypedDict):
    id: str
    name: str
    priority: int
    outcome: Outcome
    destination: str | None
    tries: int
    detail: str
    cause: str
    queued_request: str | None
    project: str | None
    #: None unless it has moved.
    verified: Verified | None


class TimedMove(Move):
    out_seconds: float | None


class Outage(TypedDict):
    project: str | None
    server: str
    incident: int
    host: str | None
    outcome: Outcome
    destination: str | None
    down_seconds: int
    #: None for a server that was not running anyway.
    down_at: Time | None
    #: These two are None while it lasts.
    up_at: Time | None
    #: moved, restarted, returned, stopped, deleted, or in old ones closed.
    ended_by: str | None
    server_id: str
    id: int


class Outages(TypedDict):
    outages: list[Outage]
    total: int
    #: The latest incidents that found a host lost, and know of no outage.
    left_out: list[int]


class History(Incident):
    timeline: list[Event]
    servers: list[TimedMove]
    outages: list[Outage]
    leader: str | None


class Server(TypedDict):
    name: str
    state: Literal["running", "down", "off", "unknown"]
    priority: int
    #: Whether it would run again with no operator, if its host died now.
    recovered: Literal["yes", "no", "unknown"]
    why_not: str
    cause: str
    id: str
    project: str | None
    host: str | None


class Servers(TypedDict):
    servers: list[Server]
    total: int


class ServerChange(TypedDict):
    id: str
    name: str
    priority: int
    changed: bool


class Unprotected(TypedDict):
    host: str
    why: str


class Status(TypedDict):
    servers_down: int | None
    protected: bool
    problems: list[str]
    leader: str | None
    paused_by: str | None
    paused_segments: list[str]
    hosts: int | None
    maintenance_hosts: int
    out_of_service: list[str]
    unprotected_hosts: int | None
    unprotected: list[Unprotected]
    waiting_incidents: int
    waiting: list[Incident]
    other_incidents: int
    others: list[Incident]


class Finding(TypedDict):
    level: Level
    #: A stable word for scripts.
    check: str
    #: None at all means the whole cloud.
    hosts: list[str]
    text: str
    remedy: str


class Condition(TypedDict):
    name: str
    status: Literal["true", "false", "unknown"]
    source: Literal["shown", "declared", "unknown"]
    cause: str
    detail: str
    remedy: str


class Standing(enum.StrEnum):
    """A host in one word. Those that most need attention come first."""

    DOWN = "down"
    UNPROTECTED = "unprotected"
    #: It is heard, but its nova-compute does not report.
    UNMANAGED = "unmanaged"
    OUT_OF_SERVICE = "out_of_service"
    UNKNOWN = "unknown"
    MAINTENANCE = "maintenance"
    #: As a reserve, by deny_evacuate, in Nova or by its segment.
    LEFT_ALONE = "left_alone"
    #: Nothing is wrong with it, but a pause or a limit would hold its loss.
    ON_HOLD = "on_hold"
    PROTECTED = "protected"


class Host(TypedDict):
    host: str
    nova: str
    state: str
    record_age: int | None
    vms: str | None
    protected: bool
    why_not: str
    heard_by: str
    segment: str | None
    maintenance: bool
    conditions: list[Condition]
    standing: Standing


class Hosts(TypedDict):
    hosts: list[Host]
    total: int


class Place(TypedDict):
    host: str
    standing: Standing


class Area(TypedDict):
    segment: str | None
    #: By standing.
    counts: dict[str, int]
    #: The first few, by standing and then by name.
    hosts: list[Place]


class Part(TypedDict):
    name: str
    state: str | None


class Fate(TypedDict):
    id: str
    name: str
    priority: int
    fate: str


class HostDetail(Host):
    incident: int | None
    storages: list[Part]
    witnesses: list[Part]
    single_failure: str
    disks: str
    power: list[Part]
    proofs: list[Record]
    servers: list[Fate]


class Evidence(TypedDict):
    after: float
    storage: str
    result: str
    detail: str


class Testimony(TypedDict):
    witness: str
    saw: str
    detail: str
    running: int | None
    expected: int | None


class Check(TypedDict):
    host: str
    verdict: str
    reason: str
    detail: str
    running: int | None
    expected: int | None
    storage: str | None
    attempts: int
    evidence: list[Evidence]
    witnesses: list[Testimony]


class Segment(TypedDict):
    name: str
    hosts: int
    down: int
    max_down_hosts: int
    instance_rate: float
    allow_evacuate_host: bool
    recover_impaired: bool
    paused_by: str | None
    availability_zones: list[str]
    aggregates: list[str]
    reserve_hosts: str
    members: list[str]


class Capacity(TypedDict):
    kind: str
    name: str
    outlook: str
    servers: int
    fits: int
    reserve: int
    tight: int
    unknown: int
    no_room: int


class ServerOutlook(TypedDict):
    host: str
    name: str
    outlook: str
    project: str | None
    id: str
    detail: str


class Reserve(TypedDict):
    host: str
    state: str
    nova: str
    zone: str | None
    serves: str
    added_by: str | None


class Maintenance(TypedDict):
    host: str
    by: str | None
    reason: str | None
    since: Time | None
    until: Time | None
    overdue: bool


class IncidentChange(Incident):
    changed: bool
    #: With none, the order waits for one.
    leader: str | None


class SegmentChange(TypedDict):
    segment: str
    changed: bool


class HostChange(TypedDict):
    host: str
    changed: bool


class PowerChange(HostChange):
    power: str
    device: str | None
    error: str | None


class Restoration(HostChange):
    in_service: bool
    #: The ids of the servers that it has started, and of those that are off.
    started: list[str]
    not_running: list[str]
    #: Whether a refill runs, which `ShowDrain` follows.
    refilling: bool
    notes: list[str]
    error: str | None


class DrillStep(TypedDict):
    seconds: float
    text: str


class Drill(TypedDict):
    host: str
    result: Literal["running", "passed", "failed"]
    #: Why it has failed: a stable word. The detail is for people.
    cause: str
    detail: str
    #: What its clean-up could not undo.
    left: list[str]
    #: Whether it has come as far as the power-off, and through which device.
    cut: bool
    device: str | None
    incident: int | None
    steps: list[DrillStep]
    image: str
    flavor: str | None
    network: str | None
    #: The reason of its maintenance, if the host was drained and is so again.
    drained_for: str | None
    actor: str
    stopped_by: str | None
    began_at: Time
    #: None until it has cleaned up.
    ended_at: Time | None


class DrillChange(Drill):
    changed: bool


class Transfer(TypedDict):
    id: str
    name: str
    #: Where it is, as far as is known.
    host: str
    #: Its vm_state when a drain listed it.
    state: str | None
    outcome: Outcome
    detail: str


class Drain(TypedDict):
    host: str
    kind: Literal["drain", "refill"]
    #: A refill is `unasked` from the host's restoration until it is ordered.
    result: Literal["running", "done", "incomplete", "unasked"]
    detail: str
    servers: list[Transfer]
    actor: str
    stopped_by: str | None
    began_at: Time
    ended_at: Time | None


class DrainChange(Drain):
    changed: bool


class Return(TypedDict):
    host: str
    result: Literal["running", "done", "failed"]
    steps: list[DrillStep]
    #: Once it has ended: why it has failed, or what is to be known.
    notes: list[str]
    #: Of the leader that runs it. In a container, a name may come again.
    epoch: int
    actor: str
    stopped_by: str | None
    began_at: Time
    ended_at: Time | None


class ReturnChange(Return):
    changed: bool


class HostView(Host):
    leader: str | None
    witnesses: list[Part]
    power: list[Part]
    disks: str
    #: The latest that is open, or that has left it out of service.
    incident: Incident | None
    blocklisted: bool
    #: Why its queue on the bus must be purged before it is switched on.
    requests: str | None
    aside: Maintenance | None
    drain: Drain | None
    drill: Drill | None
    restoration: Return | None
    #: Those that make sense now. `power-on` is `power`, with that action.
    orders: list[str]


def as_led(found: Return, epoch: int | None) -> Return:
    """No other controller takes it up: what was vouched for may be old."""
    if found["ended_at"] or found["epoch"] == epoch:
        return found
    text = "Its controller was lost, so a part may be done. Order it again."
    ended = found["began_at"]
    return {**found, "result": "failed", "notes": [text], "ended_at": ended}


def timestamp(moment: datetime | None) -> str | None:
    return moment.isoformat(timespec="seconds") + "Z" if moment else None


def fill(shape: type[S], source: object, **given: object) -> S:
    """Take each field that is not given from the source's attribute."""

    def plain(name: str) -> object:
        value = given[name] if name in given else getattr(source, name)
        if isinstance(value, datetime):
            return timestamp(value)
        return value.value if isinstance(value, enum.Enum) else value

    return cast(S, {name: plain(name) for name in shape.__annotations__})


def needs_decision(found: incident.Incident) -> bool:
    """Whether servers stay down until an operator acts."""
    stranded = (found.state, found.cause) == (State.WATCHING, "unmovable")
    held = found.is_held and not found.due_at
    return stranded or held or found.state is State.INCOMPLETE


def of_incident(found: incident.Incident) -> Incident:
    return fill(
        Incident,
        found,
        obstacles=found.obstacles.split(),
        proof=found.proof or None,
        origin=found.origin or None,
        blocklisted=sorted(found.addresses),
        needs_decision=needs_decision(found),
    )


def of_move(found: move.Move) -> Move:
    return fill(Move, found, id=found.server_id, project=found.project_id)


def worth_telling(timeline: Sequence[Event]) -> list[tuple[Event, list[Time]]]:
    """Give each event with the times at which the same was tried again.

    That each server was put in the queue at first is left out.
    """
    planned, told = set(), list[tuple[Event, list[Time]]]()
    repeats: dict[str, list[Time]] = {}
    for event in timeline:
        data, text = event["data"] or {}, event["text"]
        queued = data.get("outcome") == Outcome.QUEUED
        if event["kind"] not in _TRIED_AGAIN:
            repeats = {}
        if text in repeats:
            repeats[text].append(event["at"])
        elif not queued or data["server_id"] in planned:
            told.append((event, repeats.setdefault(text, [])))
        planned.add(data.get("server_id"))
    return told
