"""Witnesses on real threads: whatever one does, it holds up nothing else."""

import threading
import time

import pytest

from cloudmanager_avail.check.questions import Purpose, Question
from cloudmanager_avail.check.witness_patrol import witness_pool
from cloudmanager_avail.errors import Error
from cloudmanager_avail.tests.helpers import wait_until
from cloudmanager_avail.witness.base import Answer, Witness


class Scripted(Witness):
    """Hangs on each host whose name begins with `hung`."""

    AT_ONCE = 2
    name, needs, deadline = "scripted", "", 0.2
    configured = None

    def __init__(self, answer=lambda: Answer(host=True)):
        self.answer, self.asked = answer, []
        self.released = threading.Event()

    def ask(self, host, guests):
        self.asked.append(host)
        if host.startswith("hung"):
            self.released.wait()
        return self.answer()


@pytest.fixture
def witness(stack):
    stack.callback((witness := Scripted()).released.set)
    return witness


def put(pool, *hosts, purpose=Purpose.CHECK):
    questions = [Question(host, (), purpose) for host in hosts]
    return pool.exchange(questions, time.monotonic())


def replies(pool, *hosts, count=None):
    found = put(pool, *hosts)
    wait_until(
        lambda: found.extend(put(pool)) or len(found) == (count or len(hosts))
    )
    return {each.question.host: each for each in found}


def refuse():
    raise Error("the key is refused")


@pytest.mark.parametrize(
    ("answer", "failure"),
    [
        (refuse, "the key is refused"),
        (lambda: 1 / 0, "ZeroDivisionError"),
        (lambda: None, "AttributeError"),
        (lambda: Answer(silent=3), "TypeError"),
    ],
)
def test_a_witness_that_fails_gives_no_answer(answer, failure):
    reply = replies(witness_pool(Scripted(answer)), "c1")["c1"]
    assert reply.answer is None
    assert failure in reply.detail


def test_a_hung_host_holds_one_thread_however_often_it_is_asked(witness):
    pool = witness_pool(witness)
    for _ in range(3):
        found = replies(pool, "hung", "c1")
        assert (found["hung"].answer, found["c1"].answer.host) == (None, True)
    assert witness.asked.count("hung") == 1


def test_a_witness_that_hangs_whole_fails_all_and_then_recovers(witness):
    pool, hosts = witness_pool(witness), [f"hung{n}" for n in range(50)]
    assert {each.answer for each in replies(pool, *hosts).values()} == {None}
    assert len(witness.asked) == witness.AT_ONCE
    witness.released.set()
    wait_until(lambda: replies(pool, "c1")["c1"].answer)


def test_the_urgent_are_asked_first_and_nobody_twice(witness):
    witness.AT_ONCE, witness.deadline = 1, 600
    pool = witness_pool(witness)
    put(pool, "hung")
    wait_until(lambda: witness.asked)
    put(pool, "a", "b", "c", purpose=Purpose.PATROL)
    put(pool, "c", "d", "hung")
    put(pool, "b", purpose=Purpose.TESTIMONY)
    put(pool, "b", "d", purpose=Purpose.PATROL)
    witness.released.set()
    replies(pool, count=5)
    assert witness.asked == ["hung", "b", "c", "d", "a"]
