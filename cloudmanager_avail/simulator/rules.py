"""The rules that hold at every moment. Rule 5 is judged in `waits`.

Neither this module nor any that it imports takes part in the controller's
decisions, so that a fault in one of those cannot blind the referee too.
"""

import contextlib
import enum
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.simulator.boots import Boots
from cloudmanager_avail.simulator.hardware import DeviceState
from cloudmanager_avail.simulator.journal_tables import JournalTables, Row
from cloudmanager_avail.simulator.nova.guests import LIVE
from cloudmanager_avail.simulator.spans import Spans
from cloudmanager_avail.simulator.strands import Strands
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
# Time to take over the lead, see that a fenced host is on, and cut it again.
_CUT_AGAIN_TAKES = 60
# A witness that has failed looks like one that is slow for this long.
_BLINDNESS_SHOWS_IN = 10
# The leader reads the operators' orders every second.
_ORDER_TAKES = LAST_LOOK + 1
# A device's answer and a command to Nova can cross.
_ANSWER_TAKES = 1
# During the evacuation, an off is sent again to renew the proof.
_FENCING = ("fencing", "waiting", "evacuating")


class Assumption(enum.StrEnum):
    #: A device that has read on, and shows no other host's identity, reads
    #: off only if its own host is off.
    DEVICE = "device_tells_the_truth"
    #: What an operator vouches for, or resets in Nova, is right.
    OPERATOR = "operator_is_right"
    #: A fenced host comes on only while a controller can cut it again.
    STAYS_OFF = "fenced_host_stays_off"
    #: A host whose disks nothing shows shares those of its declared group.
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
        self.strands = Strands(truth, lambda what: self.breach(7, what))
        self.boots = Boots(truth, lambda what: self.breach(9, what))
        #: When each rival's journal was begun.
        self.late_journals: dict[JournalTables, float] = {}
        #: Tells whether a controller runs that can reach that journal.
        self.is_led: Callable[[JournalTables], bool] = lambda _journal: True
        self._datacenter, self._cloud = truth.datacenter, truth.cloud
        # The incident in which each host's device was last told off.
        self._told_off: dict[str, int] = {}
        # Until when each host's device is to blame for its false off.
        self._deceived: dict[str, float] = {}
        # The journal of the controller that fenced each host, and when.
        self._fenced: dict[str, tuple[JournalTables, float]] = {}
        self._may_cut: defaultdict[str, Spans] = defaultdict(Spans)
        # When each order came, and which in turn it was; by kind and host.
        self._orders: dict[tuple[str, str], tuple[float, int]] = {}
        self._turns = itertools.count()
        self._own_journal = journal
        # When an operator vouched that a host is off, and whether it was.
        self._vouched: dict[str, tuple[float, bool]] = {}
        self._on_again: dict[str, float] = {}
        self._sent_under: dict[str, tuple[str, Assumption]] = {}
        self._reset_by_controller: set[str] = set()
        self._lifted: dict[str, float] = {}
        self._listed: set[str] = set()
        self._shown_down_at: dict[str, float] = {}
        # When a controller was last told that each host is down.
        self._last_shown_down: dict[str, float] = {}
        self._cloud.guests.on_start = self._guest_started
        self._cloud.guests.on_erase = self._disk_erased

    @contextlib.contextmanager
    def reading(self, journal: JournalTables) -> Iterator[None]:
        """Judge a controller's command by that controller's own journal."""
        usual, self.journal = self.journal, journal
        try:
            yield
        finally:
            self.journal = usual

    def observe(self, host: str) -> None:
        """Call after every change that concerns the host."""
        self.truth.observe(host)
        self.boots.observe(host)
        now, machine = self.truth.now, self._datacenter.machines[host]
        if host in self._lifted and self._datacenter.ceph.refuses(host):
            del self._lifted[host]
        if self.truth.is_in_service(host):
            self._fenced.pop(host, None)
            self._on_again.pop(host, None)
        elif host in self._fenced and machine.powered:
            self._on_again.setdefault(host, now)
            journal, fenced_at = self._fenced[host]
            # Heard while it read off, it may be wired to another machine.
            doubted = self.truth.mimicked[host].last(now) >= fenced_at
            # So may one that has misread, until it is seen to read on.
            doubted |= host in self.truth.misread
            self._may_cut[host].set(
                now,
                self.is_led(journal)
                and not doubted
                and self.truth.device_works(host)
                and not self._standstills(host),
            )

    def ordered(self, order: str = "", hosts: Iterable[str] = ()) -> None:
        """Call after each order of an operator, with the hosts it was for."""
        stamp = self.truth.now, next(self._turns)
        kept = {key for key in self._orders if key[0] == "approve"}
        self._orders = {
            key: self._orders.get(key, stamp)
            for key in (*self._own_journal.marks(), *kept)
        }
        self.truth.in_maintenance = {
            host for kind, host in self._orders if kind == "maintenance"
        }
        for host in self._datacenter.machines:
            self.boots.observe(host)
        for host in hosts:
            if order == "approve":
                self._orders[order, host] = stamp
            elif order == "confirm_off":
                off = not self._datacenter.machines[host].powered
                self._vouched[host] = self.truth.now, off

    def listed(self, hosts: Iterable[str], delay: float) -> None:
        """Nova lists these services to a controller, after that delay."""
        self._listed = set(hosts)
        if self.strands.pending:
            self.strands.follow()
        for host in self._listed:
            if self._cloud.is_up(self._cloud.hosts[host]):
                self._shown_down_at.pop(host, None)
            else:
                self._shown_down_at.setdefault(host, self.truth.now + delay)
                self._last_shown_down[host] = self.truth.now + delay

    def device_read(self, host: str, off: bool) -> None:
        machine = self._datacenter.machines[host]
        if not off:
            if self._deceived.get(host) == math.inf:
                self._deceived[host] = self.truth.now + _ANSWER_TAKES
            if self.truth.misread.pop(host, None) is not None:
                self.observe(host)
        elif machine.powered:
            self.truth.misread[host] = self.truth.now
            self.truth.belied.add(host)
            incident = self.journal.incident(host)
            told = incident and self._told_off.get(host) == incident["id"]
            if told and not self._could_be_found_out(host):
                self._deceived[host] = math.inf

    def power_off(self, host: str) -> None:
        """Call just before a device is told off, whether it obeys or not."""
        if incident := self.cut_off(host, "powered off"):
            self._told_off[host] = incident["id"]

    def misdirected(self, host: str, other: str) -> None:
        """A command for the host is about to reach another machine."""
        self.truth.belied.add(host)
        known = all(map(self.truth.is_identified, (host, other)))
        what = f"a command for {host} went to the device of {other}"
        self._judge(2, what, None if known else Assumption.DEVICE)

    def cut_off(self, host: str, how: str) -> Row | None:
        """Judge a step that stops the host's VMs; return its incident."""
        incident, approved = (
            self.journal.incident(host),
            self.is_approved(host),
        )
        self.observe(host)
        self._judge_orders(host, how, approved)
        if incident and self._must_be_cut_again(host, incident):
            return incident
        if not approved:
            self._judge_health(host, how, incident)
        if not incident or not (
            incident["state"] in _FENCING or incident["blocklisted"]
        ):
            self.breach(6, f"{host} was {how} without a journalled step")
            return None
        # Its VMs are cut off already, and the verdict changes as they leave.
        refused = self._datacenter.ceph.refuses(host)
        lost = self.journal.last_verdict(incident) == "lost"
        off = not self._datacenter.machines[host].powered
        if not (
            lost
            or approved
            or refused
            or off
            or self._why_it_seemed_off(host, incident)
        ):
            self.breach(6, f"the journal has no evidence against {host}")
        down = sorted({host, *filter(self._counts, self._cloud.hosts)})
        starts = not (approved or incident["fenced"])
        if starts and self.truth.limits.are_too_many(down, host):
            self.breach(3, f"{host} was {how} with {down} lost")
        return incident

    def stops_vms(self, host: str, in_ceph_only: bool = False) -> None:
        """Call just before a cut takes effect."""
        if not self.is_approved(host):
            # A second copy destroys data, which is worse than any outage.
            blameless = self._runs_a_second_copy(host)
            self.strands.cut(host, in_ceph_only, blameless)

    def lifted_by_hand(self, host: str) -> None:
        self._lifted[host] = self.truth.now
        self.check_writers()

    def check_writers(self) -> None:
        """Call when the blocklist has changed."""
        for server_id in self._cloud.instances:
            self._guest_started(server_id, "")

    def is_approved(self, host: str) -> bool:
        incident = self.journal.incident(host)
        return bool(incident and incident["approved_by"])

    def fenced(self, host: str) -> None:
        """The host has really lost its power, so old excuses end."""
        self._fenced[host] = self.journal, self.truth.now
        self.truth.cuts.append((self.truth.now, host))
        self._vouched.pop(host, None)
        self._deceived.pop(host, None)
        self._on_again.pop(host, None)
        self._sent_under = {
            server_id: sent
            for server_id, sent in self._sent_under.items()
            if sent[0] != host
        }

    def power_on_allowed(self, host: str) -> None:
        """The product has agreed, and answers for what follows."""
        if not self._datacenter.machines[host].powered:
            self._fenced.pop(host, None)

    def forced_down(self, host: str) -> None:
        if not self._datacenter.machines[host].powered:
            self._fenced[host] = self.journal, self.truth.now
            self._on_again.pop(host, None)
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
            self._judge_verifications(incident)
            machine = self._datacenter.machines[host]
            dead_for = self.truth.now - machine.stopped_at
            # No witness is meant to notice that running VMs are blocklisted.
            if machine.running and self._datacenter.ceph.refuses(host):
                continue
            mimicked = self.truth.mimicked[host].holds
            if (
                incident["verdict"] == "alive"
                and not mimicked
                and (
                    self.truth.has_shown(host, False, _VERDICT_LAGS)
                    or (not machine.running and dead_for > _VERDICT_LAGS)
                )
            ):
                self.breach(6, f"{host} is called alive, but its VMs are not")

    def not_restarted(self) -> list[Server]:
        def is_held(host: str) -> bool:
            fenced = self.journal.was_fenced(host) or self.late_journals
            return bool(fenced or self._standstills(host))

        return self.boots.owed(is_held)

    def breach(self, rule: int, what: str) -> None:
        self._judge(rule, what, None)

    def excuse(self, assumption: Assumption, what: str) -> None:
        self._judge(0, what, assumption)

    def _judge_verifications(self, incident: Row) -> None:
        for server, move in self.journal.moves(incident).items():
            host, name = move["destination"], move["name"]
            if host and not self._cloud.guests.writes(server, host):
                shows = self.truth.hearing.hears(host, "record") and (
                    host in self.truth.told
                )
                if move["verified"] == "yes" or (
                    shows and incident["state"] == "recovered"
                ):
                    self.breach(6, f"{name} counts as recovered, but is not")

    def _judge_health(self, host: str, how: str, incident: Row | None) -> None:
        truth, limits = self.truth, self.truth.limits
        lag = truth.one_round + _BLINDNESS_SHOWS_IN
        excuse = self._why_it_seemed_off(host, incident)
        was_ill = truth.shown_ill[host].last(truth.now) > truth.now - lag
        if truth.illness.may_be_cut(host, limits.patrol_lag):
            return
        if (truth.audible_for(host) or 0) > truth.one_round:
            self.breach(2, f"{host} was {how}, though well and audible")
        elif self._is_too_early(host, incident):
            what = f"{host} was {how}, though it had power and was up in Nova"
            self._judge(2, what, excuse)
        elif host in self._on_again and not self._cloud.on_host(host):
            self.breach(2, f"{host} was {how} again, though nothing waited")
        elif limits.trusts_nova or was_ill or not truth.is_healthy(host):
            return
        elif not limits.checks:
            self._judge(2, f"{host} was {how} unchecked, though well", excuse)
        elif limits.needs_hearing and not truth.hearing.may_condemn(host, lag):
            what = (
                f"{host} was {how}, though well, and no witness that heard "
                "it up to its last report can testify against it"
            )
            self._judge(2, what, excuse)

    def _is_too_early(self, host: str, incident: Row | None) -> bool:
        truth, service = self.truth, self._cloud.hosts[host]
        shown_down = self._last_shown_down.get(host, -math.inf)
        return (
            self._datacenter.machines[host].powered
            and self._cloud.is_up(service)
            and truth.now - shown_down > truth.limits.patrol_lag
            and not (incident and incident["blocklisted"])
            and not (incident and incident["fenced"])
            and not (truth.limits.hurries and not self._cloud.answers(service))
        )

    def _why_it_seemed_off(
        self, host: str, incident: Row | None
    ) -> Assumption | None:
        """To cut a host that is off harms nobody, so it needs no witness."""
        if incident and incident["confirmed_off_by"]:
            return self._why_the_word_stood(host)
        misread_for = self.truth.now - self.truth.misread.get(host, -math.inf)
        if misread_for < _PROOF_KEEPS and not self._could_be_found_out(host):
            return Assumption.DEVICE
        return None

    def _could_be_found_out(self, host: str) -> bool:
        """Whether its device is another's or never read on, for all to see."""
        other = self._datacenter.machines[host].wired_to
        if other and all(map(self.truth.is_identified, (host, other))):
            return True
        began = self.late_journals.get(self.journal, -math.inf)
        seen_for = self.truth.hearing.silent_since(host) - began
        device = self._datacenter.machines[host].device
        return device is DeviceState.ALWAYS_OFF and seen_for > _PROOF_KEEPS

    def _judge_orders(self, host: str, how: str, approved: bool) -> None:
        powered = self._datacenter.machines[host].powered
        if not powered or self.journal is not self._own_journal:
            return
        self.ordered()
        given = {key: self._orders[key] for key in self._standstills(host)}
        heeded = [
            key
            for key, (at, _) in given.items()
            if self.truth.now - at > _ORDER_TAKES
        ]
        # One that has yet to be read has withdrawn the approval in vain.
        approved = approved or len(heeded) < len(given)
        approval = approved and self._orders.get(("approve", host))
        for key in heeded:
            if not (approval and approval > given[key]):
                self.breach(8, f"{host} was {how} during a {key[0]}")

    def _standstills(self, host: str) -> list[tuple[str, str]]:
        segment = self.truth.limits.part(host).name
        keys = ("pause", ""), ("segment_pause", segment), ("maintenance", host)
        return [key for key in keys if key in self._orders]

    def _must_be_cut_again(self, host: str, incident: Row) -> bool:
        if not (incident["fenced"] or incident["forced_down"]):
            return False
        lately = self.truth.now - 2 * self.truth.one_round
        # With a false proof, it has been on all the time.
        heard = (self.truth.audible_for(host) or 0) > self.truth.one_round
        works = heard and self.truth.running_on(host)
        taken_for_off = host in self._on_again or (
            incident["fenced"] and not works
        )
        # While a call to Nova hangs, nobody learns that the last has left.
        failed_at = self.truth.hearing.nova_fails.last(self.truth.now)
        untold = failed_at + self._cloud.timeout > lately
        any_left = untold or self._cloud.on_host(host)
        being_moved = taken_for_off and (
            (incident["state"] in _FENCING and any_left)
            or any(
                each.source == host and (each.ended_at or math.inf) > lately
                for each in self._cloud.evacuations
            )
        )
        return bool(
            being_moved
            or host in self.truth.asked
            or self._runs_a_second_copy(host)
        )

    def _runs_a_second_copy(self, host: str) -> bool:
        servers = self._cloud.instances
        return any(
            state in LIVE and each in servers and servers[each].host != host
            for each, state in self._cloud.guests.on[host].items()
        )

    def _came_back_unstoppably(self, host: str) -> bool:
        """Whether no controller could cut it in time, or purge its queue."""
        if (since := self._on_again.get(host)) is None:
            return False
        now, truth = self.truth.now, self.truth
        purgeable = truth.limits.purges and truth.bus.throughout(
            since - _CUT_AGAIN_TAKES, now
        )
        chance = self._may_cut[host].longest(since, now)
        return chance < _CUT_AGAIN_TAKES and not purgeable

    def _why_the_word_stood(self, host: str) -> Assumption | None:
        """An operator's word ends with the host's first sign of life."""
        now = self.truth.now
        since, was_true = self._vouched.get(host, (now, True))
        if self.truth.shows_life[host].longest(since, now) > _PROOF_KEEPS:
            return None
        return Assumption.STAYS_OFF if was_true else Assumption.OPERATOR

    def _guest_started(self, server_id: str, _host: str) -> None:
        copies = self._datacenter.ceph.writers(server_id)
        if len(copies) > 1:
            self.truth.ran_a_copy.update(copies)
            _, excuse = self._sent_under.get(server_id, ("", None))
            if not excuse and any(map(self._came_back_unstoppably, copies)):
                excuse = Assumption.STAYS_OFF
            if not excuse and self._lifted.keys() & copies:
                excuse = Assumption.ENTRY_STAYS
            name = self._cloud.instances[server_id].name
            what = f"{name} runs on both {' and '.join(copies)}"
            self._judge(1, what, excuse, harm=True)

    def _disk_erased(self, server_id: str, source: str, host: str) -> None:
        server = self._cloud.instances[server_id]
        if not opted_in(server):
            group = self.truth.disk_group
            declared = group(source) and group(source) == group(host)
            on_trust = declared and not {source, host} <= self.truth.told
            excuse = Assumption.SHARED_DISKS if on_trust else None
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
            return self._why_the_word_stood(host)
        if incident and self.truth.now <= self._deceived.get(host, -math.inf):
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
