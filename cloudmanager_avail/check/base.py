"""The interface of a check driver, and its verdicts."""

import abc
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from fractions import Fraction

from oslo_config import cfg

from cloudmanager_avail.model.cloud import Guest as Guest
from cloudmanager_avail.model.hearing import Hearing as Hearing
from cloudmanager_avail.model.hearing import (
    Impairment,
    Reboot,
    Standing,
    StorageReport,
)
from cloudmanager_avail.model.move import NO_SIGHT, Sight
from cloudmanager_avail.model.shown import Shown
from cloudmanager_avail.model.verdict import PENDING as PENDING
from cloudmanager_avail.model.verdict import Evidence as Evidence
from cloudmanager_avail.model.verdict import Kind as Kind
from cloudmanager_avail.model.verdict import Reason as Reason
from cloudmanager_avail.model.verdict import Saw as Saw
from cloudmanager_avail.model.verdict import Testimony as Testimony
from cloudmanager_avail.model.verdict import Verdict as Verdict


@dataclass(frozen=True, slots=True)
class Suspect:
    host: str
    #: When it went down or fell silent, on the caller's monotonic clock. A
    #: new value starts a new check.
    since: float
    #: The servers that Nova holds as active on it; None if that is not known.
    expected: Set[str] | None = None
    #: It is not down yet, but the driver has named it in `fallen_silent`.
    early: bool = False
    #: Its segment's instance_rate, if that has one.
    instance_rate: Fraction | None = None


@dataclass(frozen=True, slots=True)
class StorageHealth:
    name: str
    mounted: bool
    #: Of the hosts that are up: how many do not write to it, and the longest
    #: time since one was seen to.
    silent_hosts: int
    oldest_record_age: float
    #: How long the slowest of their latest reads took.
    slowest_read: float


@dataclass(frozen=True, slots=True)
class WitnessHealth:
    name: str
    #: False while it fails, or hears no host.
    works: bool
    #: Of the hosts that are up.
    heard_hosts: int
    silent_hosts: int


@dataclass(frozen=True, slots=True)
class Readiness:
    """What would keep the driver from giving a second opinion now."""

    #: Hosts that are up but cannot be heard, each with the reason.
    unheard: Mapping[str, str] = field(default_factory=dict)
    storages: Sequence[StorageHealth] = ()
    #: Hosts that are up, and give some sign of life.
    heard: Set[str] = frozenset()
    witnesses: Sequence[WitnessHealth] = ()


class CheckDriver(abc.ABC):
    """Loaded from the entry point namespace cloudmanager.availability_check.

    No method may block: each is called many times a second, on one thread.
    """

    def __init__(self, conf: cfg.ConfigOpts) -> None:
        """Read options from `conf`; raise ConfigError for a bad one."""
        self.conf = conf

    @abc.abstractmethod
    def check(
        self, suspects: Sequence[Suspect], up: Set[str], now: float
    ) -> Mapping[str, Verdict]:
        """Return a verdict by host. A suspect that is left out is pending.

        `suspects` are all the down hosts: forget one that is no longer
        there. `up` are the hosts that Nova shows up.
        """

    def look(self, host: str, since: float) -> None:  # noqa: B027
        """Ask about the host now, unless that was done after `since`."""

    def has_looked(self, host: str, since: float) -> bool:
        """Return whether the verdict rests on a look taken after `since`.

        Polled before a power-off, each time after `look`. A driver that
        leaves this method out is given the suspect with a new `since`
        instead, and the power-off waits for that verdict.
        """
        raise NotImplementedError

    def writes_after(self, host: str, since: float) -> bool | None:
        """Return whether the host gave a sign of life after `since`.

        Polled after a power-off, each time after `look`, for as long as the
        answer is None. A driver that leaves this method out is asked for a
        new verdict instead, and evacuation begins only if that is `lost`.
        """
        raise NotImplementedError

    def fallen_silent(self) -> Mapping[str, float]:
        """Return hosts that are worth checking before Nova shows them down.

        Each comes with the latest moment at which it may have been heard.
        """
        return {}

    def wants_listed(self, now: float) -> str | None:
        """Return a host, up or down, for which to call `take_guests`."""
        return None

    def take_guests(  # noqa: B027
        self, host: str, guests: Sequence[Guest], asked_at: float
    ) -> None:
        """Take the VMs that Nova, asked at that moment, expects to run."""

    def heard(self, host: str, now: float) -> Sequence[Hearing]:
        """Return what each witness that covers the host has had from it."""
        return ()

    def lease(self, host: str, margin: float, now: float) -> Standing:
        """Return what is known of the host's watchdog."""
        return Standing("the check driver reads no records")

    def running_on(self, host: str) -> Set[str] | None:
        """Return the VMs that a down host is seen to run, if that is known."""
        return None

    def crashed(self, up: Set[str]) -> Mapping[str, tuple[str, float]]:
        """By VM: its host, and a moment after which it was seen crashed.

        These are restarted, so name none unless `restart_crashed` is on.
        """
        return {}

    def impaired(self, now: float) -> Mapping[str, Impairment]:
        """Return the hosts, up or down, whose VMs have lost their disks."""
        return {}

    def reboots(self) -> Mapping[str, Reboot]:
        """Return the hosts that have booted anew, and lack VMs since."""
        return {}

    def last_host(self, vm: str) -> str | None:
        """Return the host on which the VM was last seen to run."""
        return None

    def take_copies(self) -> Mapping[str, tuple[str, str]]:
        """Hand over the VMs seen to run twice, each with its two hosts."""
        return {}

    def take_shown(self) -> Mapping[str, Shown]:
        """Hand over, by host, what has newly been shown of it."""
        return {}

    def sight(self, guest: Guest, host: str, now: float) -> Sight:
        """Return whether an evacuated VM works there, and look again."""
        return NO_SIGHT

    def examine(self, hosts: Set[str]) -> Sequence[StorageReport]:
        """For `doctor`, which names all hosts. This alone may block."""
        return ()

    def readiness(self, now: float) -> Readiness:
        """Asked every few seconds, for alerts and metrics."""
        return Readiness()

    def reconfigure(self, conf: cfg.ConfigOpts) -> None:
        """Take new thresholds, on SIGHUP."""
        self.conf = conf
