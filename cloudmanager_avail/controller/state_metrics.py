"""The controller's state as gauges."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Iterator

from prometheus_client import CollectorRegistry
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from cloudmanager_avail.check.base import Kind, Readiness, Reason
from cloudmanager_avail.common.background import now
from cloudmanager_avail.common.log import Fault
from cloudmanager_avail.controller import region_metrics
from cloudmanager_avail.controller.capacity_watch import CapacityWatch
from cloudmanager_avail.controller.controller import Controller
from cloudmanager_avail.controller.event_metrics import EventMetrics
from cloudmanager_avail.controller.gauges import gauge, gauges
from cloudmanager_avail.controller.notifications import Sender
from cloudmanager_avail.controller.protection_watch import (
    NAMED_AT_MOST,
    ProtectionWatch,
)
from cloudmanager_avail.decision.protection import standstill
from cloudmanager_avail.model.incident import State

LOG = logging.getLogger(__name__)


class StateMetrics(Collector):
    """Looks on the controller's loop; a scrape reads what it last saw."""

    def __init__(
        self,
        controller: Controller,
        capacity: CapacityWatch,
        protection: ProtectionWatch,
        sender: Sender | None = None,
    ) -> None:
        self.registry = CollectorRegistry()
        self._observer, self._journal = controller.observer, controller.journal
        self._passes = controller.passes
        self._capacity, self._protection = capacity, protection
        self._sender = sender
        self._started = time.monotonic()
        self._seen: list[GaugeMetricFamily] = []
        self.registry.register(self)
        controller.journal.listeners.append(EventMetrics(self.registry).note)

    def loop_age(self) -> float:
        passes = list(self._passes.values())
        return time.monotonic() - min(passes, default=self._started)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield from self._seen
        text = "Time since the controller's loop last ended a pass."
        yield gauge("loop_age_seconds", text, self.loop_age())
        yield gauge(
            "notification_delay_seconds",
            "The age of the oldest notification that is not sent yet, on the "
            "leader.",
            self._sender.delay() if self._sender else 0,
        )

    async def run(self) -> None:
        fault, observer = Fault(LOG, "Monitoring"), self._observer
        while True:
            with fault.catching():
                readiness = observer.checker.driver.readiness(now())
                self._protection.look(readiness)
                self._seen = [
                    *self._of_cloud(),
                    *region_metrics.of_segments(observer, self._journal),
                    *region_metrics.of_maintenance(self._journal.flags),
                    *region_metrics.of_capacity(self._capacity),
                    *_of_storages(readiness),
                    *_of_witnesses(readiness),
                ]
            await asyncio.sleep(min(observer.policy.tracker.loop_time, 5))

    def _of_cloud(self) -> Iterator[GaugeMetricFamily]:
        observer, journal = self._observer, self._journal
        # With its VMs gone, a recovered host leaves rbd nothing to ask.
        kinds = Counter(
            Kind.LOST
            if verdict.reason == Reason.WITNESS_BLIND
            and tracked.service.forced_down
            else verdict.kind
            for host, tracked in observer.tracker.down.items()
            if (verdict := observer.verdicts.get(host))
        )
        yield gauges(
            "hosts",
            "Hosts that are up in Nova, and the down ones by verdict.",
            "state",
            {"up": len(observer.tracker.up), **{k: kinds[k] for k in Kind}},
        )
        yield gauge(
            "unprotected_hosts",
            "Hosts that are up, but cannot be heard or fenced.",
            len(self._protection.unprotected),
        )
        yield gauges(
            "host_unprotected",
            f"The names of up to {NAMED_AT_MOST} unprotected hosts.",
            "host",
            dict.fromkeys(self._protection.named, 1),
        )
        states = Counter(each.state for each in journal.incidents.values())
        yield gauges(
            "incidents",
            "Open incidents, on the leader.",
            "state",
            {s: states[s] for s in State if s is not State.CLOSED},
        )
        crashes = Counter(each.state for each in journal.crashes.values())
        yield gauges(
            "crashed_servers",
            "Open incidents of single servers, on the leader.",
            "state",
            {
                "restarted": crashes.total() - crashes[State.INCOMPLETE],
                "given_up": crashes[State.INCOMPLETE],
            },
        )
        yield gauge(
            "blocklisted_hosts",
            "Open incidents whose host is on Ceph's blocklist, on the leader.",
            sum(bool(each.blocklisted) for each in journal.incidents.values()),
        )
        yield gauge(
            "distrusted_devices",
            "Power devices that read off while their host was up, on the "
            "leader.",
            sum(
                len(self._protection.devices_of(host) & devices)
                for host in observer.tracker.hosts
                if (devices := journal.flags.distrusted(host))
            ),
        )
        yield gauge(
            "journal_up", "0 while the journal cannot be used.", journal.works
        )
        yield gauge("leader", "1 if this controller leads.", journal.leading)
        yield gauge(
            "nova_up", "1 if the last poll worked.", observer.sees_nova
        )
        yield gauge(
            "recovery_enabled",
            "0 in observe mode and, on the leader, during a pause.",
            not standstill(observer.policy, journal.flags),
        )


def _of_storages(readiness: Readiness) -> Iterator[GaugeMetricFamily]:
    for name, field, text in (
        ("up", "mounted", "1 if the storage's marker can be read."),
        ("silent_hosts", "silent_hosts", "Up hosts that do not write to it."),
        (
            "record_age_seconds",
            "oldest_record_age",
            "The longest time since an up host's record was seen to change.",
        ),
        ("read_seconds", "slowest_read", "The slowest of the latest reads."),
    ):
        values = {
            each.name: getattr(each, field) for each in readiness.storages
        }
        yield gauges(f"storage_{name}", text, "storage", values)


def _of_witnesses(readiness: Readiness) -> Iterator[GaugeMetricFamily]:
    for name, field, text in (
        ("up", "works", "0 while the witness fails, or hears no host."),
        ("heard_hosts", "heard_hosts", "Up hosts that it hears."),
        ("silent_hosts", "silent_hosts", "Up hosts that it fails to hear."),
    ):
        values = {
            each.name: getattr(each, field) for each in readiness.witnesses
        }
        yield gauges(f"witness_{name}", text, "witness", values)
