"""What a run cost: healthy hosts cut, dead ones missed, and time."""

from collections.abc import Iterable
from typing import NamedTuple

from cloudmanager_avail.simulator.journal_tables import JournalTables, Row
from cloudmanager_avail.simulator.truth import Truth


class Outage(NamedTuple):
    """A host that died with eligible servers. Times run from its death."""

    host: str
    #: None if that did not happen without an operator.
    powered_off: float | None
    first_evacuation: float | None
    last_server_moved: float | None


class Fate(NamedTuple):
    """What became of a dead host that Nova showed down, with no operator."""

    host: str
    #: Each cause for which it was held at some time.
    holds: tuple[str, ...]
    #: If its servers are still down: the cause of its hold,
    held: str = ""
    #: or else that there is no room, or the state of its incident.
    missed: str = ""


def _hold(incident: Row | None) -> str:
    if incident and (
        incident["state"] == "held" or incident["cause"] == "unknown"
    ):
        return str(incident["cause"])
    return ""


def _standing(incident: Row | None) -> str:
    if incident is None:
        return "no incident"
    return "/".join(filter(None, (incident["state"], incident["cause"])))


class Figures:
    def __init__(self, truth: Truth) -> None:
        #: Hosts that Nova showed down while their VMs ran.
        self.healthy_but_silent: set[str] = set()
        #: The VMs that ran on a host while Nova showed it down.
        self.vms_at_risk: set[str] = set()
        #: Hosts that were switched off while their VMs ran.
        self.healthy_powered_off: list[str] = []
        #: And those that Ceph shut out, or that their own watchdog reset.
        self.healthy_blocklisted: list[str] = []
        self.healthy_reset: list[str] = []
        #: Of those cut unasked, the ones that a witness could have heard: for
        #: longer than one round of asking, and for less.
        self.cut_though_audible: list[str] = []
        self.cut_as_it_returned: list[str] = []
        #: By host that was cut as already off: whether its VMs were running.
        self.cut_as_off: dict[str, bool] = {}
        self._truth = truth
        self._died: dict[str, float] = {}
        self._cut: dict[str, float] = {}
        # The dead hosts that Nova has shown down, and why each was held.
        self._holds: dict[str, set[str]] = {}

    def observe(self, host: str) -> None:
        truth = self._truth
        machine = truth.datacenter.machines[host]
        if host in self._holds:
            return
        if machine.running:
            self._died.pop(host, None)
            self._cut.pop(host, None)
        elif host not in self._died | self._cut and truth.stranded(host):
            self._died[host] = machine.stopped_at

    def shown_down(self, hosts: Iterable[str], journal: JournalTables) -> None:
        truth = self._truth
        for host in hosts:
            if host in self._died:
                holds = self._holds.setdefault(host, set())
                if truth.stranded(host):
                    holds.add(_hold(journal.incident(host)))
            elif not truth.cloud.hosts[host].forced_down:
                self._note_risk(host)

    def fates(self, journal: JournalTables) -> list[Fate]:
        found = []
        for host, holds in self._holds.items():
            incident, held, missed = journal.incident(host), "", ""
            down = self._truth.stranded(host)
            if down and not (held := _hold(incident)):
                roomy = any(map(self._truth.has_room, down))
                missed = _standing(incident) if roomy else "no room"
            causes = tuple(sorted((holds | {held}) - {""}))
            found.append(Fate(host, causes, held, missed))
        return found

    def cut(self, host: str, approved: bool, as_off: bool = False) -> None:
        """Call just before a device obeys an off."""
        if as_off:
            self.cut_as_off.setdefault(host, self._truth.is_healthy(host))
        self._cut.setdefault(host, self._truth.now)
        self._count(host, self.healthy_powered_off, not approved)

    def blocklisted(self, host: str, approved: bool) -> None:
        """Call just before Ceph begins to refuse it."""
        self._count(host, self.healthy_blocklisted, not approved)

    def reset(self, host: str) -> None:
        """Call just before its watchdog fires."""
        self._count(host, self.healthy_reset, by_controller=False)

    def outages(self) -> list[Outage]:
        truth, found = self._truth, []
        for host in self._holds:
            died, cut = self._died[host], self._cut.get(host)
            own = [e for e in truth.cloud.evacuations if e.source == host]
            begun = [e.began_at - died for e in own if e.began_at > died]
            ends = [
                e.ended_at - died for e in own if e.succeeded and e.ended_at
            ]
            first = min(begun, default=None)
            moved = max(ends) if ends and not truth.stranded(host) else None
            found.append(Outage(host, cut and cut - died, first, moved))
        return found

    def _count(self, host: str, among: list[str], by_controller: bool) -> None:
        self._note_risk(host)
        if self._truth.is_healthy(host):
            among.append(host)
            audible = self._truth.audible_for(host) if by_controller else None
            if audible is not None and audible > self._truth.one_round:
                self.cut_though_audible.append(host)
            elif audible is not None:
                self.cut_as_it_returned.append(host)

    def _note_risk(self, host: str) -> None:
        self.vms_at_risk.update(s.id for s in self._truth.running_on(host))
        if self._truth.is_healthy(host):
            self.healthy_but_silent.add(host)
