"""The shapes of the answers, for the OpenAPI document.

A later release may add fields, and words to those that have fixed words.
"""

from datetime import datetime
from typing import Any

from pydantic import BaseModel

from cloudmanager_avail.model.incident import State
from cloudmanager_avail.model.move import Outcome
from cloudmanager_avail.operations.doctor.finding import Level


class Link(BaseModel):
    rel: str
    href: str


class Problem(BaseModel):
    status: int
    code: str
    title: str
    detail: str
    request_id: str
    links: list[Link]


class Errors(BaseModel):
    errors: list[Problem]


class Version(BaseModel):
    id: str
    status: str
    min_version: str
    max_version: str
    links: list[Link]


class Versions(BaseModel):
    versions: list[Version]


class Incident(BaseModel):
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
    opened_at: datetime
    closed_at: datetime | None
    proof: str | None
    blocklisted: list[str]
    segment: str | None
    server_id: str | None
    orders: list[str]


class Event(BaseModel):
    at: datetime
    kind: str
    text: str
    actor: str
    data: dict[str, Any] | None


class Move(BaseModel):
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
    out_seconds: float | None


class History(Incident):
    timeline: list[Event]
    servers: list[Move]


class Outage(BaseModel):
    project: str | None
    server: str
    server_id: str
    incident: int
    host: str | None
    outcome: Outcome
    destination: str | None
    down_at: datetime | None
    up_at: datetime | None
    down_seconds: int
    ended_by: str | None


class Unprotected(BaseModel):
    host: str
    why: str


class Status(BaseModel):
    protected: bool
    problems: list[str]
    leader: str | None
    paused_by: str | None
    paused_segments: list[str]
    hosts: int | None
    maintenance_hosts: int
    unprotected_hosts: int | None
    unprotected: list[Unprotected]
    waiting_incidents: int
    waiting: list[Incident]
    other_incidents: int
    others: list[Incident]


class Finding(BaseModel):
    level: Level
    check: str
    text: str
    remedy: str
    hosts: list[str]


class Host(BaseModel):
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


class Part(BaseModel):
    name: str
    state: str | None


class Fate(BaseModel):
    id: str
    name: str
    priority: int
    fate: str


class HostDetail(Host):
    incident: int | None
    storages: list[Part]
    witnesses: list[Part]
    single_failure: str
    power: list[Part]
    proofs: list[dict[str, Any]]
    servers: list[Fate]


class Evidence(BaseModel):
    after: float
    storage: str
    result: str
    detail: str


class Testimony(BaseModel):
    witness: str
    saw: str
    detail: str
    running: int | None
    expected: int | None


class Check(BaseModel):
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


class Segment(BaseModel):
    name: str
    hosts: int
    down: int
    max_down_hosts: int
    instance_rate: float
    allow_evacuate_host: bool
    paused_by: str | None
    availability_zones: list[str]
    aggregates: list[str]
    reserve_hosts: str
    members: list[str]


class Capacity(BaseModel):
    kind: str
    name: str
    outlook: str
    servers: int
    fits: int
    reserve: int
    tight: int
    unknown: int
    no_room: int


class ServerOutlook(BaseModel):
    host: str
    id: str
    name: str
    project: str | None
    outlook: str
    detail: str


class Reserve(BaseModel):
    host: str
    state: str
    nova: str
    zone: str | None
    serves: str
    added_by: str | None


class Maintenance(BaseModel):
    host: str
    by: str
    reason: str | None
    since: datetime | None
    until: datetime | None
    overdue: bool


class IncidentChange(Incident):
    changed: bool


class SegmentChange(BaseModel):
    segment: str
    changed: bool


class HostChange(BaseModel):
    host: str
    changed: bool


class PowerChange(HostChange):
    power: str
    device: str | None
    error: str | None


class Restoration(HostChange):
    in_service: bool
    not_running: list[str]
    notes: list[str]
    error: str | None
