"""Which VMs each host should run, for the witnesses that ask about them."""

from collections.abc import Collection, Sequence, Set
from dataclasses import dataclass

from cloudmanager_avail.model.cloud import Guest

#: A host is listed this often while none of its VMs is heard.
RELIST_AFTER = 120


@dataclass(frozen=True, slots=True, eq=False)
class Roster:
    guests: Sequence[Guest]
    #: When Nova was asked.
    asked_at: float


class Rosters:
    """A host whose VMs answer as before is never listed again."""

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

    def take(self, host: str, roster: Roster) -> None:
        known = self._rosters.get(host)
        if known is None or roster.asked_at >= known.asked_at:
            self._rosters[host] = roster
            self._due.pop(host, None)

    def want(self, host: str, at: float) -> None:
        if host in self._hosts:
            self._due[host] = min(at, self._due.get(host, at))

    def next_to_list(self, first: Collection[str], now: float) -> str | None:
        """If no listing follows, the host is offered again later."""
        due = [host for host, at in self._due.items() if at <= now]
        if not due:
            return None
        host = min(due, key=lambda h: (h not in first, self._due[h]))
        self._due[host] = now + RELIST_AFTER
        return host

    def only_host_with_guests(self, host: str) -> bool:
        rosters = (self.of(each) for each in self._hosts if each != host)
        return all(each is not None and not each.guests for each in rosters)
