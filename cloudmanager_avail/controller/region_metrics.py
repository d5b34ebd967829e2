"""Gauges for segments, maintenance and spare capacity."""

from collections import Counter
from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily

from cloudmanager_avail.common.background import now
from cloudmanager_avail.controller.capacity_watch import CapacityWatch
from cloudmanager_avail.controller.gauges import gauge, gauges
from cloudmanager_avail.db.leader import LeaderJournal
from cloudmanager_avail.db.rows import utc_now
from cloudmanager_avail.model.flags import HostFlags
from cloudmanager_avail.observation.observer import Observer


def of_segments(
    observer: Observer, journal: LeaderJournal
) -> Iterator[GaugeMetricFamily]:
    policy, tracker = observer.policy, observer.tracker
    hosts = Counter(
        (segment.name, "up" if host in tracker.up else "down")
        for host, segment in policy.members.items()
        if host in tracker.hosts
    )
    yield gauges(
        "segment_hosts",
        "Each segment's hosts, by their state in Nova.",
        "segment state",
        {
            (each.name, state): hosts[each.name, state]
            for each in policy.segments
            for state in ("up", "down")
        },
    )
    yield gauges(
        "segment_incidents",
        "The open incidents of each segment's hosts, on the leader.",
        "segment state",
        Counter(
            (each.segment, str(each.state))
            for each in journal.incidents.values()
            if each.segment
        ),
    )
    yield gauges(
        "segment_paused",
        "1 during a pause of the segment or the cloud, on the leader.",
        "segment",
        {
            s.name: bool(journal.flags.paused_by(s.name))
            for s in policy.segments
        },
    )
    text = "Hosts of which Nova has never told the segment."
    yield gauge("segment_unknown_hosts", text, len(policy.unsure))


def of_maintenance(flags: HostFlags) -> Iterator[GaugeMetricFamily]:
    moment = utc_now()
    text = "Hosts in maintenance, on the leader."
    yield gauge("maintenance_hosts", text, len(flags.notes))
    text = "Those that stay in it, since they were not up at its end."
    yield gauge("maintenance_overdue_hosts", text, len(flags.overdue(moment)))
    began = (n.since for n in flags.notes.values() if n.since and not n.until)
    yield gauge(
        "maintenance_age_seconds",
        "The age of the oldest maintenance that has no end.",
        (moment - min(began, default=moment)).total_seconds(),
    )


def of_capacity(watch: CapacityWatch) -> Iterator[GaugeMetricFamily]:
    yield gauges(
        "capacity_hosts",
        "Hosts by the worst outlook of their servers, on the leader.",
        "segment outlook",
        {(name, str(each)): n for (name, each), n in watch.hosts.items()},
    )
    if watch.made_at is not None:
        text = "The time since that forecast."
        yield gauge("capacity_age_seconds", text, now() - watch.made_at)
