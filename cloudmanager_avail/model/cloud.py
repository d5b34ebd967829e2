"""What Nova says, as typed values."""

from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field

CANARY = "cloudmanager-avail-drill"
#: Why a drill has disabled a host. Such a host is still recovered.
IN_DRILL = "cloudmanager-avail: drill"
DRAINED = "cloudmanager-avail: drained"
#: Properties of an image.
VTPM_PROPERTY, WATCHDOG_PROPERTY = "hw_tpm_version", "hw_watchdog_action"


@dataclass(frozen=True, slots=True)
class Service:
    """A host's nova-compute service."""

    id: str
    host: str
    up: bool
    enabled: bool = True
    disabled_reason: str = ""
    forced_down: bool = False
    updated_at: str | None = None
    zone: str = ""

    @property
    def disabled_by_hand(self) -> bool:
        """Nova marks a service that it disabled itself with `AUTO: `."""
        reason = self.disabled_reason
        return not (self.enabled or reason.startswith(("AUTO: ", IN_DRILL)))


@dataclass(frozen=True, slots=True)
class ServerDetails:
    """The parts of a server's record that few decisions need."""

    created: str = ""
    image: str = ""
    root_device: str = ""
    volumes: tuple[str, ...] = ()
    #: None if the record does not show the properties of the image.
    vtpm: bool | None = None
    #: The few properties of its image that matter to us; None if not known.
    properties: tuple[tuple[str, str], ...] | None = ()
    #: Whether its flavor has a swap disk.
    swap: bool = False
    project: str = ""
    locked: bool = False
    #: Of its flavor: the root disk and the other disks in GB, and extra specs.
    root_gb: int = 0
    other_gb: int = 0
    specs: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True, slots=True)
class Server:
    id: str
    name: str
    host: str | None
    vm_state: str = "active"
    task_state: str | None = None
    shut_down: bool = False
    boots_from_volume: bool = False
    metadata: Mapping[str, str] = field(default_factory=dict)
    fault: str = ""
    vcpus: int = 0
    ram: int = 0
    #: Whether its flavor has an ephemeral disk.
    ephemeral: bool = False
    #: The zone that it must stay in: empty if none, None if Nova does not say.
    pinned_zone: str | None = ""
    #: Why Nova cannot evacuate it, if `Nova.inspect` has found that.
    refusal: str = ""
    details: ServerDetails = field(
        default=ServerDetails(), compare=False, repr=False
    )

    @property
    def rebuilding(self) -> bool:
        return (self.task_state or "").startswith("rebuild")

    @property
    def unplaced(self) -> bool:
        """It is being evacuated, and no destination has begun on it."""
        return self.task_state == "rebuilding"


@dataclass(frozen=True, slots=True)
class Guest:
    """A server whose VM should exist, as a witness needs to know it."""

    id: str
    #: The ids of its Cinder volumes, in no order.
    volumes: tuple[str, ...] = ()
    #: False if it is paused, or has a task. It may then be a sign of life,
    #: but is left out of the share.
    counts: bool = True
    #: Whether its root disk is sure to be no volume.
    own_disk: bool = False


@dataclass(frozen=True, slots=True)
class ServerAction:
    """Nova's record of one request about a server, such as `stop`."""

    name: str
    request_id: str
    #: False if Nova did it by itself, as when it finds a VM off.
    by_user: bool = True


@dataclass(frozen=True, slots=True)
class Migration:
    """Nova's record of one evacuation, or live migration."""

    id: int
    status: str
    destination: str | None = None

    @property
    def in_flight(self) -> bool:
        return self.status not in ("done", "completed", "error", "failed")

    @property
    def unplaced(self) -> bool:
        """No destination has yet counted the server against its capacity."""
        return self.status == "accepted"

    @property
    def found_no_host(self) -> bool:
        """The scheduler's word is `error`; a destination's is `failed`."""
        return self.status == "error"


class _Ids(Set[str]):
    """A quarter of a frozenset's size: a bus outage can hold a million."""

    __slots__ = ("_count", "_text")

    def __init__(self, ids: Iterable[str]) -> None:
        unique = set(ids)
        self._text, self._count = " ".join(unique), len(unique)

    def __contains__(self, item: object) -> bool:
        return item in self._text.split()

    def __iter__(self) -> Iterator[str]:
        return iter(self._text.split())

    def __len__(self) -> int:
        return self._count


# None of these starts the server's VM on another host.
_TASKS_IN_PLACE = (
    "",
    "deleting",
    "pausing",
    "powering-off",
    "rebooting",
    "rebooting_hard",
    "shelving",
    "suspending",
    "unpausing",
)


def _should_run(server: Server) -> bool:
    return server.vm_state == "active" and server.task_state is None


def expected_to_run(servers: Iterable[Server]) -> Set[str]:
    return _Ids(server.id for server in filter(_should_run, servers))


def guests_of(servers: Iterable[Server]) -> list[Guest]:
    return [
        Guest(
            server.id,
            server.details.volumes,
            _should_run(server),
            not (server.boots_from_volume or server.details.volumes),
        )
        for server in servers
        if server.vm_state in ("active", "paused")
        and (server.task_state or "") in _TASKS_IN_PLACE
    ]
