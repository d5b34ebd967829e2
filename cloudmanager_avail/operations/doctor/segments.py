"""Findings about segments, and about maintenance that has run over."""

from collections.abc import Iterator

from cloudmanager_avail.model.flags import FlagKind
from cloudmanager_avail.operations.doctor.facts import Facts
from cloudmanager_avail.operations.doctor.finding import (
    Finding,
    error,
    warning,
)


def of_cloud(facts: Facts) -> Iterator[Finding]:
    policy, cap = facts.policy, facts.policy.tracker.max_down_hosts
    if policy.unsure:
        text = "Nova does not tell which segment it is in"
        remedy = "Until it does, a controller that never knew holds the host."
        yield error("segment_unknown", text, remedy, *policy.unsure)
    for each in policy.segments:
        hosts = [h for h, own in policy.members.items() if own is each]
        if facts.services and not (hosts or policy.unsure):
            text = f"segment {each.name} has no host"
            remedy = "Correct it, or see whether an earlier one takes them."
            yield warning("segment_empty", text, remedy)
        if cap and (each.max_down_hosts or 0) > cap:
            yield warning(
                "segment_capped",
                f"segment {each.name} allows {each.max_down_hosts} lost "
                f"hosts, but the cloud only {cap}",
                "Raise the cloud's max_down_hosts.",
            )
        actor = facts.flags.by(FlagKind.SEGMENT_PAUSE, each.name)
        if actor and hosts:
            text = f"no recovery starts: {actor} paused segment {each.name}"
            remedy = f"Run `cloudmanager-avail resume --segment {each.name}`."
            yield error("standstill", text, remedy, *hosts)
    if hosts := facts.flags.overdue(facts.now):
        text = "its maintenance should have ended, but it is not up"
        remedy = "Bring it up, or run `maintenance set` with a later end."
        yield warning("maintenance_overdue", text, remedy, *hosts)
