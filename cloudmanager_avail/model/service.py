"""The table of operations: all that an operator can ask or order.

The routes, the policy, the OpenAPI document and both clients come from it.
An operation's fields are its input, and its type argument is its answer.
"""

import re
import typing
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any, ClassVar, Generic, Literal, TypeVar

from cloudmanager_avail.model import records
from cloudmanager_avail.model.incident import State
from cloudmanager_avail.model.records import Rule

T = TypeVar("T")
#: In Keystone's catalog.
SERVICE_TYPE = "availability"
#: The one microversion so far.
VERSION = "1.0"
MAX_PAGE = 1000

ADMIN = f"rule:{SERVICE_TYPE}:admin"
READER = f"rule:{SERVICE_TYPE}:reader"
OWNER = f"rule:{SERVICE_TYPE}:owner"
MEMBER = f"rule:{SERVICE_TYPE}:member"
MAX_REASON = 255

Name = Annotated[str, Rule(min_length=1, max_length=255)]
Names = Annotated[list[Name], Rule(max_length=1000)]
SomeNames = Annotated[list[Name], Rule(min_length=1, max_length=1000)]
Vouched = Annotated[bool, Rule(strict=True)]


@dataclass(frozen=True, eq=False)
class Lane:
    """Questions that take turns, so that they leave room for all else."""

    at_once: int
    #: For how many seconds one more waits, before it is turned away.
    patience: float = 0


#: They ask Nova, the storages or the devices about many hosts.
SLOW = Lane(4)
#: They are quick, unless Nova hangs.
NOVA = Lane(8)
#: Any member of any project may ask these.
TENANTS = Lane(4, patience=10)
#: Any member may ask these too, and the leader asks Nova.
SERVERS = Lane(3, patience=3)
JOURNAL = Lane(4, patience=10)


@dataclass(frozen=True)
class Route:
    #: Also of its rule in the policy, and of the function that does it.
    name: str
    #: The module of `operations` that has that function.
    module: str
    #: Below /v1.
    path: str
    #: The field of the HTTP answer that holds it. With none, it is the whole.
    key: str
    #: Who may call it, unless the policy file says otherwise.
    allowed: str
    #: An operator's order has none, and so waits for no other request.
    lane: Lane | None

    @property
    def method(self) -> str:
        return "POST" if self.path.startswith("/orders/") else "GET"

    @property
    def by_leader(self) -> bool:
        """Whether it needs more than the journal, which is all the API has."""
        return self.module not in ("journal", "host_view", "outages")


@typing.dataclass_transform(kw_only_default=True)
class Operation(Generic[T]):
    route: ClassVar[Route]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclass(kw_only=True)(cls)


class Paged(Operation[T]):
    #: The format of the marker that a row gives.
    MARKER: ClassVar[str]
    #: A client takes None for all, and asks page after page.
    limit: Annotated[int, Rule(ge=1, le=MAX_PAGE)] | None = None
    #: How many to pass over, after the marker.
    offset: Annotated[int, Rule(ge=0, lt=10**9)] = 0
    #: A part of the name, or a whole id or number.
    search: Name | None = None

    @property
    def listed(self) -> str:
        """The field of the answer that holds the rows."""
        return self.route.path.strip("/")


#: By name.
OPERATIONS: dict[str, type[Operation[Any]]] = {}
C = TypeVar("C", bound=type[Operation[Any]])


def _route(
    module: str, path: str, key: str, lane: Lane | None, allowed: str = READER
) -> Callable[[C], C]:
    def register(cls: C) -> C:
        name = re.sub(r"\B(?=[A-Z])", "_", cls.__name__).lower()
        own = path.format(name.replace("_", "-"))
        cls.route = Route(name, module, own, key, allowed, lane)
        OPERATIONS[name] = cls
        return cls

    return register


def _like(name: str) -> str:
    """A site's rule for an older operation must hold for its new relative."""
    return f"rule:{SERVICE_TYPE}:{name}"


def _order(module: str) -> Callable[[C], C]:
    """Each can be repeated safely."""
    return _route(module, "/orders/{}", "results", None, ADMIN)


@_route("journal", "/permissions", "permissions", JOURNAL, "@")
class ListPermissions(Operation[list[str]]):
    """List the operations that the policy allows the caller."""


@_route("journal", "/status", "status", JOURNAL)
class ShowStatus(Operation[records.Status]):
    """Show whether the cloud is protected, and what waits for a decision."""


