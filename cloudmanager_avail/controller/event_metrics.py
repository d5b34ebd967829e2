"""Counters and timings, taken from the journal's entries."""

import time

from prometheus_client import CollectorRegistry, Counter, Histogram

from cloudmanager_avail.model.incident import Entry, State
from cloudmanager_avail.model.move import Outcome
from cloudmanager_avail.model.proof import ProofKind
from cloudmanager_avail.model.verdict import Reason

PREFIX = "cloudmanager_avail"
_SECONDS = (1, 2, 5, 10, 20, 30, 60, 120, 300, 600)
_FENCE_RESULTS: dict[str, str] = {
    State.EVACUATING: "confirmed",
    State.WAITING: "unconfirmed",
    State.HALTED: "wrong_machine",
}


class EventMetrics:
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
        self._restarts = counter("restarts", "Restarts of crashed servers.")
        self._moves = counter("evacuations", "Servers by their end.", "result")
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
        for result in _FENCE_RESULTS.values():
            self._fences.labels(result)
        for kind in ProofKind:
            self._proofs.labels(kind)
        for outcome in set(Outcome) - {Outcome.QUEUED, Outcome.SENT}:
            self._moves.labels(outcome)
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
        elif entry.kind == "restart":
            self._restarts.inc(bool(move and move.outcome is Outcome.SENT))
        elif entry.changes.get("state") is State.FENCING:
            self._fencing_since[entry.host] = now
        elif result := _FENCE_RESULTS.get(entry.kind):
            self._fences.labels(result).inc()
            if result == "confirmed" and entry.host in self._fencing_since:
                self._fence_time.observe(
                    now - self._fencing_since.pop(entry.host)
                )
        elif move and move.ended:
            self._moves.labels(move.outcome).inc()
            since = self._moving_since.pop(move.server_id, None)
            if since is not None and move.outcome is Outcome.MOVED:
                self._move_time.observe(now - since)
        elif move and move.outcome is Outcome.SENT:
            self._moving_since.setdefault(move.server_id, now)
