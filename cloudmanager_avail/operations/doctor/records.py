"""Findings about the storages and the hosts' records."""

import dataclasses
from collections.abc import Iterator

from cloudmanager_avail.check.share import share
from cloudmanager_avail.common.text import counted
from cloudmanager_avail.model.cloud import expected_to_run
from cloudmanager_avail.operations.doctor import signatures, witnesses
from cloudmanager_avail.operations.doctor.facts import Facts
from cloudmanager_avail.operations.doctor.finding import (
    Finding,
    Level,
    error,
    warning,
)
from cloudmanager_avail.operations.doctor.sampling import Sample, StorageSample
from cloudmanager_avail.storage.record import DomainState, Record

_ASK_AGENT = "Run `cloudmanager-avail-agent doctor` on the host."


def samples(facts: Facts, host: str) -> list[Sample]:
    return [each.hosts[host] for each in facts.storages if host in each.hosts]


def latest(facts: Facts, host: str) -> Record | None:
    """Return the host's record, from a storage where it advances if any."""
    found = samples(facts, host)
    found.sort(key=lambda sample: (not sample.advances, not sample.record))
    return found[0].record if found else None


def of_storages(facts: Facts) -> Iterator[Finding]:
    yield from signatures.of_settings(facts)
    for found in facts.storages:
        name = found.storage.name
        if found.problem:
            yield warning(
                "storage_unreadable",
                f"storage {name} cannot be read: {found.problem}",
                f"{found.driver.how_to_read} If it is new, run `storage init "
                f"{name}`.",
            )
        elif found.complaints:
            yield warning(
                "storage_unhealthy",
                f"storage {name}: {found.complaints}",
                "Repair the storage. Until then, hosts may go unheard.",
            )
        elif len(found.hosts) > 1 and not any(
            sample.advances for sample in found.hosts.values()
        ):
            yield warning(
                "storage_unwritten",
                f"no record advances on storage {name}",
                "See that it is not full or read-only, and that the agents' "
                f"section names the same place. {found.driver.how_to_write}",
            )


def of_host(facts: Facts, host: str) -> Iterator[Finding]:
    assigned = [each for each in facts.storages if host in each.storage.hosts]
    covered = witnesses.guests_are_heard(facts, host)
    if not assigned and not covered:
        yield error(
            "no_storage",
            "no storage is assigned"
            + (
                ""
                if facts.witnesses
                else ", so it is lost whenever Nova shows it down"
            ),
            "Add it to `hosts` of a [storage:NAME] section.",
            host,
        )
    heard = any(host in s.hosts and s.hosts[host].advances for s in assigned)
    for found in assigned:
        sample = found.hosts.get(host) or Sample(detail="it cannot be read")
        if sample.history.two_writers:
            yield error(
                "two_agents",
                "two agents write its record",
                "Give each machine its own [DEFAULT] host, as in Nova, and "
                "run one agent on each. Then restart the one that remains.",
                host,
            )
        elif not sample.advances:
            finding = _why_unheard(found, sample, host)
            level = Level.WARNING if covered else Level.ERROR
            yield dataclasses.replace(finding, level=level)
        else:
            yield from signatures.of_writer(found, host)
    record = latest(facts, host)
    if heard and record:
        yield from _of_domains(facts, host, record)


def _why_unheard(found: StorageSample, sample: Sample, host: str) -> Finding:
    name, short = found.storage.name, host.lower().partition(".")[0]
    if refused := signatures.refusal(found, host):
        return refused
    if other := found.strangers.get(short):
        return error(
            "name_mismatch",
            f"its agent writes to {name} as {other}, which is not Nova's name "
            "for it",
            f"Set [DEFAULT] host = {host} for its agent.",
            host,
        )
    if sample.detail:
        text = f"no valid record on {name}: {sample.detail}"
        return error("no_record", text, _ASK_AGENT, host)
    text = f"its record on {name} has stopped"
    return error("record_stopped", text, _ASK_AGENT, host)


def _of_domains(facts: Facts, host: str, record: Record) -> Iterator[Finding]:
    if not record.hypervisor_ok:
        text = "its agent cannot read the hypervisor"
        yield error("hypervisor_silent", text, _ASK_AGENT, host)
        return
    if host not in facts.servers:
        return
    servers = facts.servers[host]
    found = share(record.domains, expected_to_run(servers))
    if found.running < found.expected:
        fatal = not found.reaches(facts.policy.instance_rate(host))
        yield (error if fatal else warning)(
            "servers_differ",
            f"its record shows {found.running} of Nova's {found.expected} "
            "active servers running"
            + (
                ": if it goes down in Nova, it is powered off" if fatal else ""
            ),
            "Repair those servers, or point [agent] connection_uri at the "
            "libvirt that Nova uses.",
            host,
        )
    running = {
        u for u, s in record.domains.items() if s == DomainState.RUNNING
    }
    if strangers := running - {server.id for server in servers}:
        yield warning(
            "unknown_domains",
            f"it runs {counted(len(strangers), 'domain')} that Nova does not "
            f"have there, such as {min(strangers)[:36]}",
            "A power-off would stop them, and nothing would start them again.",
            host,
        )
