"""What the journal notes about hosts, apart from their incidents."""

import enum
from collections.abc import Mapping, Set
from dataclasses import dataclass, field, replace
from datetime import datetime

from cloudmanager_avail.model.shown import Shown


class FlagKind(enum.StrEnum):
    MAINTENANCE = "maintenance"
    #: Has no host: it holds for the whole cloud.
    PAUSE = "pause"
    #: Has a segment's name in place of a host's.
    SEGMENT_PAUSE = "segment_pause"
    #: A reserve that was added by a command, and not by an option.
    RESERVE = "reserve"
    #: The host's next down is explained by a power operation of ours.
    DOWN_EXPECTED = "down_expected"
    #: The host's present down is explained, or was dismissed by an operator.
    DOWN_EXPLAINED = "down_explained"
    #: We have switched the host on, so for a while it may be down.
    BOOTING = "booting"
    #: An operator has switched it on since it was fenced.
    IN_REPAIR = "in_repair"
    #: A reserve that has become an ordinary host.
    ENLISTED = "enlisted"
    #: A witness heard the host when it last reported to Nova.
    HEARD = "heard"
    #: These two hold what it has been shown to be.
    STORE = "store"
    MACHINE = "machine"
    #: These two name an outlet: one that a drill has proved to be the host's,
    #: and one whose power-off did not look as if it were.
    DRILLED = "drilled"
    MISWIRED = "miswired"


@dataclass(frozen=True, slots=True)
class Note:
    """Why a host is in maintenance, and for how long. Times are in UTC."""

    reason: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    actor: str = field(default="", compare=False)

    def is_overdue(self, now: datetime) -> bool:
        return self.until is not None and self.until <= now


@dataclass(frozen=True, slots=True)
class HostFlags:
    #: Who set each flag, by kind and host.
    actors: Mapping[tuple[str, str], str] = field(default_factory=dict)
    #: By host, the devices that read off while it was up, and not on since.
    devices: Mapping[str, Set[str]] = field(default_factory=dict)

    #: The hosts flagged HEARD. Nearly all are, so they are kept apart.
    heard: Set[str] = frozenset()

    #: By host in maintenance.
    notes: Mapping[str, Note] = field(default_factory=dict)

    shown: Mapping[str, Shown] = field(default_factory=dict)
    #: By kind and host, the outlet that such a flag names.
    outlets: Mapping[tuple[str, str], str] = field(default_factory=dict)

    def outlet(self, kind: FlagKind, host: str) -> str | None:
        return self.outlets.get((kind, host.lower()))

    def paused_by(self, segment: str) -> str | None:
        """Return who has paused the cloud, or that segment."""
        own = self.by(FlagKind.SEGMENT_PAUSE, segment)
        return self.by(FlagKind.PAUSE) or own

    def overdue(self, now: datetime) -> list[str]:
        """Return the hosts whose maintenance should have ended."""
        return [h for h, n in self.notes.items() if n.is_overdue(now)]

    def was_heard(self, host: str) -> bool:
        return host.lower() in self.heard

    def distrusted(self, host: str) -> Set[str]:
        return self.devices.get(host.lower(), frozenset())

    def by(self, kind: FlagKind, host: str = "") -> str | None:
        return self.actors.get((kind, host.lower()))

    def without(self, kind: FlagKind, host: str) -> "HostFlags":
        own = kind, host.lower()
        actors = {key: x for key, x in self.actors.items() if key != own}
        return replace(self, actors=actors)

    def hosts(self, kind: FlagKind) -> list[str]:
        return [host for each, host in self.actors if each == kind]

    def explain_down(self, host: str) -> bool:
        return bool(
            self.by(FlagKind.DOWN_EXPECTED, host)
            or self.by(FlagKind.DOWN_EXPLAINED, host)
            or self.by(FlagKind.BOOTING, host)
        )
