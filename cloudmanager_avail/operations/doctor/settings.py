"""Findings about thresholds and timers."""

from collections.abc import Iterator

from cloudmanager_avail.model.settings import Policy
from cloudmanager_avail.operations.doctor.finding import Finding, warning
from cloudmanager_avail.storage.record import STILL_INTERVALS

# Nova's defaults, which its API does not show.
_REPORT_INTERVAL = 10
_SERVICE_DOWN_TIME = 60


def of_timers(
    policy: Policy, interval: float, hosts: int
) -> Iterator[Finding]:
    """`interval` is the longest that any agent writes at."""
    check, tracker = policy.check, policy.tracker
    rounds = check.delay * check.attempts
    to_judge = max(rounds, tracker.mutex * tracker.loop_time)
    least_down_after: float = _REPORT_INTERVAL
    if tracker.early_witnesses == 1:
        least_down_after += tracker.loop_time
    for contradicts, text, remedy in (
        (
            rounds < STILL_INTERVALS * interval,
            f"the check's rounds end after {rounds:g} s, but a record is "
            f"stale only after {STILL_INTERVALS * interval:g} s",
            "Lower [agent] interval, or raise delay or attempts.",
        ),
        (
            not check.blind_grace,
            "blind_grace is 0, so a live host that is down in Nova during a "
            "storage failover is lost",
            "Set it above the time that a failover takes, such as 180.",
        ),
        (
            check.patrol_interval > _SERVICE_DOWN_TIME,
            "patrol_interval is so long that a dead agent may first be "
            "noticed when its host is down",
            f"Set it to {_SERVICE_DOWN_TIME} or less.",
        ),
        (
            tracker.settle_time < to_judge,
            f"settle_time is shorter than the {to_judge:g} s that judging a "
            "host takes, so a hold ends as soon as the count dips",
            "Raise it to several minutes.",
        ),
        (
            0 < tracker.down_after <= least_down_after,
            "down_after is so short that, with Nova's default "
            "report_interval, "
            "healthy hosts are suspected between two reports",
            f"Set it above {least_down_after:g}.",
        ),
        (
            tracker.down_after
            and tracker.early_witnesses > len(check.witnesses),
            f"early_witnesses is {tracker.early_witnesses}, but fewer are "
            "configured, so down_after gains nothing",
            "Add rbd or tcp to witnesses.",
        ),
        (
            tracker.down_after >= _SERVICE_DOWN_TIME,
            "down_after is no shorter than Nova's default service_down_time",
            "Lower it, or set it to 0.",
        ),
        (
            tracker.max_down_hosts > max(hosts / 2, 1) and hosts,
            f"max_down_hosts lets {tracker.max_down_hosts} of {hosts} hosts "
            "be "
            "powered off unasked",
            "Set it to the number of hosts that may really die together.",
        ),
    ):
        if contradicts:
            yield warning("timers", text, remedy)
