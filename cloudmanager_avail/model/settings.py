"""The settings that the controller decides by. `conf` explains each."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from fractions import Fraction

from cloudmanager_avail.model.hosts import HostGroups, HostSet

#: The longest time between two writes of a record.
MAX_INTERVAL = 10


@dataclass(frozen=True)
class CheckSettings:
    #: None if it is not given.
    enabled: bool | None
    driver: str
    delay: float
    attempts: int
    instance_rate: Fraction
    blind_grace: float
    read_timeout: float
    patrol_interval: float
    witnesses: tuple[str, ...]
    answer_timeout: float
    hold_unheard: bool

    @property
    def reads_records(self) -> bool:
        built_in = bool(self.enabled) and self.driver == "storage"
        return built_in and "record" in self.witnesses

    @property
    def verdict_timeout(self) -> float:
        """How long a driver may take for an answer: far more than it needs."""
        return 300 + 2 * (self.attempts + 1) * self.delay + self.blind_grace


@dataclass(frozen=True)
class TrackerSettings:
    enabled: bool
    loop_time: float
    mutex: int
    down_after: float
    settle_time: float
    max_down_hosts: int


@dataclass(frozen=True)
class TaskSettings:
    allow_evacuate_host: bool
    deny_evacuate: HostSet
    #: In lower case.
    skip_servers: tuple[str, ...]
    shared_disk_hosts: HostGroups
    reserve_hosts: HostSet
    disk_lock_time: float
    evacuation_retries: int
    evacuation_retry_delay: float
    evacuation_concurrency: int
    verify_timeout: float
    recover_impaired: bool
    impaired_after: float


@dataclass(frozen=True)
class FencingSettings:
    methods: tuple[str, ...]
    kdump_wait: float
    kdump_listen: str
    kdump_address: str

    @property
    def only_power(self) -> bool:
        return self.methods == ("power",)


@dataclass(frozen=True)
class JournalSettings:
    lease_time: float
    keep_days: int


@dataclass(frozen=True)
class InstanceSettings:
    restart_crashed: bool


@dataclass(frozen=True)
class Segment:
    """What is None is not set. Zones and aggregates are in lower case."""

    name: str
    availability_zones: tuple[str, ...] | None = None
    aggregates: tuple[str, ...] | None = None
    hosts: HostSet | None = None
    max_down_hosts: int | None = None
    instance_rate: Fraction | None = None
    allow_evacuate_host: bool | None = None
    shared_disk_hosts: HostGroups | None = None
    reserve_hosts: HostSet | None = None
    recover_impaired: bool | None = None


#: For the hosts that no segment has.
NO_SEGMENT = Segment("")


@dataclass(frozen=True)
class Policy:
    check: CheckSettings
    tracker: TrackerSettings
    tasks: TaskSettings
    journal: JournalSettings
    fencing: FencingSettings
    instances: InstanceSettings
    segments: tuple[Segment, ...] = ()
    #: `decision.segments` adds these three: each host's segment, the hosts
    #: of which Nova has not told enough, and the reserves that serve all.
    members: Mapping[str, Segment] = field(default_factory=dict)
    unsure: Set[str] = frozenset()
    common_reserves: HostSet | None = None
    #: The hosts of each declared disk group that the evidence contradicts.
    misdeclared: Set[str] = frozenset()

    def segment(self, host: str) -> Segment:
        return self.members.get(host, NO_SEGMENT)

    def may_evacuate(self, host: str) -> bool:
        own = self.segment(host).allow_evacuate_host
        return self.tasks.allow_evacuate_host and own is not False

    def recovers_impaired(self, host: str) -> bool:
        own = self.segment(host).recover_impaired
        return self.tasks.recover_impaired if own is None else own

    def instance_rate(self, host: str) -> Fraction:
        own = self.segment(host).instance_rate
        return self.check.instance_rate if own is None else own

    def serves(self, reserve: str, host: str) -> bool:
        """Whether that reserve may be woken for the host's servers."""
        common, own = self.common_reserves, self.segment(host).reserve_hosts
        if common is None:
            common = self.tasks.reserve_hosts
        return reserve in common or bool(own and reserve in own)
