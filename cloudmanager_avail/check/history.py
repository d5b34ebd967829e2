"""What successive replies show: of a host, its watchdog, its VMs."""

import marshal
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from cloudmanager_avail.check.patrol import NEVER
from cloudmanager_avail.check.questions import Reply
from cloudmanager_avail.check.share import running_in
from cloudmanager_avail.model.hearing import Reboot, Standing
from cloudmanager_avail.model.shown import NOTHING, Shown
from cloudmanager_avail.storage.record import (
    STILL_INTERVALS,
    DomainState,
    Problem,
    Record,
)
from cloudmanager_avail.witness.base import Answer, Guest

# Two agents that write almost in step are seldom both seen.
_TWO_WRITERS_FOR = 600
_NO_RECORD = Record("", "", 0, 0, "", True, {})


@dataclass(slots=True)
class History:
    """Of one record on one storage. The times are the reader's own."""

    #: When the last read began, and what was wrong with it.
    read_at: float = NEVER
    problem: Problem | None = None
    detail: str = ""
    failures: int = 0
    took: float = 0
    #: When the first of the latest hung reads in a row began.
    hung_since: float | None = None
    #: The newest valid record, without its domains.
    record: Record = _NO_RECORD
    #: Whether the last read gave an older record than that.
    behind: bool = False
    #: When that record was first seen, and when a read last began to see it.
    still_since: float = NEVER
    seen_at: float = NEVER
    #: It was written between these two moments; NEVER if it was not seen to
    #: replace another.
    written_after: float = NEVER
    written_before: float = NEVER
    #: The run before this one, and when one was last seen to come back. A
    #: restart changes the run once; only a second agent changes it back.
    earlier_run: str | None = None
    run_returned_at: float = NEVER

    def add(self, read: Reply[Record]) -> bool:
        """Return whether the read showed the record advance."""
        self.read_at, self.took = read.started, read.finished - read.started
        self.problem, self.detail = read.problem, read.detail
        if read.problem is not Problem.HUNG:
            self.hung_since = None
        elif self.hung_since is None:
            self.hung_since = read.started
        if (record := read.answer) is None:
            self.failures += 1
            return False
        self.failures, known = 0, self.known
        same_run = known and record.run == self.record.run
        writes = record.sequence - self.record.sequence
        # A lower number is old data served again, not a write.
        changed = not same_run or writes > 0
        self.behind = same_run and writes < 0
        if changed and known:
            self.written_after = self.seen_at
            self.written_before = read.finished
            if same_run:
                by_count = self.still_since + (writes + 1) * record.interval
                self.written_before = min(
                    read.finished, max(by_count, self.seen_at)
                )
            else:
                if record.run == self.earlier_run:
                    self.run_returned_at = read.finished
                self.earlier_run = self.record.run
        if changed:
            self.record = replace(record, domains={})
            self.still_since = read.finished
        self.seen_at = read.started
        return changed and known

    @property
    def known(self) -> bool:
        return self.record is not _NO_RECORD

    @property
    def stale_at(self) -> float:
        """When the record will have stood still for long enough."""
        return self.still_since + STILL_INTERVALS * self.record.interval

    @property
    def asked_after(self) -> float:
        """The agent asks the hypervisor up to an interval before it writes."""
        return self.written_after - self.record.interval

    @property
    def writing(self) -> bool:
        return self.written_after > NEVER and self.read_at < self.stale_at

    @property
    def stale(self) -> bool:
        return self.known and self.seen_at >= self.stale_at

    @property
    def settled(self) -> bool:
        """Stale, or unreadable; one bad read decides nothing."""
        return self.stale or (self.failures >= 2 and not self.writing)

    @property
    def two_writers(self) -> bool:
        recently = self.read_at < self.run_returned_at + _TWO_WRITERS_FOR
        return self.record.contested or recently

    @property
    def shown(self) -> Shown:
        """Of two writers, either may be another machine."""
        return NOTHING if self.two_writers else self.record.shown

    @property
    def heard_until(self) -> float:
        return self.written_before + STILL_INTERVALS * self.record.interval


