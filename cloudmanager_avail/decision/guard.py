"""Whether to act on a verdict unasked."""

import enum
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from cloudmanager_avail.common.text import counted
from cloudmanager_avail.decision import deaths
from cloudmanager_avail.decision.eligibility import ServerSummary
from cloudmanager_avail.decision.protection import is_waiting_reserve
from cloudmanager_avail.decision.tally import Tally
from cloudmanager_avail.decision.tracker import Tracked
from cloudmanager_avail.model.flags import FlagKind, HostFlags
from cloudmanager_avail.model.incident import ENDED, Incident, State
from cloudmanager_avail.model.settings import Policy
from cloudmanager_avail.model.verdict import Kind, Verdict

COUNTS_AFTER_RECOVERY = 3600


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


@dataclass(frozen=True, slots=True)
class Decision:
    action: Action
    cause: str = ""
    text: str = ""
    #: For a hold, every cause of it, with spaces between.
    obstacles: str = ""


@dataclass(frozen=True, slots=True)
class Case:
    """All that is known of one down host."""

    tracked: Tracked
    verdict: Verdict
    summary: ServerSummary | None
    incident: Incident
    #: Why its power could not be cut, as far as that is known beforehand.
    device_fault: str = ""


@dataclass(frozen=True, slots=True)
class StillUp:
    """What is known of hosts that may be down in a moment."""

    #: Those that are checked early.
    early: Sequence[Case] = ()
    #: When the last report was seen of the slowest among all the others.
    oldest_report: float = math.inf


_NOBODY = StillUp()
_NOTHING = Decision(Action.NONE)
_SPARED = {
    kind: Decision(Action.SPARE, kind, text)
    for kind, text in (
        (Kind.ALIVE, "left alone, and kept under watch"),
        (
            Kind.UNKNOWN,
            "left alone, since the check cannot tell: look at it. `incident "
            "approve` would power it off and recover it",
        ),
    )
}


def _plan(case: Case) -> str:
    movable = case.summary.movable if case.summary else 0
    return f"power it off and evacuate {counted(movable, 'server')}"


