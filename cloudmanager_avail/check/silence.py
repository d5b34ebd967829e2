"""When a host's silence counts against it: a small state machine."""

import enum
from dataclasses import dataclass


class Silence(enum.Enum):
    #: Its record is being read, or a storage's testimony is awaited.
    LISTENING = enum.auto()
    #: Nobody is seen to write, so its silence says nothing.
    BLIND = enum.auto()
    CONCLUDED = enum.auto()
    #: Concluded only because blind_grace ran out.
    CONCLUDED_BLIND = enum.auto()

    @property
    def blind(self) -> bool:
        return self in (Silence.BLIND, Silence.CONCLUDED_BLIND)

    @property
    def concluded(self) -> bool:
        return self in (Silence.CONCLUDED, Silence.CONCLUDED_BLIND)


@dataclass(frozen=True, slots=True)
class Signs:
    #: Whether some storage shows others writing; None while it is too early.
    testifies: bool | None
    #: Whether the host has written since it went down.
    has_written: bool
    in_grace: bool
    #: Whether all attempts are made, and each record is stale or unreadable.
    reads_spent: bool
    stale: bool
    #: Whether a storage is back from an outage, but maybe not all its clients.
    recovering: bool = False


def advance(state: Silence, signs: Signs) -> Silence:
    """On leaving a blind state, the caller must begin its reads anew."""
    if state.blind and signs.testifies:
        return Silence.LISTENING
    # What was concluded before the outage needs no second thought.
    undecided = state is not Silence.CONCLUDED
    if signs.recovering and undecided and not signs.testifies:
        return Silence.BLIND
    # Once a host has been seen to write, silence alone never condemns it.
    patient = signs.has_written or signs.in_grace
    blind = state.blind or (patient and signs.testifies is False)
    if blind and signs.has_written:
        return Silence.BLIND
    # A record that was first read late is stale before any witness is in.
    too_early = signs.testifies is None and signs.stale
    enough = signs.testifies or state.concluded or not (patient or too_early)
    if signs.reads_spent and enough:
        return Silence.CONCLUDED_BLIND if blind else Silence.CONCLUDED
    return Silence.BLIND if blind else Silence.LISTENING
