"""Asking a witness about each host, once."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cloudmanager_avail.witness.asker import Asker, Purpose, Question, Reply
from cloudmanager_avail.witness.base import Guest, Witness

_COLLECT_EVERY = 0.03


@dataclass(frozen=True)
class WitnessSample:
    witness: Witness
    #: By host. One with no VM to ask about has none.
    replies: Mapping[str, Reply]

    def hears(self, host: str) -> bool:
        answer = self.replies[host].answer if host in self.replies else None
        return answer is not None and (answer.host or bool(answer.running))


def question(
    witness: Witness, guests: Mapping[str, Sequence[Guest]]
) -> WitnessSample:
    questions = [
        Question(host, own, Purpose.CHECK)
        for host, own in guests.items()
        if witness.covers(host) and (own or not witness.SEES_GUESTS)
    ]
    asker = Asker(witness)
    replies = asker.exchange(questions, time.monotonic())
    while len(replies) < len(questions):
        time.sleep(_COLLECT_EVERY)
        replies += asker.exchange((), time.monotonic())
    return WitnessSample(witness, {r.question.host: r for r in replies})
