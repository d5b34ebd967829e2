"""How a host's silence lines up with the end of its reports to Nova."""

from cloudmanager_avail.decision.tracker import Tracked
from cloudmanager_avail.model.settings import TrackerSettings
from cloudmanager_avail.model.verdict import Reason, Saw, Verdict

_SILENCES = (Reason.STALE, Reason.SILENT)
# An operator who asks for more polls than this wants the time that they take.
_USUAL_MUTEX = 3


def stopped_with_reports(
    tracked: Tracked, verdict: Verdict, settings: TrackerSettings
) -> bool:
    heard = verdict.heard_until
    return heard is not None and tracked.stopped_reporting_by(
        heard, settings.loop_time
    )


def silent_witnesses(
    tracked: Tracked, verdict: Verdict, settings: TrackerSettings
) -> int:
    """Count those that lost it as its reports stopped, and hear others."""
    if verdict.reason not in _SILENCES or not verdict.testified:
        return 0
    if not verdict.witnesses:
        return int(stopped_with_reports(tracked, verdict, settings))
    # Two probes are two paths of one witness.
    kinds = {
        each.witness.partition(":")[0]
        for each in verdict.witnesses
        if each.saw is Saw.SILENT
        and tracked.stopped_reporting_by(each.heard_until, settings.loop_time)
    }
    return len(kinds)


def needs_no_more_polls(
    tracked: Tracked,
    verdict: Verdict,
    settings: TrackerSettings,
    oldest_report: float,
    now: float,
) -> bool:
    """Whether an early check leaves nothing for `mutex` polls to show.

    Others whose reports stopped at about the same time must be counted with
    it, and Nova shows them down one by one. `oldest_report` tells of those
    that no witness has lost.
    """
    alone = oldest_report > (tracked.reported_at + now) / 2
    return (
        tracked.early_since is not None
        and not tracked.unwatched
        and settings.mutex <= _USUAL_MUTEX
        and (alone or tracked.service.up)
        and silent_witnesses(tracked, verdict, settings) > 0
    )


def heard_to_the_end(
    tracked: Tracked, verdict: Verdict, flagged: bool
) -> bool:
    """`flagged` is what the journal says, perhaps from a predecessor."""
    if verdict.heard_until is not None and tracked.reports:
        return verdict.heard_until >= tracked.reported_after
    return flagged