class Guard:
    def __init__(self) -> None:
        #: By host, as of the last review. Any thread may read it.
        self.decisions: Mapping[str, Decision] = {}
        self._since: dict[tuple[int, State], float] = {}

    def action(self, host: str) -> Action:
        return self.decisions.get(host, _NOTHING).action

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
        for case in filter(self._counts, cases):
            kind = self._kind(case)
            for tally in self._tallies(case):
                tally.add(kind)
        for each in filter(self._still_counts, unlisted):
            for tally in self._tallies_of(each.segment or ""):
                tally.add(Kind.LOST)
        for case in filter(self._counts, still_up.early):
            for tally in self._tallies(case):
                tally.pending += case.verdict.kind in (Kind.LOST, Kind.PENDING)
        self.decisions = {c.incident.host: self._decide(c) for c in cases}

    def _tallies(self, case: Case) -> list[Tally]:
        return self._tallies_of(self._policy.segment(case.incident.host).name)

    def _tallies_of(self, segment: str) -> list[Tally]:
        """Return the limits that bind its hosts, the narrowest first."""
        own = self._segments.get(segment)
        return [own, self._cloud] if own else [self._cloud]

    def _decide(self, case: Case) -> Decision:
        incident, kind = case.incident, self._kind(case)
        if incident.state in ENDED:
            if (
                incident.counted
                and self._waited(incident) >= COUNTS_AFTER_RECOVERY
            ):
                text = "no longer counts toward max_down_hosts"
                return Decision(Action.STOP_COUNTING, text=text)
            return _NOTHING
        if incident.must_go_on and self._policy.may_evacuate(incident.host):
            return Decision(Action.RESUME)
        if incident.must_go_on or incident.state is State.HALTED:
            return _NOTHING
        # An unknown verdict withdraws every approval that came before it.
        approved = incident.approved_by and incident.verdict == Kind.UNKNOWN
        if kind is Kind.LOST:
            return self._decide_lost(case)
        if kind is Kind.UNKNOWN and approved:
            return self._decide_lost(case) if case.summary else _NOTHING
        return _SPARED.get(kind, _NOTHING)

    def _decide_lost(self, case: Case) -> Decision:
        incident, summary = case.incident, case.summary
        assert summary is not None
        if not summary.movable:
            cause = "unmovable" if summary.total else "empty"
            return Decision(Action.SPARE, cause, f"not powered off: {summary}")
        plan = _plan(case)
        approver = incident.approved_by
        holds = {} if approver else self._holds(case)
        tallies = self._tallies(case)
        for tally in () if approver or holds else tallies:
            if tally.undecided:
                return Decision(Action.WAIT, "others", f"waiting: {tally}")
        if holds or not self._policy.may_evacuate(incident.host):
            return self._hold(case, holds)
        why = f"{approver} approved" if approver else tallies[0]
        return Decision(Action.RECOVER, text=f"{why}: {plan}")

    def _hold(self, case: Case, holds: dict[str, str]) -> Decision:
        """Name all that stands in the way, so that no remedy falls short."""
        number, causes = case.incident.id, list(holds)
        told = [f"held: {'; '.join(holds.values())}"] if holds else []
        if not self._policy.may_evacuate(case.incident.host):
            causes.append("observe")
            told.append(
                f"would {_plan(case)}, but allow_evacuate_host is False"
            )
        if case.device_fault and not case.incident.confirmed_off_by:
            causes.append("device")
            told.append(
                f"No power device can confirm an off ({case.device_fault}): "
                "once you know that it is off, `incident confirm-off "
                f"{number}`"
            )
        if holds:
            enough = len(causes) == len(holds)
            told.append(
                f"`incident approve {number}` "
                + ("lifts the hold" if enough else "is needed as well")
            )
        text = ". ".join(told)
        return Decision(Action.HOLD, causes[0], text, " ".join(causes))

    def _holds(self, case: Case) -> dict[str, str]:
        """Return what an approval would override, by cause."""
        if holds := dict(self._causes_to_hold(case)):
            return holds
        settle_time = self._policy.tracker.settle_time
        incident = case.incident
        held = incident.state is State.HELD and incident.cause != "observe"
        if held and self._waited(incident) < settle_time:
            why = f"the cause has gone; waiting {settle_time:g} s to be sure"
            return {"settling": why}
        return {}

    def _causes_to_hold(self, case: Case) -> Iterator[tuple[str, str]]:
        host = case.incident.host
        if actor := self._flags.by(FlagKind.MAINTENANCE, host):
            yield "maintenance", f"{actor} put it in maintenance"
        if host in self._policy.tasks.deny_evacuate:
            yield "denied", "it is in deny_evacuate"
        if self._disabled_by_operator(case):
            yield "disabled", "an operator disabled it in Nova"
        segment = self._policy.segment(host).name
        if actor := self._flags.by(FlagKind.PAUSE):
            yield "paused", f"{actor} paused all recovery"
        elif actor := self._flags.paused_by(segment):
            yield "paused", f"{actor} paused segment {segment}"
        if host in self._policy.unsure:
            yield "segment_unknown", "Nova has not told which segment it is in"
        yield from itertools.islice(self._doubts(case), 1)

    def _doubts(self, case: Case) -> Iterator[tuple[str, str]]:
        """Yield the gravest first."""
        tallies = self._tallies(case)
        for each in tallies:
            if not each.limit:
                text = f"would {_plan(case)}, but max_down_hosts is 0"
                yield "report_only", text + each.where
        for each in tallies:
            if each.lost > each.limit:
                yield "too_many", str(each)
        for each in tallies:
            if each.down > each.limit and not deaths.stopped_with_reports(
                case.tracked, case.verdict, self._policy.tracker
            ):
                text = (
                    f"{each.down} hosts{each.where} are down in Nova, and it "
                    "was not heard up to its last report: perhaps only its "
                    "agent is dead"
                )
                yield "agent_doubt", text
        if self._is_unheard(case):
            text = (
                "no witness heard it up to its last report to Nova, so their "
                "silence may not be its death"
            )
            yield "unheard", text

    def _kind(self, case: Case) -> Kind:
        if case.incident.must_go_on:
            return Kind.LOST
        tracked, verdict, settings = (
            case.tracked,
            case.verdict,
            self._policy.tracker,
        )
        if (
            tracked.polls_down < settings.mutex
            and not deaths.needs_no_more_polls(
                tracked, verdict, settings, self._oldest_report, self._now
            )
        ):
            return Kind.PENDING
        if verdict.kind is not Kind.LOST:
            return verdict.kind
        # Before Nova agrees, several paths must have gone silent at once.
        too_soon = tracked.service.up and (
            deaths.silent_witnesses(tracked, verdict, settings)
            < settings.early_witnesses
        )
        return Kind.PENDING if too_soon or case.summary is None else Kind.LOST

    def _is_unheard(self, case: Case) -> bool:
        check, flagged = (
            self._policy.check,
            self._flags.was_heard(case.incident.host),
        )
        return (
            check.enabled
            and check.hold_unheard
            and not deaths.heard_to_the_end(
                case.tracked, case.verdict, flagged
            )
        )

    def _counts(self, case: Case) -> bool:
        incident, tracked = case.incident, case.tracked
        reserves = self._policy.tasks.reserve_hosts
        empty = case.summary is not None and not case.summary.total
        return not (
            is_waiting_reserve(tracked.service, reserves, self._flags, empty)
            or (empty and tracked.long_down and not incident.fenced)
            or self._flags.by(FlagKind.MAINTENANCE, incident.host)
            or self._disabled_by_operator(case)
            or (incident.state in ENDED and not incident.counted)
        )

    def _still_counts(self, unlisted: Incident) -> bool:
        """Its cell is silent; after an hour, its service was deleted."""
        return (
            (unlisted.fenced or unlisted.verdict == Kind.LOST)
            and unlisted.counted
            and not self._flags.by(FlagKind.MAINTENANCE, unlisted.host)
            and self._waited(unlisted) < COUNTS_AFTER_RECOVERY
        )

    def _disabled_by_operator(self, case: Case) -> bool:
        service = case.tracked.service
        return service.disabled_by_hand and not case.incident.disabled

    def _waited(self, incident: Incident) -> float:
        key = incident.id, incident.state
        self._since[key] = self._since_before.get(key, self._now)
        return self._now - self._since[key]
