"""The hosts that are taken as down without Nova's word, and their verdicts.

From there on they are like any other: one guard, one permit, one recovery.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from cloudmanager_avail.decision.tracker import Tracked, Tracker
from cloudmanager_avail.model.flags import FlagKind, HostFlags
from cloudmanager_avail.model.hearing import Impairment
from cloudmanager_avail.model.incident import Incident, Origin
from cloudmanager_avail.model.verdict import PENDING, Kind, Verdict

# A witness may fail for a moment, and a new leader has yet to ask it twice.
_LINGERS_FOR = 60
_OFF = "the witnesses have lost it, it has missed a report, and it reads off"


@dataclass(frozen=True, slots=True)
class Signs:
    impaired: Mapping[str, Impairment]
    #: The hosts that no witness hears and whose device has gone from on to
    #: off, each with the latest moment at which it may have been heard.
    dark: Mapping[str, float]
    #: The hosts whose recovery is running.
    busy: Collection[str]


class Taken(NamedTuple):
    origin: Origin
    #: What stands for the check's verdict. A fenced host has none.
    verdict: Verdict | None

    def over(self, checked: Verdict) -> Verdict:
        """Keep what the witnesses have said."""
        own = self.verdict
        if own is None or own is PENDING:
            return own or checked
        running = checked.running if own.running is None else own.running
        return replace(
            own,
            running=None if self.origin is Origin.OFF else running,
            evidence=checked.evidence,
            witnesses=checked.witnesses,
        )


class Origins:
    def __init__(self) -> None:
        #: By host, when it was last shown to be impaired.
        self._impaired_at: dict[str, float] = {}
        #: By host, the beginning of an impairment whose incident was closed.
        self._dismissed: dict[str, float] = {}

    def review(
        self,
        tracker: Tracker,
        incidents: Mapping[str, Incident],
        flags: HostFlags,
        signs: Signs,
        now: float,
    ) -> dict[str, Taken]:
        opened = (host for host, each in incidents.items() if each.origin)
        hosts = {*opened, *tracker.taken, *signs.impaired, *signs.dark}
        self._impaired_at = {
            host: now if host in signs.impaired else self._impaired_at[host]
            for host in hosts
            if host in signs.impaired or host in self._impaired_at
        }
        for host in signs.impaired.keys() - incidents.keys():
            if flags.by(FlagKind.DOWN_EXPLAINED, host):
                self._dismissed[host] = signs.impaired[host].since
        found = {}
        for host in sorted(hosts & tracker.hosts.keys()):
            tracked, incident = tracker.hosts[host], incidents.get(host)
            taken = incident and _ordered(incident)
            if not taken and tracked.service.up:
                if incident or not flags.explain_down(host):
                    taken = self._shown(tracked, tracker, signs)
                if incident and (incident.fenced or not taken):
                    taken = self._kept(tracked, incident, signs, now)
            if taken:
                found[host] = taken
        return found

    def _shown(
        self, tracked: Tracked, tracker: Tracker, signs: Signs
    ) -> Taken | None:
        host = tracked.service.host
        if host in signs.dark and (
            tracked.taken is Origin.OFF or tracker.has_missed_alone(host)
        ):
            facts = {"testified": True, "heard_until": signs.dark[host]}
            return _lost(Origin.OFF, _OFF, **facts)
        ill = signs.impaired.get(host)
        # A dead host's VMs are silent too.
        if ill and tracked.alive_after > ill.since != self._dismissed.get(
            host
        ):
            facts = {"testified": ill.was_heard, "running": ill.running}
            return _lost(Origin.IMPAIRED, ill.detail, **facts)
        return None

    def _kept(
        self, tracked: Tracked, incident: Incident, signs: Signs, now: float
    ) -> Taken | None:
        """Its grounds have gone, but perhaps only because it has been cut."""
        host, origin = incident.host, tracked.taken or incident.origin
        if not origin or incident.forced_down:
            return None
        lingers = origin == Origin.IMPAIRED and not incident.fenced
        since = (
            self._impaired_at.setdefault(host, now) if lingers else -math.inf
        )
        if host in signs.busy or incident.moving or now - since < _LINGERS_FOR:
            return Taken(Origin(origin), None if incident.fenced else PENDING)
        return None


def _ordered(incident: Incident) -> Taken | None:
    if not incident.is_ordered or incident.fenced:
        return None
    text = f"{incident.approved_by} has ordered its recovery"
    return _lost(Origin.ORDERED, text)


def _lost(origin: Origin, detail: str, **facts: Any) -> Taken:
    return Taken(origin, Verdict(Kind.LOST, origin, detail, **facts))
