"""The settings that the controller decides by. `conf` explains each."""

from dataclasses import dataclass
from fractions import Fraction

from cloudmanager_avail.model.hosts import HostGroups, HostSet

#: The longest time between two writes of a record.
MAX_INTERVAL = 10


@dataclass(frozen=True)
class CheckSettings:
    enabled: bool
    driver: str
    delay: float
    attempts: int
    instance_rate: Fraction
    max_down_hosts: int
    blind_grace: float
    read_timeout: float
    patrol_interval: float
    witnesses: tuple[str, ...]
    answer_timeout: float
    hang_grace: float
    hold_unheard: bool

    @property
    def verdict_timeout(self) -> float:
        """How long a driver may take for an answer: far more than it needs."""
        grace = max(self.blind_grace, self.hang_grace)
        return 300 + 2 * (self.attempts + 1) * self.delay + grace


@dataclass(frozen=True)
class TrackerSettings:
    enabled: bool
    loop_time: float
    mutex: int
    down_after: float
    early_witnesses: int
    settle_time: float
    max_down_hosts: int


@dataclass(frozen=True)
class TaskSettings:
    allow_evacuate_host: bool
    deny_evacuate: HostSet
    shared_disk_hosts: HostGroups
    reserve_hosts: HostSet
    reserve_timeout: float
    power_off_delay: float
    evacuation_delay: float
    disk_lock_time: float
    evacuation_retries: int
    evacuation_retry_delay: float
    evacuation_timeout: float
    evacuation_concurrency: int


@dataclass(frozen=True)
class FencingSettings:
    methods: tuple[str, ...]
    watchdog_margin: float
    kdump_wait: float
    kdump_listen: str
    kdump_port: int
    kdump_address: str

    @property
    def only_power(self) -> bool:
        return self.methods == ("power",)


@dataclass(frozen=True)
class JournalSettings:
    lease_time: float
    keep_days: int


@dataclass(frozen=True)
class Policy:
    check: CheckSettings
    tracker: TrackerSettings
    tasks: TaskSettings
    journal: JournalSettings
    fencing: FencingSettings
