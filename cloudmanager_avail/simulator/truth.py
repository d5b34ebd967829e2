"""What is so in the modelled world, whatever the controller believes."""

import math
from collections import defaultdict
from collections.abc import Callable

from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.simulator.datacenter import Datacenter
from cloudmanager_avail.simulator.hardware import DeviceState, StorageState
from cloudmanager_avail.simulator.hearing import Hearing
from cloudmanager_avail.simulator.illness import Illness
from cloudmanager_avail.simulator.limits import Limits
from cloudmanager_avail.simulator.nova import scheduler
from cloudmanager_avail.simulator.nova.computes import guest_state
from cloudmanager_avail.simulator.nova.records import (
    Evacuation,
    Host,
    Unlisted,
)
from cloudmanager_avail.simulator.spans import Spans

LONG_AGO = 3600
# The last look and the command that follows it cannot be one moment.
LAST_LOOK = 1.5
# Within this time of a power-off, another silence can look like its effect.
_COINCIDES = 30
_RECOVERABLE = ("active", "stopped", "paused", "suspended")


def _metadata(server: Server) -> dict[str, str]:
    return {
        name.strip().lower(): value.strip().lower()
        for name, value in server.metadata.items()
    }


def opted_in(server: Server) -> bool:
    value = _metadata(server).get("cloudmanager:allow_rebuild")
    return value in ("true", "1", "yes", "on")


def opted_out(server: Server) -> bool:
    metadata = _metadata(server)
    priority = metadata.get("cloudmanager:recovery_priority")
    wanted = metadata.get("ha_enabled")
    return priority == "0" or wanted in ("false", "0", "no", "off")


