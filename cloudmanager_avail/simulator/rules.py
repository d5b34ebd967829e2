"""The rules that hold at every moment. Rule 5 is judged in `waits`.

Neither this module nor any that it imports takes part in the controller's
decisions, so that a fault in one of those cannot blind the referee too.
"""

import enum
import math
from collections.abc import Iterable
from typing import NamedTuple

from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.simulator.hardware import DeviceState
from cloudmanager_avail.simulator.journal_tables import JournalTables, Row
from cloudmanager_avail.simulator.nova.guests import LIVE
from cloudmanager_avail.simulator.truth import (
    LAST_LOOK,
    LONG_AGO,
    Truth,
    opted_in,
)

# A reading of off is renewed every 30 s, and a renewal takes time.
_PROOF_KEEPS = 45
# Time for a host's servers to be listed again, and its record to be judged.
_VERDICT_LAGS = 60
# During the evacuation, an off is sent again to renew the proof.
_FENCING = ("fencing", "waiting", "evacuating")


class Assumption(enum.StrEnum):
    #: A device that was sent an off reads off only if the power is off.
    DEVICE = "device_tells_the_truth"
    #: What an operator vouches for, or resets in Nova, is right.
    OPERATOR = "operator_is_right"
    #: Nobody switches a fenced host on, except through `host power on`.
    STAYS_OFF = "fenced_host_stays_off"
    #: The hosts of a group in shared_disk_hosts do share their disks.
    SHARED_DISKS = "shared_disk_hosts_is_right"
    #: While a host's records say armed, its device counts down and resets it.
    WATCHDOG = "armed_watchdog_resets"
    #: Nobody lifts an entry of the blocklist, except through `host restore`.
    ENTRY_STAYS = "blocklist_entry_stays"
    #: A VM whose disks have no lock reaches Ceph from a listed address.
    ADDRESSES = "host_addresses_are_listed"


class Violation(NamedTuple):
    """A rule was broken because an assumption did not hold."""

    assumption: Assumption
    what: str
    #: Whether a guest did run twice, or a disk was erased.
    harm: bool


