"""Which hosts are down, from successive polls of Nova."""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from cloudmanager_avail.model.cloud import Service

# Nova judges up or down after it has waited for a cell that hangs, so a
# slower poll can show healthy hosts down.
_SLOW_POLL = 10
# If Nova keeps the reports in memcached, an up host's `updated_at` stands
# still for ever.
_SHOWN_DOWN_WITHIN = 300
_LONG_DOWN = timedelta(hours=1)


@dataclass(slots=True)
class Tracked:
    service: Service
    #: When the poll began that first showed its latest report to Nova.
    reported_at: float
    #: How many times we have seen it report.
    reports: int = 0
    #: When we first saw it down, or silent for down_after; None if it is not.
    down_since: float | None = None
    polls_down: int = 0
    #: Whether its last report is far older than those of the others.
    long_down: bool = False
    #: When the last poll began that did not show its latest report yet.
    reported_after: float = -math.inf
    #: When its check began, if that was before it was down.
    early_since: float | None = None
    #: Whether a poll has failed since its latest report.
    unwatched: bool = False

    @property
    def suspected_since(self) -> float | None:
        early = self.early_since
        return self.down_since if early is None else early

    def stopped_reporting_by(self, moment: float, loop_time: float) -> bool:
        # A report is seen up to a poll late, and the poll itself takes time.
        return moment + 2 * loop_time >= self.reported_at


class Tracker:
    def __init__(self) -> None:
        self.hosts: dict[str, Tracked] = {}
        self.down: dict[str, Tracked] = {}
        self.up: frozenset[str] = frozenset()
        #: Up hosts that are checked already, since a witness has lost them.
        self.early: dict[str, Tracked] = {}
        #: The other up hosts, and the oldest `reported_at` among them.
        self.unsuspected: frozenset[str] = frozenset()
        self.oldest_report = math.inf
        self._polled_at = -math.inf

    def observe(
        self,
        services: Sequence[Service],
        began: float,
        ended: float,
        down_after: float = 0,
        regular: bool = True,
        only_early: bool = False,
    ) -> None:
        """Take in a poll. One made out of turn does not count for mutex.

        With `only_early`, `down_after` is for hosts that a witness has lost.
        """
        hosts, slow = {}, ended - began > _SLOW_POLL
        long_ago = long_before_newest_report(services)
        for service in services:
            host = self.hosts.get(service.host) or Tracked(service, began)
            if service.updated_at != host.service.updated_at:
                host.reported_at, host.reports = began, host.reports + 1
                host.unwatched = False
                if slow and not service.forced_down:
                    service = dataclasses.replace(service, up=True)
                # Disabling it, or forcing it down, moves `updated_at` too.
                if service.up and _switches(service) == _switches(
                    host.service
                ):
                    host.reported_after = self._polled_at
            host.service = service
            host.long_down = is_long_down(service, long_ago)
            silent = (
                host.reports
                and 0 < down_after <= began - host.reported_at
                and not (only_early and host.early_since is None)
            )
            if service.up and not silent:
                if host.down_since is not None:
                    host.early_since = None
                host.down_since, host.polls_down = None, 0
            else:
                host.polls_down += regular
                if host.down_since is None:
                    host.down_since = ended
            hosts[service.host] = host
        self.hosts, self._polled_at = hosts, began
        self.down = {
            n: h for n, h in hosts.items() if h.down_since is not None
        }
        up = frozenset(hosts.keys() - self.down.keys())
        # The same object lets a driver see at once that nothing changed.
        self.up = self.up if up == self.up else up
        self._set_early(
            {
                name: hosts[name]
                for name in self.early
                if name in up and hosts[name].early_since is not None
            }
        )

    def may_be_dying(
        self, name: str, lost_at: float, loop_time: float, now: float
    ) -> bool:
        """Whether an up host has made no report since a witness lost it."""
        return (
            name in self.up
            and self.hosts[name].stopped_reporting_by(lost_at, loop_time)
            and now - self.hosts[name].reported_at < _SHOWN_DOWN_WITHIN
        )

    def suspect_early(
        self, silent: Iterable[str], most: int, now: float
    ) -> None:
        """Take the hosts that may be dying.

        If more than `most` fall silent together, checking them all early
        would gain nothing.
        """
        names = sorted((name not in self.early, name) for name in silent)
        early = {name: self.hosts[name] for _, name in names[:most]}
        if early.keys() != self.early.keys():
            for name in self.early.keys() - early.keys():
                self.early[name].early_since = None
            for name in early.keys() - self.early.keys():
                early[name].early_since = now
            self._set_early(early)

    def miss(self) -> None:
        """A poll failed, so the next ones are not in a row with the last."""
        for host in self.down.values():
            host.polls_down = 0
        for host in self.hosts.values():
            host.unwatched = True

    def _set_early(self, early: dict[str, Tracked]) -> None:
        self.early, others = early, self.up.difference(early)
        if others != self.unsuspected:
            self.unsuspected = others
        self.oldest_report = min(
            (self.hosts[name].reported_at for name in others), default=math.inf
        )


def _switches(service: Service) -> tuple[bool, bool, str]:
    return service.enabled, service.forced_down, service.disabled_reason


def long_before_newest_report(services: Iterable[Service]) -> str:
    """Return a time on Nova's clock, in the form of its `updated_at`."""
    newest = max((each.updated_at or "" for each in services), default="")
    try:
        return (datetime.fromisoformat(newest) - _LONG_DOWN).isoformat()
    except ValueError:
        return ""


def is_long_down(service: Service, long_ago: str) -> bool:
    return not service.up and (service.updated_at or "") < long_ago
