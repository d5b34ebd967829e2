"""The modelled rbd and tcp witnesses, asked in virtual time."""

from collections.abc import Iterable, Sequence
from typing import Self

from oslo_config import cfg

from cloudmanager_avail.check.questions import Question, Reply
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.model.verdict import RECORD
from cloudmanager_avail.simulator.datacenter import Datacenter
from cloudmanager_avail.simulator.hardware import WitnessState
from cloudmanager_avail.storage.record import Problem
from cloudmanager_avail.witness.base import Answer, Guest, Witness

_FAILS = Problem.UNREACHABLE


class _Modelled(Witness):
    needs = "its network"

    def __init__(self, datacenter: Datacenter, timeout: float) -> None:
        self.datacenter = datacenter
        self.timeout = timeout
        self.deadline = timeout + 8

    @classmethod
    def configured(
        cls, conf: cfg.ConfigOpts, timeout: float
    ) -> Sequence[Self]:
        raise ConfigError("a modelled witness needs its data center")


class Rbd(_Modelled):
    name = "rbd"
    SEES_GUESTS = True

    def ask(self, host: str, guests: Sequence[Guest]) -> Answer:
        """Like Ceph, it knows disks and not hosts: any copy answers."""
        datacenter = self.datacenter
        running, silent, stopped = {}, set(), set()
        for guest in (g.id for g in guests if datacenter.is_in_ceph(g.id)):
            copies = datacenter.cloud.guests.copies(guest)
            if live := [
                h for h in copies if datacenter.answers_ceph(h, guest)
            ]:
                boots = datacenter.machines[live[-1]].boots
                running[guest] = f"{live[-1]}.{boots}"
            elif copies or datacenter.domains(host).get(guest) == "off":
                silent.add(guest)
            else:
                stopped.add(guest)
        return Answer(False, running, silent, stopped)


class Tcp(_Modelled):
    name = "tcp"

    def ask(self, host: str, guests: Sequence[Guest]) -> Answer:
        datacenter = self.datacenter
        impostor = datacenter.machines[host].impostor
        return Answer(impostor or datacenter.answers_probe(host))


class VirtualAsker:
    """Keeps to the rules and deadlines of the real Pool."""

    def __init__(self, witness: _Modelled) -> None:
        self._witness = witness
        self._running: dict[str, Reply[Answer]] = {}
        self._hung: set[str] = set()

    def exchange(
        self, questions: Iterable[Question], now: float
    ) -> list[Reply[Answer]]:
        for question in sorted(questions, key=lambda each: each.purpose):
            if question.host not in self._running:
                self._running[question.host] = self._reply(question, now)
        ended = [r for r in self._running.values() if r.finished <= now + 1e-6]
        for reply in ended:
            del self._running[reply.question.host]
        return ended

    def _reply(self, question: Question, now: float) -> Reply[Answer]:
        witness, host = self._witness, question.host
        state = witness.datacenter.witnesses[witness.name]
        if state is WitnessState.HANGS:
            wait = 0 if host in self._hung else witness.deadline
            self._hung.add(host)
            return Reply(question, now, now + wait, None, _FAILS, "it hangs")
        self._hung.discard(host)
        if state is WitnessState.FAILS:
            return Reply(question, now, now, None, _FAILS, "it is refused")
        witness.datacenter.cloud.catch_up()
        answer = witness.ask(question.on or host, question.guests)
        waits = answer.silent if witness.SEES_GUESTS else not answer.host
        return Reply(
            question, now, now + witness.timeout * bool(waits), answer
        )


def modelled(
    names: Iterable[str], datacenter: Datacenter, timeout: float
) -> list[tuple[Witness, VirtualAsker]]:
    kinds = {"rbd": Rbd, "tcp": Tcp}
    found: list[tuple[Witness, VirtualAsker]] = []
    for name in names:
        if name in kinds:
            witness = kinds[name](datacenter, timeout)
            found.append((witness, VirtualAsker(witness)))
        elif name != RECORD:
            raise ConfigError(f"the simulator has no model of witness {name}")
    return found
