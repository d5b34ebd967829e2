"""Which servers may be evacuated, in what order, and into what state."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from typing import Self

from cloudmanager_avail.common.text import counted
from cloudmanager_avail.model.cloud import Server, expected_to_run
from cloudmanager_avail.model.hosts import HostGroups
from cloudmanager_avail.model.move import Outcome
from cloudmanager_avail.model.proof import UNFENCED

PRIORITY = "cloudmanager:recovery_priority"
ALLOW_REBUILD = "cloudmanager:allow_rebuild"
DEFAULT_PRIORITY = 5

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


def priority(server: Server) -> int:
    """Return 0 (never) to 10 (first)."""
    if _metadata(server, "ha_enabled") in ("false", "0", "no", "off"):
        return 0
    text = _metadata(server, PRIORITY)
    return min(int(text), 10) if text.isdecimal() else DEFAULT_PRIORITY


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
    return _metadata(server, ALLOW_REBUILD) in ("true", "1", "yes", "on")


@dataclass(frozen=True, slots=True)
class Obstacle:
    """Why a server must stay where it is."""

    outcome: Outcome
    cause: str
    text: str


LOCAL_DISK = Obstacle(
    Outcome.LEFT,
    "local_disk",
    "its disk may be local, and evacuation would erase it; to allow that, "
    f"set its metadata {ALLOW_REBUILD}=true, or if the disk is shared, name "
    "the hosts that share it in shared_disk_hosts",
)


def refused(reason: str) -> Obstacle:
    text = f"Nova cannot evacuate it: {reason}"
    return Obstacle(Outcome.LEFT, "refused", text)


def unfenced(gap: str) -> Obstacle:
    text = f"its old copy could still write: {gap}"
    return Obstacle(Outcome.LEFT, UNFENCED, text)


def obstacle(server: Server, shared_disks: HostGroups) -> Obstacle | None:
    task = server.task_state or ""
    if not priority(server):
        text = "its metadata says never to recover it"
        return Obstacle(Outcome.SKIPPED, "never", text)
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
        and (server.host or "") not in shared_disks
        and not allows_rebuild(server)
    ):
        return LOCAL_DISK
    return None


@dataclass(frozen=True, slots=True)
class ServerSummary:
    """As much of a down host's servers as the guard needs."""

    expected: Set[str]
    total: int
    movable: int
    #: Why the others stay, each with a few of their names.
    staying: tuple[str, ...] = ()

    @classmethod
    def of(cls, servers: Sequence[Server], shared_disks: HostGroups) -> Self:
        names: dict[str, list[str]] = {}
        for server in servers:
            if found := obstacle(server, shared_disks):
                names.setdefault(found.text, []).append(server.name)
        staying = tuple(
            ", ".join(some[:20])
            + (f" and {len(some) - 20} more" if len(some) > 20 else "")
            + f": {why}"
            for why, some in names.items()
        )
        movable = len(servers) - sum(map(len, names.values()))
        return cls(expected_to_run(servers), len(servers), movable, staying)

    def __str__(self) -> str:
        if not self.total:
            return "it has no servers"
        summary = f"{self.movable} of {counted(self.total, 'server')} may move"
        return ". ".join([summary, *self.staying])
