"""What a run cost: healthy hosts cut, dead ones missed, and time."""

from typing import NamedTuple

from cloudmanager_avail.simulator.truth import Truth


class Outage(NamedTuple):
    """A host that died with eligible servers. Times run from its death."""

    host: str
    #: None if that did not happen without an operator.
    powered_off: float | None
    last_server_moved: float | None


class Figures:
    def __init__(self, truth: Truth) -> None:
        #: Hosts that fell silent in Nova while their VMs ran.
        self.healthy_but_silent: set[str] = set()
        #: Hosts that were switched off while their VMs ran.
        self.healthy_powered_off: list[str] = []
        #: And those that Ceph shut out, or that their own watchdog reset.
        self.healthy_blocklisted: list[str] = []
        self.healthy_reset: list[str] = []
        #: Of those cut unasked, the ones that a witness could have heard: for
        #: longer than one round of asking, and for less.
        self.cut_though_audible: list[str] = []
        self.cut_as_it_returned: list[str] = []
        self._truth = truth
        self._died: dict[str, float] = {}
        self._cut: dict[str, float] = {}

    def observe(self, host: str) -> None:
        truth = self._truth
        machine = truth.datacenter.machines[host]
        if machine.running:
            self._died.pop(host, None)
            self._cut.pop(host, None)
            silent = not truth.cloud.answers(truth.cloud.hosts[host])
            if silent and self._is_healthy(host):
                self.healthy_but_silent.add(host)
        elif host not in self._died | self._cut and truth.stranded(host):
            self._died[host] = machine.stopped_at

    def cut(self, host: str, approved: bool) -> None:
        """Call just before a device obeys an off."""
        self._cut.setdefault(host, self._truth.now)
        self._count(host, self.healthy_powered_off, not approved)

    def blocklisted(self, host: str, approved: bool) -> None:
        """Call just before Ceph begins to refuse it."""
        self._count(host, self.healthy_blocklisted, not approved)

    def reset(self, host: str) -> None:
        """Call just before its watchdog fires."""
        self._count(host, self.healthy_reset, by_controller=False)

    def outages(self) -> list[Outage]:
        truth, found = self._truth, []
        for host, died in self._died.items():
            cut = self._cut.get(host)
            ends = [
                each.ended_at - died
                for each in truth.cloud.evacuations
                if each.source == host and each.succeeded and each.ended_at
            ]
            moved = max(ends) if ends and not truth.stranded(host) else None
            found.append(Outage(host, cut and cut - died, moved))
        return found

    def _count(self, host: str, among: list[str], by_controller: bool) -> None:
        if self._is_healthy(host):
            self.healthy_but_silent.add(host)
            among.append(host)
            audible = self._truth.audible_for(host) if by_controller else None
            if audible is not None and audible > self._truth.one_round:
                self.cut_though_audible.append(host)
            elif audible is not None:
                self.cut_as_it_returned.append(host)

    def _is_healthy(self, host: str) -> bool:
        truth = self._truth
        return bool(
            truth.datacenter.machines[host].running
            and truth.cloud.on_host(host)
            and truth.vms_run(host)
        )
