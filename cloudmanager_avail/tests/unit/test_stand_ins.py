"""The simulator's event loop, database and pool, held to the real ones."""

import asyncio
import contextlib
import random
import time

import pytest

from cloudmanager_avail.check.questions import Purpose, Question
from cloudmanager_avail.check.witness_patrol import witness_pool
from cloudmanager_avail.common.background import call, together
from cloudmanager_avail.db.database import Database
from cloudmanager_avail.db.operator import OperatorJournal
from cloudmanager_avail.db.store import JournalStore
from cloudmanager_avail.errors import Error
from cloudmanager_avail.model.flags import FlagKind
from cloudmanager_avail.model.incident import Entry, Incident
from cloudmanager_avail.simulator.clock import VirtualLoop
from cloudmanager_avail.simulator.memory_database import (
    MemoryDatabase,
    MemoryStore,
)
from cloudmanager_avail.simulator.witnesses import modelled
from cloudmanager_avail.tests.helpers import load_config, wait_until
from cloudmanager_avail.witness.base import Answer, Guest


async def story():
    told, lock = [], asyncio.Lock()

    async def hold(name, seconds):
        try:
            async with lock:
                told.append(f"{name} holds")
                await asyncio.sleep(seconds)
        finally:
            told.append(f"{name} ends")

    await together(hold("a", 0), hold("b", 0))
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(0.05):
            await hold("c", 60)
    with pytest.raises(ValueError, match="x"):
        await together(hold("d", 60), call(int, "x"))
    loop = asyncio.get_running_loop()
    loop.call_later(0.02, told.append, "late")
    loop.call_later(0.01, told.append, "cancelled").cancel()
    loop.call_soon(told.append, "soon")
    await asyncio.sleep(0.05)
    return told


@pytest.fixture
def loop():
    with contextlib.closing(VirtualLoop()) as loop:
        yield loop


def test_the_loop_tells_a_story_as_asyncio_does(loop):
    assert loop.run_until_complete(story()) == asyncio.run(story())


def test_the_caller_of_an_instant_call_can_be_cancelled_before_the_answer(
    loop,
):
    task = loop.create_task(call(lambda: loop.call_soon(task.cancel)))
    with pytest.raises(asyncio.CancelledError):
        loop.run_until_complete(task)


def test_a_wait_that_nothing_ends_is_an_error(loop):
    loop.call_later(5, print).cancel()
    with pytest.raises(RuntimeError, match="waits"):
        loop.run_until_complete(loop.create_future())
    assert loop.time() == 0


def answers(database, kind):
    """What two rivals and an operator are told, in a random order."""
    chance = random.Random(1)
    stores = [kind(database, name) for name in "ab"]
    operator = OperatorJournal(database, "operator")
    seen = {store: store.lease() for store in stores}
    epochs = dict.fromkeys(stores, -1)
    down, gone = Entry("c1", "down", "x"), Entry("gone", "note", "y")

    def look(store):
        seen[store] = store.lease()
        return seen[store]

    def take(store):
        epochs[store] = store.take(seen[store], 10) or epochs[store]
        return epochs[store]

    def fail_half_way(store):
        store.append(
            epochs[store], {"gone": Incident(0, "gone")}, [down, gone]
        )

    steps = [
        look,
        take,
        fail_half_way,
        lambda store: store.renew(epochs[store]),
        lambda store: store.release(epochs[store]),
        lambda store: [*store.append(epochs[store], {}, [down])],
        lambda store: [each.id for each in store.load()[0]],
        lambda _: operator.set_flag(
            FlagKind.PAUSE, "c1", chance.random() < 0.5
        ),
    ]
    for _ in range(600):
        try:
            yield chance.choice(steps)(chance.choice(stores))
        except Error as error:
            yield repr(error)


def test_the_journal_in_memory_answers_as_the_real_one(tmp_path):
    sections = {"database": {"connection": "sqlite://"}}
    real = Database(load_config(tmp_path, sections))
    real.sync()
    memory = MemoryDatabase(load_config(tmp_path, sections))
    assert [*answers(memory, MemoryStore)] == [*answers(real, JournalStore)]


def test_a_modelled_witness_is_asked_about_the_host_that_a_real_one_is(
    make_world,
):
    [(witness, asker)] = modelled(["rbd"], make_world().datacenter, 0)
    asked = []
    witness.ask = lambda host, _guests: asked.append(host) or Answer()
    sight = Question("vm", [Guest("vm")], Purpose.SIGHT, "c1")
    asker.exchange([sight], 0)
    witness_pool(witness).exchange([sight], time.monotonic())
    wait_until(lambda: len(asked) == 2)
    assert asked == ["c1", "c1"]
