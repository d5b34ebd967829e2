"""Questions and orders that go straight to the journal and to Nova.

The command line prints these records, and the API serves them.
"""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime

from cloudmanager_avail import operations
from cloudmanager_avail.errors import Error
from cloudmanager_avail.model import records
from cloudmanager_avail.model.records import Record, with_timestamps
from cloudmanager_avail.operations.doctor import finding
from cloudmanager_avail.operations.restore_notes import notes
from cloudmanager_avail.operations.site import Site

#: Told how many checks have ended, and how many have begun.
Progress = Callable[[int, int], None]


def quiet(ended: int, begun: int) -> None:
    pass


class LocalClient:
    def __init__(self, site: Site) -> None:
        self._site = site

    def status(self) -> Record:
        return operations.status.status(self._site)

    def doctor(self, progress: Progress = quiet) -> list[Record]:
        found = operations.readiness.doctor(self._site, progress)
        return finding.as_records(found)

    def hosts(
        self,
        segment: str | None = None,
        limit: int | None = None,
        marker: str | None = None,
        progress: Progress = quiet,
    ) -> list[Record]:
        return operations.readiness.list_hosts(
            self._site, progress, segment, marker or "", limit
        )

    def host(self, name: str, progress: Progress = quiet) -> Record:
        return operations.readiness.show_host(self._site, name, progress)

    def check(self, name: str) -> Record:
        host, verdict = operations.hosts.check(self._site, name)
        return {
            "host": host,
            "verdict": str(verdict.kind),
            "reason": str(verdict.reason),
            "detail": verdict.detail,
            "running": verdict.running,
            "expected": verdict.expected,
            "storage": verdict.storage,
            "attempts": verdict.attempts,
            "evidence": list(map(dataclasses.asdict, verdict.evidence)),
            "witnesses": [each.as_record() for each in verdict.witnesses],
        }

    def incidents(
        self,
        closed: bool = False,
        host: str | None = None,
        segment: str | None = None,
        state: str | None = None,
        limit: int | None = None,
        marker: int | None = None,
    ) -> list[Record]:
        found = operations.incidents.find(
            self._site, closed, host, segment, state, limit, marker
        )
        return list(map(records.of_incident, found))

    def incident(self, name: str) -> Record:
        history = operations.incidents.history(self._site, name)
        return records.of_history(*history)

    def outages(
        self,
        incidents: Sequence[str] = (),
        since: datetime | None = None,
        until: datetime | None = None,
        project: str | None = None,
        limit: int | None = None,
        after: tuple[int, str] | None = None,
        asks_nova: bool = True,
    ) -> tuple[list[Record], list[int]]:
        """Also return the incidents whose servers are not known."""
        report = operations.reports.Report(
            self._site, incidents, since, until, project, asks_nova, after
        )
        rows = list(map(with_timestamps, itertools.islice(report, limit)))
        return rows, report.left_out

    def segments(self) -> list[Record]:
        return operations.region.describe(self._site)

    def segment(self, name: str) -> Record:
        return operations.region.describe(self._site, name or " ")[0]

    def capacity(self) -> list[Record]:
        return operations.capacity.of_each(self._site)

    def loss(
        self, hosts: Sequence[str], segments: Sequence[str]
    ) -> list[Record]:
        return operations.capacity.of_loss(self._site, hosts, segments)

    def reserves(self) -> list[Record]:
        return operations.reserves.find(self._site)

    def maintenance(self) -> list[Record]:
        found = operations.maintenance.find(self._site)
        return list(map(with_timestamps, found))

    def order(self, order: str, incidents: Sequence[str]) -> list[Record]:
        """`order` is approve, confirm-off, retry or close."""
        give = getattr(operations.incidents, order.replace("-", "_"))
        return [
            records.of_incident(incident) | {"changed": changed}
            for incident, changed in give(self._site, incidents)
        ]

    def pause(
        self, wanted: bool, segments: Sequence[str] = ()
    ) -> list[Record]:
        """With no segment, it is for the whole cloud."""
        if segments:
            done = operations.region.pause(self._site, segments, wanted)
        else:
            done = [("", operations.incidents.pause(self._site, wanted))]
        return _changes("segment", done)

    def set_maintenance(
        self,
        hosts: Sequence[str],
        reason: str | None = None,
        until: datetime | None = None,
    ) -> list[Record]:
        done = operations.maintenance.begin(self._site, hosts, reason, until)
        return _changes("host", done)

    def unset_maintenance(self, hosts: Sequence[str]) -> list[Record]:
        return _changes("host", operations.maintenance.end(self._site, hosts))

    def add_reserves(self, hosts: Sequence[str]) -> list[Record]:
        return _changes("host", operations.reserves.add(self._site, hosts))

    def remove_reserves(self, hosts: Sequence[str]) -> list[Record]:
        return _changes("host", operations.reserves.remove(self._site, hosts))

    def power(
        self, hosts: Sequence[str], action: str, requests_cleared: bool
    ) -> list[Record]:
        on = {"on": True, "off": False}.get(action)
        return self._for_each(
            hosts,
            lambda h: operations.hosts.power(
                self._site, h, on, requests_cleared
            ),
            {"power": "unknown", "device": None},
        )

    def restore(
        self,
        hosts: Sequence[str],
        wait: float,
        requests_cleared: bool,
        rebooted: bool,
    ) -> list[Record]:
        def restore(host: str) -> Record:
            changed, service, servers = operations.hosts.restore(
                self._site, host, wait, requests_cleared, rebooted
            )
            return {
                "host": host,
                "changed": changed,
                "in_service": service.enabled and not service.forced_down,
                "not_running": [each.id for each in servers],
                "notes": list(notes(service, servers)),
            }

        failed = {"in_service": False, "not_running": [], "notes": []}
        return self._for_each(hosts, restore, failed)

    def _for_each(
        self,
        typed: Sequence[str],
        act: Callable[[str], Record],
        failed: Record,
    ) -> list[Record]:
        """One host's failure does not keep the others from their turn."""
        hosts, rows = dict.fromkeys(map(self._site.host, typed)), []
        for host in hosts:
            try:
                rows.append(act(host) | {"error": None})
            except Error as error:
                if len(hosts) == 1:
                    raise
                rows.append(
                    {
                        "host": host,
                        **failed,
                        "changed": False,
                        "error": str(error),
                    }
                )
        return rows


def _changes(key: str, done: Iterable[tuple[str, bool]]) -> list[Record]:
    return [{key: name, "changed": changed} for name, changed in done]
