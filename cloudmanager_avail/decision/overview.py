"""The hosts' conditions as they are published: a row each, and a summary."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from cloudmanager_avail.common.text import counted
from cloudmanager_avail.decision import conditions
from cloudmanager_avail.decision.conditions import (
    Assessment,
    CloudFacts,
    Fault,
    HostFacts,
    Status,
)
from cloudmanager_avail.model.flags import FlagKind
from cloudmanager_avail.model.hearing import Hearing
from cloudmanager_avail.model.incident import State
from cloudmanager_avail.model.records import HEARS, Part, Standing
from cloudmanager_avail.model.shown import described
from cloudmanager_avail.model.verdict import Kind

# More would flood the log and the metrics' labels when a storage fails.
NAMED_AT_MOST = 20


def row(
    host: HostFacts, cloud: CloudFacts, found: Assessment
) -> dict[str, Any]:
    """Nothing in it changes while all is well, so it is seldom written."""
    service, state = host.service, "ok" if host.service.up else "down"
    if host.incident:
        state = str(host.incident.state)
    elif service.forced_down:
        state = "out_of_service"
    records = [each for each in host.hearings if each.written]
    why_not = found.of("watched") if found.exemption else found.of()
    return {
        "host": service.host,
        "nova": ("up" if service.up else "down")
        + ("" if service.enabled else ", disabled"),
        "state": state,
        "record_advances": any(each.hears for each in records),
        "record_written": max(
            (each.written for each in records if not each.hears), default=""
        ),
        "vms": _vms(host),
        "protected": found.protected,
        "why_not": "; ".join(dict.fromkeys(f.detail for f in why_not)),
        "heard_by": ", ".join(
            dict.fromkeys(each.witness for each in host.hearings if each.hears)
        ),
        "segment": cloud.policy.segment(service.host).name or None,
        "maintenance": bool(
            cloud.flags.by(FlagKind.MAINTENANCE, service.host)
        ),
        "conditions": [
            condition(name, found.of(name), found.sources.get(name))
            for name in found.faults
        ],
        "standing": _standing(host, cloud, found),
        "lives": _lives(host, found),
        "witnesses": list(map(_witness, host.hearings)),
        "power": [{"name": n, "state": x} for n, x in host.power.items()],
        "disks": described(host.store),
        "shares_disks": service.host in cloud.policy.tasks.shared_disk_hosts,
        "servers": host.prospect and host.prospect.servers,
        "acts": cloud.policy.may_evacuate(service.host),
    }


def _lives(host: HostFacts, found: Assessment) -> bool:
    if host.incident:
        return host.incident.verdict == Kind.ALIVE and not host.incident.fenced
    causes = (each.cause for each in found.faults["watched"])
    return host.service.up or "compute_down" in causes


def _standing(
    host: HostFacts, cloud: CloudFacts, found: Assessment
) -> Standing:
    incident, service = host.incident, host.service
    if service.forced_down and (
        not incident or incident.state is State.RECOVERED
    ):
        return Standing.OUT_OF_SERVICE
    if cloud.flags.by(FlagKind.MAINTENANCE, service.host):
        return Standing.MAINTENANCE
    unused = found.exemption and not (
        incident and host.prospect and host.prospect.servers
    )
    if unused and not service.forced_down:
        return Standing.LEFT_ALONE
    if not _lives(host, found):
        return Standing.DOWN
    own = {each.status for each in found.of(*conditions.OWN)}
    if Status.FALSE in own:
        return Standing.UNPROTECTED
    if not service.up:
        return Standing.UNMANAGED
    if own or not cloud.sees_nova:
        return Standing.UNKNOWN
    return Standing.PROTECTED if found.protected else Standing.ON_HOLD


def _witness(heard: Hearing) -> Part:
    name = f"record on {heard.storage}" if heard.storage else heard.witness
    states = {True: HEARS, False: heard.detail, None: None}
    return {"name": name, "state": states[heard.hears]}


def condition(
    name: str, faults: Sequence[Fault], source: str | None = None
) -> dict[str, str]:
    first = faults[0] if faults else Fault("", "", "", Status.TRUE)
    seen = "unknown" if first.status is Status.UNKNOWN else "shown"
    told = {"status": str(first.status), "source": source or seen}
    return {"name": name, **first._asdict(), **told}


def _vms(host: HostFacts) -> str | None:
    for each in host.hearings if host.prospect else ():
        if host.prospect and each.written and each.hypervisor_ok:
            return f"{each.running}/{host.prospect.running}"
    return None


class Overview:
    """Sums the hosts up, and keeps only those with a fault."""

    def __init__(self, cloud: CloudFacts) -> None:
        self.hosts = self.unprotected = 0
        #: By host that is meant to be protected, the worst of its own faults.
        self.faulty: dict[str, Fault] = {}
        #: By cause, the first few hosts with that fault, harmless or not.
        self.by_cause: defaultdict[str, set[str]] = defaultdict(set)
        self.out_of_service: list[str] = []
        self.servers_down = 0
        self.run_twice: Sequence[str] = ()
        self._shared = dict.fromkeys(conditions.of_controller(cloud))

    def add(self, host: HostFacts, found: Assessment) -> None:
        name = host.service.host
        self.hosts += 1
        if host.service.forced_down:
            self.out_of_service.append(name)
        if found.exemption:
            return
        self.unprotected += not found.protected
        self._shared |= dict.fromkeys(found.of(*conditions.SHARED))
        # If it is dead, its agent and its device are not to blame.
        own = ("watched",) if found.of("watched") else conditions.OWN
        if faults := found.of(*own):
            self.faulty[name] = faults[0]
        for fault in (f for each in own for f in found.faults[each]):
            named = self.by_cause[fault.cause]
            if fault.status is not Status.UNKNOWN:
                named |= {name} if len(named) < NAMED_AT_MOST else set()

    @property
    def named(self) -> dict[str, Fault]:
        """The first few that have a fault, the sure ones first."""
        faulty = self.faulty
        hosts = sorted(faulty, key=lambda h: (faulty[h].status, h))
        return {host: faulty[host] for host in hosts[:NAMED_AT_MOST]}

    @property
    def problems(self) -> list[str]:
        """With none, the cloud is protected."""
        counts = Counter(fault.status for fault in self.faulty.values())

        def some(count: int, noun: str, state: str) -> list[str]:
            verb = "is" if count == 1 else "are"
            return [f"{counted(count, noun)} {verb} {state}"] if count else []

        return [
            *some(self.servers_down, "server", "down"),
            *self.run_twice[:NAMED_AT_MOST],
            *(fault.detail for fault in self._shared),
            *some(counts[Status.FALSE], "host", "not protected"),
            *some(counts[Status.UNKNOWN], "host", "not known to be protected"),
        ]
