"""One down host by itself: what speaks against its cut, and how to say so."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from cloudmanager_avail.common.text import counted, one_line
from cloudmanager_avail.decision.eligibility import ServerSummary
from cloudmanager_avail.decision.permit import Refusal
from cloudmanager_avail.decision.tracker import Tracked
from cloudmanager_avail.model.cloud import Service
from cloudmanager_avail.model.incident import DOUBTS, Incident, Origin, State
from cloudmanager_avail.model.settings import (
    MAX_INTERVAL,
    CheckSettings,
    Policy,
)
from cloudmanager_avail.model.verdict import Reason, Verdict

JUST_STARTED = "this controller has only just started"
_LATEST_WRITE = timedelta(seconds=MAX_INTERVAL)


@dataclass(slots=True)
class Case:
    """All that is known of one down host."""

    tracked: Tracked
    verdict: Verdict
    summary: ServerSummary | None
    incident: Incident
    #: Why its power could not be cut, as far as that is known beforehand.
    device_fault: str = ""
    #: Whether its device reads off. None until it has been asked.
    reads_off: bool | None = None

    @property
    def is_off(self) -> bool:
        said = self.reads_off or self.incident.confirmed_off_by
        return bool(said) and not (self.verdict.running or self.is_impaired)

    @property
    def is_impaired(self) -> bool:
        return self.tracked.taken is Origin.IMPAIRED

    @property
    def is_disabled_by_others(self) -> bool:
        service = self.tracked.service
        return service.disabled_by_hand and not self.incident.disabled

    @property
    def has_rival(self) -> bool:
        return self.incident.has_rival(self.tracked.service)

    @property
    def outlived_reports(self) -> bool:
        """Whether a witness heard it after Nova had shown it down."""
        since, witnesses = self.tracked.down_since, self.verdict.witnesses
        return since is not None and any(w.heard_at > since for w in witnesses)

    @property
    def plan(self) -> str:
        movable = self.summary.movable if self.summary else 0
        return f"power it off and evacuate {counted(movable, 'server')}"

    def exclusions(self, policy: Policy) -> Iterator[Refusal]:
        host = self.incident.host
        if host in policy.tasks.deny_evacuate:
            yield "denied", "it is in deny_evacuate"
        if self.has_rival:
            yield "rival", rival_text(self.tracked.service)
        elif self.is_disabled_by_others:
            yield "disabled", "an operator disabled it in Nova"
        if host in policy.unsure:
            yield "segment_unknown", "Nova has not told which segment it is in"

    def unheard(self, check: CheckSettings, flagged: bool, now: float) -> str:
        """`flagged`: whether to take it as heard, with no look of our own."""
        if self.tracked.taken is Origin.OFF:
            return "its device no longer reads off, and Nova shows it up"
        if self.is_impaired:
            never = "this controller has never heard its VMs on their disks"
            return "" if self.verdict.testified else never
        if not (check.enabled and check.hold_unheard):
            return ""
        if self.verdict.is_blind:
            return "no witness can testify now, so its silence says nothing"
        if not self._was_heard_to_the_end(flagged):
            return (
                "no witness heard it up to its last report to Nova, so their "
                "silence may not be its death"
            )
        verdict = self.verdict
        second_hand = verdict.witnesses and verdict.heard_until is None
        begun = self.incident.state in (State.FENCING, State.WAITING)
        watched_for = now - self.tracked.reported_at
        if second_hand and not begun and watched_for < check.blind_grace:
            return (
                f"{JUST_STARTED}, and waits {check.blind_grace:g} s in case "
                "the host is reconnecting after an outage"
            )
        return ""

    def _was_heard_to_the_end(self, flagged: bool) -> bool:
        tracked, verdict = self.tracked, self.verdict
        if verdict.reason == Reason.BELOW_RATE:
            return True
        if verdict.heard_until is not None and tracked.reports:
            flagged = verdict.heard_until >= tracked.reported_after
            if tracked.saw_last_report:
                return flagged
        return flagged and not any(
            _is_long_before(each.written, tracked.last_report)
            for each in verdict.witnesses
        )

    def explain(self, refusals: Mapping[str, str]) -> tuple[list[str], str]:
        """Name all that stands in the way, so that no remedy falls short."""
        number, causes = self.incident.id, list(refusals)
        holds = {c: why for c, why in refusals.items() if c != "observe"}
        told = [f"held: {'; '.join(holds.values())}"] if holds else []
        if observe := refusals.get("observe"):
            told.append(f"would {self.plan}, but {observe}")
        if self.device_fault and not self.incident.confirmed_off_by:
            causes.append("device")
            told.append(
                f"No power device can confirm an off ({self.device_fault}): "
                "once you know that it is off, `incident confirm-off "
                f"{number}`"
            )
        # The word that it is off also ends every doubt.
        word_will_do = "device" in causes and holds.keys() <= {*DOUBTS}
        if holds and not (word_will_do and not self.verdict.running):
            enough = len(causes) == len(holds)
            told.append(
                f"`incident approve {number}` "
                + ("lifts the hold" if enough else "is needed as well")
            )
        return causes, ". ".join(told)


def rival_text(service: Service) -> str:
    return (
        f"Nova has it disabled for `{one_line(service.disabled_reason, 80)}`, "
        "which is not this incident: another controller may be recovering "
        "it. Give all controllers one [database]"
    )


def _is_long_before(written: str, last_report: str) -> bool:
    """Its agent may have died while no controller saw Nova.

    This compares two clocks, so it only ever adds a doubt.
    """
    try:
        reported = datetime.fromisoformat(last_report).replace(tzinfo=UTC)
        return reported - datetime.fromisoformat(written) > _LATEST_WRITE
    except (TypeError, ValueError):
        return False


def stranded(verdict: Verdict, summary: ServerSummary | None) -> str:
    """Say why a VM that is seen to run would not run again after a cut."""
    if not verdict.has_vms_to_lose:
        return ""
    if summary is None or summary.stranded is None:
        return "some of its VMs run, and it is not known where they could go"
    return summary.stranded
