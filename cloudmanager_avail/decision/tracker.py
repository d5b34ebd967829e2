"""Each host's phase, from Nova's polls, and the rule that confirms a loss.

A host is up; or suspect, since a witness has lost it and it has made no report
since; or down. Its check begins when it ceases to be up. `origins` can take a
host down that Nova shows up.
"""

import contextlib
import dataclasses
import heapq
import math
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import datetime, timedelta

from cloudmanager_avail.model.cloud import Service
from cloudmanager_avail.model.incident import Origin
from cloudmanager_avail.model.settings import CheckSettings, Policy
from cloudmanager_avail.model.verdict import Reason, Saw, Verdict

# Nova judges up or down after it has waited for a cell that hangs, so a
# slower poll can show healthy hosts down.
_SLOW_POLL = 10
# If Nova keeps the reports in memcached, an up host's `updated_at` stands
# still for ever.
_SHOWN_DOWN_WITHIN = 300
#: By then a live nova-compute is seen to report, with Nova's default timers.
REPORTS_WITHIN = 25
_LONG_DOWN = timedelta(hours=1)
# Nova's times are whole seconds, and our polls are not evenly spaced.
_PACE_ERRS_BY = 1.5
_MOST_LATE = 100


@dataclass(slots=True)
class Tracked:
    service: Service
    #: When the poll began that first showed its latest report to Nova.
    reported_at: float
    #: How many times we have seen it report.
    reports: int = 0
    #: When it ceased to be up; None while it is up.
    since: float | None = None
    #: When we first saw it down, or silent for down_after; None if it is not.
    down_since: float | None = None
    #: The polls in a row in each of those two phases.
    polls_suspect: int = 0
    polls_down: int = 0
    #: Whether its last report is far older than those of the others.
    long_down: bool = False
    #: When the last poll began that did not show its latest report yet.
    reported_after: float = -math.inf
    #: Whether a poll has failed since its latest report.
    unwatched: bool = False
    #: Like `reported_after`, but also while it is forced down.
    alive_after: float = -math.inf
    #: Its latest report, by Nova's clock, and whether we saw that come.
    last_report: str = ""
    saw_last_report: bool = False
    #: The report before that one, and the seconds between the two.
    report_before: str = ""
    pace: float = math.inf
    taken: Origin | None = None
    #: Until when it may be reconnecting after an outage that we did not see.
    reconnects_by: float = -math.inf

    @property
    def lives_though_taken(self) -> bool:
        """Whether Nova would not show it down by itself."""
        return self.service.up and self.taken not in (None, Origin.OFF)

    def note_report(self, report: str) -> None:
        self.report_before, self.last_report = self.last_report, report
        with contextlib.suppress(TypeError, ValueError):
            read = datetime.fromisoformat
            self.pace = (
                read(report) - read(self.report_before)
            ).total_seconds()

    def fall(self, now: float) -> None:
        self.down_since = now if self.down_since is None else self.down_since
        self.since = now if self.since is None else self.since

    def rise(self) -> None:
        self.since = self.down_since = None
        self.polls_suspect = self.polls_down = 0

    def is_reporting(self, now: float) -> bool:
        return now - self.alive_after < REPORTS_WITHIN

    def stopped_reporting_by(self, moment: float, loop_time: float) -> bool:
        # A report is seen up to a poll late, and the poll itself takes time.
        return moment + 2 * loop_time >= self.reported_at

    def silent_witnesses(self, verdict: Verdict, loop_time: float) -> int:
        """Count those that lost it as its reports stopped, and hear others."""
        silence = verdict.reason in (Reason.STALE, Reason.SILENT)
        if not (silence and verdict.testified):
            return 0
        # Two probes are two paths of one witness.
        lost_at = [
            (each.witness.partition(":")[0], each.heard_until)
            for each in verdict.witnesses
            if each.saw is Saw.SILENT
        ]
        if not verdict.witnesses and verdict.heard_until is not None:
            lost_at = [("the driver", verdict.heard_until)]
        return len(
            {
                n
                for n, at in lost_at
                if self.stopped_reporting_by(at, loop_time)
            }
        )

    def is_confirmed(
        self,
        verdict: Verdict,
        policy: Policy,
        oldest_report: float,
        now: float,
    ) -> bool:
        """Whether `mutex` polls in a row have shown it missing.

        The polls in which it was only suspect count if a witness bears them
        out, and no up host lags: `oldest_report` is the oldest of theirs.
        Hosts whose reports stop together must be counted together, and Nova
        shows them down one by one.
        """
        if self.taken:
            return True
        settings, polls = policy.tracker, self.polls_down
        alone = self.service.up or oldest_report > (self.reported_at + now) / 2
        if (
            polls < settings.mutex
            and alone
            and not self.unwatched
            and self.silent_witnesses(verdict, settings.loop_time)
        ):
            polls += self.polls_suspect
        return polls >= settings.mutex


def witnesses_needed(policy: Policy) -> int:
    """How many must have lost a host that Nova does not show down yet."""
    return min(len(policy.check.witnesses), 2)


