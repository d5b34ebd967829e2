"""What one witness has had from one host, over all its replies."""

from dataclasses import dataclass, field

from cloudmanager_avail.check.record_history import NEVER
from cloudmanager_avail.check.rosters import Roster
from cloudmanager_avail.model.cloud import Guest
from cloudmanager_avail.witness.asker import Reply
from cloudmanager_avail.witness.base import Answer


@dataclass(slots=True)
class Hearing:
    """A VM that answers may be a copy that has since started elsewhere.

    So its process counts as the host's only once Nova, asked after that
    process was first heard, still has the VM running on the host.
    """

    last: Reply | None = None
    #: Whether the last reply came from the host or from a VM of its own.
    hears: bool = False
    #: When the last question that it answered began, and the latest moment
    #: at which it would still have answered.
    heard_at: float = NEVER
    heard_until: float = NEVER
    #: One VM that answers: enough to ask while the host is up.
    sample: Guest | None = None
    #: By VM: the process that answered last, and when it first did.
    _processes: dict[str, tuple[str, float]] = field(default_factory=dict)

    def add(self, reply: Reply, roster: Roster | None, pace: float) -> None:
        """`pace` is the longest wait between two questions."""
        self.last = reply
        for guest, name in (reply.answer or Answer()).running.items():
            if self._processes.get(guest, ("",))[0] != name:
                self._processes[guest] = name, reply.finished
        self._judge(roster, pace)

    def relisted(self, roster: Roster, pace: float) -> None:
        listed = {guest.id for guest in roster.guests}
        self._processes = {
            guest: seen
            for guest, seen in self._processes.items()
            if guest in listed
        }
        self._judge(roster, pace)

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
            guest in self._processes and not self._is_own(guest, roster)
            for guest in self.last.answer.running
        )

    def _is_own(self, guest: str, roster: Roster) -> bool:
        seen = self._processes.get(guest)
        return seen is not None and seen[1] <= roster.asked_at

    def _judge(self, roster: Roster | None, pace: float) -> None:
        if (reply := self.last) is None:
            return
        answer = reply.answer or Answer()
        own = self.own(answer, roster)
        self.hears = answer.host or bool(own)
        self.sample = own[0] if own else None
        if self.hears:
            self.heard_at = reply.started
            self.heard_until = reply.finished + pace
        else:
            self.heard_until = min(self.heard_until, reply.finished)
