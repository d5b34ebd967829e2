"""What the blocklist, or a reset, proves, and for which servers."""

from collections.abc import Mapping, Sequence, Set

from cloudmanager_avail.decision.tracker import Tracked
from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.model.hearing import Standing
from cloudmanager_avail.model.incident import Incident
from cloudmanager_avail.model.proof import WATCHDOG_MARGIN, Disk, ProofKind

_ENDS_ALL_VMS = (ProofKind.POWER, ProofKind.WATCHDOG, ProofKind.OPERATOR)
_GONE = ("stopped", "crashed", "off")
_START_NO_GUEST = ("powering-off", "pausing", "suspending", "image_")


def gap(disks: Sequence[Disk], addresses: Set[str]) -> str:
    """Return how the server's old copy could still write, if it could."""
    for disk in disks:
        if not disk.in_cluster:
            return f"{disk.name} is not in the Ceph cluster"
        if others := disk.users - addresses:
            return f"{disk.name} is in use from {', '.join(sorted(others))}"
        lately = disk.lately_used_from
        if lately is not None and lately.isdisjoint(addresses):
            return (
                f"{disk.name} may be in another Ceph cluster: this one does "
                "not show it in use"
            )
    return "" if disks else "none of its disks is known"


def shows_address(disks: Sequence[Disk], addresses: Set[str]) -> bool:
    """Ceph blocklists a wrong address too, so a disk must show it in use."""
    return not gap(disks, addresses) and any(disk.users for disk in disks)


def gap_after_reset(server: Server) -> str:
    """A host that was reset comes back unasked, and reads its queue."""
    task = server.task_state
    if not task or task.startswith(_START_NO_GUEST):
        return ""
    return f"a request ({task}) may start it when its host comes back"


def has_outlived(tracked: Tracked | None, lease: Standing) -> bool:
    return tracked is not None and tracked.reported_after > lease.resets_by


def doubt_of_reset(
    incident: Incident,
    tracked: Tracked | None,
    lease: Standing,
    nova_timeout: float,
) -> str:
    """Return why the host's watchdog promises no reset, if it does not."""
    if lease.refusal:
        return lease.refusal
    if lease.writing:
        return "it still writes its record"
    # An armed record may have been left behind long ago.
    if lease.boot not in (lease.boot_heard, incident.boot_id):
        return "no controller saw its record advance"
    if has_outlived(tracked, lease):
        return "it has reported to Nova after it should have reset"
    return lease.gate_refusal(nova_timeout, WATCHDOG_MARGIN)


def was_stopped(incident: Incident) -> bool:
    return incident.proof in _ENDS_ALL_VMS


def doubt_of_reboot(
    incident: Incident,
    boot: str | None,
    domains: Mapping[str, str] | None,
    sent: Set[str],
) -> str:
    """Return why a blocklisted host may have an old copy of a VM left.

    It goes by a fresh record. `sent` are the servers that were evacuated.
    """
    if not (boot and incident.boot_id):
        return "its agent did not tell one boot from another"
    if boot == incident.boot_id:
        return "it has not rebooted"
    if domains is None:
        return "its hypervisor does not answer"
    for server in sorted(sent & domains.keys()):
        if domains[server] not in _GONE:
            return f"it has started server {server} again, which was moved"
    return ""
