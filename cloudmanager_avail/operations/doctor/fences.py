"""Findings about the proofs that each host could give."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cloudmanager_avail.check import leases
from cloudmanager_avail.check.record_history import RecordHistory
from cloudmanager_avail.common.text import counted
from cloudmanager_avail.decision import coverage
from cloudmanager_avail.decision.eligibility import obstacle
from cloudmanager_avail.model.lease import Arming
from cloudmanager_avail.model.proof import ProofKind
from cloudmanager_avail.operations.doctor import power
from cloudmanager_avail.operations.doctor.facts import Facts
from cloudmanager_avail.operations.doctor.finding import (
    Finding,
    Level,
    error,
    or_ok,
    warning,
)

# For its requests to Ceph, which take about a second in the lab.
_BLOCKLIST_TAKES = 5
_REMEDIES = {
    ProofKind.BLOCKLIST: "Correct [ceph], and see where the disks are.",
    ProofKind.WATCHDOG: "Run `cloudmanager-avail-agent doctor` on it.",
}


class Prospect(NamedTuple):
    """What one method would do if the host were lost now."""

    method: str
    #: Why it would give no proof.
    problem: str
    #: The longest time from the decision, if the earlier methods fail.
    within: float
    not_covered: str

    @property
    def outlook(self) -> str:
        return self.problem or (
            f"within {self.within:g} s; not covered: {self.not_covered}"
        )


def prospects(facts: Facts, host: str) -> list[Prospect]:
    found, spent = [], 0.0
    for method in facts.policy.fencing.methods:
        if method == ProofKind.POWER:
            found.append(_by_power(facts, host, spent))
        elif method == ProofKind.BLOCKLIST:
            found.append(_by_blocklist(facts, host, spent))
        else:
            found.append(_by_watchdog(facts, host, spent))
        spent = found[-1].within
    return found


def of_cloud(facts: Facts) -> Iterator[Finding]:
    if problem := facts.failures.get("ceph"):
        remedy = "Correct [ceph], and the capabilities of fence_user."
        yield warning("blocklist", f"the blocklist fails: {problem}", remedy)


def of_hosts(facts: Facts, hosts: Sequence[str]) -> Iterator[Finding]:
    if facts.policy.fencing.only_power:
        found = (each for host in hosts for each in power.of_host(facts, host))
        yield from or_ok(
            "power", "each host has a power device of its own", found
        )
    for host in hosts:
        yield from _of_proofs(facts, host)
        yield from _of_resets(facts, host)
    for host, seen in facts.ceph.hosts.items() if facts.ceph else ():
        if facts.ceph and seen.addresses & facts.ceph.blocked:
            yield (error if host in hosts else warning)(
                "blocklisted",
                "it is on Ceph's blocklist, so its VMs cannot write",
                "Reboot it, and then `host restore` it.",
                host,
            )


def _of_proofs(facts: Facts, host: str) -> Iterator[Finding]:
    ways = prospects(facts, host)
    works = [each for each in ways if not each.problem]
    if works:
        times = "; else ".join(
            f"by {each.method} within {each.within:g} s" for each in works
        )
        text = f"it would be fenced {times}. Not covered: "
        yield Finding(
            Level.OK, "proof", text + works[-1].not_covered, "", (host,)
        )
    if facts.policy.fencing.only_power:
        return
    level = Level.WARNING if works else Level.ERROR
    for way in ways:
        if way.method == ProofKind.POWER:
            yield from _of_devices(facts, host, covered=bool(works))
        elif way.problem:
            text = f"the {way.method} would prove nothing: {way.problem}"
            remedy = _REMEDIES[ProofKind(way.method)]
            yield Finding(level, way.method, text, remedy, (host,))


def _of_devices(facts: Facts, host: str, covered: bool) -> Iterator[Finding]:
    """Another machine's device stays an error, whatever else there is."""
    for each in power.of_host(facts, host):
        if covered and each.check == "power_fails":
            yield dataclasses.replace(each, level=Level.WARNING)
        elif not (covered and each.check == "no_power"):
            yield each


def _of_resets(facts: Facts, host: str) -> Iterator[Finding]:
    arming = _arming(facts, host)
    if arming is None:
        return
    names = " and ".join(arming.storages)
    text = f"it resets itself after {arming.lease:g} s without {names}"
    if ProofKind.WATCHDOG not in facts.policy.fencing.methods:
        remedy = (
            "Add watchdog to [fencing] methods, or unset [agent] watchdog."
        )
        yield warning("resets", f"{text}, for no gain", remedy, host)
    elif len(arming.storages) < 2:
        remedy = "Give it a second storage, on another network."
        yield warning("resets", text, remedy, host)
    else:
        yield Finding(Level.OK, "resets", text, "", (host,))


def _by_power(facts: Facts, host: str, spent: float) -> Prospect:
    errors = (f for f in power.of_host(facts, host) if f.level is Level.ERROR)
    return Prospect(
        ProofKind.POWER,
        next((each.text for each in errors), ""),
        spent + facts.power_time.get(host, 0),
        "a fault that takes its power device along",
    )


def _by_blocklist(facts: Facts, host: str, spent: float) -> Prospect:
    problem = "Ceph does not answer" if "ceph" in facts.failures else ""
    not_covered = "old VMs that run on, and keep their IP addresses"
    if seen := facts.ceph and facts.ceph.hosts.get(host):
        shared, problem = facts.policy.tasks.shared_disk_hosts, seen.problem
        disks = [
            seen.disks[each.id]
            for each in facts.servers[host]
            if each.id in seen.disks and not obstacle(each, shared)
        ]
        gaps = [g for d in disks if (g := coverage.gap(d, seen.addresses))]
        shown = any(coverage.shows_address(d, seen.addresses) for d in disks)
        if disks and not shown:
            problem = gaps[0] if gaps else "no disk is in use from its address"
        elif gaps:
            servers = counted(len(gaps), "server")
            not_covered = f"{servers} ({gaps[0]}), and {not_covered}"
    within = spent + _BLOCKLIST_TAKES
    return Prospect(ProofKind.BLOCKLIST, problem, within, not_covered)


def _by_watchdog(facts: Facts, host: str, spent: float) -> Prospect:
    margin = facts.policy.fencing.watchdog_margin
    problem = leases.refusal(_histories(facts, host))
    if not problem and (arming := _arming(facts, host)):
        problem = leases.gate_refusal(arming.gate, facts.nova_timeout, margin)
        spent = max(spent, arming.resets_within(margin))
    return Prospect(
        ProofKind.WATCHDOG,
        problem,
        spent,
        "a host that still writes, or a storage that cannot be read",
    )


def _histories(facts: Facts, host: str) -> dict[str, RecordHistory]:
    return {
        found.storage.name: found.hosts[host].history
        if host in found.hosts
        else RecordHistory()
        for found in facts.storages
        if host in found.storage.hosts
    }


def _arming(facts: Facts, host: str) -> Arming | None:
    armings = (each.watchdog for each in _histories(facts, host).values())
    return next(filter(None, armings), None)
