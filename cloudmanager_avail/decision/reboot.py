"""Whether a blocklisted host can have an old copy of a VM left."""

from collections.abc import Mapping, Set

from cloudmanager_avail.model.incident import Incident
from cloudmanager_avail.model.proof import ProofKind

_ENDS_ALL_VMS = (ProofKind.POWER, ProofKind.WATCHDOG, ProofKind.OPERATOR)
_GONE = ("stopped", "crashed", "off")


def was_stopped(incident: Incident) -> bool:
    return incident.proof in _ENDS_ALL_VMS


def doubt(
    incident: Incident,
    boot: str | None,
    domains: Mapping[str, str] | None,
    sent: Set[str],
) -> str:
    """Judge by a fresh record. `sent` are the servers that were evacuated."""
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