class Truth:
    def __init__(self, datacenter: Datacenter, limits: Limits) -> None:
        self.datacenter = datacenter
        self.cloud = datacenter.cloud
        self.limits = limits
        #: Hosts that an operator keeps off on purpose.
        self.kept_off: set[str] = set()
        self.in_maintenance: set[str] = set()
        #: When a host's device read off while it had power, and not on since.
        self.misread: dict[str, float] = {}
        #: Servers for which Nova failed to answer a command.
        self.unanswered: set[str] = set()
        #: Hosts for which a request has waited, unless it is known to be gone.
        self.asked: set[str] = set()
        #: Hosts that ran a second copy, until they are back in service.
        self.ran_a_copy: set[str] = set()
        self.hearing = Hearing(datacenter, limits)
        self.illness = Illness(datacenter, limits, self.hearing)
        #: By host: when something else wrote or answered in its name,
        self.mimicked: defaultdict[str, Spans] = defaultdict(Spans)
        #: and when a controller could see that it had power.
        self.shows_life: defaultdict[str, Spans] = defaultdict(Spans)
        #: By host, when a witness showed that too few of its VMs ran.
        self.shown_ill: defaultdict[str, Spans] = defaultdict(Spans)
        self.bus = Spans()
        #: The hosts whose agent could be heard to tell of disks and identity.
        self.told: set[str] = set()
        #: The hosts whose device has read off falsely, or switched another.
        self.belied: set[str] = set()
        #: When, and which host: each power-off, and each start of a silence.
        self.cuts: list[tuple[float, str]] = []
        self._silences: list[tuple[float, str]] = []
        self._audible: set[str] = set()
        #: Tells whether a journal has the host's device under suspicion.
        self.is_suspected: Callable[[str], bool] = lambda _host: False
        self._well_and_audible: defaultdict[str, Spans] = defaultdict(Spans)
        self._shows_vms: defaultdict[str, Spans] = defaultdict(Spans)
        self._shown: dict[str, tuple[bool | None, float]] = {}
        # By host and server, since when its guest has run.
        self._running: defaultdict[str, dict[str, float]] = defaultdict(dict)

    @property
    def now(self) -> float:
        return self.datacenter.loop.time()

    def observe(self, host: str) -> None:
        machine, hearing, now = (
            self.datacenter.machines[host],
            self.hearing,
            self.now,
        )
        service = self.cloud.hosts[host]
        if machine.running:
            self.kept_off.discard(host)
        if service.requests or service.queued:
            self.asked.add(host)
        elif self.is_in_service(host):
            self.asked.discard(host)
            self.ran_a_copy.discard(host)
        self.bus.set(now, self.datacenter.bus_works)
        hearing.observe(host)
        self.illness.observe(host)
        audible = hearing.hears(host)
        if audible:
            self._audible.add(host)
        elif host in self._audible:
            self._audible.remove(host)
            self._silences.append((now, host))
        tells = hearing.hears(host, "record") and not machine.old_agent
        if tells and hearing.listening.holds:
            self.told.add(host)
        well = audible and self.vms_run(host)
        readable = machine.shows_domains and hearing.hears(host, "record")
        # rbd misses a crashed VM that is not in Ceph, so it shows only health.
        by_rbd = well and hearing.hears(host, "rbd")
        shown = well if readable or by_rbd else None
        if host not in self._shown or self._shown[host][0] != shown:
            self._shown[host] = shown, now
        self._well_and_audible[host].set(now, well)
        self.shown_ill[host].set(now, audible and not well)
        self._shows_vms[host].set(now, readable)
        self.mimicked[host].set(now, machine.twin or machine.impostor)
        if self.mimicked[host].holds and not machine.powered:
            # To a controller, it is the device that seems to be wrong.
            self.misread.setdefault(host, -math.inf)
        reports = self.cloud.answers(service) and not hearing.nova_fails.holds
        self.shows_life[host].set(
            now, hearing.listening.holds and (audible or reports)
        )
        since = self._running[host]
        self._running[host] = {
            each: since.get(each, now)
            for each, state in self.datacenter.domains(host).items()
            if state == "running"
        }

    def has_shown(self, host: str, alive: bool, longer: float = 0) -> bool:
        """Whether its VMs have been shown so for long enough to be seen."""
        self.observe(host)
        shown, since = self._shown[host]
        enough = self.one_round + longer
        return (
            self.limits.checks and shown is alive and self.now - since > enough
        )

    @property
    def one_round(self) -> float:
        """For this long a change can go unseen, however well one looks."""
        return LAST_LOOK + self.datacenter.interval + self.limits.delay

    def audible_for(self, host: str) -> float | None:
        """For how long its VMs have run while a witness could hear it."""
        self.observe(host)
        spans = self._well_and_audible[host]
        return spans.lasted(self.now) if spans.holds else None

    def is_in_service(self, host: str) -> bool:
        service = self.cloud.hosts[host]
        return service.reporting and not service.forced_down

    def is_healthy(self, host: str) -> bool:
        return bool(
            self.datacenter.machines[host].running
            and self.cloud.on_host(host)
            and self.vms_run(host)
        )

    def running_on(self, host: str) -> list[Server]:
        """Return its servers that run, as their owners wish."""
        datacenter, wishes = self.datacenter, self.cloud.owner.wishes
        domains = datacenter.domains(host)
        return [
            each
            for each in self.cloud.on_host(host)
            if datacenter.machines[host].running
            and (domains.get(each.id), wishes[each.id])
            == ("running", "active")
            and not datacenter.ceph.cripples(each.id, host)
        ]

    def is_shown_running(self, server: Server) -> bool:
        """Whether a witness has shown that for long enough to be seen."""
        host, now = server.host or "", self.now
        self.observe(host)
        shown_for = self._shows_vms[host].lasted(now)
        rbd = self.hearing.ears[host].get("rbd")
        asked = server in self.should_run(host)
        if rbd and asked and self.datacenter.is_in_ceph(server.id):
            shown_for = max(shown_for, rbd.hears.lasted(now))
        ran_for = now - self._running[host].get(server.id, now)
        return min(shown_for, ran_for) > self.one_round

    def reads_off(self, host: str) -> bool:
        """Whether it is off, and has a device that can be believed on that."""
        machine = self.datacenter.machines[host]
        return not machine.powered and self.device_works(host)

    def device_works(self, host: str) -> bool:
        machine = self.datacenter.machines[host]
        # One that misread cannot read on again while the host is off.
        distrusted = host in self.misread and not machine.powered
        works = machine.has_device and machine.device is DeviceState.OK
        suspected = self.seems_miswired(host) and self.is_suspected(host)
        return works and not (distrusted or suspected or machine.wired_to)

    def is_identified(self, host: str) -> bool:
        """Whether its identity tells its device from any other's."""
        return (
            host in self.told and self.datacenter.machines[host].has_identity
        )

    def seems_miswired(self, host: str) -> bool:
        return host in self.belied or (
            not self.is_identified(host)
            and any(
                cut == host != other and abs(at - since) < _COINCIDES
                for at, cut in self.cuts
                for since, other in self._silences
            )
        )

    def disk_group(self, host: str) -> str:
        """Name the hosts that a controller must take to share its disks."""
        hosts, declared = self.cloud.hosts, self.limits.disk_group
        if host in self.told:
            return hosts[host].disks
        group = declared(host)
        real = {hosts[h].disks for h in self.told if declared(h) == group}
        if group and real:
            return real.pop() if len(real) == 1 else ""
        return group

    def shares_disks(self, host: str) -> bool:
        group = self.disk_group(host)
        others = (each for each in self.cloud.hosts if each != host)
        return bool(group) and group in map(self.disk_group, others)

    def should_run(self, host: str) -> list[Server]:
        return [
            server
            for server in self.cloud.on_host(host)
            if server.vm_state == "active" and not server.task_state
        ]

    def vms_run(self, host: str) -> bool:
        """Whether enough of the guests that should run there do."""
        if self.datacenter.ceph.refuses(host):
            return False
        domains = self.datacenter.domains(host)
        running = failed = meant = 0
        for server in self.should_run(host):
            state = domains.get(server.id)
            meant += 1
            running += state == "running"
            failed += state not in ("running", "stopped", "paused")
        if not running:
            return not meant
        return running * 100 >= (running + failed) * self.limits.rate(host)

    def is_eligible(self, server: Server) -> bool:
        """Whether the manual promises to recover it."""
        cloud = self.cloud
        return not (
            opted_out(server)
            or cloud.hosts[server.host or ""].ironic
            or cloud.owner.wishes.get(server.id) not in _RECOVERABLE
            or (server.task_state or "").startswith(("migrating", "resize"))
            or cloud.unlisted.get(server.id, Unlisted()).refusal
            or (
                self.needs_disk(server)
                and not self.shares_disks(server.host or "")
            )
        )

    def stranded(self, host: str) -> list[Server]:
        """Return the eligible servers that cannot run where they are."""
        machine, ceph = self.datacenter.machines[host], self.datacenter.ceph
        works = machine.serves and not self.illness.is_shown(host)
        if (works and not ceph.blocklist) or host in self.kept_off:
            return []
        return [
            server
            for server in self.cloud.on_host(host)
            if not works or ceph.cripples(server.id, host)
            if self.is_eligible(server)
        ]

    def misplaced(self, host: str) -> list[Server]:
        """Return those that left it, but are not as their owners asked."""
        cloud, found = self.cloud, []
        last = {e.server_id: e for e in cloud.evacuations if e.succeeded}
        for each in last.values():
            server = cloud.instances.get(each.server_id)
            if each.source != host or not server or not server.host:
                continue
            wish = cloud.owner.wishes[server.id]
            guest = cloud.guests.on[server.host].get(server.id)
            if (
                wish in _RECOVERABLE
                # Rule 9 judges what a later reboot has stopped.
                and server.id not in cloud.found_off
                and cloud.answers(cloud.hosts[server.host])
                and (server.vm_state, guest) != (wish, guest_state(wish))
            ):
                found.append(server)
        return found

    def has_room(self, server: Server) -> bool:
        return any(
            self._may_take(host, server)
            and scheduler.fits(self.cloud, server, host)
            for host in self.cloud.hosts.values()
        )

    def tries(self, server: Server, source: str) -> list[Evacuation]:
        return [
            each
            for each in self.cloud.evacuations
            if (each.server_id, each.source) == (server.id, source)
        ]

    def disabled_by_operator(self, name: str) -> bool:
        host = self.cloud.hosts[name]
        return not (
            host.enabled
            or host.disabled_reason.startswith("AUTO: ")
            or ("disable", name) in self.cloud.changes
        )

    def is_idle_reserve(self, name: str, for_host: str | None = None) -> bool:
        return (
            self.limits.is_reserve(name, for_host)
            and name not in self.in_maintenance
            and ("enable", name) not in self.cloud.changes
            and not self.cloud.on_host(name)
        )

    def never_counts(self, name: str) -> bool:
        """Whether max_down_hosts takes no notice of the host."""
        host = self.cloud.hosts[name]
        long_gone = self.now - self.cloud.last_report(host) > LONG_AGO
        return (
            host.ironic
            or (long_gone and not self.cloud.on_host(name))
            or name in self.kept_off
            or self.is_idle_reserve(name)
            or self.disabled_by_operator(name)
        )

    def has_hung_record(self, host: str) -> bool:
        return any(
            volume.state is StorageState.HUNG
            or volume.hung_until.get(host, 0) > self.now
            for volume in self.datacenter.volumes.values()
            if host in volume.hosts
        )

    def needs_disk(self, server: Server) -> bool:
        return self.cloud.has_own_disk(server) and not opted_in(server)

    def _may_take(self, host: Host, server: Server) -> bool:
        cloud, group = self.cloud, self.disk_group
        machine = self.datacenter.machines[host.name]
        ready = host.enabled and cloud.answers(host)
        can_be_woken = self.is_idle_reserve(host.name, server.host) and (
            cloud.answers(host)
            or (not machine.powered and machine.device is DeviceState.OK)
        )
        source = cloud.hosts[server.host or ""]
        shares = host.sees_disks_of(source) and (
            group(host.name) == group(source.name)
        )
        return (
            (ready or can_be_woken)
            and not host.forced_down
            and (shares or not self.needs_disk(server))
        )
