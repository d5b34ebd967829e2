"""What is so in the modelled world, whatever the controller believes."""

from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.simulator.datacenter import Datacenter
from cloudmanager_avail.simulator.hardware import (
    DeviceState,
    StorageState,
    Volume,
    WitnessState,
)
from cloudmanager_avail.simulator.limits import Limits
from cloudmanager_avail.simulator.nova import scheduler
from cloudmanager_avail.simulator.nova.computes import guest_state
from cloudmanager_avail.simulator.nova.records import (
    Evacuation,
    Host,
    Unlisted,
)

LONG_AGO = 3600
# The last look and the command that follows it cannot be one moment.
LAST_LOOK = 1.5
# A record that advanced for this long cannot have been missed by a patrol.
_SURELY_HEARD = 120
_FIRST_HEARD_BY = 20
_RECOVERABLE = ("active", "stopped", "paused", "suspended")


def _metadata(server: Server) -> dict[str, str]:
    return {
        name.strip().lower(): value.strip().lower()
        for name, value in server.metadata.items()
    }


def opted_in(server: Server) -> bool:
    value = _metadata(server).get("cloudmanager:allow_rebuild")
    return value in ("true", "1", "yes", "on")


def _opted_out(server: Server) -> bool:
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
        #: Hosts whose device has read off while they had power.
        self.misread: set[str] = set()
        #: Servers for which Nova failed to answer a command.
        self.unanswered: set[str] = set()
        #: Silent hosts that wrote, for all to see, up to their last report.
        self.heard_to_the_end: set[str] = set()
        #: Hosts that no witness could hear at some time before their end.
        self.once_inaudible: set[str] = set()
        #: How often a controller has started, or lost sight of Nova.
        self.interruptions = 0
        self._inaudible: set[str] = set()
        self._well_and_audible_since: dict[str, float] = {}
        self._heard_since: dict[str, float] = {}
        self._shown: dict[str, tuple[bool | None, float]] = {}

    @property
    def now(self) -> float:
        return self.datacenter.loop.time()

    def observe(self, host: str) -> None:
        if self.datacenter.machines[host].running:
            self.kept_off.discard(host)
        writes = self._is_visible(host)
        visible = writes or self.rbd_hears(host) or self.tcp_hears(host)
        well = visible and self.vms_run(host)
        readable = writes and self.datacenter.machines[host].libvirt
        # rbd misses a crashed VM that is not in Ceph, so it shows only health.
        shown = well if readable or (well and self.rbd_hears(host)) else None
        self._note_audible(host, visible, well)
        if host not in self._shown or self._shown[host][0] != shown:
            self._shown[host] = shown, self.now
        if not self.cloud.answers(self.cloud.hosts[host]):
            since = self._heard_since.pop(host, self.now)
            if self.now - since > _SURELY_HEARD:
                self.heard_to_the_end.add(host)
            return
        self.heard_to_the_end.discard(host)
        if visible:
            self._heard_since.setdefault(host, self.now)
        else:
            self._heard_since.pop(host, None)

    def interrupt(self) -> None:
        """The controller is new, or has lost sight of Nova."""
        if self.interruptions:
            self.stop_listening()
        self.interruptions += 1
        self._heard_since.clear()
        self.heard_to_the_end.clear()

    def stop_listening(self) -> None:
        """The very first controller needs time to hear each host at all."""
        if self.now < _FIRST_HEARD_BY:
            self.once_inaudible.update(self.cloud.hosts)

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
        since = self._well_and_audible_since.get(host)
        return None if since is None else self.now - since

    def works(self, witness: str) -> bool:
        state = self.datacenter.witnesses[witness]
        return witness in self.limits.witnesses and state is WitnessState.OK

    def rbd_hears(self, host: str) -> bool:
        return self.works("rbd") and any(
            self.datacenter.answers_ceph(host, server.id)
            for server in self.should_run(host)
            if self.datacenter.is_in_ceph(server.id)
        )

    def tcp_hears(self, host: str) -> bool:
        return self.works("tcp") and self.datacenter.answers_probe(host)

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
            _opted_out(server)
            or cloud.hosts[server.host or ""].ironic
            or cloud.owner.wishes.get(server.id) not in _RECOVERABLE
            or (server.task_state or "").startswith(("migrating", "resize"))
            or cloud.unlisted.get(server.id, Unlisted()).refusal
            or (
                self._needs_its_disk(server)
                and not self.limits.disk_group(server.host or "")
            )
        )

    def stranded(self, host: str) -> list[Server]:
        """Return the eligible servers that cannot run where they are."""
        machine, ceph = self.datacenter.machines[host], self.datacenter.ceph
        works = machine.running and not machine.gated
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

    def has_blind_storage(self, host: str) -> bool:
        """Whether no other host is seen to write to one of its storages."""
        return any(
            not any(
                self._writes(other, volume)
                for other in self.datacenter.machines
                if other != host
            )
            for volume in self.datacenter.volumes.values()
            if host in volume.hosts
        )

    def has_hung_record(self, host: str) -> bool:
        return any(
            volume.state is StorageState.HUNG
            or volume.hung_until.get(host, 0) > self.now
            for volume in self.datacenter.volumes.values()
            if host in volume.hosts
        )

    def _needs_its_disk(self, server: Server) -> bool:
        return self.cloud.has_own_disk(server) and not opted_in(server)

    def _may_take(self, host: Host, server: Server) -> bool:
        cloud, group = self.cloud, self.limits.disk_group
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
            and (shares or not self._needs_its_disk(server))
        )

    def _note_audible(self, host: str, audible: bool, well: bool) -> None:
        if well:
            self._well_and_audible_since.setdefault(host, self.now)
        else:
            self._well_and_audible_since.pop(host, None)
        reports = self.cloud.answers(self.cloud.hosts[host])
        if not audible:
            self._inaudible.add(host)
        if host in self._inaudible and (audible or reports):
            self.once_inaudible.add(host)

    def _is_visible(self, host: str) -> bool:
        return "record" in self.limits.witnesses and any(
            self._writes(host, v) for v in self.datacenter.volumes.values()
        )

    def _writes(self, host: str, volume: Volume) -> bool:
        hung = volume.hung_until.get(host, 0) > self.now
        return self.datacenter.writes(host, volume) and not hung
