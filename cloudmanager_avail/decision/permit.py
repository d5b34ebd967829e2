"""Whether a command that can stop a VM may be sent.

Every power-off and every blocklisting asks `refusals` just before it is sent.
Each text below says why something stands in the way; it is empty if not.
"""

import enum
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from cloudmanager_avail.model.flags import FlagKind, HostFlags
from cloudmanager_avail.model.incident import DOUBTS, Incident
from cloudmanager_avail.model.settings import Policy
from cloudmanager_avail.model.verdict import Kind

#: A cause, and the same for people.
Refusal = tuple[str, str]


class Need(enum.Enum):
    """What a cut would be for."""

    NONE = enum.auto()
    #: To get the first proof, so that the host's servers can move.
    RECOVERY = enum.auto()
    #: It has been fenced, and could start a second copy or keep an old one.
    KEEP_OFF = enum.auto()
    #: It has been fenced, and is seen to run a server that has left it.
    END_COPY = enum.auto()


@dataclass(frozen=True, slots=True)
class Orders:
    """What the operators have said."""

    observe: bool = False
    maintenance: str = ""
    paused: str = ""
    #: A pause or a maintenance withdraws approvals, so this one came later.
    approved: bool = False

    @classmethod
    def of(cls, incident: Incident, policy: Policy, flags: HostFlags) -> Self:
        host, paused = incident.host, ""
        segment = policy.segment(host).name
        if actor := flags.by(FlagKind.PAUSE):
            paused = f"{actor} paused all recovery"
        elif actor := flags.paused_by(segment):
            paused = f"{actor} paused segment {segment}"
        actor = flags.by(FlagKind.MAINTENANCE, host)
        return cls(
            not policy.may_evacuate(host),
            f"{actor} put it in maintenance" if actor else "",
            paused,
            bool(incident.approved_by),
        )


@dataclass(frozen=True, slots=True)
class Findings:
    """What the controller has found out about the host."""

    verdict: Kind = Kind.PENDING
    #: Whether it has a server that may move.
    movable: bool = False
    #: Whether it is known to run none of its own servers.
    idle: bool = False
    #: Whether its device, or an operator, says that it is off already.
    off: bool = False
    #: Why it is not ours to recover now, such as max_down_hosts.
    barred: tuple[Refusal, ...] = ()
    #: Why its loss may be none, or its cut may cost more than it gains.
    check_off: str = ""
    unheard: str = ""
    would_strand: str = ""

    @property
    def doubts(self) -> list[Refusal]:
        return [(c, why) for c in DOUBTS if (why := getattr(self, c))]


def refusals(need: Need, orders: Orders, found: Findings) -> dict[str, str]:
    """Return all that forbids the cut, by cause. With nothing, send it."""
    if baseless := _lack_of_grounds(need, orders, found):
        return dict([baseless])
    return dict(_holds(need, orders, found))


def _lack_of_grounds(
    need: Need, orders: Orders, found: Findings
) -> Refusal | None:
    lost = found.verdict is Kind.LOST
    if need is Need.NONE:
        return "needless", "nothing would be gained"
    if need is Need.KEEP_OFF and not (lost or found.idle):
        return "not_lost", "it may be running its own servers"
    if need is Need.RECOVERY:
        if not (lost or (found.verdict is Kind.UNKNOWN and orders.approved)):
            return "not_lost", "it may be alive"
        if not found.movable:
            return "needless", "it has no server that may move"
    return None


def _holds(need: Need, orders: Orders, found: Findings) -> Iterator[Refusal]:
    if orders.maintenance and not orders.approved:
        yield "maintenance", orders.maintenance
    if orders.paused and not orders.approved:
        yield "paused", orders.paused
    if need is Need.RECOVERY and not orders.approved:
        yield from found.barred
        # Cutting a host that is off already harms nobody.
        yield from () if found.off else found.doubts
    # An approval was about the loss, not about what has started since.
    if need is Need.KEEP_OFF and found.would_strand:
        yield "would_strand", found.would_strand
    if orders.observe:
        yield "observe", "allow_evacuate_host is False"
