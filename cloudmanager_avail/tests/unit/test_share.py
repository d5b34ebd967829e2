from fractions import Fraction

import pytest

from cloudmanager_avail.agent.loop import Memory
from cloudmanager_avail.check.share import Share, share
from cloudmanager_avail.model.cloud import Server, expected_to_run
from cloudmanager_avail.storage.record import DomainState


@pytest.mark.parametrize(
    ("domains", "active", "expected"),
    [
        ({"a": "running", "b": "stopped", "c": "paused"}, "abc", (1, 1)),
        ({"a": "running", "b": "crashed", "c": "io_error"}, "abc", (1, 3)),
        ({"a": "running", "b": "off", "c": "a new word"}, "abc", (1, 3)),
        ({"a": "running"}, "ab", (1, 2)),
        ({"a": "running", "not nova's": "crashed"}, "a", (1, 1)),
        ({"a": "stopped", "b": "stopped"}, "ab", (0, 2)),
        ({"a": "crashed"}, "", (0, 0)),
        ({"a": "running", "b": "stopped", "c": "off"}, None, (1, 2)),
        ({"a": "stopped"}, None, (0, 0)),
    ],
)
def test_the_share(domains, active, expected):
    found = share(domains, None if active is None else set(active))
    assert found == Share(*expected)


@pytest.mark.parametrize(
    ("running", "expected", "percent", "reached"),
    [(29, 100, "29", True), (1, 3, "33.33", True), (1, 3, "33.34", False)],
)
def test_it_is_compared_exactly(running, expected, percent, reached):
    assert Share(running, expected).reaches(Fraction(percent)) is reached


def test_only_active_servers_with_no_task_are_expected():
    servers = [
        Server("a", "a", "c1"),
        Server("b", "b", "c1", "stopped"),
        Server("c", "c", "c1", "active", "migrating"),
    ]
    assert expected_to_run(servers) == {"a"}


def test_the_agent_remembers_a_stop_on_purpose_until_the_domain_runs():
    memory, seen = Memory(2), []
    for state in ("off", "stopped", "off", "off", "running", "off"):
        memory.learn({"a": DomainState(state)}, 0)
        seen.append(memory.current(0)["a"])
    assert seen == ["off", "stopped", "stopped", "stopped", "running", "off"]


def test_the_agent_vouches_for_an_answer_for_three_intervals():
    memory = Memory(2)
    assert memory.current(0) is None
    memory.learn({}, 10)
    assert (memory.current(16), memory.current(16.1)) == ({}, None)
