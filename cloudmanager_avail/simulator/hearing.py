"""Which witness could hear which host and when, whoever listened."""

import math
from collections import defaultdict
from collections.abc import Iterator

from cloudmanager_avail.simulator.datacenter import Datacenter
from cloudmanager_avail.simulator.hardware import StorageState, WitnessState
from cloudmanager_avail.simulator.limits import Limits
from cloudmanager_avail.simulator.spans import Spans

# A new controller has heard each host twice in this time, and noted that.
_FIRST_HEARD_BY = 10


class Ear:
    """One witness of one host. Each storage is a witness of its own."""

    def __init__(self) -> None:
        self.hears = Spans()
        #: That, or when a storage took writes that could be read only later.
        self.learns = Spans()
        #: Whether it would hear the host, if all were well with that host,
        self.works = False
        #: and when it did not, all the same.
        self.misses = Spans()


class Hearing:
    def __init__(self, datacenter: Datacenter, limits: Limits) -> None:
        self.ears: defaultdict[str, dict[str, Ear]] = defaultdict(dict)
        #: When a controller ran, and when Nova failed to list its services.
        self.listening = Spans()
        self.nova_fails = Spans()
        #: When each controller started.
        self.starts: list[float] = []
        self._datacenter, self._cloud = datacenter, datacenter.cloud
        self._limits = limits
        self._reports: defaultdict[str, Spans] = defaultdict(Spans)
        # By host, and by the moment it fell silent: its last report to Nova.
        self._last_reports: dict[tuple[str, float], float] = {}

    @property
    def _now(self) -> float:
        return self._datacenter.loop.time()

    def observe(self, host: str) -> None:
        now, ears = self._now, self.ears[host]
        for name, works, hears in self._witnesses(host):
            ear = ears.get(name) or ears.setdefault(name, Ear())
            ear.works = works
            keeps = name.startswith("record")
            ear.learns.set(now, hears and (works or keeps))
            ear.misses.set(now, works and not hears)
            ear.hears.set(now, works and hears)
        service, reports = self._cloud.hosts[host], self._reports[host]
        answers = self._cloud.answers(service)
        if reports.holds and not answers:
            self._last_reports[host, now] = service.reported_at
        reports.set(now, answers)

    def hears(self, host: str, kind: str = "") -> bool:
        """`kind` is record, rbd or tcp; by default any will do."""
        return any(
            ear.hears.holds
            for name, ear in self.ears[host].items()
            if name.startswith(kind)
        )

    def silent_since(self, host: str) -> float:
        """Return when it stopped reporting to Nova, or now if it has not."""
        return self._reports[host].last(self._now)

    def may_condemn(self, host: str, lag: float) -> bool:
        """Whether a witness heard it to its last report, and has lost it.

        Each doubt goes to the controller, which may be `lag` behind.
        """
        now, limits = self._now, self._limits
        silent = self._reports[host].last(now - lag)
        report = self._last_reports.get(
            (host, silent), silent - self._cloud.report_interval
        )
        return any(
            ear.learns.last(now) >= report - limits.patrol_lag > -math.inf
            and ear.misses.last(now) >= now - lag
            for ear in self.ears[host].values()
        )

    def must_condemn(self, host: str) -> bool:
        """The same, of a silent host, where there is no room for doubt."""
        now, ears = self._now, self.ears[host]
        silent = self.silent_since(host)
        first = max(silent - self._limits.patrol_lag, *self.starts[:1], 0)
        if self.hears(host) or not self._was_watched(first, silent):
            return False
        latest = max((e.hears.last(now) for e in ears.values()), default=0)
        # A successor cannot know which of them heard it last.
        if max(self.starts[1:], default=0) > latest and self.is_any_blind(
            host
        ):
            return False
        return any(
            ear.hears.throughout(first, silent)
            and self.can_testify(name, host)
            # One that heard it later, and is blind now, knew better.
            and all(
                self.can_testify(other, host)
                for other, each in ears.items()
                if ear.hears.last(now) < each.hears.last(now) == latest
            )
            for name, ear in ears.items()
            # A probe sees no VM.
            if name != "tcp"
        )

    def has_surely_heard(self, host: str, name: str) -> bool:
        """Whether that witness has, for the newest controller."""
        ear, first = self.ears[host].get(name), max(self.starts, default=0)
        return ear is not None and (
            ear.hears.longest(first, self._now) > self._limits.patrol_lag
            or (not first and ear.hears.throughout(0, _FIRST_HEARD_BY))
        )

    def is_any_blind(self, host: str) -> bool:
        ears = self.ears[host]
        return not all(self.can_testify(name, host) for name in ears)

    def was_interrupted(self, first: float, last: float) -> bool:
        """Whether a successor started, or Nova failed, between the two."""
        return self.nova_fails.last(last) >= first or any(
            first <= each <= last for each in self.starts[1:]
        )

    def _was_watched(self, first: float, silent: float) -> bool:
        lag = self._limits.patrol_lag
        return (
            silent - first >= _FIRST_HEARD_BY
            and self.listening.throughout(first, silent)
            and not any(first <= each <= silent for each in self.starts[1:])
            # Nobody can tell when in a long outage of Nova a report came.
            and self.nova_fails.longest(first, silent + lag) < lag / 2
        )

    def can_testify(self, name: str, host: str) -> bool:
        """Whether it works, and shows that by hearing a host that is up."""
        return self.ears[host][name].works and any(
            name in ears and ears[name].hears.holds
            for other, ears in self.ears.items()
            if other != host and self._is_up(other)
        )

    def _is_up(self, host: str) -> bool:
        return self._cloud.is_up(self._cloud.hosts[host]) and (
            self._reports[host].holds
        )

    def _witnesses(self, host: str) -> Iterator[tuple[str, bool, bool]]:
        """Yield each one's name, whether it works, and whether it hears."""
        datacenter, now = self._datacenter, self._now
        configured, machine = self._limits.witnesses, datacenter.machines[host]
        in_ceph = datacenter.ceph_works and now >= machine.away_from_ceph_until
        for name, volume in datacenter.volumes.items():
            if "record" in configured and host in volume.hosts:
                works = (
                    volume.state is StorageState.OK
                    and now >= volume.hung_until.get(host, 0)
                    and now >= volume.away_until.get(host, 0)
                    and (in_ceph or not volume.in_ceph)
                )
                yield f"record {name}", works, datacenter.writes(host, volume)
        if "rbd" in configured:
            asked = [
                each.id
                for each in self._cloud.on_host(host)
                if each.vm_state == "active" and not each.task_state
                if datacenter.is_in_ceph(each.id)
            ]
            works = datacenter.witnesses["rbd"] is WitnessState.OK and in_ceph
            hears = any(datacenter.answers_ceph(host, each) for each in asked)
            yield "rbd", works and bool(asked), hears
        if "tcp" in configured:
            works = datacenter.witnesses["tcp"] is WitnessState.OK
            works &= datacenter.probe_network_works
            yield "tcp", works, datacenter.answers_probe(host)
