"""A modelled host's watchdog device, and its agent's lease and boot gate.

It is written from the manual, and shares no code with the real agent. Each
feed is as late as the lease allows, and the device resets only at its second
expiry, which is the worst case for a proof.
"""

import math
from typing import NamedTuple


class Timers(NamedTuple):
    lease: float
    timeout: float
    gate: float


class Watchdog:
    def __init__(self, timers: Timers, now: float) -> None:
        self.timers = timers
        #: Whether the device counts down, and whether it can reset at all.
        self.armed = True
        self.fires = True
        #: Whether nova-compute and the guests still wait after a boot.
        self.gated = False
        #: Whether it has ever missed a reset that its records promised.
        self.has_failed = False
        self._fed_at = self._wrote_at = self._heard_since = now

    @property
    def resets_at(self) -> float:
        if not self.armed:
            return math.inf
        return self._fed_at + 2 * self.timers.timeout

    @property
    def may_arm(self) -> bool:
        if self.armed or self._wrote_at == -math.inf:
            return False
        heard_for = self._wrote_at - self._heard_since
        return not self.gated or heard_for >= self.timers.gate

    def wrote(self, first: float, last: float) -> None:
        """Each write that began between these moments reached a storage."""
        if first - self._wrote_at > self.timers.lease:
            self._heard_since = first
        self._wrote_at = last

    def feed_until(self, now: float) -> None:
        """The agent has run up to now."""
        lease_ends = self._wrote_at + self.timers.lease
        self._fed_at = max(self._fed_at, min(now, lease_ends))

    def arm(self, now: float) -> None:
        self.armed, self.gated, self._fed_at = True, False, now

    def agent_killed(self, now: float) -> None:
        """Linux feeds it once more; the next agent does after a write."""
        self._fed_at = now
        self._forget_writes()

    def machine_reset(self) -> None:
        self.armed, self.gated = False, True
        self._forget_writes()

    def _forget_writes(self) -> None:
        self._wrote_at = self._heard_since = -math.inf
