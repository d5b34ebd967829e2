"""What must always hold, checked against the truth of the modelled cloud."""

from cloudmanager_avail.check.share import share
from cloudmanager_avail.cloud import expected_to_run
from cloudmanager_avail.conf.policy import Policy
from cloudmanager_avail.db.desk import Desk
from cloudmanager_avail.incident import Incident, MarkKind, Outcome, State
from cloudmanager_avail.recovery.eligibility import obstacle
from cloudmanager_avail.simulator.estate import Estate

# The last look and the command that follows it cannot be one moment.
_LAST_LOOK = 1.5


class Referee:
    """Told of each command just before it takes effect."""

    def __init__(self, estate: Estate, desk: Desk, policy: Policy) -> None:
        #: Each breach: the rule's number, and what happened.
        self.breaches: list[tuple[int, str]] = []
        #: Hosts that were switched off while all their VMs ran.
        self.healthy_powered_off: list[str] = []
        #: Hosts whose device has answered "off" since it last answered "on".
        self.read_as_off: set[str] = set()
        self._estate = estate
        self._desk = desk
        self._policy = policy
        self._shown_alive_since: dict[str, float] = {}

    def observe(self) -> None:
        """Call after every change to the estate."""
        now, before = self._estate.loop.time(), self._shown_alive_since
        self._shown_alive_since = {
            host: before.get(host, now)
            for host in self._estate.machines
            if self._shows_alive(host)
        }

    def power_off(self, host: str) -> None:
        estate = self._estate
        if estate.machines[host].running and self._vms_run(host):
            self.healthy_powered_off.append(host)
        if self._seen_alive(host):
            self._breach(2, f"{host} was powered off while it wrote as alive")
        incident = self._incident(host)
        if incident is None or incident.state not in (
            State.FENCING,
            State.WAITING,
        ):
            self._breach(
                6, f"{host} was powered off without a journalled step"
            )
            return
        verdicts = [
            e for e in self._desk.story(host)[1] if e.kind == "verdict"
        ]
        if not verdicts or (verdicts[-1].data or {}).get("kind") != "lost":
            self._breach(6, f"the journal has no evidence against {host}")
        lost = [i.host for i in self._desk.incidents() if self._counts(i)]
        limit = self._policy.tracker.max_down_hosts
        if len(lost) > limit and not incident.approved_by:
            self._breach(3, f"{host} was powered off with {lost} lost")

    def evacuate(self, server_id: str) -> None:
        cloud = self._estate.cloud
        server = cloud.instances.get(server_id)
        if server is None or server.host is None:
            return
        host, incident = server.host, self._incident(server.host)
        vouched = incident and incident.confirmed_off_by
        if not (vouched or host in self.read_as_off):
            self._breach(1, f"{server.name} left {host}, which never read off")
        if (
            any(
                each.server_id == server_id and each.migration.in_flight
                for each in cloud.evacuations
            )
            and server.task_state
        ):
            self._breach(4, f"{server.name} was evacuated twice at once")
        moves = self._desk.story(host)[2] if incident else []
        if not any(
            (m.server_id, m.outcome) == (server_id, Outcome.SENT)
            for m in moves
        ):
            self._breach(
                6, f"{server.name} was sent without a journalled step"
            )

    def confirmed_off(self, host: str) -> None:
        if self._estate.machines[host].running and self._seen_alive(host, 10):
            self._breach(1, f"{host} was taken as off while it wrote")

    def finish(self) -> None:
        """Call once the faults have ended, and things have had time."""
        shared = self._policy.tasks.shared_disk_hosts
        for host, machine in self._estate.machines.items():
            stranded = [
                server
                for server in self._estate.cloud.on_host(host)
                if not machine.running and not obstacle(server, shared)
            ]
            if stranded and not self._explained(
                host, [s.id for s in stranded]
            ):
                self._breach(5, f"servers stay on dead {host}, unexplained")

    def _explained(self, host: str, server_ids: list[str]) -> bool:
        incident = self._incident(host)
        if incident is None:
            return self._desk.marks().explain_down(host)
        if incident.state in (State.HELD, State.WAITING, State.HALTED):
            return incident.cause not in ("", "settling", "retry")
        if incident.state is State.WATCHING:
            return incident.cause == "unknown"
        reasons = {
            move.server_id
            for move in self._desk.story(host)[2]
            if move.ended or move.detail.startswith("waiting")
        }
        return incident.state is not State.RECOVERED and reasons >= set(
            server_ids
        )

    def _counts(self, incident: Incident) -> bool:
        host = self._estate.cloud.hosts[incident.host]
        return (
            incident.verdict == "lost"
            and incident.counted
            and (host.enabled or incident.disabled)
            and self._is_down(incident.host)
            and (
                incident.fenced or not self._estate.machines[host.name].running
            )
            and not self._desk.marks().by(MarkKind.MAINTENANCE, incident.host)
            and incident.host not in self._policy.tasks.reserve_hosts
        )

    def _is_down(self, host: str) -> bool:
        return not self._estate.cloud.is_up(self._estate.cloud.hosts[host])

    def _seen_alive(self, host: str, longer: float = 0) -> bool:
        """Whether it has shown alive for long enough to be seen so."""
        estate = self._estate
        since = self._shown_alive_since.get(host, estate.loop.time())
        enough = (
            _LAST_LOOK + estate.interval + self._policy.check.delay + longer
        )
        return (
            self._policy.check.enabled and estate.loop.time() - since > enough
        )

    def _shows_alive(self, host: str) -> bool:
        estate = self._estate
        now = estate.loop.time()
        return (
            estate.machines[host].libvirt
            and self._vms_run(host)
            and any(
                estate.writes(host, volume)
                and volume.hung_until.get(host, now) <= now
                for volume in estate.volumes.values()
            )
        )

    def _vms_run(self, host: str) -> bool:
        expected = expected_to_run(self._estate.cloud.on_host(host))
        found = share(self._estate.domains(host), expected)
        return found.reaches(self._policy.check.instance_rate)

    def _incident(self, host: str) -> Incident | None:
        return next(iter(self._desk.incidents(host=host)), None)

    def _breach(self, rule: int, what: str) -> None:
        self.breaches.append(
            (rule, f"at {self._estate.loop.time():.1f} s {what}")
        )
