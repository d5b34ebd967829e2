"""Which servers may be evacuated, in what order, and into what state."""

from collections.abc import Sequence, Set
from dataclasses import dataclass

from cloudmanager_avail.cloud import Server, expected_to_run
from cloudmanager_avail.hosts import HostSet
from cloudmanager_avail.incident import Outcome
from cloudmanager_avail.text import counted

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
    """A start or stop that was asked of the dead host is honoured."""
    if server.task_state == "powering-on":
        return "active"
    if server.task_state == "powering-off":
        return "stopped"
    if server.vm_state == "error" and server.shut_down:
        return "stopped"
    return _COMES_BACK[server.vm_state]


def obstacle(
    server: Server, shared_disks: HostSet
) -> tuple[Outcome, str] | None:
    """Return why the server must stay where it is, if it must."""
    task = server.task_state or ""
    if not priority(server):
        return Outcome.SKIPPED, "its metadata says never to recover it"
    if "deleting" in task or "delete" in server.vm_state:
        return Outcome.SKIPPED, "it is being deleted"
    if server.vm_state.startswith("shelved"):
        return Outcome.SKIPPED, "it is shelved"
    if task.startswith(("migrating", "resize")):
        return Outcome.LEFT, (
            "it was migrating, and may already run at its destination; if it "
            "does not, reset its state and retry the incident"
        )
    if server.vm_state not in _COMES_BACK:
        return Outcome.LEFT, (
            f"Nova cannot evacuate a server that is {server.vm_state}; reset "
            "its state and retry the incident"
        )
    if not (
        server.boots_from_volume
        or (server.host or "") in shared_disks
        or _metadata(server, ALLOW_REBUILD) in ("true", "1", "yes", "on")
    ):
        return Outcome.LEFT, (
            "its disk may be local, and evacuation would erase it; to allow "
            f"that, set its metadata {ALLOW_REBUILD}=true, or if the disk is "
            "shared, add the host to shared_disk_hosts"
        )
    return None


@dataclass(frozen=True, slots=True)
class Roster:
    """As much of a down host's servers as the guard needs."""

    expected: Set[str]
    total: int
    movable: int
    #: Why the others stay, each with a few of their names.
    staying: tuple[str, ...] = ()

    @classmethod
    def of(cls, servers: Sequence[Server], shared_disks: HostSet) -> "Roster":
        names: dict[str, list[str]] = {}
        for server in servers:
            if found := obstacle(server, shared_disks):
                names.setdefault(found[1], []).append(server.name)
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
