"""What the witnesses have had from a host, whether it is up or down."""

import enum
import math
from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from cloudmanager_avail.model.lease import Arming, least_gate


class Unheard(enum.StrEnum):
    """Why a witness does not hear a host, unless a read's Problem says it."""

    STOPPED = "stopped"
    SILENT = "silent"
    FAILS = "fails"
    #: These two are no fault: it has no VM, or none that the witness can ask.
    NO_GUESTS = "no_guests"
    CANNOT_TELL = "cannot_tell"


@dataclass(slots=True)
class Signature:
    """What the signatures of one host on one storage have shown."""

    required: bool
    #: The id of the newest key that it validly signed with, and of the newest
    #: key that there is.
    key: str | None = None
    newest_key: str = ""
    #: The last reason to refuse one of its records, and how to say it.
    problem: str = ""
    detail: str = ""


@dataclass(slots=True)
class Hearing:
    """Of one host, by one witness. The record has one for each storage."""

    witness: str
    storage: str = ""
    sees_guests: bool = True
    #: None while that is not known yet.
    hears: bool | None = None
    #: Whether its word would count if this host alone died now. One that
    #: hears no other host cannot testify.
    could_condemn: bool = False
    #: Why it does not hear: an Unheard or a storage's Problem, and a phrase.
    problem: str = ""
    detail: str = ""
    #: What must work for it to hear a live host, as a phrase.
    needs: str = ""
    #: Seconds since its record was seen to change, or since it last answered.
    age: float | None = None
    #: The state of each VM in the last record, or of each that was last asked
    #: about. While a host is up, a witness may ask about only one.
    domains: Mapping[str, str] = field(default_factory=dict)
    #: When a record last showed a VM running that has stopped since.
    more_ran_at: float | None = None
    #: The rest is of the last valid record. `written` is by the host's clock.
    written: str = ""
    boot: str | None = None
    interval: float = 0
    hypervisor_ok: bool = True
    two_writers: bool = False
    arming: Arming | None = None
    #: None if the controller has no master key.
    signature: Signature | None = None

    @property
    def running(self) -> int:
        return list(self.domains.values()).count("running")


class Impairment(NamedTuple):
    """A host's VMs have lost their disks, while another host's have theirs."""

    since: float
    detail: str
    #: How many of its VMs may still work.
    running: int = 0
    #: Whether the same witness has shown them to work before.
    was_heard: bool = True


class Reboot(NamedTuple):
    """A host's record has shown a new boot."""

    #: By when it last wrote in the old one, and when that was seen to be over.
    ended_by: float
    seen_at: float
    #: The VMs that ran in the old boot, and were off after `asked_after`.
    lost: Set[str]
    asked_after: float


@dataclass(frozen=True, slots=True)
class StorageReport:
    """One storage as a whole."""

    name: str
    how_to_read: str
    how_to_write: str
    #: Why it cannot be read at all.
    problem: str = ""
    #: What it says of itself.
    complaints: str = ""
    #: Records under names that were not asked for, by their short names.
    strangers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Standing:
    """What a host's records show of its watchdog, on the reader's clock."""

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
    read_at: float = -math.inf
    #: The storages that have not shown another host's write since the reset.
    doubted: tuple[str, ...] = ()

    @property
    def has_reset(self) -> bool:
        return self.read_at >= self.resets_by and not self.doubted

    def gate_refusal(self, nova_timeout: float, margin: float) -> str:
        least = least_gate(nova_timeout, margin)
        if self.gate >= least:
            return ""
        return (
            f"its boot gate holds for {self.gate:g} s, but [nova] timeout "
            f"needs {least:g} s"
        )
