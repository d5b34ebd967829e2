"""Whether a power device is its own host's, as far as anything shows."""

from collections.abc import Mapping
from typing import NamedTuple

from cloudmanager_avail.decision.tracker import Tracked
from cloudmanager_avail.model.flags import FlagKind, HostFlags
from cloudmanager_avail.model.verdict import Kind, Verdict


class Wiring(NamedTuple):
    #: Why it is another machine's.
    wrong: str = ""
    #: What shows that it is this one's.
    proof: str = ""


class Cut(NamedTuple):
    """A power-off that found the power on. It took effect between the two."""

    began: float
    ended: float


def of(host: str, key: str, owner: str, flags: HostFlags) -> Wiring:
    """`key` names the host's outlet, and `owner` is whose identity it has."""
    if owner and owner != host:
        return Wiring(wrong=f"it shows the identity of {owner}")
    if flags.outlet(FlagKind.MISWIRED, host) == key:
        return Wiring(wrong="its last power-off seems to have hit another")
    if owner:
        return Wiring(proof="its identity")
    drilled = flags.outlet(FlagKind.DRILLED, host) == key
    return Wiring(proof="a drill" if drilled else "")


def silenced(
    cut: Cut, verdicts: Mapping[str, Verdict], hosts: Mapping[str, Tracked]
) -> list[str]:
    """Return the lost hosts that lived until about then, and not since."""
    return [
        host
        for host, verdict in verdicts.items()
        if verdict.kind is Kind.LOST and not verdict.running
        if verdict.heard_until is not None and verdict.heard_until >= cut.began
        if all(each.heard_at <= cut.ended for each in verdict.witnesses)
        if host in hosts and hosts[host].alive_after <= cut.ended
    ]