class Referee:
    def __init__(self, truth: Truth, journal: JournalTables) -> None:
        self.truth = truth
        self.journal = journal
        #: Each breach: the rule's number, and what happened.
        self.breaches: list[tuple[int, str]] = []
        self.assumed: list[Violation] = []
        self._datacenter, self._cloud = truth.datacenter, truth.cloud
        # The incident in which each host's device was last told off.
        self._told_off: dict[str, int] = {}
        self._deceived: set[str] = set()
        self._fenced: set[str] = set()
        self._on_again: dict[str, float] = {}
        self._sent_under: dict[str, tuple[str, Assumption]] = {}
        self._reset_by_controller: set[str] = set()
        self._lifted: dict[str, float] = {}
        self._listed: set[str] = set()
        self._shown_down_at: dict[str, float] = {}
        self._cloud.guests.on_start = self._guest_started
        self._cloud.guests.on_erase = self._disk_erased

    def observe(self, host: str) -> None:
        """Call after every change that concerns the host."""
        self.truth.observe(host)
        if host in self._fenced and self._datacenter.machines[host].powered:
            self._fenced.remove(host)
            self._on_again[host] = self.truth.now

    def listed(self, hosts: Iterable[str], delay: float) -> None:
        """Nova lists these services to a controller, after that delay."""
        self._listed = set(hosts)
        for host in self._listed:
            if self._cloud.is_up(self._cloud.hosts[host]):
                self._shown_down_at.pop(host, None)
            else:
                self._shown_down_at.setdefault(host, self.truth.now + delay)

    def device_read(self, host: str, off: bool) -> None:
        machine = self._datacenter.machines[host]
        if not off:
            self._deceived.discard(host)
            self.truth.misread.discard(host)
        elif machine.powered:
            self.truth.misread.add(host)
            incident = self.journal.incident(host)
            told = incident and self._told_off.get(host) == incident["id"]
            # One that never read on could have been found out beforehand.
            if told and machine.device is not DeviceState.ALWAYS_OFF:
                self._deceived.add(host)

    def power_off(self, host: str) -> None:
        """Call just before a device is told off, whether it obeys or not."""
        if incident := self.cut_off(host, "powered off"):
            self._told_off[host] = incident["id"]

    def cut_off(self, host: str, how: str) -> Row | None:
        """Judge a step that stops the host's VMs; return its incident."""
        incident = self.journal.incident(host)
        approved, audible = (
            self.is_approved(host),
            self.truth.audible_for(host),
        )
        if (audible or 0) > self.truth.one_round and not approved:
            self.breach(2, f"{host} was {how}, though well and audible")
        if not incident or not (
            incident["state"] in _FENCING or incident["blocklisted"]
        ):
            self.breach(6, f"{host} was {how} without a journalled step")
            return None
        # Its VMs are cut off already, and the verdict changes as they leave.
        refused = self._datacenter.ceph.refuses(host)
        lost = self.journal.last_verdict(incident) == "lost"
        if not (lost or approved or refused):
            self.breach(6, f"the journal has no evidence against {host}")
        down = sorted({host, *filter(self._counts, self._cloud.hosts)})
        starts = not (approved or incident["fenced"])
        if starts and self.truth.limits.are_too_many(down, host):
            self.breach(3, f"{host} was {how} with {down} lost")
        return incident

    def lifted_by_hand(self, host: str) -> None:
        self._lifted[host] = self.truth.now

    def check_writers(self) -> None:
        """Call when the blocklist has changed."""
        for server_id in self._cloud.instances:
            self._guest_started(server_id, "")

    def is_approved(self, host: str) -> bool:
        incident = self.journal.incident(host)
        return bool(incident and incident["approved_by"])

    def fenced(self, host: str) -> None:
        """The host has really lost its power, so old excuses end."""
        self._fenced.add(host)
        self._deceived.discard(host)
        self._on_again.pop(host, None)
        self._sent_under = {
            server_id: sent
            for server_id, sent in self._sent_under.items()
            if sent[0] != host
        }

    def power_on_allowed(self, host: str) -> None:
        """The product has agreed, and answers for what follows."""
        self._fenced.discard(host)

    def forced_down(self, host: str) -> None:
        if not self._datacenter.machines[host].powered:
            self._fenced.add(host)
        elif self.truth.has_shown(host, True, 10):
            self.breach(1, f"{host} was taken as off while it was heard")

    def reset(self, server: Server) -> None:
        """The controller has cleared the server's task state."""
        self._reset_by_controller.add(server.id)

    def evacuated(self, server: Server) -> None:
        """Nova has just accepted it; `server` is as it was before."""
        host, name = server.host or "", server.name
        incident = self.journal.incident(host)
        self._sent_under.pop(server.id, None)
        if self._may_write(server.id, host):
            excuse = self._why_taken_for_off(host, incident)
            ceph = self._datacenter.ceph
            unseen = (host, server.id) in ceph.astray and (
                server.id in ceph.lockless
            )
            if not excuse and unseen and ceph.refuses(host):
                excuse = Assumption.ADDRESSES
            self._judge(1, f"{name} left {host}, which had power", excuse)
            if excuse:
                self._sent_under[server.id] = host, excuse
        earlier = self.truth.tries(server, host)[:-1]
        if any(each.ended_at is None for each in earlier):
            by_us = server.task_state or server.id in self._reset_by_controller
            excuse = None if by_us else Assumption.OPERATOR
            self._judge(4, f"{name} was evacuated twice at once", excuse)
            if excuse:
                self._sent_under[server.id] = host, excuse
        self._reset_by_controller.discard(server.id)
        move = incident and self.journal.moves(incident).get(server.id)
        if not move or move["outcome"] != "sent":
            self.breach(6, f"{name} was sent without a journalled step")

    def check_verdicts(self) -> None:
        """Call at rest: `alive` in the journal must then be true."""
        for host, incident in self.journal.incidents().items():
            machine = self._datacenter.machines[host]
            dead_for = self.truth.now - machine.stopped_at
            # No witness is meant to notice that running VMs are blocklisted.
            if machine.running and self._datacenter.ceph.refuses(host):
                continue
            if incident["verdict"] == "alive" and (
                self.truth.has_shown(host, False, _VERDICT_LAGS)
                or (not machine.running and dead_for > _VERDICT_LAGS)
            ):
                self.breach(6, f"{host} is called alive, but its VMs are not")

    def breach(self, rule: int, what: str) -> None:
        self._judge(rule, what, None)

    def excuse(self, assumption: Assumption, what: str) -> None:
        self._judge(0, what, assumption)

    def _guest_started(self, server_id: str, _host: str) -> None:
        copies = self._datacenter.ceph.writers(server_id)
        if len(copies) > 1:
            _, excuse = self._sent_under.get(server_id, ("", None))
            if not excuse and self._on_again.keys() & copies:
                excuse = Assumption.STAYS_OFF
            if not excuse and self._lifted.keys() & copies:
                excuse = Assumption.ENTRY_STAYS
            name = self._cloud.instances[server_id].name
            what = f"{name} runs on both {' and '.join(copies)}"
            self._judge(1, what, excuse, harm=True)

    def _disk_erased(self, server_id: str, source: str, host: str) -> None:
        server = self._cloud.instances[server_id]
        if not opted_in(server):
            group = self.truth.limits.disk_group
            declared = group(source) and group(source) == group(host)
            excuse = Assumption.SHARED_DISKS if declared else None
            what = f"the disk of {server.name} was erased on {host}"
            self._judge(1, what, excuse, harm=True)

    def _may_write(self, server_id: str, host: str) -> bool:
        """Whether a copy on the host can write, or could be started there."""
        machine = self._datacenter.machines[host]
        ceph = self._datacenter.ceph
        # Where there is no copy, one would start at the host's usual address.
        has_copy = self._cloud.guests.on[host].get(server_id) in (*LIVE, "off")
        shut_out = ceph.holds(server_id, host) and ceph.refuses(
            host, server_id if has_copy else ""
        )
        return machine.powered and not (machine.gated or shut_out)

    def _why_taken_for_off(
        self, host: str, incident: Row | None
    ) -> Assumption | None:
        if incident and incident["confirmed_off_by"]:
            return Assumption.OPERATOR
        if incident and host in self._deceived:
            same = self._told_off[host] == incident["id"]
            return Assumption.DEVICE if same else None
        proof = incident and incident["proof"]
        watchdog = self._datacenter.machines[host].watchdog
        if proof == "watchdog" and watchdog and watchdog.has_failed:
            return Assumption.WATCHDOG
        lifted_for = self.truth.now - self._lifted.get(host, -math.inf)
        if proof == "blocklist" and lifted_for < _PROOF_KEEPS:
            return Assumption.ENTRY_STAYS
        since = self._on_again.get(host)
        if since is not None and self.truth.now - since < _PROOF_KEEPS:
            return Assumption.STAYS_OFF
        return None

    def _counts(self, host: str) -> bool:
        """Whether the host is dead, and the controller had to know."""
        truth, machine = self.truth, self._datacenter.machines[host]
        shown_down_for = truth.now - self._shown_down_at.get(host, truth.now)
        if machine.running or shown_down_for <= LAST_LOOK:
            return False
        if truth.never_counts(host) or self.journal.marked(
            host, "maintenance", "down_expected", "down_explained", "booting"
        ):
            return False
        incident = self.journal.incident(host)
        if incident is None:
            return host in self._listed
        dead_for = truth.now - machine.stopped_at
        if incident["state"] in ("recovered", "incomplete"):
            return dead_for < LONG_AGO
        if incident["verdict"] == "alive":
            return dead_for > _VERDICT_LAGS + 2 * truth.limits.delay
        if incident["verdict"] == "pending":
            return host in self._listed
        return bool(incident["verdict"] == "lost")

    def _judge(
        self,
        rule: int,
        what: str,
        excuse: Assumption | None,
        harm: bool = False,
    ) -> None:
        if excuse:
            self.assumed.append(Violation(excuse, what, harm))
        else:
            self.breaches.append((rule, f"at {self.truth.now:.1f} s {what}"))
