"""Findings about who hears each host, and what would make it look dead."""

from collections.abc import Iterator

from cloudmanager_avail.check.share import Share
from cloudmanager_avail.model.verdict import RECORD
from cloudmanager_avail.operations.doctor.facts import Facts
from cloudmanager_avail.operations.doctor.finding import (
    Finding,
    Level,
    error,
    warning,
)
from cloudmanager_avail.operations.doctor.questioning import WitnessSample


def _storages_written(facts: Facts, host: str) -> list[str]:
    return [
        each.storage.name
        for each in facts.storages
        if host in each.hosts and each.hosts[host].advances
    ]


def heard_by(facts: Facts, host: str) -> list[str]:
    names = [RECORD] if _storages_written(facts, host) else []
    return names + [s.witness.name for s in facts.witnesses if s.hears(host)]


def guests_are_heard(facts: Facts, host: str) -> bool:
    return bool(_storages_written(facts, host)) or any(
        each.witness.SEES_GUESTS and each.hears(host)
        for each in facts.witnesses
    )


def single_failure(facts: Facts, host: str) -> str:
    """Name what alone would make it look dead, once it is down in Nova."""
    hearing = [each.witness for each in facts.witnesses if each.hears(host)]
    storages = _storages_written(facts, host)
    if not hearing:
        way = f", or its way to {storages[0]}" if len(storages) == 1 else ""
        return f"its agent{way}" if storages else ""
    if len(hearing) == 1 and not storages:
        return f"the loss of {hearing[0].needs}"
    if all(each.SEES_GUESTS for each in hearing):
        return "its storage network, if all of these witnesses use it"
    return "none, unless one network carries all of these witnesses"


def state(found: WitnessSample, host: str) -> str:
    """Say in a phrase what the witness had from the host."""
    if not found.witness.covers(host):
        return "does not cover it"
    if (reply := found.replies.get(host)) is None:
        return "has no VM to ask about"
    if reply.answer is None:
        return f"fails: {reply.failure}"
    if not found.witness.SEES_GUESTS:
        return "hears it" if reply.answer.host else "gets no answer"
    asked, answer = len(reply.question.guests), reply.answer
    untold = asked - len({*answer.running, *answer.silent, *answer.stopped})
    return f"hears {len(answer.running)} of its {asked} VMs" + (
        f", and cannot tell of {untold}" if untold else ""
    )


def of_host(facts: Facts, host: str) -> Iterator[Finding]:
    if names := heard_by(facts, host):
        failure = single_failure(facts, host)
        text = (
            f"heard by {', '.join(names)}. The single failure that would make "
            f"it look dead while it is down in Nova: {failure}"
        )
        yield Finding(Level.OK, "witnesses", text, "", (host,))
    protected = guests_are_heard(facts, host)
    for found in facts.witnesses:
        witness, reply = found.witness, found.replies.get(host)
        text = f"witness {witness.name} {state(found, host)}"
        if reply is None:
            continue
        if not found.hears(host):
            fatal = witness.SEES_GUESTS and not protected
            yield (error if fatal else warning)(
                "witness_fails" if reply.failure else "witness_silent",
                text,
                f"It needs {witness.needs}.",
                host,
            )
        elif RECORD not in names and reply.answer and reply.answer.silent:
            counted = {g.id for g in reply.question.guests if g.counts}
            meant = counted - reply.answer.stopped
            share = Share(len(meant - reply.answer.silent), len(meant))
            fatal = not share.reaches(facts.policy.instance_rate(host))
            if fatal:
                text += ": if it goes down in Nova, it is powered off"
            yield (error if fatal else warning)(
                "servers_differ", text, "Repair the silent servers.", host
            )
    readings = set(facts.power[host].values())
    if readings == {"off"} and not facts.services[host].up:
        yield from _answers_while_off(facts, host)


def _answers_while_off(facts: Facts, host: str) -> Iterator[Finding]:
    for found in facts.witnesses:
        if found.hears(host):
            yield error(
                "witness_wrong",
                f"witness {found.witness.name} hears it, but it reads off",
                "Either the power device is another machine's, or something "
                "else answers for the host, such as a firewall that rejects.",
                host,
            )
