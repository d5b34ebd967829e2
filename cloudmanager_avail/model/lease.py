"""What an armed watchdog promises, and how long a proof by it keeps."""

from dataclasses import dataclass

#: No command is sent on a proof whose reading began longer ago than this.
PROOF_KEEPS = 45


def least_gate(nova_timeout: float, margin: float) -> float:
    """The gate must outlast a proof, and a request that was sent on it."""
    return PROOF_KEEPS + nova_timeout + margin


@dataclass(frozen=True, slots=True)
class Arming:
    """An agent's word that its host resets unless it can write."""

    #: The device is fed for this long after a synced write began.
    lease: float
    #: From the last feed to the reset, as the device reported it.
    timeout: float
    #: How long the agent must be heard after a boot, before any VM starts.
    gate: float
    #: The storages on which a write renews the lease.
    storages: tuple[str, ...]

    def resets_within(self, margin: float) -> float:
        """Return how long a host can outlive its last write.

        Linux feeds the device once more when its holder dies, which can be
        just before the time-out.
        """
        return self.lease + 2 * self.timeout + margin
