"""Which servers may be evacuated, in what order, and into what state."""

import re
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import NamedTuple, Self

from cloudmanager_avail.common.text import counted, one_line
from cloudmanager_avail.model.cloud import Server, expected_to_run
from cloudmanager_avail.model.incident import Incident
from cloudmanager_avail.model.move import Move, Outcome
from cloudmanager_avail.model.proof import UNFENCED
from cloudmanager_avail.model.settings import TaskSettings

PRIORITY = "cloudmanager:recovery_priority"
ALLOW_REBUILD = "cloudmanager:allow_rebuild"
DEFAULT_PRIORITY = 5
_NAMES_SHOWN = 20
_BARE_PRIORITY, _HA_ENABLED = "recovery_priority", "ha_enabled"
_YES = ("true", "1", "yes", "on")
_NO = ("false", "0", "no", "off", "never", "none", "disabled", "skip")
# Octavia names each after its own id for it.
_AMPHORA = re.compile(r"amphora-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")

#: The causes for which a server is not ours to recover.
EXEMPTIONS = ("never", "amphora", "listed")
#: Nova evacuates these as they are.
EVACUABLE = ("active", "stopped", "error")
# A rescued server's own disk was not fit to boot, so it comes back stopped.
_COMES_BACK = {
    "active": "active",
    "error": "active",
    "stopped": "stopped",
    "paused": "paused",
    "suspended": "suspended",
    "rescued": "stopped",
}
_TASK_LEADS_TO = {
    "powering-on": "active",
    "resuming": "active",
    "unpausing": "active",
    "unrescuing": "active",
    "rebooting": "active",
    "rebooting_hard": "active",
    "powering-off": "stopped",
    "shelving": "stopped",
    "pausing": "paused",
    "suspending": "suspended",
}


def _metadata(server: Server, key: str) -> str:
    for name, value in server.metadata.items():
        if name.strip().lower() == key:
            return value.strip().lower()
    return ""


def _priority_text(server: Server) -> str:
    return _metadata(server, PRIORITY) or _metadata(server, _BARE_PRIORITY)


def _given_priority(server: Server) -> int | None:
    text = _priority_text(server)
    if text in _NO or _metadata(server, _HA_ENABLED) in _NO:
        return 0
    number = re.fullmatch(r"([+-]?\d+)(\.0*)?", text)
    return max(0, min(int(number[1]), 10)) if number else None


def priority(server: Server) -> int:
    """Return 0 (never) to 10 (first)."""
    given = _given_priority(server)
    return DEFAULT_PRIORITY if given is None else given


def metadata_for(server: Server, number: int) -> dict[str, str]:
    """Return what to set for that priority, in each spelling that it has."""
    wanted = {PRIORITY: str(number)}
    for name in server.metadata:
        key = name.strip().lower()
        if key in (PRIORITY, _BARE_PRIORITY):
            wanted[name] = str(number)
        elif key == _HA_ENABLED:
            wanted[name] = str(number > 0)
    return {k: x for k, x in wanted.items() if server.metadata.get(k) != x}


def unreadable(server: Server) -> list[str]:
    """Return its metadata that is meant for us, and that we cannot read."""
    found = {
        key: text
        for key in (_HA_ENABLED, ALLOW_REBUILD)
        if (text := _metadata(server, key)) not in _YES + _NO
    }
    if _given_priority(server) is None:
        found[PRIORITY] = _priority_text(server)
    return [f"{k}={one_line(text, 40)}" for k, text in found.items() if text]


def wanted_state(server: Server) -> str:
    """What its owner asked of the dead host is honoured."""
    if asked := _TASK_LEADS_TO.get(server.task_state or ""):
        return asked
    if server.vm_state == "error" and server.shut_down:
        return "stopped"
    return _COMES_BACK[server.vm_state]


def has_own_disk(server: Server) -> bool:
    """Whether it keeps data on its host's storage, apart from volumes."""
    return server.ephemeral or not server.boots_from_volume


def allows_rebuild(server: Server) -> bool:
    return _metadata(server, ALLOW_REBUILD) in _YES


@dataclass(frozen=True, slots=True)
class Obstacle:
    """Why a server must stay where it is."""

    outcome: Outcome
    cause: str
    text: str


LOCAL_DISK = Obstacle(
    Outcome.LEFT,
    "local_disk",
    "no other host is known to reach its disk, so evacuation could erase it; "
    f"to allow that, set its metadata {ALLOW_REBUILD}=true. `host show` "
    "tells where each host's disks are",
)


