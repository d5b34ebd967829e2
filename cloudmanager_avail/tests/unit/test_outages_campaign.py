"""A slice of the campaign on the outages, and proof that it can fail."""

import pytest

from cloudmanager_avail.decision import downtime
from cloudmanager_avail.simulator.play import EXAMPLE
from cloudmanager_avail.simulator.scenario import Happening, Host, Scenario
from tools.campaign import outages, schedules

#: A host is held, and comes back by itself after five minutes.
HELD = Scenario(
    hosts={"c1": Host(("active", "active")), "c2": Host(("active",))},
    events=(
        Happening(30, "host_turns_off", "c1"),
        Happening(330, "host_switched_on", "c1"),
    ),
    config=schedules.merged(EXAMPLE, {"host_tasks": {"deny_evacuate": "c1"}}),
)


def test_a_held_hosts_outages_agree():
    assert outages.play(HELD) == [(1, outages.AGREES, "")]


@pytest.mark.parametrize("story", range(10, 16))
def test_no_outage_of_a_story_is_wrong(story):
    assert outages.WRONG not in [each[1] for each in outages.story(story)]


@pytest.mark.parametrize(
    ("owner", "name", "planted", "said"),
    [
        (downtime.Loss, "has_any", False, "is not shown down"),
        (downtime, "came_back", lambda *_: None, "is wrongly shown down"),
    ],
)
def test_a_planted_fault_is_caught(monkeypatch, owner, name, planted, said):
    monkeypatch.setattr(owner, name, planted)
    [(_, result, what)] = outages.play(HELD)
    assert said in what
    assert result == outages.WRONG