@_route("readiness", "/findings", "findings", SLOW)
class ListFindings(Operation[list[records.Finding]]):
    """Try all that a recovery needs, as `doctor` does."""


@_route("host_view", "/hosts", "", JOURNAL)
class ListHosts(Paged[records.Hosts]):
    """List the hosts by name, and whether each is protected."""

    MARKER = "{host}"
    marker: Name | None = None
    segment: Name | None = None
    standing: records.Standing | None = None


@_route("host_view", "/map", "segments", JOURNAL, _like("list_hosts"))
class ShowMap(Operation[list[records.Area]]):
    """Count each segment's hosts by standing, and name the worst."""


@_route("host_view", "/hosts/<name>/view", "host", JOURNAL, _like("show_host"))
class DescribeHost(Operation[records.HostView]):
    """Show what the leader knows of a host, and its orders, with no probe."""

    name: Name


@_route("readiness", "/hosts/<name>", "host", SLOW)
class ShowHost(Operation[records.HostDetail]):
    """Show who hears a host, its power, and what its servers would meet."""

    name: Name


@_route("hosts", "/hosts/<name>/check", "check", SLOW)
class CheckHost(Operation[records.Check]):
    """Check one host now."""

    name: Name


@_route("journal", "/incidents", "", JOURNAL)
class ListIncidents(Paged[records.Incidents]):
    """List the open incidents, or the `closed` ones too, the newest first."""

    MARKER = "{id}"
    marker: Annotated[int, Rule(ge=1, lt=10**9)] | None = None
    closed: bool = False
    host: Name | None = None
    segment: Name | None = None
    state: State | None = None


@_route("journal", "/incidents/<name>", "incident", JOURNAL)
class ShowIncident(Operation[records.History]):
    """Show an incident, or a host's latest, with timeline and evidence."""

    name: Name


@_route("outages", "/outages", "", TENANTS, f"{READER} or {OWNER}")
class ListOutages(Paged[records.Outages]):
    """List the servers that were down, the newest outage first.

    It keeps those that ended after `since`, and began before `until`.
    """

    MARKER = "{id}"
    marker: Annotated[int, Rule(ge=1, lt=10**9)] | None = None
    incident: Names = field(default_factory=list)
    since: datetime | None = None
    until: datetime | None = None
    project: Name | None = None
    #: Each of these leaves out the servers that were not running anyway.
    down: Literal["now", "earlier", "ever"] | None = None


@_route("servers", "/servers", "", SERVERS, _like("list_outages"))
class ListServers(Paged[records.Servers]):
    """List a project's servers, and whether each would be recovered."""

    MARKER = "{id}"
    marker: Name | None = None
    project: Name | None = None
    host: Name | None = None


@_route("servers", "/orders/{}", "results", SERVERS, f"{ADMIN} or {MEMBER}")
class SetPriority(Operation[list[records.ServerChange]]):
    """Set how early servers are recovered, or with 0 that they never are."""

    servers: Annotated[list[Name], Rule(min_length=1, max_length=100)]
    priority: Annotated[int, Rule(ge=0, le=10, strict=True)]
    project: Name | None = None


@_route("region", "/segments", "segments", NOVA)
class ListSegments(Operation[list[records.Segment]]):
    """List the segments, with the values that hold for their hosts."""


@_route("region", "/segments/<name>", "segment", NOVA)
class ShowSegment(Operation[records.Segment]):
    """Show one segment, and its hosts."""

    name: Name


@_route("capacity", "/capacity", "capacity", SLOW)
class ListCapacity(Operation[list[records.Capacity]]):
    """Forecast, for each host and segment, whether its servers would fit."""


@_route("capacity", "/capacity/loss", "servers", SLOW)
class ForecastLoss(Operation[list[records.ServerOutlook]]):
    """Forecast each server's fate, if these hosts and segments fail."""

    host: Names = field(default_factory=list)
    segment: Names = field(default_factory=list)


@_route("capacity", "/reserves", "reserves", NOVA)
class ListReserves(Operation[list[records.Reserve]]):
    """List the reserves, both those that wait and those in service."""


@_route("journal", "/maintenance", "maintenance", JOURNAL)
class ListMaintenance(Operation[list[records.Maintenance]]):
    """List the hosts that are in maintenance, and so are not protected."""


