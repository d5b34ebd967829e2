"""Which hosts run while their guests have lost their disks, and when."""

from collections import defaultdict

from cloudmanager_avail.model.cloud import Server
from cloudmanager_avail.simulator.datacenter import Datacenter
from cloudmanager_avail.simulator.hearing import Hearing
from cloudmanager_avail.simulator.limits import Limits
from cloudmanager_avail.simulator.spans import Spans


def _is_active(server: Server) -> bool:
    return server.vm_state == "active" and not server.task_state


class Illness:
    def __init__(
        self, datacenter: Datacenter, limits: Limits, hearing: Hearing
    ) -> None:
        #: By host: when none of the guests that can be judged had its disk,
        self.lost: defaultdict[str, Spans] = defaultdict(Spans)
        #: and when one of them had it.
        self._served: defaultdict[str, Spans] = defaultdict(Spans)
        self._datacenter, self._cloud = datacenter, datacenter.cloud
        self._limits, self._hearing = limits, hearing

    def observe(self, host: str) -> None:
        datacenter, now = self._datacenter, self._datacenter.loop.time()
        states = self._states(host)
        # Only a record tells a guest that has crashed from a frozen one.
        told = self._is_told(host)
        meant = (s.id for s in self._cloud.on_host(host) if _is_active(s))
        in_ceph = list(
            filter(datacenter.is_in_ceph, states if told else meant)
        )
        frozen = bool(in_ceph) and not any(
            datacenter.answers_ceph(host, each) for each in in_ceph
        )
        runs = datacenter.machines[host].running
        self.lost[host].set(now, runs and (frozen or self._fail(host)))
        works = runs and not frozen and "running" in states.values()
        self._served[host].set(now, works)

    def may_be_cut(self, host: str, lag: float) -> bool:
        """Whether it has been ill for long enough, and the storage is not."""
        now, lost = self._datacenter.loop.time(), self.lost[host]
        began = now - self._limits.impaired_after
        return (
            self._limits.recovers_impaired(host)
            and lost.last(now) >= now - lag
            and lost.last(began) >= began - lag
            and any(
                each.last(now) >= now - lag
                for other, each in self._served.items()
                if other != host
            )
        )

    def is_shown(self, host: str) -> bool:
        """Whether it reports to Nova, and a witness shows it without doubt."""
        datacenter, hearing = self._datacenter, self._hearing
        service, machine = self._cloud.hosts[host], datacenter.machines[host]
        reports = self._cloud.answers(service) and not service.forced_down
        if not (reports and self.lost[host].holds and self._limits.checks):
            return False
        if self._fail(host):
            return (
                self._is_told(host)
                and not machine.twin
                and any(
                    self._is_told(other)
                    and set(self._states(other).values()) == {"running"}
                    and datacenter.store(other) == datacenter.store(host)
                    and datacenter.machines[other].old_agent
                    == machine.old_agent
                    and not datacenter.machines[other].twin
                    for other in self._cloud.hosts
                    if self._cloud.is_up(self._cloud.hosts[other])
                )
            )
        asked = "rbd" in hearing.ears[host] and self._states(host)
        return bool(asked) and hearing.can_testify("rbd", host)

    def _is_told(self, host: str) -> bool:
        shows = self._datacenter.machines[host].shows_domains
        return shows and self._hearing.hears(host, "record")

    def _states(self, host: str) -> dict[str, str]:
        """Return the state of each guest that has a process."""
        domains = self._datacenter.domains(host).items()
        return {g: x for g, x in domains if x in ("running", "io_error")}

    def _fail(self, host: str) -> bool:
        return set(self._states(host).values()) == {"io_error"}