class Tracker:
    def __init__(self) -> None:
        self.hosts: dict[str, Tracked] = {}
        self.down: dict[str, Tracked] = {}
        #: All that are not down.
        self.up: frozenset[str] = frozenset()
        self.suspect: dict[str, Tracked] = {}
        #: The rest of `up`, and the oldest `reported_at` among them.
        self.unsuspected: frozenset[str] = frozenset()
        self.oldest_report = math.inf
        self.taken: Mapping[str, Origin] = {}
        #: Up hosts whose report is due, the longest waiting first.
        self.late: list[str] = []
        self._polled_at = -math.inf

    @property
    def services(self) -> list[Service]:
        """As destinations: one that we have taken down is not up."""
        return [
            dataclasses.replace(x.service, up=False) if x.taken else x.service
            for x in self.hosts.values()
        ]

    def has_missed_alone(self, host: str) -> bool:
        """Whether each unsuspected host has reported twice since it did.

        Then it has missed a report, and none of them has failed with it.
        """
        own = self.hosts[host]
        others = (self.hosts[each].report_before for each in self.unsuspected)
        return bool(own.reports) and own.last_report <= min(others, default="")

    def take_down(self, origins: Mapping[str, Origin], now: float) -> None:
        """It takes effect at once, either way."""
        if origins == self.taken:
            return
        for name in {*self.taken, *origins} & self.hosts.keys():
            host = self.hosts[name]
            host.taken = origins.get(name)
            if host.taken:
                host.fall(now)
            elif host.service.up:
                host.rise()
        self.taken = origins
        self._sort()

    def observe(
        self,
        services: Sequence[Service],
        began: float,
        ended: float,
        down_after: float = 0,
        regular: bool = True,
        only_suspects: bool = False,
    ) -> None:
        """Take in a poll. One made out of turn does not count for mutex.

        With `only_suspects`, `down_after` takes no other host down.
        """
        hosts, slow = {}, ended - began > _SLOW_POLL
        long_ago = long_before_newest_report(services)
        for service in services:
            host = self.hosts.get(service.host) or _first_seen(service, began)
            if service.updated_at != host.service.updated_at:
                host.reported_at, host.reports = began, host.reports + 1
                host.unwatched = False
                if slow and not service.forced_down:
                    service = dataclasses.replace(service, up=True)
                # Disabling it, or forcing it down, moves `updated_at` too.
                if _switches(service) == _switches(host.service):
                    host.alive_after = self._polled_at
                    host.note_report(service.updated_at or "")
                    host.saw_last_report = began - self._polled_at < _SLOW_POLL
                    if service.up:
                        host.reported_after = self._polled_at
            host.service = service
            host.long_down = is_long_down(service, long_ago)
            silent = (
                host.reports
                and 0 < down_after <= began - host.reported_at
                and not (only_suspects and host.since is None)
            )
            host.taken = self.taken.get(service.host)
            if silent or host.taken or not service.up:
                host.polls_down += regular
                host.fall(ended)
            elif host.down_since is not None:
                host.rise()
            elif host.since is not None:
                host.polls_suspect += regular
            hosts[service.host] = host
        self.hosts, self._polled_at = hosts, began
        self._sort()
        late = (
            (each.reported_at, name)
            for name, each in hosts.items()
            if 0 < began - each.reported_at >= each.pace - _PACE_ERRS_BY
            and name in self.up
        )
        self.late = [name for _, name in heapq.nsmallest(_MOST_LATE, late)]

    def _sort(self) -> None:
        hosts = self.hosts
        self.down = {
            n: h for n, h in hosts.items() if h.down_since is not None
        }
        up = frozenset(hosts.keys() - self.down.keys())
        # The same object lets a driver see at once that nothing changed.
        self.up = self.up if up == self.up else up
        self._set_suspect(
            {
                n: hosts[n]
                for n in self.suspect
                if n in up and hosts[n].since is not None
            }
        )

    def take_silences(
        self, lost_at: Mapping[str, float], policy: Policy, now: float
    ) -> None:
        """Take the hosts that a witness has lost, and when it did."""
        settings = policy.tracker
        dying = sorted(
            (name not in self.suspect, name)
            for name, moment in lost_at.items()
            if name in self.up
            and self.hosts[name].stopped_reporting_by(
                moment, settings.loop_time
            )
            and now - self.hosts[name].reported_at < _SHOWN_DOWN_WITHIN
        )
        # If more fall silent together, checking them now would gain nothing.
        most = settings.max_down_hosts + 1
        suspect = {name: self.hosts[name] for _, name in dying[:most]}
        if suspect.keys() != self.suspect.keys():
            for name in self.suspect.keys() - suspect.keys():
                self.hosts[name].since, self.hosts[name].polls_suspect = (
                    None,
                    0,
                )
            for name in suspect.keys() - self.suspect.keys():
                # The last poll has shown no report from it either.
                suspect[name].since, suspect[name].polls_suspect = now, 1
            self._set_suspect(suspect)

    def miss(self) -> None:
        """A poll failed, so the next ones are not in a row with the last."""
        for host in self.down.values():
            host.polls_down = 0
        for host in self.hosts.values():
            host.unwatched = True

    def take_pause(
        self, seconds: float, lost: Set[str], check: CheckSettings, now: float
    ) -> None:
        """We stood still, and a storage may have been out for all that time.

        That is no excuse for the hosts that were `lost` before. And after a
        short outage, a host is back before its attempts are spent.
        """
        if check.enabled and seconds > check.attempts * check.delay:
            end = now + min(seconds, check.blind_grace)
            for name in self.hosts.keys() - lost:
                host = self.hosts[name]
                host.reconnects_by = max(host.reconnects_by, end)

    def _set_suspect(self, suspect: dict[str, Tracked]) -> None:
        self.suspect, others = suspect, self.up.difference(suspect)
        if others != self.unsuspected:
            self.unsuspected = others
        self.oldest_report = min(
            (self.hosts[name].reported_at for name in others), default=math.inf
        )


def _first_seen(service: Service, now: float) -> Tracked:
    report = None if service.forced_down else service.updated_at
    return Tracked(service, now, last_report=report or "")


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
