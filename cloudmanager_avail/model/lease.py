"""What an armed watchdog promises, and how long a proof by it keeps."""

from dataclasses import dataclass

#: No command is sent on a proof whose reading began longer ago than this.
PROOF_KEEPS = 45
#: How long the agent must be heard after a boot, before any VM starts.
BOOT_GATE = 90
#: Devices such as iTCO_wdt reset only when their time-out has run out twice.
#: None tells whether it does, so that is allowed to all.
EXPIRIES = 2


def least_gate(nova_timeout: float, margin: float) -> float:
    """The gate must outlast a proof, and a request that was sent on it."""
    return PROOF_KEEPS + nova_timeout + margin


@dataclass(frozen=True, slots=True)
class Arming:
    """An agent's word that its host resets unless it can write."""

    #: The time-out runs out this long after the last synced write began.
    lease: float
    #: As the device reported it.
    timeout: float
    #: How long the agent must be heard after a boot, before any VM starts.
    gate: float
    #: The storages on which a write renews the lease.
    storages: tuple[str, ...]

    @property
    def feeds_for(self) -> float:
        """For how long after a write began a feed may be decided."""
        return self.lease - self.timeout

    def resets_within(self, margin: float) -> float:
        """Return how long a host can outlive its last write.

        The device can nearly run out three times: while the agent stalls
        with a feed that it has decided on, until the agent dies and Linux
        feeds it once more, and then for good.
        """
        return self.feeds_for + 3 * EXPIRIES * self.timeout + margin