class OnIncidents(Operation[list[records.IncidentChange]]):
    incidents: Annotated[
        SomeNames, Rule(description="Numbers as text, or hosts' names.")
    ]


@_order("journal")
class Approve(OnIncidents):
    """Let incidents be recovered that are held, or whose verdict is unknown.

    A host that is found alive meanwhile is still spared.
    """


@_order("journal")
class ConfirmOff(OnIncidents):
    """Vouch that hosts are powered off, when no device can say so.

    If one still runs, its servers will run twice and destroy their disks.
    """


@_order("journal")
class Retry(OnIncidents):
    """Try again: the power-off, or the servers that were not moved."""


@_order("journal")
class Close(OnIncidents):
    """Give incidents up. Each host is left alone until it has been up."""


@_order("journal")
class Pause(Operation[list[records.SegmentChange]]):
    """Hold every recovery that has not yet powered its host off.

    With no segments, it is for the whole cloud.
    """

    segments: Names = field(default_factory=list)


@_order("journal")
class Resume(Pause):
    """End a pause. Incidents that it held still wait for settle_time.

    The cloud's pause and a segment's are ended separately.
    """


class OnHosts(Operation[T]):
    hosts: SomeNames


@_order("journal")
class Recover(OnHosts[list[records.IncidentChange]]):
    """POWER HOSTS OFF and evacuate them, even if they are alive.

    A host that has no server that may move is left on.
    """


@_order("journal")
class SetMaintenance(OnHosts[list[records.HostChange]]):
    """Keep hosts from being recovered, or counted as lost."""

    reason: Annotated[str, Rule(max_length=MAX_REASON)] | None = None
    until: datetime | None = None


@_order("journal")
class UnsetMaintenance(OnHosts[list[records.HostChange]]):
    """Protect hosts again after maintenance."""


@_order("capacity")
class AddReserves(OnHosts[list[records.HostChange]]):
    """Disable empty hosts in Nova, and keep them for a recovery's needs.

    It also makes a reserve wait again that was put into service.
    """


@_order("capacity")
class RemoveReserves(OnHosts[list[records.HostChange]]):
    """Make reserves ordinary hosts, and enable those that `add` disabled."""


@_order("hosts")
class Power(OnHosts[list[records.PowerChange]]):
    """Switch hosts on or off (hard), or read their power state.

    The down that follows starts no check and no recovery.
    """

    action: Literal["on", "off", "status"]
    requests_cleared: Vouched = False


@_order("hosts")
class Restore(OnHosts[list[records.Restoration]]):
    """Return repaired or drained hosts to service.

    It powers each on, undoes what its recovery or drain has changed, starts
    the servers that were left on it, and lists those that still do not run.
    """

    wait: (
        Annotated[int, Rule(ge=0, le=600, description="In seconds.")] | None
    ) = None
    requests_cleared: Vouched = False
    rebooted: Vouched = False
    refill: Vouched = False


@_route("hosts", "/orders/{}", "results", None, _like("restore"))
class StartRestore(Operation[list[records.ReturnChange]]):
    """Have the leader restore a host. The host's view shows its progress.

    It answers at once. While that runs, it starts no other.
    """

    host: Name
    requests_cleared: Vouched = False
    rebooted: Vouched = False
    refill: Vouched = False


@_route("journal", "/drains/<name>", "drain", JOURNAL)
class ShowDrain(Operation[records.Drain]):
    """Show a host's latest drain or refill, and how far it has come."""

    name: Name


@_order("journal")
class StartDrain(Operation[list[records.DrainChange]]):
    """Put a host in maintenance, and have the leader migrate its servers.

    It answers at once. While the host's drain runs, it starts no other.
    """

    host: Name


@_order("journal")
class StopDrain(Operation[list[records.DrainChange]]):
    """Make a drain or a refill begin no further migration."""

    host: Name


@_route("journal", "/drills/<name>", "drill", JOURNAL)
class ShowDrill(Operation[records.Drill]):
    """Show a host's latest drill, and how far it has come."""

    name: Name


@_order("journal")
class StartDrill(Operation[list[records.DrillChange]]):
    """Have the leader cut an empty host's power, with a canary on it.

    It answers at once. While the host's drill runs, it starts no other.
    """

    host: Name
    image: Name
    flavor: Name | None = None
    network: Name | None = None


@_order("journal")
class StopDrill(Operation[list[records.DrillChange]]):
    """Make a drill give up, and clean up."""

    host: Name
