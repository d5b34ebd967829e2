"""The controller's metrics. They only show what others have found."""

import collections
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from cloudmanager_avail.check.base import Readiness
from cloudmanager_avail.common.background import now
from cloudmanager_avail.controller.controller import Controller
from cloudmanager_avail.controller.status import StatusWatch, Stocktaking
from cloudmanager_avail.db.leader import LeaderJournal
from cloudmanager_avail.db.rows import utc_now
from cloudmanager_avail.decision.conditions import CloudFacts
from cloudmanager_avail.decision.forecast import worst
from cloudmanager_avail.decision.overview import NAMED_AT_MOST, Overview
from cloudmanager_avail.decision.protection import standstill
from cloudmanager_avail.model.flags import HostFlags
from cloudmanager_avail.model.incident import Entry, Origin, State
from cloudmanager_avail.model.move import Outcome, Verified
from cloudmanager_avail.model.proof import ProofKind
from cloudmanager_avail.model.verdict import Kind, Reason
from cloudmanager_avail.observation.observer import Observer
from cloudmanager_avail.recovery.drains import Drains

Gauges = Iterator[Metric]
PREFIX = "cloudmanager_avail"
_SECONDS = (1, 2, 5, 10, 20, 30, 60, 120, 300, 600)
_FENCE_RESULTS: dict[str, str] = {
    State.EVACUATING: "confirmed",
    State.WAITING: "unconfirmed",
    State.HALTED: "wrong_machine",
}


class Metrics(Collector):
    """`look` runs on the controller's loop; a scrape reads what it saw."""

    def __init__(
        self,
        controller: Controller,
        status: StatusWatch,
        notification_delay: Callable[[], float] = float,
    ) -> None:
        self.registry = CollectorRegistry()
        self._controller, self._status = controller, status
        self._notification_delay = notification_delay
        self._started = time.monotonic()
        self._seen: list[Metric] = []
        self.registry.register(self)
        controller.journal.listeners.append(_Events(self.registry).note)
        status.listeners.append(self.look)

    def loop_age(self) -> float:
        passes = list(self._controller.passes.values())
        return time.monotonic() - min(passes, default=self._started)

    def collect(self) -> Gauges:
        yield from self._seen
        text = "Time since the controller's loop last ended a pass."
        yield _gauge("loop_age_seconds", text, self.loop_age())
        text = "The age of the oldest notification that is not sent yet."
        delay = self._notification_delay()
        yield _gauge("notification_delay_seconds", text, delay)

    def look(self) -> None:
        observer, journal = self._controller.observer, self._controller.journal
        status, policy = self._status, observer.policy
        self._seen = [
            _gauge("leader", "1 if this controller leads.", journal.leading),
            _gauge("journal_up", "0 while the journal fails.", journal.works),
            _gauge("nova_up", "1 if Nova answers polls.", status.sees_nova),
            _gauge(
                "recovery_enabled",
                "0 in observe mode and, on the leader, during a pause.",
                not standstill(policy, journal.flags),
            ),
            *_of_overview(status.overview or Overview(CloudFacts(policy))),
            *_of_hosts(self._controller),
            *_of_incidents(journal),
            *_of_segments(observer, journal),
            *_of_maintenance(journal.flags),
            *_of_drains(self._controller.supervisor.drains),
            *_of_capacity(status.stock, observer),
            *_of_witnesses(status.readiness),
        ]


def _gauge(name: str, text: str, value: float) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"{PREFIX}_{name}", text, value)


def _gauges(
    name: str, text: str, labels: str, values: Mapping[Any, float]
) -> GaugeMetricFamily:
    """With several `labels`, spaces part them and each key is a tuple."""
    family = GaugeMetricFamily(f"{PREFIX}_{name}", text, labels=labels.split())
    for key, value in values.items():
        family.add_metric([key] if isinstance(key, str) else key, value)
    return family


def _of_overview(found: Overview) -> Gauges:
    """A controller that does not lead has one without hosts."""
    text = "1 on the leader, if `status` says that the cloud is protected."
    yield _gauge("protected", text, bool(found.hosts) and not found.problems)
    text = "Servers that should run and do not, on the leader."
    yield _gauge("servers_down", text, found.servers_down)
    text = "Servers that were seen on two hosts in the last five minutes."
    yield _gauge("servers_run_twice", text, len(found.run_twice))
    text = "Hosts that are meant to be protected and are not, on the leader."
    yield _gauge("unprotected_hosts", text, found.unprotected)
    yield _gauges(
        "host_unprotected",
        f"Up to {NAMED_AT_MOST} of those that have a fault of their own.",
        "host cause status",
        {(h, f.cause, f.status): 1 for h, f in found.named.items()},
    )
    yield _gauges(
        "host_fault",
        f"Up to {NAMED_AT_MOST} hosts for each fault, harmless or not.",
        "host cause",
        {(h, c): 1 for c, hosts in found.by_cause.items() for h in hosts},
    )