def refused(reason: str) -> Obstacle:
    text = f"Nova cannot evacuate it: {reason}"
    return Obstacle(Outcome.LEFT, "refused", text)


def unfenced(gap: str) -> Obstacle:
    text = f"its old copy could still write: {gap}"
    return Obstacle(Outcome.LEFT, UNFENCED, text)


def exemption(server: Server, tasks: TaskSettings) -> Obstacle | None:
    """Return why it is not ours to recover, by a move or by a restart."""
    given, name = _given_priority(server), server.name.lower()
    if given == 0:
        text = "its metadata says never to recover it"
        return Obstacle(Outcome.SKIPPED, "never", text)
    if given is None and _AMPHORA.fullmatch(name):
        text = "it is an amphora, which Octavia replaces by itself"
        return Obstacle(Outcome.SKIPPED, "amphora", text)
    if server.details.project.lower() in tasks.skip_servers:
        text = "its project is in skip_servers"
        return Obstacle(Outcome.SKIPPED, "listed", text)
    if any(fnmatchcase(name, each) for each in tasks.skip_servers):
        text = "its name is in skip_servers"
        return Obstacle(Outcome.SKIPPED, "listed", text)
    return None


def obstacle(server: Server, tasks: TaskSettings) -> Obstacle | None:
    task = server.task_state or ""
    if found := exemption(server, tasks):
        return found
    if "deleting" in task or "delete" in server.vm_state:
        return Obstacle(Outcome.SKIPPED, "deleting", "it is being deleted")
    if server.vm_state.startswith("shelved"):
        return Obstacle(Outcome.SKIPPED, "shelved", "it is shelved")
    if task.startswith(("migrating", "resize")):
        text = (
            "it was migrating, and may already run at its destination; if it "
            "does not, reset its state and retry the incident"
        )
        return Obstacle(Outcome.LEFT, "migrating", text)
    if server.vm_state not in _COMES_BACK:
        text = (
            f"Nova cannot evacuate a server that is {server.vm_state}; reset "
            "its state and retry the incident"
        )
        return Obstacle(Outcome.LEFT, "state", text)
    if server.refusal:
        return refused(server.refusal)
    if (
        has_own_disk(server)
        and (server.host or "") not in tasks.shared_disk_hosts
        and not allows_rebuild(server)
    ):
        return LOCAL_DISK
    return None


def first_move(
    server: Server, found: Obstacle | None, crash: Incident | None
) -> Move:
    """`crash` is the server's own open incident, if it has one."""
    move = Move.of(server, priority(server), "queued")
    if server.vm_state == "active":
        move = replace(move, state_before=wanted_state(server))
    elif server.vm_state == "stopped" and crash and crash.awaits_restart:
        move = replace(move, state_before="active")
    if found is None:
        return move
    return replace(
        move, outcome=found.outcome, cause=found.cause, detail=found.text
    )


class Staying(NamedTuple):
    """The servers of one host that the same obstacle keeps there."""

    obstacle: Obstacle
    servers: int
    #: Of the first few.
    names: tuple[str, ...]

    def __str__(self) -> str:
        rest = self.servers - len(self.names)
        more = f" and {rest} more" if rest else ""
        return f"{', '.join(self.names)}{more}: {self.obstacle.text}"


def staying(servers: Sequence[Server], tasks: TaskSettings) -> list[Staying]:
    names: dict[Obstacle, list[str]] = {}
    for server in servers:
        if found := obstacle(server, tasks):
            names.setdefault(found, []).append(server.name)
    return [
        Staying(found, len(some), tuple(some[:_NAMES_SHOWN]))
        for found, some in names.items()
    ]


@dataclass(frozen=True, slots=True)
class ServerSummary:
    """As much of a down host's servers as the guard needs."""

    expected: Set[str]
    total: int
    movable: int
    #: Why the others stay, each with a few of their names.
    staying: tuple[str, ...] = ()
    #: Why a VM that runs would not run again. None until that was looked at.
    stranded: str | None = None

    @classmethod
    def of(cls, servers: Sequence[Server], tasks: TaskSettings) -> Self:
        stay = staying(servers, tasks)
        movable = len(servers) - sum(each.servers for each in stay)
        told = tuple(map(str, stay))
        return cls(expected_to_run(servers), len(servers), movable, told)

    def __str__(self) -> str:
        if not self.total:
            return "it has no servers"
        summary = f"{self.movable} of {counted(self.total, 'server')} may move"
        return ". ".join([summary, *self.staying])
