import pytest

from cloudmanager_avail.agent.loop import CONTESTED_FOR, Rivals
from cloudmanager_avail.tests.helpers import record


@pytest.mark.parametrize(
    ("looks", "contested"),
    [
        ([None, ("ours", 1)], False),
        ([("old", 7), ("ours", 1)], False),
        # The last write of the run before lands late.
        ([("old", 7), ("old", 8), ("ours", 2)], False),
        ([("clone", 7), ("clone", 8), ("clone", 9)], True),
        ([("old", 7), ("clone", 1)], True),
        ([None, ("clone", 1)], True),
    ],
)
def test_what_is_found_before_each_write(looks, contested):
    rivals = Rivals("ours")
    for look in looks:
        if look:
            rivals.saw(record(run=look[0], sequence=look[1]), 0)
        rivals.wrote()
    assert rivals.contested(0) is contested


def test_a_storage_that_comes_late_still_has_the_run_before():
    rivals = Rivals("ours")
    for now in (100, 102):
        rivals.saw(record(run="old"), now)
    assert not rivals.contested(102)


def test_a_contest_ends_long_after_the_last_sight_of_the_other():
    rivals = Rivals("ours")
    rivals.wrote()
    for now in (0, 50):
        rivals.saw(record(run="clone"), now)
    rivals.saw(record(run="ours"), 52)
    assert rivals.contested(49 + CONTESTED_FOR)
    assert not rivals.contested(50 + CONTESTED_FOR)