def _of_hosts(controller: Controller) -> Gauges:
    observer, flags = controller.observer, controller.journal.flags
    # With its VMs gone, a recovered host leaves rbd nothing to ask.
    kinds = collections.Counter(
        Kind.LOST
        if verdict.reason == Reason.WITNESS_BLIND
        and tracked.service.forced_down
        else verdict.kind
        for host, tracked in observer.tracker.down.items()
        if (verdict := observer.verdicts.get(host))
    )
    yield _gauges(
        "hosts",
        "Hosts that are up in Nova, and the down ones by verdict.",
        "state",
        {"up": len(observer.tracker.up), **{k: kinds[k] for k in Kind}},
    )
    yield _gauge(
        "distrusted_devices",
        "Power devices that read off while their host was up, on the leader.",
        sum(
            each.name in distrusted
            for host in observer.tracker.hosts
            if (distrusted := flags.distrusted(host))
            for each in controller.patrol.devices.of(host)
        ),
    )


def _of_incidents(journal: LeaderJournal) -> Gauges:
    incidents = journal.incidents.values()
    states, named = collections.Counter[State](), {}
    for each in incidents:
        states[each.state] += 1
        if states[each.state] <= NAMED_AT_MOST:
            named[each.host, each.state, each.cause] = 1
    yield _gauges(
        "incidents",
        "Open incidents, on the leader.",
        "state",
        {s: states[s] for s in State if s is not State.CLOSED},
    )
    text = f"The hosts of up to {NAMED_AT_MOST} of those in each state."
    yield _gauges("host_incident", text, "host state cause", named)
    yield _gauge(
        "blocklisted_hosts",
        "Open incidents whose host is on Ceph's blocklist, on the leader.",
        sum(bool(each.blocklisted) for each in incidents),
    )
    crashes = journal.crashes.values()
    given_up = sum(each.state is State.INCOMPLETE for each in crashes)
    yield _gauges(
        "crashed_servers",
        "Open incidents of single servers, on the leader.",
        "state",
        {"restarted": len(crashes) - given_up, "given_up": given_up},
    )


def _of_segments(observer: Observer, journal: LeaderJournal) -> Gauges:
    policy, tracker = observer.policy, observer.tracker
    names = [each.name for each in policy.segments]
    hosts = {(name, state): 0 for name in names for state in ("up", "down")}
    for host in policy.members.keys() & tracker.hosts.keys():
        state = "up" if host in tracker.up else "down"
        hosts[policy.segment(host).name, state] += 1
    text = "Each segment's hosts, by their state in Nova."
    yield _gauges("segment_hosts", text, "segment state", hosts)
    yield _gauges(
        "segment_incidents",
        "The open incidents of each segment's hosts, on the leader.",
        "segment state",
        collections.Counter(
            (x.segment, x.state)
            for x in journal.incidents.values()
            if x.segment
        ),
    )
    yield _gauges(
        "segment_paused",
        "1 during a pause of the segment or the cloud, on the leader.",
        "segment",
        {name: bool(journal.flags.paused_by(name)) for name in names},
    )
    text = "Hosts of which Nova has never told the segment."
    yield _gauge("segment_unknown_hosts", text, len(policy.unsure))


def _of_maintenance(flags: HostFlags) -> Gauges:
    moment = utc_now()
    text = "Hosts in maintenance, on the leader."
    yield _gauge("maintenance_hosts", text, len(flags.notes))
    text = "Those that stay in it, since they were not up at its end."
    yield _gauge("maintenance_overdue_hosts", text, len(flags.overdue(moment)))
    began = (n.since for n in flags.notes.values() if n.since and not n.until)
    yield _gauge(
        "maintenance_age_seconds",
        "The age of the oldest maintenance that has no end.",
        (moment - min(began, default=moment)).total_seconds(),
    )


def _of_drains(drains: Drains) -> Gauges:
    text = "Drains and refills that run, on the leader."
    running = {(host, x["kind"]): 1 for host, x in drains.running.items()}
    yield _gauges("host_draining", text, "host kind", running)
    text = "Servers by their end in a drain or a refill."
    ended = CounterMetricFamily(
        f"{PREFIX}_migrations", text, labels=["result"]
    )
    for outcome in (Outcome.MOVED, Outcome.LEFT, Outcome.FAILED):
        ended.add_metric([outcome], drains.outcomes[outcome])
    yield ended


def _of_capacity(stock: Stocktaking, observer: Observer) -> Gauges:
    policy = observer.policy
    yield _gauges(
        "capacity_hosts",
        "Hosts by the worst outlook of their servers, on the leader.",
        "segment outlook",
        collections.Counter(
            (policy.segment(host).name, worst(prospect.outlooks))
            for host, prospect in stock.prospects.items()
            if host in observer.tracker.up
        ),
    )
    if stock.made_at is not None:
        text = "The time since their servers were counted."
        yield _gauge("capacity_age_seconds", text, now() - stock.made_at)