def standing(
    histories: Mapping[str, History],
    margin: float,
    testifies: Callable[[str, float], bool | None],
) -> Standing:
    """`histories` are those of the host's storages, by name.

    The window is common to all of them: a write to any one renews the lease.
    `testifies` says whether a storage has shown a write after some moment.
    """
    seen = list(histories.values())
    newest = max(seen, key=lambda each: each.written_after, default=History())
    writing = any(each.writing for each in seen)
    heard = newest.record.boot if newest.written_after > NEVER else None
    if why := _why_no_reset(histories):
        return Standing(why, writing, heard)
    armings = [x.record.watchdog for x in seen if x.record.watchdog]
    still_since = max(each.still_since for each in seen)
    resets_by = still_since + max(x.resets_within(margin) for x in armings)
    return Standing(
        writing=writing,
        boot_heard=heard,
        boot=newest.record.boot,
        gate=min(each.gate for each in armings),
        resets_by=resets_by,
        read_at=min(each.seen_at for each in seen),
        doubted=tuple(
            n for n in histories if not testifies(n, resets_by - margin)
        ),
    )


def _why_no_reset(histories: Mapping[str, History]) -> str:
    for name, each in histories.items():
        arming = each.record.watchdog
        if each.problem or not each.known:
            return f"its record on {name} is {each.problem or 'not read yet'}"
        if each.two_writers:
            return f"two agents write its record on {name}"
        if each.behind:
            return f"{name} has served an older record after a newer one"
        if not (arming and each.record.boot):
            return f"its record on {name} does not say that it is armed"
        if unread := set(arming.storages) - histories.keys():
            return (
                f"it can renew its lease on {min(unread)[:64]!r}, which is "
                "not among its storages here"
            )
    if len({each.record.boot for each in histories.values()}) > 1:
        return "its records are from different boots"
    return "" if histories else "it has no storage"


class _Sighting(NamedTuple):
    host: str
    at: float
    #: Whether the VM had already gone back and forth once.
    again: bool


class Copies:
    """A VM that migrates shows up on another host, and on the first no more.

    One that runs twice is still on each after it was seen on the other.
    """

    def __init__(self) -> None:
        #: By VM, its two hosts. Whoever raises the alarm takes it out.
        self.twice: dict[str, tuple[str, str]] = {}
        # By the hash of its id, since a cloud may have a million VMs.
        self._host_of: dict[int, str] = {}
        #: By host, its VMs that have been seen elsewhere since.
        self._elsewhere: dict[str, dict[str, _Sighting]] = defaultdict(dict)
        self._changed: set[str] = set()

    def last_host(self, vm: str) -> str | None:
        return self._host_of.get(hash(vm))

    def changed(self, host: str, gone: Set[str]) -> None:
        """Its domains have changed, and no longer include `gone`."""
        self._changed.add(host)
        for vm in gone:
            if self.last_host(vm) == host:
                del self._host_of[hash(vm)]

    def wants(self, host: str) -> bool:
        """Whether a `note` of the host could tell anything new."""
        return host in self._changed or bool(self._elsewhere.get(host))

    def note(
        self, host: str, running: Set[str], after: float, now: float
    ) -> None:
        """Take the VMs that ran on the host at a moment later than `after`."""
        self._changed.discard(host)
        doubted = self._elsewhere[host]
        for vm in [vm for vm, seen in doubted.items() if after > seen.at]:
            seen = doubted.pop(vm)
            if vm in running:
                self._elsewhere[seen.host][vm] = _Sighting(host, now, True)
                if seen.again:
                    self.twice[vm] = host, seen.host
        for vm in running:
            before = self._host_of.get(hash(vm), host)
            self._host_of[hash(vm)] = host
            if before != host and vm not in doubted:
                seen = _Sighting(host, now, False)
                self._elsewhere[before].setdefault(vm, seen)


class _Boot(NamedTuple):
    """The last record of a host, from any storage, that listed its domains."""

    id: str
    time: str
    packed: bytes
    written_before: float
    earlier_id: str = ""


class Boots:
    """Finds the VMs that ran until their host booted anew."""

    def __init__(self) -> None:
        self.reboots: dict[str, Reboot] = {}
        self._last: dict[str, _Boot] = {}

    def note(
        self, host: str, seen: History, packed: bytes, advanced: bool
    ) -> None:
        record, last = seen.record, self._last.get(host)
        if not (record.boot and record.hypervisor_ok) or seen.two_writers:
            return
        # One storage may lag behind another, even by a boot.
        lags = last and not advanced and record.time <= last.time
        if lags or (last and record.boot == last.earlier_id):
            return
        earlier, found = (
            last.earlier_id if last else "",
            self.reboots.get(host),
        )
        # A hypervisor that lists nothing does not show what the boot has lost.
        is_open = found or (last and record.boot != last.id)
        if is_open and not marshal.loads(packed):
            return
        if last and advanced and record.boot != last.id:
            ran = running_in(marshal.loads(last.packed))
            ran.update(found.lost if found else ())
            found = Reboot(last.written_before, seen.seen_at, ran, NEVER)
            earlier = last.id
        self._last[host] = _Boot(
            record.boot, record.time, packed, seen.written_before, earlier
        )
        if found:
            states = marshal.loads(packed)
            lost = {x for x in found.lost if states.get(x) == DomainState.OFF}
            self.reboots[host] = found._replace(
                lost=lost, asked_after=seen.asked_after
            )
            if not lost:
                del self.reboots[host]


