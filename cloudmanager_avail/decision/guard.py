"""Weighing all the down hosts together, and what follows for each."""

import dataclasses
import enum
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from cloudmanager_avail.common.text import counted
from cloudmanager_avail.decision.case import JUST_STARTED, Case, stranded
from cloudmanager_avail.decision.permit import (
    Findings,
    Need,
    Orders,
    Refusal,
    refusals,
)
from cloudmanager_avail.decision.protection import is_waiting_reserve
from cloudmanager_avail.decision.tracker import witnesses_needed
from cloudmanager_avail.model.flags import FlagKind, HostFlags
from cloudmanager_avail.model.incident import DOUBTS, ENDED, Incident, State
from cloudmanager_avail.model.proof import WRONG_MACHINE
from cloudmanager_avail.model.settings import Policy
from cloudmanager_avail.model.verdict import Kind

COUNTS_AFTER_RECOVERY = 3600
# oslo.messaging tries every 30 s at the least, and then a report is due.
_RECONNECTS_WITHIN = 45
#: After a hold for these alone, a dead host does not wait for settle_time.
_PASSING = {*DOUBTS, "observe", "device", "impaired"}
_CHECK_OFF = (
    "[extra_availability_check] enabled is not given, so nothing but Nova "
    "says that it is lost"
)
_STOOD_STILL = (
    "this controller has stood still, and waits in case the host is "
    "reconnecting after an outage that it did not see"
)


class Action(enum.Enum):
    #: Leave the incident as it is.
    NONE = enum.auto()
    SPARE = enum.auto()
    HOLD = enum.auto()
    #: Lost, but others are still undecided.
    WAIT = enum.auto()
    RECOVER = enum.auto()
    #: Carry on with a host that is already fenced.
    RESUME = enum.auto()
    STOP_COUNTING = enum.auto()


_NO_FINDINGS = Findings()


@dataclass(frozen=True, slots=True)
class Decision:
    action: Action
    cause: str = ""
    text: str = ""
    #: For a hold, every cause of it, with spaces between.
    obstacles: str = ""
    #: What the permit is given, for a host that may have to be cut.
    findings: Findings = _NO_FINDINGS
    #: When a hold lifts that only waits for time to pass.
    due: float | None = None


@dataclass(frozen=True, slots=True)
class StillUp:
    """What is known of hosts that may be down in a moment."""

    suspect: Sequence[Case] = ()
    #: When the last report was seen of the slowest among all the others.
    oldest_report: float = math.inf
    #: Whether Nova shows any host up.
    any: bool = True


_NOBODY = StillUp()
_NOTHING = Decision(Action.NONE)
_SPARED = {
    kind: Decision(Action.SPARE, kind, text)
    for kind, text in (
        (
            Kind.ALIVE,
            "left alone, and kept under watch. Its nova-compute does not "
            "report, so nobody can manage its servers: start that service, or "
            "mend its way to the message bus",
        ),
        (
            Kind.UNKNOWN,
            "left alone, since the check cannot tell: look at it. `incident "
            "approve` would power it off and recover it",
        ),
    )
}


@dataclass(slots=True)
class Tally:
    limit: int
    #: Empty for the whole cloud.
    segment: str = ""
    lost: int = 0
    pending: int = 0
    #: Down in Nova, the alive ones included.
    down: int = 0

    def add(self, kind: Kind) -> None:
        self.down += 1
        self.lost += kind is Kind.LOST
        self.pending += kind is Kind.PENDING

    @property
    def undecided(self) -> bool:
        return self.lost + self.pending > self.limit

    @property
    def where(self) -> str:
        return f" in segment {self.segment}" if self.segment else ""

    def __str__(self) -> str:
        return (
            f"{counted(self.lost, 'host')} lost"
            + (f" and {self.pending} undecided" if self.pending else "")
            + f"{self.where}, max_down_hosts is {self.limit}"
        )