_OF_A_STORAGE = (
    ("up", "mounted", "1 if the storage's marker can be read."),
    ("silent_hosts", "silent_hosts", "Up hosts that do not write to it."),
    (
        "record_age_seconds",
        "oldest_record_age",
        "The longest time since an up host's record was seen to change.",
    ),
    ("read_seconds", "slowest_read", "The slowest of the latest reads."),
)
_OF_A_WITNESS = (
    ("up", "works", "0 while the witness fails, or hears no host."),
    ("heard_hosts", "heard_hosts", "Up hosts that it hears."),
    ("silent_hosts", "silent_hosts", "Up hosts that it fails to hear."),
)


def _of_witnesses(readiness: Readiness) -> Gauges:
    for kind, healths, gauges in (
        ("storage", readiness.storages, _OF_A_STORAGE),
        ("witness", readiness.witnesses, _OF_A_WITNESS),
    ):
        for name, field, text in gauges:
            values = {each.name: getattr(each, field) for each in healths}
            yield _gauges(f"{kind}_{name}", text, kind, values)


class _Events:
    """Counters and timings, taken from the journal's entries."""

    def __init__(self, registry: CollectorRegistry) -> None:
        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(name, text, labels, PREFIX, registry=registry)

        def histogram(name: str, text: str) -> Histogram:
            return Histogram(
                name, text, [], PREFIX, registry=registry, buckets=_SECONDS
            )

        self._verdicts = counter("verdicts", "Verdicts given.", "reason")
        self._testimonies = counter(
            "testimonies", "Each witness's part in verdicts.", "witness", "saw"
        )
        self._fences = counter("fences", "Tries to fence a host.", "result")
        self._proofs = counter("proofs", "Proofs of fencing.", "method")
        self._restarts = counter(
            "restarts", "Servers restarted where they were."
        )
        self._openings = counter(
            "incidents_opened", "Hosts' incidents, by their origin.", "origin"
        )
        self._moves = counter("evacuations", "Servers by their end.", "result")
        self._verifications = counter(
            "verifications", "Moved servers by whether they work.", "result"
        )
        self._fence_time = histogram(
            "fence_duration_seconds", "From the decision to the proof."
        )
        self._move_time = histogram(
            "evacuation_duration_seconds",
            "From a server's first try to moved.",
        )
        # A counter that appears only with its first event shows no increase.
        for reason in Reason:
            self._verdicts.labels(reason)
        for origin in ("nova", Origin.OFF, Origin.IMPAIRED):
            self._openings.labels(origin)
        for result in _FENCE_RESULTS.values():
            self._fences.labels(result)
        for kind in ProofKind:
            self._proofs.labels(kind)
        for outcome in set(Outcome) - {Outcome.QUEUED, Outcome.SENT}:
            self._moves.labels(outcome)
        for verified in set(Verified) - {Verified.PENDING}:
            self._verifications.labels(verified)
        self._fencing_since: dict[str, float] = {}
        self._moving_since: dict[str, float] = {}

    def note(self, entry: Entry) -> None:
        now, move = time.monotonic(), entry.move
        if proof := entry.changes.get("proof"):
            self._proofs.labels(proof).inc()
        if entry.kind == "verdict":
            if entry.data and not entry.data.get("last_look"):
                self._verdicts.labels(entry.changes["reason"]).inc()
                for each in entry.data.get("witnesses", ()):
                    self._testimonies.labels(
                        each["witness"], each["saw"]
                    ).inc()
        elif entry.kind == "down":
            self._openings.labels(entry.changes["origin"] or "nova").inc()
        elif entry.kind == "restart":
            self._restarts.inc(bool(move and move.outcome is Outcome.SENT))
        elif entry.changes.get("state") is State.FENCING:
            self._fencing_since[entry.host] = now
        elif entry.changes.get("cause") == "rival":
            self._fencing_since.pop(entry.host, None)
        elif result := _FENCE_RESULTS.get(entry.kind):
            self._fences.labels(result).inc()
            if result == "confirmed" and entry.host in self._fencing_since:
                self._fence_time.observe(
                    now - self._fencing_since.pop(entry.host)
                )
        elif move and entry.kind == "verify":
            self._verifications.labels(move.verified).inc()
        elif move and move.ended:
            self._moves.labels(move.outcome).inc()
            since = self._moving_since.pop(move.server_id, None)
            if since is not None and move.outcome is Outcome.MOVED:
                self._move_time.observe(now - since)
        elif move and move.outcome is Outcome.SENT:
            self._moving_since.setdefault(move.server_id, now)