@dataclass(frozen=True, slots=True, eq=False)
class Roster:
    guests: Sequence[Guest]
    #: When Nova was asked.
    asked_at: float


class Rosters:
    """Which VMs each host should run.

    A host whose VMs answer as before is never listed again.
    """

    #: A host is listed this often while none of its VMs is heard.
    RELIST_AFTER = 120

    def __init__(self) -> None:
        self._rosters: dict[str, Roster] = {}
        self._due: dict[str, float] = {}
        self._hosts: Set[str] = frozenset()

    def of(self, host: str) -> Roster | None:
        return self._rosters.get(host)

    def expect(self, hosts: Set[str], now: float) -> None:
        for host in self._hosts - hosts:
            self._rosters.pop(host, None)
            self._due.pop(host, None)
        self._due |= dict.fromkeys(sorted(hosts - self._hosts), now)
        self._hosts = hosts

    def take(self, host: str, roster: Roster) -> bool:
        """Return whether it is the newest."""
        known = self._rosters.get(host)
        if newest := known is None or roster.asked_at >= known.asked_at:
            self._rosters[host] = roster
            self._due.pop(host, None)
        return newest

    def want(self, host: str, at: float) -> None:
        if host in self._hosts:
            self._due[host] = min(at, self._due.get(host, at))

    def next_to_list(self, first: Collection[str], now: float) -> str | None:
        """If no listing follows, the host is offered again later."""
        due = [host for host, at in self._due.items() if at <= now]
        if not due:
            return None
        host = min(due, key=lambda h: (h not in first, self._due[h]))
        self._due[host] = now + self.RELIST_AFTER
        return host

    def only_host_with_guests(self, host: str) -> bool:
        rosters = (self.of(each) for each in self._hosts if each != host)
        return all(each is not None and not each.guests for each in rosters)


@dataclass(slots=True)
class Answers:
    """What one witness has had from one host, over all its replies.

    A VM that answers may be a copy that has since started elsewhere. So its
    process counts as the host's only once Nova, asked after that process was
    first heard, still has the VM running on the host.
    """

    last: Reply[Answer] | None = None
    #: Whether the last reply came from the host or from a VM of its own.
    hears: bool = False
    #: When the last question that it answered began, and the latest moment
    #: at which it would still have answered.
    heard_at: float = NEVER
    heard_until: float = NEVER
    #: One VM that answers: enough to ask while the host is up.
    sample: Guest | None = None
    #: By VM: the process that answered last, and when it first did.
    processes: dict[str, tuple[str, float]] = field(default_factory=dict)
    #: By VM: the store that its disk shows, and when it first did.
    stores: dict[str, tuple[str, float]] = field(default_factory=dict)

    def own_stores(self, roster: Roster | None) -> set[str]:
        """A VM may have been deleted, or rebuilt elsewhere, a moment ago."""
        return {
            store
            for guest in (roster.guests if roster else ())
            if guest.counts and guest.id in self.stores
            for store, at in [self.stores[guest.id]]
            if roster and at <= roster.asked_at
        }

    def own(self, answer: Answer, roster: Roster | None) -> list[Guest]:
        """Return the VMs that answered, and are known to be the host's."""
        if roster is None or not answer.running:
            return []
        return [
            guest
            for guest in roster.guests
            if guest.id in answer.running and self._is_own(guest.id, roster)
        ]

    def awaits_listing(self, roster: Roster | None) -> bool:
        """Whether a process has answered that Nova has yet to vouch for."""
        if not (roster and self.last and self.last.answer):
            return False
        return any(
            guest in self.processes and not self._is_own(guest, roster)
            for guest in self.last.answer.running
        )

    def _is_own(self, guest: str, roster: Roster) -> bool:
        seen = self.processes.get(guest)
        return seen is not None and seen[1] <= roster.asked_at
