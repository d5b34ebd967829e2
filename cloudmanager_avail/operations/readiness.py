"""Whether the cloud, and each host, is protected."""

import time
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from cloudmanager_avail.check.share import share
from cloudmanager_avail.decision import eligibility
from cloudmanager_avail.model.cloud import expected_to_run
from cloudmanager_avail.model.flags import FlagKind
from cloudmanager_avail.operations import region
from cloudmanager_avail.operations.doctor import fences, records, witnesses
from cloudmanager_avail.operations.doctor.diagnosis import diagnose
from cloudmanager_avail.operations.doctor.facts import (
    Examination,
    Facts,
    Progress,
)
from cloudmanager_avail.operations.doctor.finding import Finding, Level
from cloudmanager_avail.operations.site import Site
from cloudmanager_avail.storage.record import Record

_UNWATCHED = ("exempt", "long_down")


def require_valid_configuration(site: Site) -> None:
    """Raise ConfigError for what any examination would stumble on."""
    Examination(site, lambda ended, begun: None)


def doctor(site: Site, progress: Progress) -> list[Finding]:
    return diagnose(Examination(site, progress).run(thorough=True))


def list_hosts(
    site: Site,
    progress: Progress,
    segment: str | None = None,
    after: str = "",
    limit: int | None = None,
) -> list[dict[str, Any]]:
    """Examine only the hosts that are listed, in the order of their names."""

    def choose(facts: Facts) -> list[str]:
        wanted = region.named(facts.policy, segment) if segment else None
        return sorted(
            host
            for host in facts.services
            if host > after and wanted in (None, facts.policy.segment(host))
        )[:limit]

    facts = Examination(site, progress).run(thorough=False, choose=choose)
    reasons = _why_unprotected(facts)
    return [_summary(facts, reasons[host], host) for host in sorted(reasons)]


def show_host(site: Site, typed: str, progress: Progress) -> dict[str, Any]:
    host = site.host(typed, need_nova=True)
    facts = Examination(site, progress).run(thorough=True, only=host)
    incident = facts.incidents.get(host)
    return _summary(facts, _why_unprotected(facts)[host], host) | {
        "incident": incident and incident.id,
        "storages": list(_storages(facts, host)),
        "witnesses": [
            {"name": each.witness.name, "state": witnesses.state(each, host)}
            for each in facts.witnesses
        ],
        "single_failure": witnesses.single_failure(facts, host),
        "power": [
            {"name": n, "state": s} for n, s in facts.power[host].items()
        ],
        "proofs": [
            each._asdict()
            | {"method": str(each.method), "outlook": each.outlook}
            for each in fences.prospects(facts, host)
        ],
        "servers": list(_servers(facts, host)),
    }


def _why_unprotected(facts: Facts) -> dict[str, list[str]]:
    if "nova" in facts.failures:
        raise facts.failures["nova"]
    reasons: dict[str, list[str]] = {host: [] for host in facts.power}
    for each in diagnose(facts):
        if each.level is Level.ERROR or each.check in _UNWATCHED:
            for host in reasons.keys() & (each.hosts or reasons):
                reasons[host].append(each.text)
    return reasons


def _summary(
    facts: Facts, reasons: Sequence[str], host: str
) -> dict[str, Any]:
    service, incident = facts.services[host], facts.incidents.get(host)
    record = records.latest(facts, host)
    vms = None
    if record and record.hypervisor_ok:
        found = share(record.domains, expected_to_run(facts.servers[host]))
        vms = f"{found.running}/{found.expected}"
    for each in facts.witnesses:
        reply = each.replies.get(host)
        if not vms and each.witness.SEES_GUESTS and reply and reply.answer:
            vms = f"{len(reply.answer.running)}/{len(reply.question.guests)}"
    return {
        "host": host,
        "nova": ("up" if service.up else "down")
        + ("" if service.enabled else ", disabled"),
        "state": str(incident.state)
        if incident
        else "ok"
        if service.up
        else "down",
        "record_age": _age(record),
        "vms": vms,
        "protected": not reasons,
        "why_not": "; ".join(reasons),
        "heard_by": ", ".join(witnesses.heard_by(facts, host)),
        "segment": facts.policy.segment(host).name or None,
        "maintenance": bool(facts.flags.by(FlagKind.MAINTENANCE, host)),
    }


def _storages(facts: Facts, host: str) -> Iterator[dict[str, Any]]:
    for found in facts.storages:
        if host in found.storage.hosts:
            sample = found.hosts.get(host)
            state = found.problem or (sample and sample.detail) or "stopped"
            if sample and sample.advances:
                state = "advancing"
            yield {"name": found.storage.name, "state": state}


def _servers(facts: Facts, host: str) -> Iterator[dict[str, Any]]:
    shared = facts.policy.tasks.shared_disk_hosts
    for server in sorted(
        facts.servers[host], key=eligibility.priority, reverse=True
    ):
        found = eligibility.obstacle(server, shared)
        yield {
            "id": server.id,
            "name": server.name,
            "priority": eligibility.priority(server),
            "fate": f"{found.outcome}: {found.text}"
            if found
            else "would be evacuated",
        }


def _age(record: Record | None) -> int | None:
    """By the host's own clock, so it is shown and decides nothing."""
    try:
        written = datetime.fromisoformat(record.time if record else "")
        return round(time.time() - written.timestamp())
    except (ValueError, OverflowError):
        return None
