"""What a host's records show of its watchdog's lease."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from cloudmanager_avail.check.record_history import NEVER, RecordHistory
from cloudmanager_avail.model.lease import least_gate


@dataclass(frozen=True, slots=True)
class Standing:
    """All times are the reader's own."""

    #: Why the records promise no reset. The fields after `boot` are then void.
    refusal: str = ""
    writing: bool = False
    #: The boot of the last record that was seen to replace another.
    boot_heard: str | None = None
    boot: str | None = None
    gate: float = 0
    #: When the host must have reset, margin included, unless it writes again.
    resets_by: float = math.inf
    #: When the oldest of the latest reads began.
    read_at: float = NEVER
    #: The storages that have not shown another host's write since the reset.
    doubted: tuple[str, ...] = ()

    @property
    def has_reset(self) -> bool:
        return self.read_at >= self.resets_by and not self.doubted


def standing(
    histories: Mapping[str, RecordHistory],
    margin: float,
    testifies: Callable[[str, float], bool | None],
) -> Standing:
    """`histories` are those of the host's storages, by name.

    The window is common to all of them: a write to any one renews the lease.
    `testifies` says whether a storage has shown a write after some moment.
    """
    seen = list(histories.values())
    newest = max(seen, key=lambda x: x.written_after, default=RecordHistory())
    writing = any(each.writing for each in seen)
    heard = newest.boot if newest.written_after > NEVER else None
    if why := refusal(histories):
        return Standing(why, writing, heard)
    armings = [each.watchdog for each in seen if each.watchdog]
    still_since = max(each.still_since for each in seen)
    resets_by = still_since + max(x.resets_within(margin) for x in armings)
    return Standing(
        writing=writing,
        boot_heard=heard,
        boot=newest.boot,
        gate=min(each.gate for each in armings),
        resets_by=resets_by,
        read_at=min(each.seen_at for each in seen),
        doubted=tuple(
            name
            for name in histories
            if not testifies(name, resets_by - margin)
        ),
    )


def refusal(histories: Mapping[str, RecordHistory]) -> str:
    """Return why these records promise no reset, if they do not."""
    for name, each in histories.items():
        if each.problem or each.run is None:
            return f"its record on {name} is {each.problem or 'not read yet'}"
        if each.two_writers:
            return f"two agents write its record on {name}"
        if each.behind:
            return f"{name} has served an older record after a newer one"
        if not (each.watchdog and each.boot):
            return f"its record on {name} does not say that it is armed"
        if unread := set(each.watchdog.storages) - histories.keys():
            return (
                f"it can renew its lease on {min(unread)[:64]!r}, which is "
                "not among its storages here"
            )
    if len({each.boot for each in histories.values()}) > 1:
        return "its records are from different boots"
    return "" if histories else "it has no storage"


def gate_refusal(gate: float, nova_timeout: float, margin: float) -> str:
    least = least_gate(nova_timeout, margin)
    if gate >= least:
        return ""
    return (
        f"its boot gate holds for {gate:g} s, but [nova] timeout and "
        f"[fencing] watchdog_margin need {least:g} s"
    )