class Guard:
    def __init__(self) -> None:
        #: By host, as of the last review. Any thread may read it.
        self.decisions: Mapping[str, Decision] = {}
        #: How many hosts it counted as lost, by segment and "" for the cloud.
        self.lost: Mapping[str, int] = {}
        self._bus_out_at = -math.inf
        self._since: dict[tuple[int, str], float] = {}
        #: By its text, the end of each timed hold of the host being decided.
        self._ends: dict[str, float] = {}

    def action(self, host: str) -> Action:
        return self.decisions.get(host, _NOTHING).action

    def findings(self, host: str) -> Findings:
        return self.decisions.get(host, _NOTHING).findings

    def review(
        self,
        cases: Sequence[Case],
        unlisted: Sequence[Incident],
        policy: Policy,
        flags: HostFlags,
        now: float,
        still_up: StillUp = _NOBODY,
    ) -> None:
        """`unlisted` are the open incidents of hosts that Nova leaves out."""
        self._policy, self._flags, self._now = policy, flags, now
        self._oldest_report = still_up.oldest_report
        # A timer that this review does not ask for starts again.
        self._since_before, self._since = self._since, {}
        self._cloud = Tally(policy.tracker.max_down_hosts)
        self._segments = {
            each.name: Tally(each.max_down_hosts, each.name)
            for each in policy.segments
            if each.max_down_hosts is not None
        }
        self._kinds = {case.incident.host: self._kind(case) for case in cases}
        alive = (case.verdict.kind is Kind.ALIVE for case in cases)
        if not still_up.any and any(alive):
            self._bus_out_at = now
        for case in filter(self._counts, cases):
            kind = self._counted_as(case)
            for tally in self._tallies(case):
                tally.add(kind)
        for each in filter(self._still_counts, unlisted):
            for tally in self._tallies_of(each.segment or ""):
                tally.add(Kind.LOST)
        for case in filter(self._counts, still_up.suspect):
            for tally in self._tallies(case):
                tally.pending += case.verdict.kind in (Kind.LOST, Kind.PENDING)
        tallies = self._cloud, *self._segments.values()
        self.lost = {each.segment: each.lost for each in tallies}
        self.decisions = {c.incident.host: self._decide(c) for c in cases}

    def _tallies(self, case: Case) -> list[Tally]:
        return self._tallies_of(self._policy.segment(case.incident.host).name)

    def _tallies_of(self, segment: str) -> list[Tally]:
        """Return the limits that bind its hosts, the narrowest first."""
        own = self._segments.get(segment)
        return [own, self._cloud] if own else [self._cloud]

    def _decide(self, case: Case) -> Decision:
        incident = case.incident
        if incident.state in ENDED:
            if (
                incident.counted
                and self._waited(incident) >= COUNTS_AFTER_RECOVERY
            ):
                text = "no longer counts toward max_down_hosts"
                return Decision(Action.STOP_COUNTING, text=text)
            return _NOTHING
        if incident.must_go_on and self._policy.may_evacuate(incident.host):
            # A blocklisting that is only intended permits no other cut.
            found = _NO_FINDINGS if incident.fenced else self._findings(case)
            return Decision(Action.RESUME, findings=found)
        if incident.must_go_on or incident.state is State.HALTED:
            return _NOTHING
        kind = self._kinds[incident.host]
        if kind is Kind.LOST or self._is_blind(case) or incident.approved_by:
            return self._decide_by_permit(case)
        return _SPARED.get(kind, _NOTHING)

    def _decide_by_permit(self, case: Case) -> Decision:
        incident, summary = case.incident, case.summary
        orders = Orders.of(incident, self._policy, self._flags)
        self._ends.clear()
        found = self._findings(case)
        holds = refusals(Need.RECOVERY, orders, found)
        if "not_lost" in holds:
            spared = _SPARED.get(found.verdict, _NOTHING)
            return dataclasses.replace(spared, findings=found)
        if "needless" in holds:
            cause = "unmovable" if summary and summary.total else "empty"
            text = f"not powered off: {summary}"
            return Decision(Action.SPARE, cause, text, "", found)
        if holds.keys() - {"observe"} == {"others"}:
            return Decision(Action.WAIT, "others", holds["others"], "", found)
        holds.pop("others", None)
        if holds and case.reads_off is None and holds == dict(found.doubts):
            # Its device is about to be read, and may show it off.
            return Decision(Action.NONE, findings=found)
        if holds:
            causes, text = case.explain(holds)
            ends = [self._ends.get(holds.get(each, "")) for each in causes]
            due = max(filter(None, ends)) if all(ends) else None
            return Decision(
                Action.HOLD, causes[0], text, " ".join(causes), found, due
            )
        approver = incident.approved_by
        why = f"{approver} approved" if approver else self._tallies(case)[0]
        if incident.is_ordered:
            why = f"{approver} ordered it"
        elif found.doubts and not approver:
            why = f"{why}, and it is off already"
        return Decision(Action.RECOVER, "", f"{why}: {case.plan}", "", found)

    def _findings(self, case: Case) -> Findings:
        verdict, incident = case.verdict, case.incident
        kind = self._kinds[incident.host]
        # An unknown verdict withdraws every approval that came before it.
        unknown = verdict.kind is Kind.UNKNOWN
        if not case.summary or (unknown and incident.verdict != Kind.UNKNOWN):
            kind = Kind.PENDING
        check = self._policy.check
        unheard = case.unheard(check, self._is_taken_as_heard(case), self._now)
        if unheard.startswith(JUST_STARTED):
            self._ends[unheard] = case.tracked.reported_at + check.blind_grace
        elif not unheard and self._now < case.tracked.reconnects_by:
            unheard = _STOOD_STILL
            self._ends[unheard] = case.tracked.reconnects_by
        return Findings(
            kind,
            movable=bool(case.summary and case.summary.movable),
            off=case.is_off,
            barred=tuple(self._bars(case)),
            check_off=_CHECK_OFF if check.enabled is None else "",
            unheard=unheard,
            would_strand=self._would_strand(case),
        )

    def _bars(self, case: Case) -> Iterator[Refusal]:
        incident = case.incident
        bars = [*self._of_impaired(case), *case.exclusions(self._policy)]
        if not self._is_only_reported(case):
            bars += itertools.islice(self._over(case), 1)
        yield from bars
        orders = Orders.of(incident, self._policy, self._flags)
        if bars or orders.maintenance or orders.paused:
            return
        past = set(incident.obstacles.split() or [incident.cause]) - _PASSING
        if past and (why := self._settling(incident, "settling")):
            yield "settling", why
        elif undecided := [t for t in self._tallies(case) if t.undecided]:
            yield "others", f"waiting: {undecided[0]}"

    def _of_impaired(self, case: Case) -> Iterator[Refusal]:
        if not (case.is_impaired and case.verdict.kind is Kind.LOST):
            return
        after, ill = self._policy.tasks.impaired_after, case.verdict.detail
        if not self._policy.recovers_impaired(case.incident.host):
            yield "impaired", f"{ill}, and recover_impaired is not set"
        else:
            text = f"{ill}; waiting {after:g} s, in case that passes"
            if self._timed(case.incident, "impaired", after, text):
                yield "impaired", text

    def _is_only_reported(self, case: Case) -> bool:
        """Such a host must not keep a dead one from its recovery."""
        incident = case.incident
        wanted = self._policy.recovers_impaired(incident.host)
        begun = incident.approved_by or incident.must_go_on
        return case.is_impaired and not (wanted or begun)

    def _settling(self, incident: Incident, timer: str) -> str:
        settle_time = self._policy.tracker.settle_time
        text = f"the cause has gone; waiting {settle_time:g} s to be sure"
        held = incident.state is State.HELD
        return self._timed(incident, timer, settle_time, text) if held else ""

    def _timed(
        self, incident: Incident, timer: str, seconds: float, text: str
    ) -> str:
        """Return the text of a hold, until the timer has run that long."""
        if self._waited(incident, timer) >= seconds:
            return ""
        self._ends[text] = self._since[incident.id, timer] + seconds
        return text

    def _over(self, case: Case) -> Iterator[Refusal]:
        """Yield the limits that are passed, the gravest first."""
        tallies = self._tallies(case)
        for each in tallies:
            if not each.limit:
                text = f"would {case.plan}, but max_down_hosts is 0"
                yield "report_only", text + each.where
        # While all are blind the count says nothing, and would only settle.
        if not self._is_blind(case) or case.is_off:
            for each in tallies:
                if each.lost > each.limit:
                    yield "too_many", str(each)

    def _is_taken_as_heard(self, case: Case) -> bool:
        # A driver that tells no more is doubted only in a wide outage.
        return self._flags.was_heard(case.incident.host) or (
            not case.verdict.witnesses
            and all(each.down <= each.limit for each in self._tallies(case))
        )

    def _would_strand(self, case: Case) -> str:
        verdict, incident = case.verdict, case.incident
        if why := stranded(verdict, case.summary):
            return why
        bus_is_out = self._now - self._bus_out_at < _RECONNECTS_WITHIN
        if bus_is_out and verdict.running != 0:
            return (
                "Nova shows even the live hosts down, so its servers have "
                "nowhere to go"
            )
        # Hosts return from an outage one by one, and this may be the next.
        was_held = "would_strand" in incident.obstacles.split()
        if verdict.running and was_held and not case.is_impaired:
            return self._settling(incident, "would_strand")
        return ""

    def _is_blind(self, case: Case) -> bool:
        return case.verdict.is_blind and self._policy.check.hold_unheard

    def _counted_as(self, case: Case) -> Kind:
        incident = case.incident
        # It has lost its proof, but its servers have left all the same.
        in_doubt = incident.forced_down and incident.cause == WRONG_MACHINE
        if incident.must_go_on or in_doubt:
            return Kind.LOST
        kind = self._kinds[case.incident.host]
        if kind is Kind.LOST and self._is_blind(case):
            down_for = self._now - (case.tracked.down_since or 0)
            in_grace = down_for < self._policy.check.blind_grace
            return Kind.PENDING if in_grace and not case.is_off else kind
        return kind

    def _kind(self, case: Case) -> Kind:
        tracked, verdict, policy = case.tracked, case.verdict, self._policy
        if not tracked.is_confirmed(
            verdict, policy, self._oldest_report, self._now
        ):
            return Kind.PENDING
        # A blind silence counts as a loss, which the permit then doubts.
        as_lost = self._is_blind(case) and (
            case.is_off or not case.outlived_reports
        )
        if verdict.kind is not Kind.LOST and not as_lost:
            return verdict.kind
        # Before Nova agrees, several paths must have gone silent at once.
        too_soon = (tracked.service.up and not tracked.taken) and (
            tracked.silent_witnesses(verdict, policy.tracker.loop_time)
            < witnesses_needed(policy)
        )
        summary = case.summary
        unlisted = not summary or (
            verdict.has_vms_to_lose and summary.stranded is None
        )
        return Kind.PENDING if too_soon or unlisted else Kind.LOST

    def _counts(self, case: Case) -> bool:
        incident, tracked = case.incident, case.tracked
        reserves = self._policy.tasks.reserve_hosts
        empty = case.summary is not None and not case.summary.total
        return not (
            is_waiting_reserve(tracked.service, reserves, self._flags, empty)
            or (empty and tracked.long_down and not incident.fenced)
            or self._flags.by(FlagKind.MAINTENANCE, incident.host)
            or (case.is_disabled_by_others and not self._is_rivals(case))
            or (incident.state in ENDED and not incident.counted)
            or self._is_only_reported(case)
        )

    def _is_rivals(self, case: Case) -> bool:
        """Another controller's host counts for as long as one of ours."""
        return (
            case.has_rival
            and self._waited(case.incident, "rival") < COUNTS_AFTER_RECOVERY
        )

    def _still_counts(self, unlisted: Incident) -> bool:
        """Its cell is silent; after an hour, its service was deleted."""
        return (
            (unlisted.fenced or unlisted.verdict == Kind.LOST)
            and unlisted.counted
            and not self._flags.by(FlagKind.MAINTENANCE, unlisted.host)
            and self._waited(unlisted) < COUNTS_AFTER_RECOVERY
        )

    def _waited(self, incident: Incident, timer: str = "") -> float:
        key = incident.id, timer or incident.state
        self._since[key] = self._since_before.get(key, self._now)
        return self._now - self._since[key]
